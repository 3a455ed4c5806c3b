//! `cargo xtask soak`: random faults and edits under clients that check what they are told.
//!
//! A round begins a chore, makes an edit, causes up to two faults, ends them, and waits for the cluster to settle.
//! The seed fixes the choices, but not how they fall in time.

mod chores;
mod clients;
mod faults;
mod history;
mod registers;
mod subject;
mod witness;

use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result};
use quorate_core::fingerprint;
use serde_json::json;

use crate::Scenario;
use chores::Chore;
use clients::Clients;
use faults::Fault;
use registers::Registers;
pub use subject::Subject;
use witness::Witness;

struct Dice {
    seed: u64,
    throws: u64,
}

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.throws += 1;
        let mixed = fingerprint(format!("{} {}", self.throws, self.seed).as_bytes());
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33) as usize % limit
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }
}

fn setting(name: &str, default: u64) -> Result<u64> {
    env::var(name)
        .map_or(Ok(default), |text| text.parse().with_context(|| format!("{name} is no number")))
}

pub fn run(s: &Scenario, subject: &Subject) -> Result<()> {
    let (minutes, seed) = (setting(xtask::soak::MINUTES, 2)?, setting(xtask::soak::SEED, 1)?);
    let mut dice = Dice { seed, throws: 0 };
    let store = match subject {
        Subject::Pods(_) => s.store_on_claim()?,
        Subject::Static(_) => json!({"url": "node://n2/var/backups/soak"}),
    };
    // Some faults outlast the grace, and some do not.
    subject.change(json!({"healing": {"grace": "25s"}, "backup": {"store": store}}))?;
    subject.settle(s, 0)?;
    let witness = Witness::start(subject)?;
    let clients = Clients::start(subject, &witness)?;
    let mut registers = Registers::start(subject, &witness, seed)?;
    let (started, mut round) = (Instant::now(), 0);
    while started.elapsed() < Duration::from_secs(60 * minutes) {
        round += 1;
        let log =
            |what: String| eprintln!("{:5} s, round {round}: {what}", started.elapsed().as_secs());
        let context = || format!("seed {seed}, round {round}");
        let chore = Chore::of_round(subject, round).inspect(|chore| log(format!("{chore:?}")));
        let check =
            chore.map(|it| it.begin(s, subject, round)).transpose().with_context(context)?;
        let voters = subject.voters()?;
        let chosen = Fault::choose(&mut dice, &voters);
        let edit = subject.choose_edit(&mut dice, round, voters.len());
        let (lead, hold) = (dice.below(8000) as u64, 2 + dice.below(38) as u64);
        log(format!("{edit}, and after {lead} ms {chosen:?} for {hold} s"));

        let is_harmless = chosen.iter().all(Fault::spares_etcd) && chore != Some(Chore::Reapply);
        let watch = is_harmless.then(|| clients.expect_quorum());
        subject.change(edit)?;
        thread::sleep(Duration::from_millis(lead));
        let ends = Fault::cause_all(&chosen, s, subject, &witness)?;
        thread::sleep(Duration::from_secs(hold));
        witness.all_may_be_up();
        ends.iter().rev().try_for_each(|end| end.now())?;
        s.lab.wait_until_ready()?;

        let healed = Instant::now();
        subject.settle(s, round).with_context(context)?;
        if let Some(check) = check {
            check().and_then(|()| subject.settle(s, round)).with_context(context)?;
        }
        watch.map_or(Ok(()), |watch| watch.finish()).with_context(context)?;
        witness.check().and_then(|()| clients.verify(&subject.voters()?)).with_context(context)?;
        registers.judge_round().with_context(context)?;
        log(format!("settled {} s after the faults ended", healed.elapsed().as_secs()));
    }
    let (time, stops) = (started.elapsed().as_secs() / 60, witness.finish()?);
    eprintln!(
        "seed {seed}: {round} rounds in {time} min, {stops} stops and removals judged, {}, {}",
        clients.finish()?,
        registers.finish()?
    );
    subject.raised_no_false_alarm()
}
