//! The terminal. Results go to standard output, and progress and questions to standard error.

use std::{
    env,
    io::{self, ErrorKind, IsTerminal, Write},
};

use anyhow::{Context, Result};
use jiff::SignedDuration;
use serde::Serialize;

use crate::{
    cli::{Consent, Format},
    exit::Exit,
};

/// On one line. Messages quote Pods and servers, which must not get to drive the terminal.
pub fn plain(text: &str) -> String {
    text.trim_end().replace(char::is_control, " ")
}

pub fn note(text: impl AsRef<str>) {
    // There is nowhere left to complain to.
    let _ = writeln!(io::stderr(), "{}", plain(text.as_ref()));
}

/// Returns false once the reader has gone, as `head` does.
pub fn print(text: &str) -> Result<bool> {
    let mut out = io::stdout();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        other => other.map(|()| true).context("cannot write the result"),
    }
}

pub fn render(
    format: Option<Format>,
    value: &impl Serialize,
    text: impl FnOnce() -> String,
) -> Result<String> {
    Ok(match format {
        None => text(),
        Some(Format::Json) => serde_json::to_string_pretty(value)? + "\n",
        Some(Format::Yaml) => serde_saphyr::to_string(value)?,
    })
}

pub fn result(
    format: Option<Format>,
    value: &impl Serialize,
    text: impl FnOnce() -> String,
) -> Result<()> {
    print(&render(format, value, text)?).map(drop)
}

pub fn is_screen() -> bool {
    io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Green, yellow or red.
pub fn paint(text: &str, state: Exit) -> String {
    if !is_screen() || env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        return text.to_owned();
    }
    let colour = match state {
        Exit::Done => 32,
        Exit::NotReady => 33,
        _ => 31,
    };
    format!("\x1b[1;{colour}m{text}\x1b[0m")
}

pub fn table<const N: usize>(
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let cell = |text: String| if text.is_empty() { "-".to_owned() } else { plain(&text) };
    let rows: Vec<_> =
        [head.map(str::to_owned)].into_iter().chain(rows).map(|row| row.map(cell)).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn bytes(count: u64) -> String {
    match count {
        ..0x10_0000 => format!("{} KiB", count.div_ceil(1024)),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB", count as f64 / f64::from(1 << 20)),
        _ => format!("{:.1} GiB", count as f64 / f64::from(1 << 30)),
    }
}

pub fn span(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// With nobody to answer, the answer is no.
pub fn confirm(consent: &Consent, question: &str) -> Result<()> {
    if consent.yes {
        return Ok(());
    }
    write!(io::stderr(), "{} [y/N] ", plain(question))?;
    let mut answer = String::new();
    let is_read = io::stdin().read_line(&mut answer).is_ok_and(|length| length > 0);
    if !is_read || !io::stdin().is_terminal() {
        note("");
    }
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Exit::Declined.because("nothing was changed: answer y, or pass --yes")),
    }
}
