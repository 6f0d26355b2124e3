//! Git itself: gix for objects and config, the `git` program for transport, shared refs and worktrees.

mod attributes;
mod changes;
mod command;
pub mod lfs;
mod merge;
mod objects;
mod obstacles;
mod push_ban;
mod refs;
mod refusal;
mod remote;
mod repo;
mod settings;
mod transport;
pub mod url;
mod worktree;

pub use command::{Git, LOCAL_ENV};
pub use merge::MergedTree;
pub use objects::{Commit, Person, TreeEntry};
pub use obstacles::PathChange;
pub use refs::{RefUpdate, Sent};
pub use refusal::Refusal;
pub use remote::Remote;
pub use repo::Repo;
pub use transport::{Listing, OWN_PUSH_MARK, Payload};
pub use worktree::as_git_prints;
