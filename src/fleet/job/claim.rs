//! Taking a task and its resources, and letting go of them.

use std::time::Duration;

use super::{Job, JobMessage, JobOutcome, MAX_FAILURES};
use crate::base::{Cause, Kind, Result, Span, Timestamp};
use crate::exec::Backoff;
use crate::fleet::attempt::{Finished, Quiet};
use crate::fleet::memory::Memory;
use crate::fleet::{Event, Phase, Role, attempt, tidy};
use crate::git::Repo;
use crate::hygiene::excerpt;
use crate::local::{Binding, WorktreeProgress};
use crate::model::claim::{self, Claim};
use crate::model::hold::{self, Holder, Update};
use crate::model::plan::TaskIx;
use crate::model::record::{HandoffEdit, Item, State, Summary};
use crate::model::state::Stage;
use crate::model::state::TaskState;
use crate::model::{Caller, Observed, Snapshot, resources};
use crate::ops;
use crate::ops::claim::ClaimRequest;
use crate::ops::release::Leaving;
use crate::ops::start::Start;

use crate::store::{View, Write};

/// How long a `setup` that fails is tried again. It fetches from registries, which are often down for a moment.
const SETUP_OUTAGE: Duration = Duration::from_secs(30);

impl Job<'_> {
    /// Gets the claim, worktree and leases that the task's stage needs. An outcome if there is nothing to go on with.
    pub(super) fn take(&mut self) -> Result<Option<JobOutcome>> {
        if !self.has_slot {
            return Ok(None);
        }
        self.tell(Event::Stage { stage: Phase::Starting });
        let (snapshot, task) = self.read()?;
        let own = self.own_claim(&snapshot, task);
        let is_held = own.is_some_and(|summary| summary.state.is_held());
        if snapshot.claim_of(task).is_some() {
            tidy::stop_ownerless_agents(self.store, &snapshot, |binding| binding.id.key() == self.id.key())?;
        }
        let was_steered = self.start_anew_if_steered(&snapshot, task, is_held);
        if own.is_some() && !is_held && self.fleet.stage(&TaskState::of(&snapshot, task)) == Stage::InReview {
            // A new claim would void the submission, so it is reviewed where it was built.
            self.find_place()?;
            if self.place.is_none() {
                self.remake_worktree(&snapshot, task)?;
            }
            // It holds no lease, so only the reviewer's own limits apply.
            self.handle.set_deadline(Some(snapshot.now + Span::hours(365.0 * 24.0)));
        } else {
            let receipt = self.store.receipts().get(self.worker, &Item::task(&self.id.key()))?;
            if is_held && receipt.map(|receipt| receipt.epoch) != own.map(|summary| summary.epoch) {
                self.reclaim()?;
            }
            if let Some(outcome) = self.start(!is_held && self.leases(&snapshot, task).is_empty())? {
                return Ok(Some(outcome));
            }
            self.lease_resources()?;
        }
        if was_steered { self.discard_running_attempt() } else { self.wait_until_quiet() }.map(|()| None)
    }

    /// Ends an agent that a killed fleet started before a person spoke, and counts only what it consumed.
    fn discard_running_attempt(&mut self) -> Result<()> {
        let Some((worktree, _)) = &self.place else { return Ok(()) };
        let (quiet, finished) = attempt::wait_until_quiet(worktree, &mut |_| Timestamp(0))?;
        self.take_over(quiet, finished).map(drop)
    }

    /// The task's record, if its latest epoch is this job's worker's.
    fn own_claim<'a>(&self, snapshot: &'a Snapshot, task: TaskIx) -> Option<&'a Summary> {
        snapshot.claim_of(task).and_then(Observed::summary).filter(|claim| claim.claimant == *self.worker)
    }

    /// A fleet that was killed between its push and its receipt takes the next epoch.
    fn reclaim(&self) -> Result<()> {
        let write = || Write::new(("reclaim", self.id, self.worker), View::Run(self.fleet.run.name.clone()));
        let rule = |snapshot: &Snapshot| {
            Ok((
                claim::reclaim(
                    snapshot,
                    snapshot.plan()?.graph.resolve(self.id.as_str())?,
                    &Claim::new(self.id.as_str(), self.worker),
                )?,
                (),
            ))
        };
        self.with_retries(|| ops::commit(self.store, write(), rule)).map(drop)
    }

    fn start(&mut self, lease_resources: bool) -> Result<Option<JobOutcome>> {
        let caller = Caller::acting_as(self.worker.clone(), Some(self.fleet.run.name.clone()));
        let wanted = self.fleet.options.wanted.clone();
        let timeout = self.fleet.options.check_timeout();
        let request = Start { name: Some(self.id.to_string()), wanted, lease_resources, timeout, ..Start::default() };
        let (mut failures, mut backoff) = (0, None);
        let started = loop {
            match self.with_retries(|| ops::start::run(self.store, &caller, &request, &mut self.watcher())) {
                Ok(started) => break started,
                Err(error) if error.kind == Kind::Conflict && error.written.is_empty() => {
                    return Ok(Some(JobOutcome::NotTaken));
                }
                // A stale branch's conflict was queued as a finding, and the next start is the one that resolves it.
                Err(error) if error.is(&Cause::StaleBranch) => {}
                // An earlier `setup` is still running in the worktree.
                Err(error) if error.kind == Kind::Conflict && !self.must_stop() => {
                    std::thread::sleep(Duration::from_millis(200));
                }
                Err(error) if error.kind == Kind::Io && !error.written.is_empty() => {
                    self.tell(Event::Failed { reason: error.message.clone() });
                    failures += 1;
                    let backoff = backoff.get_or_insert_with(|| {
                        Backoff::new(Duration::from_secs(1), Duration::from_secs(8), SETUP_OUTAGE)
                    });
                    let has_waited = !self.must_stop() && backoff.wait();
                    if failures >= MAX_FAILURES && !has_waited {
                        return self.suspect(Role::Builder, &error.message, error.message.clone()).map(Some);
                    }
                }
                Err(error)
                    if error.kind == Kind::Refused
                        && error.written.is_empty()
                        && self
                            .read()
                            .is_ok_and(|(snapshot, task)| !TaskState::of(&snapshot, task).is_claimable(true))
                        && !self.must_stop() =>
                {
                    return Ok(Some(JobOutcome::NotTaken));
                }
                Err(error) => return Err(error),
            }
        };
        self.tell_warnings_of(self.store);
        self.memory.conflicted.extend(started.conflicts);
        let worktree = Repo::open(&started.worktree)?;
        self.place = Binding::read(&worktree)?.map(|binding| (worktree, binding));
        Ok(None)
    }

    /// The leases that our workers hold for the task.
    fn leases<'a>(&self, snapshot: &'a Snapshot, task: TaskIx) -> Vec<&'a Summary> {
        let leases = resources::leases_of(snapshot, task).filter_map(|(_, lease)| lease?.stored());
        let ours = leases.filter(|lease| {
            lease.summary.state.is_held()
                && self.fleet.is_ours(&lease.summary.claimant)
                && lease.record().task.as_ref() == Some(self.id)
        });
        ours.map(|lease| &lease.summary).collect()
    }

    /// Takes whichever exclusive resources are missing, all or none, and tells the scheduler what to keep renewed.
    pub(super) fn lease_resources(&self) -> Result<()> {
        loop {
            let (snapshot, task) = self.read()?;
            let leases = self.leases(&snapshot, task);
            let is_missing = |resource: &String| leases.iter().all(|lease| lease.id != resource);
            let names: Vec<String> =
                snapshot.plan()?.graph.exclusive_resources(task).map(ToString::to_string).filter(is_missing).collect();
            if names.is_empty() {
                let own = snapshot.claim_of(task).and_then(Observed::summary).map(Holder::from);
                let own = self.place.as_ref().map(|(_, binding)| Holder::from(binding)).or(own).expect("it is held");
                let until = leases
                    .iter()
                    .map(|lease| lease.lease_until)
                    .chain([hold::fence(&snapshot, &own)?.lease_until])
                    .min()
                    .flatten();
                self.handle.hold([own].into_iter().chain(leases.into_iter().map(Holder::from)).collect(), until);
                return Ok(());
            }
            let request = ClaimRequest { names, task: Some(self.id.to_string()), ..ClaimRequest::default() };
            let caller = Caller::acting_as(self.worker.clone(), Some(self.fleet.run.name.clone()));
            self.with_retries(|| ops::claim::run(self.store, &caller, request.clone()))?;
        }
    }

    /// Finds the worktree of our latest claim, if the job does not know it yet.
    pub(super) fn find_place(&mut self) -> Result<()> {
        if self.place.is_none() {
            let (snapshot, task) = self.read()?;
            if let Some(own) = self.own_claim(&snapshot, task) {
                self.place = ops::worktree::of_claim(self.store, &snapshot, &own.into())?;
            }
        }
        Ok(())
    }

    fn wait_until_quiet(&mut self) -> Result<()> {
        if let Some((worktree, _)) = self.place.as_ref().filter(|_| self.quiet.is_none()) {
            let (quiet, finished) = attempt::wait_until_quiet(worktree, &mut self.monitor())?;
            self.inherited = self.take_over(quiet, finished)?.or(self.inherited.take());
        }
        Ok(())
    }

    /// Keeps the quiet worktree, and accounts for the attempt that an earlier fleet had running there, if any.
    fn take_over(&mut self, quiet: Quiet, finished: Option<Finished>) -> Result<Option<Finished>> {
        self.quiet = Some(quiet);
        let Some(finished) = finished else { return Ok(None) };
        let (snapshot, task) = self.read()?;
        self.account_for(&snapshot, task, finished)
    }

    /// No more agents will run in this job, so its slot and its resources can go to another.
    pub(super) fn free_slot(&mut self) -> Result<()> {
        let leases = self.handle.take_resources();
        self.with_retries(|| ops::leases::release(self.store, &leases))?;
        self.pass_slot_on();
        Ok(())
    }

    /// Lets another task have the slot, and keeps the resources.
    pub(super) fn pass_slot_on(&mut self) {
        if std::mem::take(&mut self.has_slot) {
            let _ = self.sender.send(JobMessage::SlotFreed(self.id.clone()));
        }
    }

    /// Releases the claim with its work and a note, if it is still held.
    pub(super) fn leave(&mut self, why: &str) -> Result<()> {
        if self.release_or_block(Update::releasing(&excerpt(why, 1000)), None)? {
            let needs_person = !self.fleet.is_stopping() && self.fleet.triage.stopped().is_none();
            self.tell(Event::Left { reason: why.to_owned(), needs_person });
        }
        Ok(())
    }

    /// As [`Self::leave`], where the fleet will come back by itself.
    pub(super) fn step_back(&mut self, why: &str) -> Result<()> {
        self.tell(Event::Notice { message: format!("it has to wait: {why}") });
        match self.release_or_block(Update::releasing(&excerpt(why, 1000)), None) {
            Err(error) if !error.is_refusal() => Err(error),
            // A claim that stays held is found again all the same.
            _ => Ok(()),
        }
    }

    /// Only the first line of `reason` is stored. The rest may be output, which stays on this machine.
    pub(super) fn park(&mut self, reason: &str) -> Result<JobOutcome> {
        let (snapshot, task) = self.read()?;
        if self.is_steered(&snapshot) {
            // The reason is from before the person spoke.
            return self.give_way(&snapshot, task);
        }
        let reason = excerpt(reason.lines().next().unwrap_or_default(), 1000);
        let request = Update {
            state: Some(State::Blocked),
            hours: None,
            handoff: HandoffEdit { blocker: Some(reason.clone()), ..HandoffEdit::default() },
        };
        let was_held = self.release_or_block(request, Some(&reason))?;
        Memory::forget(self.fleet, self.id)?;
        self.tell(if was_held {
            Event::Parked { reason: reason.clone() }
        } else {
            Event::Left { reason: reason.clone(), needs_person: true }
        });
        Ok(if was_held { JobOutcome::Done } else { JobOutcome::SetAside(reason) })
    }

    /// Commits and pushes what the worktree has, with the change to the claim. False if the claim is not ours to change.
    fn release_or_block(&mut self, mut request: Update, parked: Option<&str>) -> Result<bool> {
        self.find_place()?;
        // Any agent that is still there is stopped by this.
        self.handle.set_deadline(None);
        self.wait_until_quiet()?;
        self.free_slot()?;
        let (snapshot, task) = self.read()?;
        let own = self.own_claim(&snapshot, task).filter(|claim| claim.state == State::Claimed);
        let Some(holder) = own.map(Holder::from) else { return Ok(false) };
        request.handoff.agents = self.memory.news.clone();
        let request = &request;
        if self.place.is_none() {
            return self
                .with_retries(|| ops::release::release_or_block(self.store, &holder, request, parked))
                .map(|_| true);
        }
        if let Err(error) = self.keep_work(&snapshot, task) {
            let message = format!("its changes stay uncommitted in this clone: {error}");
            self.tell(Event::Warning { message });
        }
        let (worktree, binding) = self.place();
        let inside = self.inside()?;
        // Until it is set up, the branch has only what it inherited, perhaps a killed fleet's unscreened commits.
        let written = if WorktreeProgress::read(worktree)?.set_up {
            self.with_retries(|| ops::release::release_or_block(&inside, &binding.into(), request, parked))
        } else {
            self.with_retries(|| Leaving::of(worktree, binding, request, parked)?.without_the_branch(&inside))
        };
        self.tell_warnings_of(&inside);
        written.map(|_| true)
    }
}
