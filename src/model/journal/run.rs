//! Runs: tasks that merge into an integration base until a person promotes it.

use serde::{Deserialize, Serialize};

use super::{Entry, UnknownKeys};
use crate::base::{Oid, Timestamp};
use crate::model::plan::Id;
use crate::model::record::Worker;
use crate::model::usage::Usage;
use crate::words;

words!(RunState, "run state" {
    Open = "open",
    /// Closed to merges while its base is merged into the default branch. A promoted run leaves the journal.
    Promoting = "promoting",
    /// Kept, since it is what makes the run's completions read as released.
    Aborted = "aborted",
});

/// Named by the key of `name`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub name: Id,
    pub state: RunState,
    pub repository: Id,
    pub base: String,
    /// A person named the base, so it may have other uses and outlives the promotion.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_base: bool,
    /// The newest commit of the default branch that the base contains.
    pub fork_point: Oid,
    pub coordinator: Worker,
    pub started_at: Timestamp,
    /// The scope is these lanes and these tasks; with neither, every task of the repository.
    pub lanes: Vec<Id>,
    pub tasks: Vec<Id>,
    /// The syncs that are more than git's own merge, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resolutions: Vec<Resolution>,
    /// What agents have consumed for syncs, and for tasks that were cancelled and so have left the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_usage: Option<Usage>,
    /// The last reason for which a fleet took no new task. It may be over: see [`crate::model::Snapshot::stall_of`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stalled: Option<Stall>,
    #[serde(flatten)]
    pub other: UnknownKeys,
}

words!(StallCause, "cause" {
    /// The default branch could not be merged into the base.
    Sync = "sync",
    /// The default branch has dropped commits that the base has.
    Rewritten = "rewritten",
    /// The base fails its own checks.
    Red = "red",
});

/// It ends when `at` moves, even if nobody removes it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stall {
    pub cause: StallCause,
    /// The tip of a red base, and otherwise the fork point.
    pub at: Oid,
}

/// A merge of the default branch into the base that somebody had to put right, and that was verified.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    pub commit: Oid,
    pub by: Worker,
    #[serde(flatten)]
    pub other: UnknownKeys,
}

impl Entry for Run {
    const FOLDER: &'static str = "runs";
}

impl Run {
    /// All that its agents have consumed, given the usage of each task that is in it.
    pub fn usage_with(&self, of_tasks: impl IntoIterator<Item = Usage>) -> Usage {
        of_tasks.into_iter().chain(self.other_usage).sum()
    }

    /// Counts `usage` as well, which belongs to none of its tasks.
    pub fn with_more_usage(&self, usage: Usage) -> Self {
        Self { other_usage: Some(self.usage_with([usage])), ..self.clone() }
    }
}
