//! A task's life: start, submit, review, merge and retire; and the runs that it can be part of.

pub mod archive;
mod candidate;
mod commands;
mod foreign;
mod landing;
mod leases;
pub mod log;
pub mod merge;
mod outcome;
pub mod preflight;
pub mod promote;
mod publish;
mod release;
pub mod retire;
pub mod review;
pub mod run;
pub mod run_status;
pub mod start;
pub mod submit;
pub mod sync;
pub mod verify;
mod worktree;

pub(super) use commands::Runner;
pub use commands::{Watcher, log_tail};
pub use landing::Settled;
pub use leases::Leases;
pub use worktree::use_lock;
