//! What a job does when a person has answered, retried or cancelled its task.

use super::{Job, JobOutcome};
use crate::base::Result;
use crate::fleet::Event;
use crate::fleet::memory::Memory;
use crate::model::plan::TaskIx;
use crate::model::state::{Stage, TaskState};
use crate::model::{Snapshot, steer};
use crate::ops;

impl Job<'_> {
    /// Whether somebody has steered the task since the job began.
    pub(super) fn is_steered(&self, snapshot: &Snapshot) -> bool {
        steer::revision(snapshot, self.id) > self.handle.revision
    }

    /// Ends the job with its work kept. The scheduler then finds the task as the person has left it.
    pub(super) fn give_way(&mut self, snapshot: &Snapshot, task: TaskIx) -> Result<JobOutcome> {
        let state = TaskState::of(snapshot, task);
        self.tell(Event::Steered { stage: state.stage });
        self.free_slot()?;
        if state.stage == Stage::Cancelled {
            // A worktree that is in use cannot be retired.
            self.quiet = None;
            self.retire_dropped(snapshot, task);
            Memory::forget(self.fleet, self.id)?;
        } else if self.place.is_some() && state.holder().is_none_or(|claim| claim.claimant != *self.worker) {
            // The next claim gets a new worktree, and finds this work on the clone's branch.
            if let Err(error) = self.keep_work(snapshot, task) {
                self.tell(Event::Warning { message: format!("its changes stay uncommitted in its worktree: {error}") });
            }
        }
        Ok(JobOutcome::Done)
    }

    /// Forgets what no longer holds, if the task was steered since this fleet last worked on it. `is_held` says whether
    /// the work goes on in the same worktree. True if it was steered.
    pub(super) fn start_anew_if_steered(&mut self, snapshot: &Snapshot, task: TaskIx, is_held: bool) -> bool {
        if self.memory.revision == self.handle.revision {
            return false;
        }
        if is_held {
            self.memory.forgive();
            self.memory.no_change = None;
        } else {
            let news = std::mem::take(&mut self.memory.news);
            self.memory = Memory { news, ..Memory::default() };
            self.retire_dropped(snapshot, task);
        }
        self.memory.news.summary = None;
        self.memory.revision = self.handle.revision;
        true
    }

    fn retire_dropped(&self, snapshot: &Snapshot, task: TaskIx) {
        match self.with_retries(|| ops::steer::retire_dropped(self.store, snapshot, task)) {
            Ok(kept) => {
                for name in kept {
                    self.tell(Event::Notice { message: format!("its work so far is kept as {name}") });
                }
            }
            Err(error) => self.tell(Event::Warning { message: format!("its old worktree stays: {}", error.message) }),
        }
    }
}
