//! Whether a task needs a person: what no worker will put right by itself.

use serde::{Deserialize, Serialize};

use super::{Stage, TaskState};
use crate::base::text;
use crate::model::journal::grooming::Choice;
use crate::model::plan::graph::{Edge, TaskKind};
use crate::model::record::{Availability, Kind, State};
use crate::model::{Observed, Snapshot, StoppedFleet};

crate::words!(
    /// The most pressing comes first.
    Concern, "concern" {
        InvalidRecord = "invalid-record",
        Parked = "parked",
        /// It has a fix that is blocked, or is for people.
        NeedsHuman = "needs-human",
        Blocked = "blocked",
        /// A run, and no task: its fleet takes no new work.
        Stalled = "stalled",
        FleetStopped = "fleet-stopped",
        Unrecorded = "unrecorded",
        Expired = "expired",
        Unpushed = "unpushed",
        BranchMoved = "branch-moved",
        /// It is approved, and the policy leaves its merge to people.
        HumanMerge = "human-merge",
        /// A run, and no task: it has come as far as it can, and waits to be promoted.
        Promotion = "promotion",
        /// It waits for a task that will never be finished.
        Stranded = "stranded",
    }
);

/// Something that needs a person, with the one command that deals with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attention {
    pub kind: Concern,
    /// The task, or the name of another record.
    pub task: String,
    pub reason: String,
    #[serde(rename = "hint")]
    pub command: String,
}

/// What needs a person among `tasks` and the records that are no task's, the most pressing first. Each row is put into
/// words only when it is taken.
pub fn needing_attention<'a>(
    snapshot: &'a Snapshot,
    tasks: impl Iterator<Item = TaskState<'a>>,
    host: &str,
) -> impl ExactSizeIterator<Item = Attention> {
    enum Subject<'a> {
        Task(TaskState<'a>),
        Record(&'a Observed),
    }
    let mut found: Vec<_> = tasks.filter_map(|state| Some((state.concern(host)?, Subject::Task(state)))).collect();
    for observed in snapshot.records.iter() {
        match snapshot.availability(Some(observed)) {
            Availability::Invalid if snapshot.task_of(observed).is_none() => {
                found.push((Concern::InvalidRecord, Subject::Record(observed)))
            }
            Availability::Expired if observed.item.kind == Kind::Lease => {
                found.push((Concern::Expired, Subject::Record(observed)));
            }
            _ => {}
        }
    }
    found.sort_by_key(|(kind, _)| *kind);
    found.into_iter().map(|(kind, subject)| {
        let (name, reason, command) = match subject {
            Subject::Task(state) => (state.id().as_str(), state.reason(), state.command()),
            Subject::Record(record) => {
                (record.name(), snapshot.unavailable(record).message, Some(snapshot.repair_command(record)))
            }
        };
        let command = command.unwrap_or_else(|| format!("git delivery show {name}"));
        Attention { kind, task: name.to_owned(), reason: text::truncate(&reason, 4000).into(), command }
    })
}

impl TaskState<'_> {
    /// Why the task needs a person, if it does. Work that is unpushed on `host` does not: a worker there resumes it.
    pub fn concern(&self, host: &str) -> Option<Concern> {
        let plan = self.snapshot.valid_plan();
        let needs_answer = |choice| matches!(choice, Choice::Blocked | Choice::NeedsInfo);
        match self.stage {
            Stage::Invalid => Some(Concern::InvalidRecord),
            Stage::Unrecorded => Some(Concern::Unrecorded),
            Stage::Done | Stage::Cancelled | Stage::Accepted | Stage::OutOfScope | Stage::Merged => None,
            Stage::Parked => Some(Concern::Parked),
            Stage::Blocked if self.blocker().is_some() => Some(Concern::Blocked),
            _ if self.fixes.iter().any(|fix| !fix.is_servable()) => Some(Concern::NeedsHuman),
            Stage::Withheld if self.grooming().is_some_and(|it| needs_answer(it.decision)) => Some(Concern::Blocked),
            _ if self.has_lost_its_fleet() => Some(Concern::FleetStopped),
            Stage::Expired => Some(Concern::Expired),
            Stage::Ready | Stage::ChangesRequested if self.is_unpushed_elsewhere(host) => Some(Concern::Unpushed),
            Stage::InReview | Stage::Approved if self.has_branch_moved() => Some(Concern::BranchMoved),
            Stage::Approved if self.snapshot.is_left_to_people(plan.graph.repo(self.task)) => Some(Concern::HumanMerge),
            Stage::Waiting | Stage::Delivered if self.dead_end().is_some() => Some(Concern::Stranded),
            _ => None,
        }
    }

    /// Whether a fleet of this clone holds the task, and was killed. Only that fleet, started again, has its work.
    pub(super) fn has_lost_its_fleet(&self) -> bool {
        matches!(
            self.stage,
            Stage::Building | Stage::Expired | Stage::InReview | Stage::Approved | Stage::ChangesRequested
        ) && self.holder().is_some()
            && self.stopped_fleet().is_some()
    }

    /// The fleet of this clone that last had the task, if that is not running.
    pub(super) fn stopped_fleet(&self) -> Option<&StoppedFleet> {
        let claimant = &self.claim?.claimant;
        self.snapshot.stopped_fleets.iter().find(|fleet| claimant.is_in_fleet(&fleet.name))
    }

    /// The edges that hold the task up now.
    pub(super) fn unmet_edges(&self) -> impl Iterator<Item = Edge> {
        let graph = &self.snapshot.valid_plan().graph;
        let is_group = graph[self.task].kind == TaskKind::Group;
        let starts = if self.is_follow_up() { &[] } else { graph.starts(self.task) };
        let completes = if self.is_follow_up() || is_group { graph.completes(self.task) } else { &[] };
        starts.iter().chain(completes).copied().filter(|&edge| !self.is_met(edge))
    }

    /// The first task that holds this one up, and that no worker will ever finish.
    pub(super) fn dead_end(&self) -> Option<Self> {
        let plan = self.snapshot.valid_plan();
        let edge = self.unmet_edges().find(|edge| plan.dead_end(edge.task).is_some())?;
        Some(Self::of(self.snapshot, edge.task))
    }

    /// Whether the push of the task's merge stopped halfway, so that running it again finishes it.
    pub fn has_unfinished_merge(&self) -> bool {
        let heads = &self.snapshot.heads;
        self.record().and_then(|record| record.merged).is_some_and(|merge| {
            heads.get(&merge.target) == Some(merge.onto)
                && merge.is_unfinished(heads.get(&self.snapshot.work_branch(self.task)))
        })
    }

    /// Whether another host than `host` has work of the task that the store lacks.
    pub fn is_unpushed_elsewhere(&self, host: &str) -> bool {
        self.claim.and_then(|claim| claim.unpushed.as_deref()).is_some_and(|other| other != host)
    }

    /// What its holder, or its last one, gave as the blocker.
    pub fn blocker(&self) -> Option<String> {
        let record = self.record()?;
        let unexplained = || Some("no reason is given".to_owned()).filter(|_| record.state == State::Blocked);
        record.handoff.blocker.clone().or_else(unexplained)
    }

    /// Whether the task's branch, where that is in the plan repository, has other commits than were submitted.
    pub fn has_branch_moved(&self) -> bool {
        let tip = self.snapshot.heads.get(&self.snapshot.work_branch(self.task));
        self.head.zip(tip).is_some_and(|(head, tip)| head != tip)
    }
}
