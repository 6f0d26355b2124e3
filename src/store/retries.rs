//! What a write does after it has lost a race: how long it waits, and when it gives up.

use std::time::Duration;

use super::Writer;
use crate::base::{Cause, Error, Result};
use crate::exec::Backoff;

/// How long a write goes on losing races before it gives up.
const DEADLINE: Duration = Duration::from_secs(180);
const LONGEST_WAIT: Duration = Duration::from_secs(8);
/// The tries that a write has left once its process is told to stop. They are enough to tell a host's refusal from a
/// rival, which takes one shared push and four of its own.
const TRIES_WHEN_STOPPING: u32 = 5;

pub(super) struct Retries<'a> {
    writer: Option<&'a Writer>,
    backoff: Backoff,
    tries_left: u32,
}

impl<'a> Retries<'a> {
    /// Waits grow from what the first attempt `took`, which is the window in which racers collide.
    ///
    /// Single commands may race by the dozen, and must spread out. A [`Writer`] is one racer for all its threads, so
    /// its rivals are few and steady. They win whenever it waits, and a long wait would only starve it.
    pub fn new(took: Duration, writer: Option<&'a Writer>) -> Self {
        let first = took.clamp(Duration::from_millis(10), Duration::from_secs(2));
        let growth = if writer.is_some() { 2 } else { 32 };
        let backoff = Backoff::new(first, (first * growth).min(LONGEST_WAIT), DEADLINE);
        Self { writer, backoff, tries_left: TRIES_WHEN_STOPPING }
    }

    /// Waits before the next try, or says why there is none.
    pub fn wait(&mut self) -> Result<()> {
        if self.tries_left == 0 {
            return Err(outrun("until the fleet stopped"));
        }
        self.tries_left -= u32::from(self.writer.is_some_and(Writer::is_stopping));
        if self.backoff.wait() { Ok(()) } else { Err(outrun(&format!("for {} s", DEADLINE.as_secs()))) }
    }
}

fn outrun(how_long: &str) -> Error {
    Error::conflict(format!("other writers came first {how_long}"))
        .with_nothing_written()
        .hint("run the command again")
        .cause(Cause::Contention)
}
