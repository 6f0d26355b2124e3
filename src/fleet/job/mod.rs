//! One task's thread. It takes the task on from the stage that its record shows, for as long as it can.

mod build;
mod claim;
mod forge;
mod review;
mod work;

use std::sync::Mutex;
use std::sync::mpsc::Sender;
use std::time::Duration;

pub(super) use self::claim::{holder_of, release_leases};
use super::attempt::{self, Attempt, Quiet};
use super::keeper::{Ending, Finished};
use super::memory::Memory;
use super::{Event, Fleet, Phase, Report, Role};
use crate::base::{Error, Kind, Result, Timestamp, text};
use crate::flow::Session;
use crate::flow::life::log_tail;
use crate::flow::life::merge::{Merged, Request};
use crate::git::Repo;
use crate::journal::fix::Cause;
use crate::local::Binding;
use crate::plan::{Id, Key, TaskIx};
use crate::process;
use crate::record::{Availability, Worker};
use crate::rules::Snapshot;
use crate::rules::hold::Holder;
use crate::rules::life::Stage;
use crate::rules::life::merge::Merger;
use crate::rules::life::review::Judgement;
use crate::store::View;

const MAX_FAILURES: u32 = 3;
/// A conflict is nobody's fault, but a file that every task changes must not keep one going for ever.
const MAX_CONFLICTS: u32 = 20;
/// An agent that exits with an error sooner than this has probably not even begun.
const AT_ONCE_SECONDS: u64 = 60;

pub(super) enum Order {
    Advance,
    Park(String),
    Release,
}

pub(super) enum Outcome {
    /// Its record says what came of it.
    Done,
    /// Somebody else got there first.
    NotTaken,
    /// This fleet can do no more with it.
    SetAside(String),
    /// It is out of attempts, but the agent may be to blame. It is still held.
    Suspect { owner: Worker, role: Role, reason: String },
}

pub(super) enum Message {
    Report(Report),
    /// An agent ran to its end without an error.
    Worked {
        role: Role,
        took: Duration,
    },
    SlotFreed(Id),
    Ended(Id, Result<Outcome>),
}

/// What a job holds, and until when the store has acknowledged all of it. `None` means that something is lost.
#[derive(Default)]
pub(super) struct Handle(Mutex<(Vec<Holder>, Option<Timestamp>)>);

impl Handle {
    fn lock(&self) -> std::sync::MutexGuard<'_, (Vec<Holder>, Option<Timestamp>)> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn holders(&self) -> Vec<Holder> {
        self.lock().0.clone()
    }

    /// Ignored if the job has come to hold something else since `holders` was read.
    pub fn acknowledge(&self, holders: &[Holder], until: Option<Timestamp>) {
        let mut state = self.lock();
        if state.0 == holders {
            state.1 = until;
        }
    }
}

/// Whether this fleet lands what it has got approved, or leaves that to people.
pub(super) fn may_merge(fleet: &Fleet, snapshot: &Snapshot) -> bool {
    fleet.options.merge && !snapshot.policy.human_merge.iter().any(|name| Key::of(name) == fleet.run.repository.key())
}

struct Job<'a> {
    fleet: &'a Fleet,
    session: &'a Session,
    id: &'a Id,
    worker: &'a Worker,
    handle: &'a Handle,
    sender: &'a Sender<Message>,
    memory: Memory,
    has_slot: bool,
    /// The worktree of the claim's epoch.
    place: Option<(Repo, Binding)>,
    /// Held except while an agent runs.
    quiet: Option<Quiet>,
    /// The result of an agent that a fleet started before it was killed.
    inherited: Option<Finished>,
}

pub(super) fn run(
    fleet: &Fleet,
    id: Id,
    worker: Worker,
    order: Order,
    has_slot: bool,
    handle: &Handle,
    sender: &Sender<Message>,
) {
    let outcome = fleet.options.session().and_then(|session| {
        let memory = Memory::load(fleet, &id);
        let mut job = Job {
            fleet,
            session: &session,
            id: &id,
            worker: &worker,
            handle,
            sender,
            memory,
            has_slot,
            place: None,
            quiet: None,
            inherited: None,
        };
        let outcome = match order {
            Order::Advance => job.advance(),
            Order::Park(reason) => job.find_place().and_then(|()| job.park(&reason)),
            Order::Release => job.find_place().and_then(|()| job.leave("the fleet stopped")).map(|()| Outcome::Done),
        };
        let outcome = outcome.or_else(|error| job.give_up(error));
        session.store.take_warnings().into_iter().for_each(|message| job.tell(Event::Warning { message }));
        job.tell(Event::Idle);
        outcome
    });
    let _ = sender.send(Message::Ended(id, outcome));
}

impl Job<'_> {
    fn tell(&self, event: Event) {
        let _ = self.sender.send(Message::Report(Report {
            at: process::now(),
            task: Some(self.id.clone()),
            worker: Some(self.worker.clone()),
            event,
        }));
    }

    fn patiently<T>(&self, step: impl FnMut() -> Result<T>) -> Result<T> {
        self.fleet.patiently(|message| self.tell(Event::Warning { message }), step)
    }

    fn read(&self) -> Result<(Snapshot, TaskIx)> {
        let read = |view: View| self.patiently(|| self.session.read(&view));
        // A run that was promoted under us is gone, and what we hold must still be let go.
        let snapshot = read(View::Run(self.fleet.run.name.clone()))
            .or_else(|error| if error.is_refusal() { read(View::Default) } else { Err(error) })?;
        let task = snapshot.plan()?.graph.resolve(self.id.as_str())?;
        Ok((snapshot, task))
    }

    fn place(&self) -> (&Repo, &Binding) {
        self.place
            .as_ref()
            .map(|(worktree, binding)| (worktree, binding))
            .expect("agents run only after the worktree is found")
    }

    /// A session that stands in the worktree, which is where the user's hooks expect to run.
    fn inside(&self) -> Result<Session> {
        Session::open(Ok(self.place().0.clone()), &self.fleet.options.overrides)
    }

    /// For the flows that run `setup` and `verify`.
    fn watcher(&self) -> impl FnMut(Option<&str>) -> Result<()> {
        |line| {
            line.into_iter().for_each(|line| self.tell(Event::Output { line: crate::hygiene::mask_secrets(line) }));
            if self.fleet.is_stopping() { Err(Error::refused("the fleet stopped")) } else { Ok(()) }
        }
    }

    fn advance(&mut self) -> Result<Outcome> {
        if let Some(outcome) = self.take()? {
            return Ok(outcome);
        }
        loop {
            let (snapshot, task) = self.read()?;
            let standing = snapshot.standing(task)?;
            let record = standing.record.as_ref().filter(|record| {
                record.claimant == *self.worker
                    && self.place.as_ref().is_none_or(|(_, binding)| binding.epoch == record.epoch)
            });
            let Some(record) = record else { return self.lost("its claim went to somebody else") };
            let is_held = record.state.is_held();
            self.follow_submission(standing.head)?;
            let step = match self.fleet.stage(&standing) {
                _ if self.fleet.is_stopping() => return self.leave("the fleet stopped").map(|()| Outcome::Done),
                Stage::InReview | Stage::Approved if self.awaits_bots(&snapshot, &standing)? => {
                    self.give_bots_their_turn()?
                }
                Stage::Approved | Stage::Merging | Stage::Finished
                    if record.merged.is_some() || standing.head.is_some() =>
                {
                    return self.land(&snapshot, None);
                }
                Stage::InReview if !self.fleet.options.review => {
                    return self.land(&snapshot, standing.head.map(|head| self.unreviewed(head)));
                }
                Stage::InReview if self.has_slot => self.review(&snapshot, &standing)?,
                Stage::Building | Stage::ChangesRequested if self.has_slot && is_held => {
                    self.build(&snapshot, &standing)?
                }
                Stage::Parked | Stage::Blocked => {
                    self.tell(Event::Parked { reason: record.handoff.blocker.clone().unwrap_or_default() });
                    self.free_slot()?;
                    return Memory::forget(self.fleet, self.id).map(|()| Outcome::Done);
                }
                Stage::Unclaimed => return self.lost("its claim was released"),
                // The scheduler finds it again, and gives it a slot or a new claim.
                _ => return self.free_slot().map(|()| Outcome::Done),
            };
            if let Some(outcome) = step {
                return Ok(outcome);
            }
        }
    }

    fn lost(&mut self, reason: &str) -> Result<Outcome> {
        self.tell(Event::Left { reason: reason.to_owned() });
        self.free_slot()?;
        // Whoever turned us out did not mean this fleet to take it straight back.
        Memory::forget(self.fleet, self.id).map(|()| Outcome::SetAside(reason.to_owned()))
    }

    /// A refusal sets the task aside, and the fleet goes on. A broken remote or plan stops the fleet.
    fn give_up(&mut self, error: Error) -> Result<Outcome> {
        if error.kind == Kind::Remote {
            return Err(error);
        }
        let reason = text::fold(&crate::hygiene::mask_secrets(&error.to_string()));
        if let Err(error) = self.leave(&reason) {
            self.tell(Event::Left { reason: format!("{reason}; {}", error.message) });
        }
        if error.kind == Kind::Invalid { Err(error) } else { Ok(Outcome::SetAside(reason)) }
    }

    fn minder(&self) -> impl FnMut(Option<String>) -> Timestamp {
        |line| {
            line.into_iter().for_each(|line| self.tell(Event::Output { line }));
            self.handle.lock().1.filter(|_| !self.fleet.is_stopping()).unwrap_or(Timestamp(0))
        }
    }

    /// `None` if the agent was stopped or its keeper was killed, which is no failure of its own.
    fn run_agent(&mut self, snapshot: &Snapshot, task: TaskIx, role: Role, prompt: &str) -> Result<Option<Finished>> {
        self.memory.save(self.fleet, self.id)?;
        let log = attempt::next_log(&self.session.log_dir(&self.id.key()), role)?;
        let stage = match role {
            Role::Builder => Phase::Building,
            Role::Fixer => Phase::Fixing,
            Role::Reviewer => Phase::Reviewing,
        };
        self.tell(Event::Stage { stage });
        self.tell(Event::Attempt { role, log: log.clone() });
        let quiet = self.quiet.take().expect("it is held between attempts");
        let (worktree, binding) = self.place();
        let environment = vec![
            ("GIT_DELIVERY_TASK", self.id.to_string()),
            (
                "GIT_DELIVERY_WORKER",
                if role == Role::Reviewer { self.reviewer() } else { self.worker.clone() }.to_string(),
            ),
            ("GIT_DELIVERY_EPOCH", binding.epoch.to_string()),
            ("GIT_DELIVERY_RUN", self.fleet.run.name.to_string()),
            ("GIT_DELIVERY_ROLE", role.to_string()),
        ];
        let attempt = Attempt {
            role,
            command: self.fleet.agents.command(snapshot.lane(task), role),
            prompt,
            log: &log,
            timeout: self.fleet.options.timeout,
            environment,
        };
        let (quiet, finished) = attempt::run(worktree, quiet, &attempt, &mut self.minder())?;
        self.quiet = Some(quiet);
        let finished = finished.filter(|finished| finished.ending != Ending::Stopped);
        if finished.is_none() && !self.fleet.is_stopping() {
            // Its lease ran out unrenewed. The scheduler renews it, or finds it lost, once the remote answers.
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(finished)
    }

    /// The agent's own failure, if it did not simply exit 0.
    fn crash(&self, finished: &Finished) -> Option<String> {
        let how = match finished.ending {
            Ending::Exited(0) | Ending::Stopped => {
                let _ = self
                    .sender
                    .send(Message::Worked { role: finished.role, took: Duration::from_secs(finished.seconds) });
                return None;
            }
            Ending::Exited(code) => format!("exited with code {code}"),
            Ending::TimedOut => format!(
                "timed out after {}",
                self.fleet.options.timeout.unwrap_or(crate::base::Span(finished.seconds as i64))
            ),
        };
        Some(format!("The {} {how}.\n{}", finished.role, log_tail(&finished.log)))
    }

    /// Counts a failed attempt. `reason` has a first line that stands alone, then any detail.
    fn fail(&mut self, reason: String, finished: Option<&Finished>) -> Result<Option<Outcome>> {
        let headline = reason.lines().next().unwrap_or_default().to_owned();
        let last_words = reason.lines().skip(1).last().map(|line| format!(" {line}")).unwrap_or_default();
        self.tell(Event::Failed { reason: format!("{headline}{last_words}") });
        self.memory.failures += 1;
        if finished.is_none_or(|finished| finished.role != Role::Reviewer) {
            self.memory.went_wrong = Some(reason);
        }
        self.memory.save(self.fleet, self.id)?;
        let reason = format!("{MAX_FAILURES} failed attempts. {headline}{last_words}");
        match finished {
            _ if self.memory.failures < MAX_FAILURES => Ok(None),
            Some(Finished { ending: Ending::Exited(1..), seconds: ..AT_ONCE_SECONDS, role, .. }) => {
                self.suspect(*role, reason).map(Some)
            }
            _ => self.park(&reason).map(Some),
        }
    }

    fn suspect(&mut self, role: Role, reason: String) -> Result<Outcome> {
        // If the agent turns out to be at fault, the task starts afresh.
        Memory::forget(self.fleet, self.id)?;
        self.free_slot().map(|()| Outcome::Suspect { owner: self.worker.clone(), role, reason })
    }

    /// Merges, with an approval that shares the merge's push, and retires the worktree.
    fn land(&mut self, snapshot: &Snapshot, approval: Option<Judgement>) -> Result<Outcome> {
        if !may_merge(self.fleet, snapshot) {
            approval
                .filter(|_| self.fleet.options.review)
                .map(|approval| self.record_verdict(&approval))
                .transpose()?;
            return self.leave("it is left for a person to merge").map(|()| Outcome::Done);
        }
        self.free_slot()?;
        self.tell(Event::Stage { stage: Phase::Merging });
        let merger = Merger { worker: self.worker.clone(), is_person: false, approval };
        let request =
            Request { name: self.id.to_string(), merger, run: Some(self.fleet.run.name.clone()), keep_open: false };
        if self.fleet.options.pr {
            return self.land_on_forge(snapshot, request);
        }
        match self.patiently(|| self.session.merge(&request, &mut self.watcher())) {
            Ok(merged) => self.merged(&merged),
            Err(error) if !error.written.is_empty() && error.is_refusal() => self.sent_back(error.message),
            Err(error) => {
                // The review need not be made again by whoever merges it later.
                request
                    .merger
                    .approval
                    .as_ref()
                    .filter(|_| self.fleet.options.review && error.is_refusal())
                    .map(|approval| self.record_verdict(approval));
                Err(error)
            }
        }
    }

    fn merged(&mut self, merged: &Merged) -> Result<Outcome> {
        self.tell(Event::Merged { commit: merged.commit });
        self.retire(|session| session.retire_merged(merged))
    }

    fn sent_back(&mut self, reason: String) -> Result<Outcome> {
        let (snapshot, task) = self.read()?;
        let fixes = snapshot.standing(task)?.fixes;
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
        self.memory.save(self.fleet, self.id).map(|()| Outcome::Done)
    }

    /// The task is finished whatever becomes of its worktree.
    fn retire<T>(&mut self, retire: impl FnOnce(&Session) -> Result<T>) -> Result<Outcome> {
        (self.quiet, self.place) = (None, None);
        if let Err(error) = retire(self.session) {
            self.tell(Event::Warning { message: error.message });
        }
        Memory::forget(self.fleet, self.id).map(|()| Outcome::Done)
    }
}
