//! What `status` and the board both begin with: how far each run has come, and what needs a person.

use serde::Serialize;

use crate::base::text;
use crate::model::Snapshot;
use crate::model::journal::run::{Run, RunState, StallCause};
use crate::model::plan::Id;
use crate::model::state::{Attention, Concern, Stage, TaskState, needing_attention};
use crate::model::usage::Usage;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunProgress<'a> {
    pub name: &'a Id,
    pub state: RunState,
    pub base: &'a str,
    /// The tasks that it has finished, and that a promotion would land.
    pub merged: Vec<&'a Id>,
    /// How many tasks in its scope are unfinished.
    pub left: usize,
    /// Whether any of those can move on with no person's help.
    pub can_move: bool,
    /// Why its fleet takes no new task.
    pub stalled: Option<StallCause>,
    /// What the agents of its tasks have consumed, as far as they report it.
    pub usage: Usage,
    /// The command that promotes it, once there is something to promote.
    pub promote: Option<String>,
}

impl<'a> RunProgress<'a> {
    /// Every run that is not aborted, as far as it is about `tasks`.
    pub fn all(snapshot: &'a Snapshot, tasks: &[TaskState<'a>]) -> Vec<Self> {
        let runs = snapshot.runs.iter().filter(|run| run.state != RunState::Aborted);
        runs.map(|run| Self::of(snapshot, run, tasks)).collect()
    }

    fn of(snapshot: &'a Snapshot, run: &'a Run, tasks: &[TaskState<'a>]) -> Self {
        let is_merged = |state: &&TaskState<'a>| state.stage == Stage::Merged && state.run() == Some(run);
        let merged: Vec<&Id> = tasks.iter().filter(is_merged).map(TaskState::id).collect();
        let is_left = |state: &&TaskState<'a>| !state.stage.is_finished() && state.has_work();
        let left: Vec<_> = tasks.iter().filter(is_left).filter(|state| snapshot.covers(run, state.task)).collect();
        let is_due = !merged.is_empty() || run.state == RunState::Promoting;
        Self {
            name: &run.name,
            state: run.state,
            base: &run.base,
            merged,
            left: left.len(),
            can_move: run.state == RunState::Open && left.iter().any(|state| state.stage.is_moving()),
            stalled: snapshot.stall_of(run).filter(|_| !left.is_empty()),
            usage: run.usage_with(
                tasks.iter().filter(|state| state.run() == Some(run)).filter_map(|state| state.claim?.usage),
            ),
            promote: is_due.then(|| format!("git delivery run promote {}", run.name)),
        }
    }

    /// A run that has come as far as it can waits for a person.
    fn attention(&self) -> Option<Attention> {
        if let Some(cause) = self.stalled {
            let (why, step) = match cause {
                StallCause::Sync => ("the default branch could not be merged into its base", "sync"),
                StallCause::Rewritten => ("the default branch has dropped commits that its base has", "promote"),
                StallCause::Red => ("its base fails `verify`; mend that on the default branch first", "sync"),
            };
            let reason = format!("no new task is taken in the run {}, because {why}", self.name);
            let command = format!("git delivery run {step} {}", self.name);
            return Some(Attention { kind: Concern::Stalled, task: self.name.to_string(), reason, command });
        }
        let command = self.promote.clone().filter(|_| !self.can_move)?;
        let reason = match self.state {
            RunState::Promoting => format!("the promotion of the run {} is not finished", self.name),
            _ => format!("the run {} has {} to promote", self.name, text::count(self.merged.len(), "merged task")),
        };
        Some(Attention { kind: Concern::Promotion, task: self.name.to_string(), reason, command })
    }
}

/// All that needs a person among `tasks` and `runs`, the most pressing first.
pub fn attention<'a>(snapshot: &'a Snapshot, tasks: &[TaskState<'a>], runs: &[RunProgress<'a>]) -> Vec<Attention> {
    let host = crate::exec::hostname();
    let mut rows: Vec<Attention> = needing_attention(snapshot, tasks.iter().copied(), &host).collect();
    rows.extend(runs.iter().filter_map(RunProgress::attention));
    rows.sort_by_key(|row| row.kind);
    rows
}

/// The rows that one command deals with.
#[derive(Serialize)]
pub struct Remedy<'a> {
    pub ids: Vec<&'a str>,
    /// That of the first.
    pub reason: &'a str,
    pub command: &'a str,
}

/// `rows`, with those that share a command made one.
pub fn by_remedy(rows: &[Attention]) -> Vec<Remedy<'_>> {
    let mut remedies: Vec<Remedy<'_>> = Vec::new();
    let mut places = std::collections::HashMap::new();
    for row in rows {
        let place = *places.entry(&row.command).or_insert(remedies.len());
        if place == remedies.len() {
            remedies.push(Remedy { ids: Vec::new(), reason: &row.reason, command: &row.command });
        }
        remedies[place].ids.push(&row.task);
    }
    remedies
}
