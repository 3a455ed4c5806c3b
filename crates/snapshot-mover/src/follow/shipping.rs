//! Sending frames to the store.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result};
use object_store::PutPayload;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::{RETRY, SILENCE, Session, Task};
use crate::progress::{PART_FACTOR, STALL};
use crate::store::Folder;

/// No file is made larger than this, unless one frame is.
pub const FILE_BYTES: usize = 8 << 20;

impl Session<'_> {
    pub(super) async fn ship(&self) -> Infallible {
        let (mut ticks, mut folder, mut silence) = (interval(self.interval()), None, SILENCE);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = ticks.tick() => {}
                () = self.wakes.shipping.notified() => {}
            }
            let began = Instant::now();
            let outcome = self.send_all(&mut folder, silence).await;
            // A store says nothing until it has the whole file, which on a slow line takes long.
            match &outcome {
                Err(_) if began.elapsed() >= silence => {
                    silence = (silence * 2).min(STALL * PART_FACTOR)
                }
                Ok(()) if silence > SILENCE && began.elapsed() < SILENCE / 2 => {
                    (folder, silence) = (None, SILENCE)
                }
                _ => {}
            }
            let url = self.follower.job.store.url_of(&self.follower.log());
            if self
                .note(Task::Shipping, outcome.with_context(|| format!("cannot write to {url}")))
                .is_none()
            {
                sleep(RETRY.min(self.interval())).await;
                self.wakes.shipping.notify_one();
            }
        }
    }

    /// A folder that has failed is opened anew.
    async fn send_all(&self, open: &mut Option<Folder>, silence: Duration) -> Result<()> {
        self.pen.borrow_mut().seal(&self.recipients)?;
        let folder = open.take().map_or_else(|| self.follower.folder(silence), Ok)?;
        loop {
            let (name, bytes, last, database) = {
                let (pen, mut size) = (self.pen.borrow(), 0);
                let frames = Vec::from_iter(pen.queue.iter().take_while(|frame| {
                    size += frame.bytes.len();
                    size <= FILE_BYTES.max(frame.bytes.len())
                }));
                let Some((first, last)) = frames.first().zip(frames.last()) else { break };
                let bytes = PutPayload::from_iter(frames.iter().map(|frame| frame.bytes.clone()));
                (
                    first.header.segment().through(&last.header.segment()),
                    bytes,
                    last.header.clone(),
                    pen.database,
                )
            };
            folder.ensure_room_beside(database)?;
            folder.put(&name.to_string(), bytes).await?;
            let mut pen = self.pen.borrow_mut();
            pen.queue.retain(|frame| frame.header.position.sequence > last.position.sequence);
            (pen.stored_until, pen.stored) = (last.until, Some(last));
            self.follower.board.show(&pen);
        }
        *open = Some(folder);
        Ok(())
    }

    /// Waits until what has been seen so far is stored.
    pub(super) async fn flushed(&self) {
        while self.pen.borrow().has_unstored() {
            self.wakes.shipping.notify_one();
            sleep(Duration::from_millis(10)).await;
        }
    }
}
