//! The loop that watches the plan, keeps the leases and fills free slots.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::thread::Scope as Threads;
use std::time::{Duration, Instant};

use super::choose::{self, Coverage, Move};
use super::job::{self, Handle, JobMessage, JobOutcome};
use super::red_base::RedBase;
use super::retry::NextTry;
use super::{Event, Fleet, FleetSummary, Report, Role, base, outage, station, tidy};
use crate::base::{Cause, Error, Kind, Oid, Result};
use crate::exec;
use crate::local::Binding;
use crate::model::hold::Holder;
use crate::model::journal::run::{RunState, Stall, StallCause};
use crate::model::plan::{Id, TaskIx};
use crate::model::record::{Availability, State, Worker};
use crate::model::{Observed, Snapshot, resources, steer};
use crate::ops;
use crate::ops::leases::Leases;
use crate::store::{Store, View};

struct Active {
    handle: Arc<Handle>,
    /// `None` once its agents are done.
    slot: Option<usize>,
    resources: Vec<Id>,
}

/// A task that this fleet leaves alone until a person steers it.
struct SetAside {
    reason: String,
    /// How often it had been steered when its job began.
    revision: u64,
    /// Set if a rival was in the way, who may leave without anybody's steering.
    retry: Option<NextTry>,
}

struct Scheduler<'scope, 'env> {
    fleet: &'env Fleet,
    threads: &'scope Threads<'scope, 'env>,
    sender: mpsc::Sender<JobMessage>,
    watch: &'scope mut dyn FnMut(&Report),
    active: HashMap<Id, Active>,
    set_aside: HashMap<Id, SetAside>,
    taken: BTreeSet<Id>,
    longest_attempt: Duration,
    progress: Option<(usize, usize)>,
    red_base: Option<RedBase>,
    /// Some task would have an agent now, were its program not paused.
    awaits_pause: bool,
    /// Since when the plan has been invalid.
    invalid_since: Option<Instant>,
    failure: Option<Error>,
}

pub(super) fn run(fleet: &Fleet, watch: &mut dyn FnMut(&Report)) -> Result<FleetSummary> {
    let (sender, messages) = mpsc::channel();
    std::thread::scope(|threads| {
        let reports = sender.clone();
        threads.spawn(move || {
            station::run_trains(fleet, &|task, event| {
                let _ = reports.send(JobMessage::Report(Report { task: task.cloned(), ..Report::of_fleet(event) }));
            })
        });
        let mut scheduler = Scheduler {
            fleet,
            threads,
            sender,
            watch,
            active: HashMap::new(),
            set_aside: HashMap::new(),
            taken: BTreeSet::new(),
            longest_attempt: Duration::ZERO,
            progress: None,
            red_base: None,
            awaits_pause: false,
            invalid_since: None,
            failure: None,
        };
        scheduler.tell(Event::Opened { run: fleet.run.name.clone(), base: fleet.run.base.clone() });
        scheduler.turn(&messages);
        fleet.station.close();
        scheduler.finish()
    })
}

impl Scheduler<'_, '_> {
    fn tell(&mut self, event: Event) {
        (self.watch)(&Report::of_fleet(event));
    }

    fn turn(&mut self, messages: &mpsc::Receiver<JobMessage>) {
        let (mut next_look, mut down_since) = (Instant::now(), None::<Instant>);
        let (mut last_heads, mut last_change) = (None, Instant::now());
        loop {
            let first = messages
                .recv_timeout(next_look.saturating_duration_since(Instant::now()).min(Duration::from_millis(100)));
            let has_news = first
                .into_iter()
                .chain(messages.try_iter())
                .fold(false, |has_news, message| self.receive(message) | has_news);
            if self.fleet.is_stopping() {
                self.keep_reservations(&[]);
                next_look = Instant::now() + Duration::from_secs(1);
                if self.is_idle() {
                    return;
                }
                continue;
            }
            if Instant::now() < next_look && (!has_news || down_since.is_some()) {
                continue;
            }
            let began = Instant::now();
            let pause = match self.look() {
                Ok((snapshot, leases)) => {
                    if down_since.take().is_some() || last_heads.as_ref() != Some(&snapshot.heads) {
                        (last_heads, last_change) = (Some(snapshot.heads.clone()), Instant::now());
                    }
                    if self.active.values().all(|active| active.slot.is_none()) && !self.fleet.base.is_syncing() {
                        self.fleet.triage.settle(self.active.len(), self.red_base.is_some());
                    }
                    if self.is_idle() && !self.awaits_pause && last_change.elapsed() >= self.idle_timeout(&snapshot) {
                        return;
                    }
                    leases.pause_after(began.elapsed())
                }
                // It has cut a write short, and must still let go of what it holds.
                Err(error) if error.is(&Cause::Contention) && self.fleet.is_stopping() => Duration::ZERO,
                // Agents go on meanwhile, each until its last acknowledged lease.
                Err(error)
                    if error.kind == Kind::Remote
                        && down_since.is_none_or(|since| since.elapsed() < outage::LONGEST) =>
                {
                    self.tell(outage::warning(&error));
                    (down_since.get_or_insert(began).elapsed() / 2)
                        .clamp(Duration::from_millis(500), Duration::from_secs(10))
                }
                Err(error) => {
                    self.fail(error);
                    Duration::ZERO
                }
            };
            next_look = Instant::now() + pause;
        }
    }

    fn is_idle(&self) -> bool {
        self.active.is_empty() && !self.fleet.base.is_syncing()
    }

    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
        self.fleet.stop.store(true, Ordering::Relaxed);
    }

    /// Whether the message may have made room for more work.
    fn receive(&mut self, message: JobMessage) -> bool {
        match message {
            JobMessage::Report(report) => (self.watch)(&report),
            JobMessage::Worked { took } => self.longest_attempt = self.longest_attempt.max(took),
            JobMessage::SlotFreed(task) => {
                self.active.entry(task).and_modify(|active| (active.slot, active.resources) = (None, Vec::new()));
                return true;
            }
            JobMessage::SyncEnded(result) => {
                self.fleet.base.end_sync();
                match result {
                    Ok(true) => self.red_base = None,
                    Ok(false) => {}
                    // The next look finds that too.
                    Err(error) if error.is(&Cause::InvalidPlan) => {}
                    Err(error) => self.fail(error),
                }
                return true;
            }
            JobMessage::Ended(task, outcome) => {
                let revision = self.active.remove(&task).map_or(0, |active| active.handle.revision);
                let last_retry = self.set_aside.remove(&task).and_then(|set_aside| set_aside.retry);
                match outcome {
                    Ok(JobOutcome::Done) => {}
                    Ok(JobOutcome::NotTaken) => drop(self.taken.remove(&task)),
                    Ok(JobOutcome::SetAside(reason)) => {
                        self.set_aside.insert(task, SetAside { reason, revision, retry: None });
                    }
                    Ok(JobOutcome::Overtaken(reason)) => {
                        let retry = Some(last_retry.map_or_else(NextTry::at_once, NextTry::later));
                        self.set_aside.insert(task, SetAside { reason, revision, retry });
                    }
                    Ok(JobOutcome::BaseIsRed { tip, reason }) => self.note_red_base(task, tip, reason),
                    Err(error) => self.fail(error),
                }
                return true;
            }
        }
        false
    }

    fn note_red_base(&mut self, task: Id, tip: Option<Oid>, reason: String) {
        if self.red_base.is_none() {
            self.tell(Event::Warning { message: format!("no new task is taken: {reason}") });
        }
        self.red_base = Some(RedBase::note(self.red_base.take(), task, tip, reason));
    }

    /// Approved tasks wait for a reservation of files, so only a task that is running or `about_to_run` may have one.
    fn keep_reservations(&self, about_to_run: &[&Id]) {
        let is_in_hand = |task: &Id| self.active.contains_key(task) || about_to_run.contains(&task);
        self.fleet.station.hot_files(|files| files.retain(is_in_hand));
    }

    /// How long an idle fleet waits for a change. Another fleet's work is waited for about as long as ours has taken.
    fn idle_timeout(&self, snapshot: &Snapshot) -> Duration {
        let is_at_work = |(task, summary): &(_, &crate::model::record::Summary)| {
            !self.fleet.is_ours(&summary.claimant)
                && summary.state == State::Claimed
                && snapshot.availability(snapshot.claim_of(*task)) == Availability::Live
        };
        let is_finished = self.progress.is_some_and(|(done, total)| done == total)
            || self.fleet.triage.stopped().is_some()
            || self.fleet.options.max_tasks.is_some_and(|most| self.taken.len() >= most);
        let other_fleet = choose::claims_in_run(self.fleet, snapshot)
            .filter(is_at_work)
            .any(|(_, summary)| summary.claimant.is_in_any_fleet());
        match self.fleet.options.wait {
            _ if is_finished => Duration::ZERO,
            Some(wait) => wait.duration(),
            None if other_fleet => (self.longest_attempt * 3).max(Duration::from_secs(10)),
            None => Duration::ZERO,
        }
    }

    /// One read, and all that follows from it. Each job learns how long its agent may run.
    fn look(&mut self) -> Result<(Snapshot, Leases)> {
        // Only claims that were made before the read can be judged by it.
        let held: Vec<(Arc<Handle>, Vec<Holder>)> =
            self.active.values().map(|active| (active.handle.clone(), active.handle.holders())).collect();
        let store = self.fleet.store()?;
        let snapshot = store.read(&View::Run(self.fleet.run.name.clone()))?;
        let leases = ops::leases::keep_leases(&store, &snapshot, |summary| self.fleet.is_ours(&summary.claimant))?;
        for (handle, holders) in held.iter().filter(|(_, holders)| !holders.is_empty()) {
            handle.acknowledge(holders, holders.iter().map(|holder| leases.until(holder)).min().flatten());
        }
        let snapshot = self.release_leases_left_behind(&store, snapshot)?;
        self.follow_steering(&snapshot);
        self.follow_resources(&snapshot);
        self.record_red_base(&store, &snapshot)?;
        match self.fill_slots(&store, &snapshot) {
            Ok(()) => self.invalid_since = None,
            Err(error) if error.kind == Kind::Invalid => self.await_repair(error)?,
            Err(error) => return Err(error),
        }
        Ok((snapshot, leases))
    }

    /// They would be renewed all night, and shut out every other task that needs them. Returns the state afterwards.
    fn release_leases_left_behind(&self, store: &Store, snapshot: Snapshot) -> Result<Snapshot> {
        let is_ours = |worker: &Worker| self.fleet.is_ours(worker);
        let leases = resources::left_behind(&snapshot, is_ours, |task| self.active.contains_key(task));
        if leases.is_empty() {
            return Ok(snapshot);
        }
        // Nothing may still be using a resource when the next task gets it.
        let is_unattended = |binding: &Binding| is_ours(&binding.worker) && !self.active.contains_key(&binding.id);
        tidy::stop_ownerless_agents(store, &snapshot, is_unattended)?;
        ops::leases::release(store, &leases)?;
        store.read(&View::Run(self.fleet.run.name.clone()))
    }

    /// Once for each failure, or a person's sync would be contradicted before anything has tried the base again.
    fn record_red_base(&mut self, store: &Store, snapshot: &Snapshot) -> Result<()> {
        let Some(red) = self.red_base.as_mut().filter(|red| !red.is_recorded) else { return Ok(()) };
        if let Some(run) = snapshot.run.as_ref().filter(|run| snapshot.stall_of(run).is_none())
            && let Some(at) = red.tip.filter(|tip| snapshot.heads.get(&run.base) == Some(*tip))
        {
            base::record_stall(self.fleet, store, Some(Stall { cause: StallCause::Red, at }))?;
        }
        red.is_recorded = true;
        Ok(())
    }

    /// Agents that are at work can finish while somebody repairs the plan. Gives the error back once that is too long.
    fn await_repair(&mut self, error: Error) -> Result<()> {
        let least = if self.is_idle() { Duration::ZERO } else { outage::LONGEST };
        let longest = self.fleet.options.wait.map_or(least, |wait| wait.duration().max(least));
        let is_news = self.invalid_since.is_none();
        if self.invalid_since.get_or_insert_with(Instant::now).elapsed() >= longest {
            return Err(error);
        }
        self.keep_reservations(&[]);
        if is_news {
            self.tell(Event::Warning { message: error.message });
        }
        Ok(())
    }

    /// Stops the agents of the tasks that a person has steered, and lets those that were set aside be taken again.
    fn follow_steering(&mut self, snapshot: &Snapshot) {
        for (task, active) in &self.active {
            if steer::revision(snapshot, task) > active.handle.revision {
                active.handle.interrupt();
            }
        }
        self.set_aside.retain(|task, set_aside| steer::revision(snapshot, task) <= set_aside.revision);
    }

    /// A task that is seen to wait for a resource is tried as soon as that is free. Delays are for rivals that no look
    /// shows. One that grew with this wait would pass each free moment to a newer task.
    fn follow_resources(&mut self, snapshot: &Snapshot) {
        let Ok(plan) = snapshot.plan() else { return };
        let is_shut_out = |task: TaskIx| !choose::resources_are_free(Some(&self.fleet.name), snapshot, task);
        for (id, set_aside) in &mut self.set_aside {
            if set_aside.retry.is_some() && plan.graph.find(&id.key()).is_some_and(is_shut_out) {
                set_aside.retry = Some(NextTry::at_once());
            }
        }
    }

    fn fill_slots(&mut self, store: &Store, snapshot: &Snapshot) -> Result<()> {
        let (fleet, graph) = (self.fleet, &snapshot.plan()?.graph);
        let scope = Coverage::new(snapshot, &fleet.options, &fleet.run.repository)?;
        let (total, left) = (scope.tasks().count(), scope.unfinished().count());
        if self.progress.replace((total - left, total)) != Some((total - left, total)) {
            self.tell(Event::Progress { done: total - left, total });
        }
        let moves = scope.moves(Some(&fleet.name))?;
        let can_move = |task: &Id| moves.iter().any(|next| snapshot.id(next.task) == task);
        self.red_base.take_if(|red| red.is_over(snapshot.heads.get(&fleet.run.base), can_move));
        let is_new = |next: &Move| next.owner.is_none() && self.has_quota(snapshot.id(next.task));
        let wants_fresh_base = self.red_base.is_some() || (self.free_slot().is_some() && moves.iter().any(is_new));
        if wants_fresh_base && fleet.base.is_due(store, snapshot)? {
            self.spawn_sync();
        }
        let mut about_to_run = Vec::new();
        self.awaits_pause = false;
        for Move { task, owner, only_merge } in moves {
            let id = snapshot.id(task);
            let resources: Vec<Id> = graph.exclusive_resources(task).cloned().collect();
            if !self.is_free_to_take(snapshot, task, &resources) {
                continue;
            }
            if let Some(owner) = owner.clone().filter(|_| only_merge) {
                self.spawn(snapshot, id.clone(), owner, None, resources);
            } else if self.may_take(snapshot, task) {
                let builder = fleet.agents.get(snapshot.lane(task), Role::Builder);
                if !fleet.triage.may_start(builder, exec::now()) {
                    self.awaits_pause |=
                        fleet.triage.stopped().is_none() && fleet.triage.is_paused(builder, exec::now());
                    continue;
                }
                about_to_run.push(id);
                if let Some(slot) = self.free_slot()
                    && fleet.station.hot_files(|files| files.may_resolve(id))
                {
                    self.taken.insert(id.clone());
                    self.spawn(
                        snapshot,
                        id.clone(),
                        owner.unwrap_or_else(|| fleet.worker(slot)),
                        Some(slot),
                        resources,
                    );
                }
            }
        }
        self.keep_reservations(&about_to_run);
        Ok(())
    }

    /// Whether no job has the task or its `resources`, and nothing has put it aside.
    fn is_free_to_take(&self, snapshot: &Snapshot, task: TaskIx, resources: &[Id]) -> bool {
        let id = snapshot.id(task);
        let is_in_use = |resource: &Id| self.active.values().any(|active| active.resources.contains(resource));
        let is_put_aside =
            self.set_aside.get(id).is_some_and(|set_aside| !set_aside.retry.is_some_and(NextTry::is_due))
                || self.red_base.as_ref().is_some_and(|red| red.holds_back(id));
        !self.active.contains_key(id)
            && !is_put_aside
            && !resources.iter().any(is_in_use)
            && choose::resources_are_free(Some(&self.fleet.name), snapshot, task)
    }

    /// Whether the fleet has the task already, or may begin on another.
    fn may_take(&self, snapshot: &Snapshot, task: TaskIx) -> bool {
        let is_held =
            snapshot.claim_of(task).and_then(Observed::summary).is_some_and(|summary| summary.state.is_held());
        let is_base_fit = self.red_base.is_none() && self.fleet.base.may_build_on();
        is_held || (self.has_quota(snapshot.id(task)) && is_base_fit)
    }

    fn has_quota(&self, task: &Id) -> bool {
        self.taken.contains(task) || self.fleet.options.max_tasks.is_none_or(|most| self.taken.len() < most)
    }

    fn spawn_sync(&self) {
        let (fleet, sender) = (self.fleet, self.sender.clone());
        self.threads.spawn(move || {
            let result = base::sync(fleet, &|event| drop(sender.send(JobMessage::Report(Report::of_fleet(event)))));
            let _ = sender.send(JobMessage::SyncEnded(result));
        });
    }

    fn free_slot(&self) -> Option<usize> {
        (1..=self.fleet.options.jobs.get()).find(|slot| self.active.values().all(|active| active.slot != Some(*slot)))
    }

    fn spawn(&mut self, snapshot: &Snapshot, task: Id, worker: Worker, slot: Option<usize>, resources: Vec<Id>) {
        let handle = Arc::new(Handle::new(steer::revision(snapshot, &task)));
        let (fleet, sender) = (self.fleet, self.sender.clone());
        self.active.insert(task.clone(), Active { handle: handle.clone(), slot, resources });
        self.threads.spawn(move || job::run(fleet, task, worker, slot.is_some(), &handle, &sender));
    }

    /// A refusal that ends the fleet mostly means that a person has ended its run.
    fn explain(&self, error: Error) -> Error {
        let name = &self.fleet.run.name;
        let is_open =
            |snapshot: Snapshot| snapshot.runs.iter().any(|run| run.name == *name && run.state == RunState::Open);
        if !error.is_refusal() || self.fleet.store().and_then(|store| store.read(&View::Default)).map_or(true, is_open)
        {
            return error;
        }
        Error::refused(format!("the run {name} was promoted or aborted, so the fleet has stopped and kept its work"))
            .hint("start the fleet again, and it goes on in a new run")
    }

    fn finish(mut self) -> Result<FleetSummary> {
        if let Some(error) = self.failure.take() {
            return Err(self.explain(error));
        }
        let (fleet, store) = (self.fleet, self.fleet.store()?);
        let read = || store.read(&View::Run(fleet.run.name.clone()));
        let before = fleet.with_retries(|event| self.tell(event), read)?;
        tidy::tidy_up(fleet, &store, &before, |event| self.tell(event))?;
        let snapshot = fleet.with_retries(|event| self.tell(event), read)?;
        let stopped = fleet.triage.stopped().or_else(|| fleet.is_stopping().then(|| "it was interrupted".to_owned()));
        let stopped = stopped.or_else(|| fleet.base.trouble()).or(self.red_base.map(|red| red.reason));
        FleetSummary::new(fleet, &snapshot, |task| Some(self.set_aside.get(task)?.reason.clone()), stopped)
    }
}
