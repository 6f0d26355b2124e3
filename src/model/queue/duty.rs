//! What the holder of a task has to do now, from its record, the journal and its worktree.

use super::NextAction;
use crate::base::Result;
use crate::model::gate;
use crate::model::journal::fix::is_for_people;
use crate::model::offer::Queue;
use crate::model::record::{Record, Worker};
use crate::model::state::{Stage, TaskState};

/// The worktree that is bound to a claim.
#[derive(Clone, Debug)]
pub struct BoundWorktree {
    pub path: String,
    pub is_set_up: bool,
    /// It has commits that were never submitted, and no uncommitted change.
    pub can_submit: bool,
}

impl<'a> Queue<'a, '_> {
    /// `None` while the claim only waits: for a review, for whoever merges, or for a blocker to go.
    /// `awaits_ledger` is asked about a record that names a merge which the ledger lacks.
    pub(super) fn duty(
        &self,
        state: &TaskState<'a>,
        record: &Record,
        bound_worktree: Option<&BoundWorktree>,
        awaits_ledger: impl FnOnce() -> Result<bool>,
    ) -> Result<Option<NextAction>> {
        let is_submitted = state.is_submitted();
        let can_submit = bound_worktree.is_some_and(|bound_worktree| bound_worktree.can_submit)
            && (is_submitted || record.handoff.next.is_empty());
        let names_merge = !state.is_follow_up() && !record.handoff.merges.is_empty();
        Ok(match state.stage {
            Stage::Merging => Some(NextAction::Merge),
            stage if stage.is_finished() => Some(NextAction::Finish),
            Stage::Blocked | Stage::Parked | Stage::Invalid => None,
            _ if is_for_people(self.lane_of(state)) => None,
            _ if can_submit => Some(NextAction::Submit),
            _ if names_merge && awaits_ledger()? => Some(NextAction::RecordLedger),
            _ if state.is_sent_back() => Some(NextAction::AddressFeedback),
            Stage::Approved if self.may_merge(state, Some(&record.claimant)) => Some(NextAction::Merge),
            _ if is_submitted => None,
            _ if bound_worktree.is_some_and(|bound_worktree| bound_worktree.is_set_up) => Some(NextAction::Implement),
            _ => Some(NextAction::PrepareWorktree),
        })
    }

    /// False where the task cannot land yet, or its merge is left to people or to another holder of the integration role.
    pub(super) fn may_merge(&self, state: &TaskState<'_>, worker: Option<&Worker>) -> bool {
        let repository = self.plan.graph.repo(state.task);
        let can_land =
            state.stage == Stage::Merging || !(state.has_branch_moved() || state.is_held_up_by_prerequisite());
        // Outside its run, a task's target is not this view's.
        let has_target =
            state.run() != self.snapshot.run.as_ref() || gate::check_target(self.snapshot, state.task).is_ok();
        let is_merger = match worker {
            Some(worker) => gate::check_role(self.snapshot, repository, worker).is_ok(),
            None => self.snapshot.integrator(repository).is_none(),
        };
        can_land && has_target && is_merger && !self.snapshot.is_left_to_people(repository)
    }
}
