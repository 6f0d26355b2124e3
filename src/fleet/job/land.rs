//! Merging an approved task, and what comes of that.

use super::{Job, JobOutcome, MAX_FAILURES};
use crate::base::{Error, Result};
use crate::fleet::hot_files::Paths;
use crate::fleet::memory::Memory;
use crate::fleet::{Event, Phase};
use crate::land;
use crate::land::{Approval, Fault, Merged, Stop};
use crate::model::Snapshot;
use crate::model::journal::fix::Cause;
use crate::model::plan::TaskIx;
use crate::model::record::Availability;
use crate::model::review::Judgement;
use crate::model::state::Stage;
use crate::model::state::TaskState;
use crate::ops;
use crate::store::Store;
use crate::store::work::Work;

/// A conflict is nobody's fault, but a file that every task changes must not keep one going for ever.
const MAX_CONFLICTS: u32 = 20;

impl Job<'_> {
    /// Records `approval`, merges, and retires the worktree. The task keeps its resources until then, since `verify`
    /// may use them.
    pub(super) fn land(&mut self, snapshot: &Snapshot, mut approval: Option<Judgement>) -> Result<JobOutcome> {
        let may_merge = self.fleet.may_merge(snapshot);
        let had_slot = self.has_slot;
        // First, so that the claim of the next task can share the approval's push.
        self.pass_slot_on();
        // With no checks a train is instant, so the approval can wait for the merge's push.
        let may_defer = may_merge && !self.fleet.options.pr && !snapshot.policy.has_checks();
        let deferred_approval = approval.take_if(|_| may_defer);
        if let Some(approval) = approval.filter(|_| may_merge || self.fleet.options.review)
            && let Err(error) = self.record_verdict(&approval)
        {
            return self.handle_refusal(error);
        }
        if !may_merge {
            return self.leave("it is left for a person to merge").map(|()| JobOutcome::Done);
        }
        let task = snapshot.plan()?.graph.resolve(self.id.as_str())?;
        if !had_slot && TaskState::of(snapshot, task).holder().is_some() {
            self.lease_resources()?;
        }
        self.tell(Event::Stage { stage: Phase::Merging });
        let outcome = if self.fleet.options.pr {
            self.land_on_forge(snapshot)?
        } else {
            self.take_train(snapshot, task, deferred_approval)?
        };
        self.free_slot()?;
        Ok(outcome)
    }

    fn take_train(
        &mut self,
        snapshot: &Snapshot,
        task: TaskIx,
        deferred_approval: Option<Judgement>,
    ) -> Result<JobOutcome> {
        let state = TaskState::of(snapshot, task);
        // An approval that was just recorded is not in the snapshot, and is the newest.
        let sequence = state.review.filter(|_| state.approval.is_some()).map_or(u64::MAX, |review| review.sequence);
        let changes = self.with_retries(|| changed_files(self.store, snapshot, &state))?;
        let approval = deferred_approval.map(|judgement| Approval { judgement, news: self.memory.news.clone() });
        let arrival = self.with_retries(|| {
            let arrival = self.fleet.station.board(self.id, sequence, changes.clone(), approval.clone()).recv();
            match arrival.expect("a train gives each passenger an outcome, or says why it stopped") {
                Err(Stop::Failed(error)) => Err(error),
                arrival => Ok(arrival),
            }
        });
        self.fleet.station.forget(self.id);
        if let Some(approval) = approval.filter(|_| !matches!(arrival, Ok(Ok(land::Outcome::Merged(_))))) {
            // It only saves a second review. If it is refused, the outcome below has the reason.
            let _ = self.record_verdict(&approval.judgement);
        }
        match arrival? {
            Ok(land::Outcome::Merged(merged)) => self.merged(&merged),
            Ok(land::Outcome::SentBack(fault)) => {
                self.note_fault(&fault);
                self.sent_back(format!("{} was not merged: {}", self.id, fault.reason))
            }
            Ok(land::Outcome::Dropped(error) | land::Outcome::Rejected(error)) => self.handle_refusal(error),
            Ok(land::Outcome::Waiting(waiting)) => Err(waiting.into()),
            Err(red @ Stop::RedTarget { .. }) => {
                let error = red.into_error();
                let (message, hint) = (error.message, error.hint.unwrap_or_default());
                let reason = format!("{message}; {hint}. A running fleet syncs by itself");
                Ok(JobOutcome::BaseIsRed { tip: snapshot.heads.get(&self.fleet.run.base), reason })
            }
            // Somebody has ended the check, which says nothing about the task. The scheduler finds it again.
            Ok(land::Outcome::Left) | Err(_) if !self.fleet.is_stopping() => Ok(JobOutcome::Done),
            Ok(land::Outcome::Left) | Err(_) => self.leave("the fleet stopped").map(|()| JobOutcome::Done),
        }
    }

    fn note_fault(&mut self, fault: &Fault) {
        let is_conflict = fault.cause == Cause::Conflict;
        self.memory.approved_before_conflict = is_conflict.then_some(fault.head);
        if is_conflict {
            let paths = fault.paths.iter().cloned().collect();
            self.fleet.station.hot_files(|files| files.note_conflict(self.id, paths));
        }
    }

    fn handle_refusal(&mut self, error: Error) -> Result<JobOutcome> {
        if error.is_refusal() && self.was_objected_to()? { self.sent_back(error.message) } else { Err(error) }
    }

    /// Whether somebody else asked for changes while our reviewer was reading.
    fn was_objected_to(&self) -> Result<bool> {
        let (snapshot, task) = self.read()?;
        Ok(TaskState::of(&snapshot, task).stage == Stage::ChangesRequested)
    }

    pub(super) fn merged(&mut self, merged: &Merged) -> Result<JobOutcome> {
        self.tell(Event::Merged { commit: merged.commit });
        self.retire(|store| ops::retire::retire_merged(store, merged))
    }

    pub(super) fn sent_back(&mut self, reason: String) -> Result<JobOutcome> {
        let (snapshot, task) = self.read()?;
        let fixes = TaskState::of(&snapshot, task).fixes.to_vec();
        if fixes.is_empty() {
            return Err(Error::refused(reason));
        }
        self.tell(Event::ChangesRequested { reason: reason.clone() });
        let is_conflict = fixes.iter().all(|fix| fix.cause == Cause::Conflict);
        *if is_conflict { &mut self.memory.conflicts } else { &mut self.memory.failures } += 1;
        let is_held =
            matches!(snapshot.availability(snapshot.claim_of(task)), Availability::Live | Availability::Expired);
        if is_held && (self.memory.conflicts >= MAX_CONFLICTS || self.memory.failures >= MAX_FAILURES) {
            return self.find_place().and_then(|()| self.park(&format!("It keeps failing to merge. {reason}")));
        }
        self.memory.save(self.fleet, self.id).map(|()| JobOutcome::Done)
    }

    /// The task is finished whatever becomes of its worktree.
    pub(super) fn retire<T>(&mut self, retire: impl Fn(&Store) -> Result<T>) -> Result<JobOutcome> {
        (self.quiet, self.place) = (None, None);
        if let Err(error) = self.with_retries(|| retire(self.store)) {
            self.tell(Event::Warning { message: error.message });
        }
        Memory::forget(self.fleet, self.id).map(|()| JobOutcome::Done)
    }
}

/// The files that the task's submitted head changes.
fn changed_files(store: &Store, snapshot: &Snapshot, state: &TaskState<'_>) -> Result<Paths> {
    let work = Work::of(store, snapshot, state.task)?;
    let base = work.fetch(&[])?;
    let fork = state.head.and_then(|head| Some((work.repo().merge_base(base, head)?, head)));
    let Some((fork, head)) = fork else { return Ok(Paths::new()) };
    Ok(work.repo().changed_paths(fork, head)?.into_iter().collect())
}
