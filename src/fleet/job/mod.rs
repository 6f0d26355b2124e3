//! One task's thread. It takes the task on from the stage that its record shows, for as long as it can.

mod agent;
mod build;
mod claim;
mod deleted;
pub(super) mod diff;
mod failure;
mod forge;
mod handle;
mod land;
mod prompt;
mod review;
mod said;
mod steered;
mod work;

use std::sync::mpsc::Sender;
use std::time::Duration;

pub(super) use self::handle::Handle;
pub(super) use self::prompt::checks_note;
use super::attempt::{Finished, Quiet};
use super::memory::Memory;
use super::{Event, Fleet, Report};
use crate::base::{Cause, Error, Kind, Oid, Result, text};
use crate::exec;
use crate::exec::Progress;
use crate::git::Repo;
use crate::local::Binding;
use crate::model::plan::{Id, TaskIx};
use crate::model::record::Worker;
use crate::model::state::Stage;
use crate::model::state::TaskState;
use crate::model::{Caller, Snapshot};
use crate::store::Store;
use crate::store::View;

pub(super) const MAX_FAILURES: u32 = 3;

pub(super) enum JobOutcome {
    /// Its record says what came of it.
    Done,
    /// Somebody else got there first.
    NotTaken,
    /// This fleet can do no more with it.
    SetAside(String),
    /// A rival has something that it needs, such as a resource. Another job can try again at no cost.
    Overtaken(String),
    /// It is still approved. The base, at about this tip, fails `verify` whatever is merged into it.
    BaseIsRed { tip: Option<Oid>, reason: String },
}

pub(super) enum JobMessage {
    Report(Report),
    /// An agent ran to its end without an error.
    Worked {
        took: Duration,
    },
    SlotFreed(Id),
    Ended(Id, Result<JobOutcome>),
    /// With whether the base now has the default branch.
    SyncEnded(Result<bool>),
}

struct Job<'a> {
    fleet: &'a Fleet,
    store: &'a Store,
    id: &'a Id,
    worker: &'a Worker,
    handle: &'a Handle,
    sender: &'a Sender<JobMessage>,
    memory: Memory,
    has_slot: bool,
    /// The worktree of the claim's epoch.
    place: Option<(Repo, Binding)>,
    /// Held except while an agent runs.
    quiet: Option<Quiet>,
    /// The result of an agent that a fleet started before it was killed.
    inherited: Option<Finished>,
    /// What the task asked for when the current step began.
    asked: Option<u32>,
}

pub(super) fn run(fleet: &Fleet, id: Id, worker: Worker, has_slot: bool, handle: &Handle, sender: &Sender<JobMessage>) {
    let outcome = fleet.store().and_then(|store| {
        let memory = Memory::load(fleet, &id);
        let mut job = Job {
            fleet,
            store: &store,
            id: &id,
            worker: &worker,
            handle,
            sender,
            memory,
            has_slot,
            place: None,
            quiet: None,
            inherited: None,
            asked: None,
        };
        let outcome = job.advance_despite_deletion().or_else(|error| job.give_up(error));
        job.tell_warnings_of(&store);
        fleet.station.forget(&id);
        job.tell(Event::Idle);
        outcome
    });
    let _ = sender.send(JobMessage::Ended(id, outcome));
}

impl Job<'_> {
    fn tell(&self, event: Event) {
        let _ = self.sender.send(JobMessage::Report(Report {
            at: exec::now(),
            task: Some(self.id.clone()),
            worker: Some(self.worker.clone()),
            event,
        }));
    }

    fn tell_warnings_of(&self, store: &Store) {
        store.take_warnings().into_iter().for_each(|message| self.tell(Event::Warning { message }));
    }

    /// Whether the task's agent may run no longer.
    fn must_stop(&self) -> bool {
        self.fleet.is_stopping() || self.handle.is_interrupted()
    }

    /// Waits out an outage, and an invalid plan for as long as the scheduler does.
    fn with_retries<T>(&self, mut step: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match self.fleet.with_retries(|event| self.tell(event), &mut step) {
                Err(error) if error.is(&Cause::InvalidPlan) && !self.fleet.is_stopping() => {
                    std::thread::sleep(Duration::from_secs(1));
                }
                result => return result,
            }
        }
    }

    fn read(&self) -> Result<(Snapshot, TaskIx)> {
        self.with_retries(|| {
            let snapshot = match self.store.read(&View::Run(self.fleet.run.name.clone())) {
                // A run that was promoted under us is gone, and what we hold must still be let go.
                Err(error) if error.is_refusal() => self.store.read(&View::Default)?,
                read => read?,
            };
            let task = snapshot.plan()?.graph.resolve(self.id.as_str())?;
            Ok((snapshot, task))
        })
    }

    fn place(&self) -> (&Repo, &Binding) {
        self.place
            .as_ref()
            .map(|(worktree, binding)| (worktree, binding))
            .expect("agents run only after the worktree is found")
    }

    /// The job's worker, as the holder of the worktree's claim.
    fn holder(&self) -> Caller {
        Caller::holding(self.place().1.into())
    }

    /// The store as seen from the worktree, which is where the user's hooks expect to run.
    fn inside(&self) -> Result<Store> {
        self.fleet.store_in(Ok(self.place().0.clone()))
    }

    /// As the fleet's, and it also ends the step when a person steers the task.
    fn watcher(&self) -> impl FnMut(Progress) -> Result<()> {
        let mut of_fleet = self.fleet.watcher(|event| self.tell(event));
        move |progress| {
            of_fleet(progress)?;
            if self.handle.is_interrupted() { Err(Error::refused("a person has steered the task")) } else { Ok(()) }
        }
    }

    fn advance(&mut self) -> Result<JobOutcome> {
        if let Some(outcome) = self.take()? {
            return Ok(outcome);
        }
        loop {
            self.require_worktree()?;
            let (snapshot, task) = self.read()?;
            if self.is_steered(&snapshot) && !self.fleet.is_stopping() {
                return self.give_way(&snapshot, task);
            }
            self.asked = Some(snapshot.asked(task));
            let state = TaskState::of(&snapshot, task);
            let record = state.record().filter(|record| {
                record.claimant == *self.worker
                    && self.place.as_ref().is_none_or(|(_, binding)| binding.epoch == record.epoch)
            });
            let Some(record) = record else { return self.lost("its claim went to somebody else") };
            let is_held = record.state.is_held();
            self.follow_submission(state.head)?;
            let step = match self.fleet.stage(&state) {
                _ if self.fleet.is_stopping() => return self.leave("the fleet stopped").map(|()| JobOutcome::Done),
                Stage::InReview | Stage::Approved if self.awaits_bots(&snapshot, &state)? => {
                    self.give_bots_their_turn()?
                }
                Stage::Approved | Stage::Merging | Stage::Unrecorded | Stage::Merged
                    if record.merged.is_some() || state.head.is_some() =>
                {
                    return self.land(&snapshot, None);
                }
                Stage::InReview if !self.fleet.options.review => {
                    return self.land(&snapshot, state.head.map(|head| self.unreviewed(&snapshot, task, head)));
                }
                Stage::InReview if self.has_slot => self.review(&snapshot, &state)?,
                Stage::Building | Stage::ChangesRequested if self.has_slot && is_held => {
                    self.build(&snapshot, &state)?
                }
                Stage::Parked | Stage::Blocked => {
                    self.tell(Event::Parked {
                        reason: record.handoff.blocker.clone().unwrap_or_else(|| state.reason()),
                    });
                    self.free_slot()?;
                    return Memory::forget(self.fleet, self.id).map(|()| JobOutcome::Done);
                }
                Stage::Ready | Stage::Waiting | Stage::Withheld => return self.lost("its claim was released"),
                // The scheduler finds it again, and gives it a slot or a new claim.
                _ => return self.free_slot().map(|()| JobOutcome::Done),
            };
            if let Some(outcome) = step {
                return Ok(outcome);
            }
        }
    }

    fn lost(&mut self, reason: &str) -> Result<JobOutcome> {
        self.tell(Event::Left { reason: reason.to_owned(), needs_person: false });
        self.free_slot()?;
        // Whoever turned us out did not mean this fleet to take it straight back.
        Memory::forget(self.fleet, self.id).map(|()| JobOutcome::SetAside(reason.to_owned()))
    }

    /// A refusal sets the task aside, also the host's of its content, and the fleet goes on. A broken remote or plan stops the fleet.
    fn give_up(&mut self, error: Error) -> Result<JobOutcome> {
        if error.kind == Kind::Remote && !error.is(&Cause::ContentRejected) {
            return Err(error);
        }
        if error.kind != Kind::Invalid
            && let Ok((snapshot, task)) = self.read()
        {
            if self.is_steered(&snapshot) {
                return self.give_way(&snapshot, task);
            }
            if error.is_refusal() && TaskState::of(&snapshot, task).is_held_up_by_prerequisite() {
                // The scheduler finds it again once that has landed.
                return self.step_back(&error.message).map(|()| JobOutcome::Done);
            }
            if error.is_refusal() && self.asked.is_some_and(|asked| asked != snapshot.asked(task)) {
                // The scheduler finds it again, and its next agent gets the new description.
                self.tell(Event::Notice { message: "its description has changed, so it is judged again".to_owned() });
                return self.free_slot().map(|()| JobOutcome::Done);
            }
        }
        let reason = text::fold(&crate::hygiene::mask_secrets(&error.to_string()));
        let is_between_agents = self.asked.is_some() && self.has_slot;
        if error.kind == Kind::Conflict && !is_between_agents {
            return self.step_back(&error.message).map(|()| JobOutcome::Overtaken(reason));
        }
        if error.kind == Kind::Io {
            self.fleet.triage.note_local_failure(self.id, &reason);
        }
        // The error's problems may quote a hook's output, which stays on this machine.
        if let Err(error) = self.leave(&error.message) {
            self.tell(Event::Left { reason: format!("{reason}; {}", error.message), needs_person: true });
        }
        match (error.kind, &error.hint) {
            (Kind::Invalid, _) => Err(error),
            (Kind::Refused, Some(hint)) => Ok(JobOutcome::SetAside(format!("{reason}; {hint}"))),
            _ => Ok(JobOutcome::SetAside(reason)),
        }
    }
}
