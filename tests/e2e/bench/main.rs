//! `cargo xtask bench`. The arguments are the number of runs, and the groups to measure.

mod backups;
mod changes;
mod floor;
mod footprint;
mod stand_ins;

use std::env;
use std::time::Duration;

use anyhow::{Context, Result};
use quorate_e2e::{Scenario, scenario};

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

/// Each has its group, and fills its column.
const MEASURES: [(&str, usize, Measure); 11] = [
    ("rest", QUORATE, || in_lab(footprint::at_rest)),
    ("changes", QUORATE, || in_lab(changes::changes::<quorate_e2e::Cluster>)),
    ("changes", FLOOR, || in_lab(changes::changes::<floor::Floor>)),
    ("rotation", QUORATE, || in_lab(changes::rotation::<quorate_e2e::Cluster>)),
    ("rotation", FLOOR, || in_lab(changes::rotation::<floor::Floor>)),
    ("backups", QUORATE, || in_lab(backups::snapshots)),
    ("backups", QUORATE, || in_lab(backups::recovery)),
    ("twenty", QUORATE, || in_lab(footprint::twenty)),
    ("stand-ins", QUORATE, stand_ins::hundred),
    ("stand-ins", QUORATE, stand_ins::among_strangers),
    ("thousand", QUORATE, stand_ins::thousand),
];

fn main() -> Result<()> {
    let runs: usize = env::args().nth(1).context("run `cargo xtask bench`")?.parse()?;
    for group in env::args().skip(2) {
        let mut figures = Vec::new();
        for run in 1..=runs {
            eprintln!("--- {group}: run {run} of {runs}");
            for (_, column, measure) in MEASURES.into_iter().filter(|it| it.0 == group) {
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
