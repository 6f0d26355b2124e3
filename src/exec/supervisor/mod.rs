//! Running a long command: a build, `setup`, `verify`, an agent, or the command of `next --exec`.
//!
//! The caller describes it in a [`Launch`], which starts a *supervisor*: a second process of this program that runs
//! the command as its child. The supervisor holds the command's lock, ends it and all that it started when its time,
//! its silence or its lease runs out, and leaves the result in a file. So every limit holds even when the caller is
//! killed, suspended or stuck on a remote. The caller's handle is a [`Running`].
//!
//! | Kind | Terminal | If the caller dies | What it leaves running after it exits |
//! |---|---|---|---|
//! | foreground | shared, and the caller's signals are passed on | goes on | stays |
//! | check | none in the build slot, else shared | is ended | stays, unless the caller has its jobs ended |
//! | agent | none | goes on, and can be adopted | is ended |

mod enclosure;
mod launch;
mod orders;
mod running;
mod signals;
mod supervise;

pub use launch::{AgentFiles, Launch};
pub use running::Running;
pub use supervise::supervise;
