//! `cargo xtask bench`. The arguments are the number of runs, and the groups to measure.

mod backups;
mod changes;
mod floor;
mod footprint;
mod large;
mod log;
mod stand_ins;
mod users;

use std::env;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use quorate_e2e::{Cluster, Scenario, scenario};
use xtask::bench::Group;

const POLL: Duration = Duration::from_millis(50);

struct Figure {
    row: String,
    value: f64,
    unit: &'static str,
}

const QUORATE: usize = 0;
const FLOOR: usize = 1;

/// Runs a measurement in a namespace of its own in the lab.
fn in_lab(measure: fn(&Scenario) -> Result<Vec<Figure>>) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    scenario("bench", |s| measure(s).map(|found| figures = found))?;
    Ok(figures)
}

type Measure = fn() -> Result<Vec<Figure>>;

/// Each fills its column.
fn measures(group: Group) -> &'static [(usize, Measure)] {
    match group {
        Group::Rest => &[(QUORATE, || in_lab(footprint::at_rest))],
        Group::Changes => &[
            (QUORATE, || in_lab(changes::changes::<Cluster>)),
            (FLOOR, || in_lab(changes::changes::<floor::Floor>)),
        ],
        Group::Growth => &[(QUORATE, || in_lab(changes::growth))],
        Group::Rotation => &[
            (QUORATE, || in_lab(changes::rotation::<Cluster>)),
            (FLOOR, || in_lab(changes::rotation::<floor::Floor>)),
        ],
        Group::Backups => {
            &[(QUORATE, || in_lab(backups::snapshots)), (QUORATE, || in_lab(backups::recovery))]
        }
        Group::Medium => &[
            (QUORATE, || in_lab(large::operations::<Cluster, 30_000>)),
            (FLOOR, || in_lab(large::operations::<floor::Floor, 30_000>)),
        ],
        Group::Large => &[
            (QUORATE, || in_lab(large::operations::<Cluster, 300_000>)),
            (FLOOR, || in_lab(large::operations::<floor::Floor, 300_000>)),
        ],
        Group::Log => &[(QUORATE, || in_lab(log::with_log)), (FLOOR, || in_lab(log::without))],
        Group::Users => &[(QUORATE, || in_lab(users::one_and_many))],
        Group::Twenty => &[(QUORATE, || in_lab(footprint::twenty))],
        Group::StandIns => &[(QUORATE, stand_ins::hundred), (QUORATE, stand_ins::among_strangers)],
        Group::Thousand => &[(QUORATE, stand_ins::thousand)],
    }
}

fn main() -> Result<()> {
    let runs: usize = env::args().nth(1).context("run `cargo xtask bench`")?.parse()?;
    for group in env::args().skip(2) {
        let measures = measures(Group::from_str(&group, false).map_err(anyhow::Error::msg)?);
        let mut figures = Vec::new();
        for run in 1..=runs {
            eprintln!("--- {group}: run {run} of {runs}");
            for &(column, measure) in measures {
                for found in measure()? {
                    let whose = if column == FLOOR { "The floor" } else { "Quorate" };
                    eprintln!("= {whose}: {}: {:.2} {}", found.row, found.value, found.unit);
                    figures.push((column, found));
                }
            }
        }
        print_table(&figures, runs);
    }
    Ok(())
}

fn print_table(figures: &[(usize, Figure)], runs: usize) {
    println!("\n| Median (range) of {runs} runs | Quorate | The floor |\n|---|---|---|");
    for (_, first) in
        figures[..figures.len() / runs].iter().filter(|(column, _)| *column == QUORATE)
    {
        let cell = |column| {
            let cells = figures.iter().filter(|it| it.0 == column && it.1.row == first.row);
            spread(cells.map(|it| it.1.value).collect(), first.unit)
        };
        println!("| {} | {} | {} |", first.row, cell(QUORATE), cell(FLOOR));
    }
}

fn spread(mut values: Vec<f64>, unit: &str) -> String {
    values.sort_by(f64::total_cmp);
    let Some((least, most)) = values.first().zip(values.last()) else { return String::new() };
    let median = (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0;
    let digits = match median {
        _ if unit.is_empty() || median >= 100.0 => 0,
        ..1.0 => 2,
        _ => 1,
    };
    let median = format!("{median:.digits$} {unit}");
    format!("{} ({least:.digits$} to {most:.digits$})", median.trim_end())
}

fn figure(row: impl Into<String>, value: f64, unit: &'static str) -> Figure {
    Figure { row: row.into(), value, unit }
}

fn seconds(row: impl Into<String>, time: Duration) -> Figure {
    figure(row, time.as_secs_f64(), "s")
}
