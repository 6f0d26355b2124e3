//! Which tasks are this fleet's business, and which of them can move.

use super::{Fleet, Options};
use crate::base::Result;
use crate::model::offer::Queue;
use crate::model::plan::ledger::Status;
use crate::model::plan::{Id, TaskIx};
use crate::model::record::{Availability, Kind, Stored, Summary, Worker};
use crate::model::run;
use crate::model::state::Stage;
use crate::model::state::TaskState;
use crate::model::{Observed, Snapshot, resources};

/// The tasks that the fleet's flags and its run cover. A cancelled one is neither merged nor left to do.
pub(super) struct Coverage<'a> {
    snapshot: &'a Snapshot,
    options: &'a Options,
    repository: &'a Id,
    covered: Vec<bool>,
}

impl<'a> Coverage<'a> {
    pub fn new(snapshot: &'a Snapshot, options: &'a Options, repository: &'a Id) -> Result<Self> {
        let (plan, wanted) = (snapshot.plan()?, &options.wanted);
        let (_, lanes, tasks) =
            run::Scope { repo: Some(repository.to_string()), ..options.scope.clone() }.resolve(snapshot)?;
        let covers = |index: TaskIx| {
            let task = &plan.graph[index];
            let is_chosen = (lanes.is_empty() && tasks.is_empty())
                || lanes.contains(snapshot.lane(index))
                || tasks.contains(&task.id);
            let is_served =
                || (wanted.include_backlog || !snapshot.is_backlog(index)) && (wanted.include_bots || !task.bot);
            let has_record = snapshot.claim_of(index).is_some();
            is_chosen
                && task.is_work()
                && plan.status(index) != Some(Status::Superseded)
                && plan.graph.repo(index) == repository
                && snapshot.in_scope(index)
                && (has_record || is_served() || tasks.contains(&task.id))
        };
        Ok(Self { snapshot, options, repository, covered: plan.graph.indexes().map(covers).collect() })
    }

    pub fn covers(&self, task: TaskIx) -> bool {
        self.covered[task.index()]
    }

    pub fn tasks(&self) -> impl Iterator<Item = TaskIx> {
        (0..self.covered.len() as u32).map(TaskIx).filter(|task| self.covers(*task))
    }

    pub fn unfinished(&self) -> impl Iterator<Item = TaskIx> {
        self.tasks().filter(|task| self.snapshot.plan().is_ok_and(|plan| plan.is_open(*task)))
    }

    /// The fleet's own unfinished work, then what the queue offers. `name` is the fleet's, if it has run before.
    pub fn moves(&self, name: Option<&Worker>) -> Result<Vec<Move>> {
        let queue = Queue::new(self.snapshot, &self.options.wanted)?;
        let owner = |state: &TaskState<'_>| {
            let claimant = &state.claim?.claimant;
            (claimant.is_in_fleet(name?) && state.run() == self.snapshot.run.as_ref()).then(|| claimant.clone())
        };
        let mut moves = Vec::new();
        for state in queue.tasks().filter(|state| self.covers(state.task)) {
            if let Some(owner) = owner(state) {
                moves.extend(self.own_move(state, owner));
            }
        }
        let offered = queue.offer(|task| self.covers(task))?;
        moves.extend(offered.iter().map(|state| Move {
            task: state.task,
            owner: owner(state).filter(|_| state.is_submitted()),
            only_merge: false,
        }));
        Ok(moves)
    }

    /// The next step on a claim of the fleet's own. Released work that needs a builder is the queue's to hand out.
    fn own_move(&self, state: &TaskState<'_>, owner: Worker) -> Option<Move> {
        let review = self.options.review;
        let may_merge = self.options.may_merge(self.snapshot, self.repository);
        let only_merge = match state.stage_for_owner(review) {
            Stage::Building | Stage::ChangesRequested if state.holder().is_some() => false,
            _ if state.is_held_up_by_prerequisite() => return None,
            Stage::InReview if review => false,
            Stage::InReview | Stage::Approved | Stage::Merging if may_merge => true,
            // The push of its merge landed by half.
            Stage::Unrecorded if may_merge && state.record()?.merged.is_some() => true,
            _ => return None,
        };
        Some(Move { task: state.task, owner: Some(owner), only_merge })
    }
}

/// A task that a job can take further.
pub(super) struct Move {
    pub task: TaskIx,
    /// Set where the record is already one of our workers'.
    pub owner: Option<Worker>,
    /// Only its merge is left, which needs no slot.
    pub only_merge: bool,
}

/// The task records of the fleet's run.
pub(super) fn claims_in_run<'a>(
    fleet: &'a Fleet,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = (TaskIx, &'a Summary)> {
    let in_run = snapshot
        .records
        .iter()
        .filter_map(Observed::summary)
        .filter(|summary| summary.item.kind == Kind::Task && summary.run.as_ref() == Some(&fleet.run.name));
    in_run.filter_map(|summary| Some((snapshot.plan().ok()?.graph.find(&summary.item.key)?, summary)))
}

/// Whether each exclusive resource of `task` is free, or is that of the fleet called `name` from before a restart.
pub(super) fn resources_are_free(name: Option<&Worker>, snapshot: &Snapshot, task: TaskIx) -> bool {
    let is_ours = |lease: &Stored| {
        let claimant = &lease.summary.claimant;
        name.is_some_and(|name| claimant.is_in_fleet(name) || *claimant == resources::merge_worker(name))
            && lease.record().task.as_ref() == Some(snapshot.id(task))
    };
    resources::leases_of(snapshot, task).all(|(_, lease)| {
        lease.and_then(Observed::stored).is_some_and(is_ours)
            || matches!(snapshot.availability(lease), Availability::None | Availability::Released)
    })
}
