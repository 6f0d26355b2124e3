//! This machine: its clock, files, locks and child processes.
//!
//! Every child's command line is made by [`command::new`]. A helper that answers quickly, such as git, is then run by
//! [`child::capture`]. A command that may take long is run under a supervisor, by a [`Launch`].

mod backoff;
pub mod child;
pub mod command;
pub mod files;
mod folder;
mod line;
mod lock;
mod pause;
mod process;
pub mod prompt;
mod slot;
mod spool;
mod staged;
mod supervisor;
mod tail;

use std::time::{SystemTime, UNIX_EPOCH};

pub use backoff::{Backoff, jittered};
pub use folder::{Ended, Ending};
pub use line::{Line, Progress, Ticket, Waiter, Watcher};
pub use lock::Lock;
pub use pause::pause;
pub use process::Process;
pub use slot::{Owner, Released, SlotHolder, SlotRequest, SlotStatus, Slots, Turn};
pub use spool::Spool;
pub use staged::Staged;
pub use supervisor::{AgentFiles, Launch, Running, supervise};
pub use tail::Tail;

use crate::base::Timestamp;

/// The time now. `GIT_DELIVERY_NOW` fixes the clock, for tests.
pub fn now() -> Timestamp {
    let fixed = env("GIT_DELIVERY_NOW").and_then(|time| time.parse().ok());
    fixed.unwrap_or_else(|| {
        Timestamp(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64))
    })
}

pub fn hostname() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// An environment variable, where an empty one counts as unset.
pub fn env(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Random hex digits. They come from the operating system: cloned containers share their clock and process IDs.
pub fn nonce() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(SystemTime::now()))
}

/// Does two jobs at once, the first on a thread of its own.
pub fn both<A: Send, B>(there: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let there = scope.spawn(there);
        let here = here();
        (there.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), here)
    })
}
