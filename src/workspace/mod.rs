//! The one owner of worktrees: what is put into them, what runs in them, and what may be deleted.
//!
//! A task's worktree is added by [`task`], filled by [`prepare`] and removed by [`retire`]. A commit is checked in a
//! [`scratch`] worktree. Whatever exists only in a worktree is refused, archived or kept, and never just deleted.

pub mod archive;
mod baseline;
mod checkout;
pub mod commands;
pub mod commit;
pub mod environment;
pub mod generated;
pub mod hand_on;
pub mod hook_files;
mod hooks_path;
mod include;
pub mod leftovers;
pub mod location;
pub mod logs;
pub mod output;
mod own_code;
pub mod pinned_verify;
pub mod pointers;
pub mod prepare;
pub mod registry;
pub mod restore;
pub mod retire;
pub mod scratch;
pub mod setup_command;
pub mod status;
mod submodules;
pub mod sync;
pub mod sync_worktree;
pub mod task;
pub mod test_command;
pub mod unmerged;

pub use baseline::Baseline;
