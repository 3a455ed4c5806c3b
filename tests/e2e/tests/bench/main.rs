//! `cargo xtask bench`. The arguments are the number of runs, and the groups to measure.

mod backups;
mod changes;
mod floor;
mod footprint;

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

type Measure = fn(&Scenario) -> Result<Vec<Figure>>;

const QUORATE: usize = 0;
const FLOOR: usize = 1;
/// Each has a namespace of its own, and fills its column.
const MEASURES: [(&str, usize, Measure); 9] = [
    ("rest", QUORATE, footprint::at_rest),
    ("changes", QUORATE, changes::changes::<quorate_e2e::Cluster>),
    ("changes", FLOOR, changes::changes::<floor::Floor>),
    ("rotation", QUORATE, changes::rotation::<quorate_e2e::Cluster>),
    ("rotation", FLOOR, changes::rotation::<floor::Floor>),
    ("backups", QUORATE, backups::snapshots),
    ("backups", QUORATE, backups::recovery),
    ("fleet", QUORATE, footprint::twenty),
    ("fleet", QUORATE, footprint::among_strangers),
];

fn main() -> Result<()> {
    let runs: usize = env::args().nth(1).context("run `cargo xtask bench`")?.parse()?;
    let groups: Vec<_> = env::args().skip(2).collect();
    let mut figures = Vec::new();
    for run in 1..=runs {
        eprintln!("--- run {run} of {runs}");
        for (group, column, measure) in MEASURES {
            if groups.is_empty() || groups.iter().any(|it| it == group) {
                scenario("bench", |s| {
                    let found = measure(s)?;
                    found.iter().for_each(|it| {
                        eprintln!("= {column} {}: {:.2} {}", it.row, it.value, it.unit)
                    });
                    figures.extend(found.into_iter().map(|it| (column, it)));
                    Ok(())
                })?;
            }
        }
    }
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
    Ok(())
}

fn spread(mut values: Vec<f64>, unit: &str) -> String {
    values.sort_by(f64::total_cmp);
    let Some((least, most)) = values.first().zip(values.last()) else { return String::new() };
    let median = (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0;
    let digits = if median < 1.0 { 2 } else { 1 };
    format!("{median:.digits$} {unit} ({least:.digits$} to {most:.digits$})")
}

fn figure(row: impl Into<String>, value: f64, unit: &'static str) -> Figure {
    Figure { row: row.into(), value, unit }
}

fn seconds(row: impl Into<String>, time: Duration) -> Figure {
    figure(row, time.as_secs_f64(), "s")
}
