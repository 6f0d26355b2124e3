//! The supervisor of agent processes. It has no rules of its own: each step is one of the operations.
//!
//! The scheduler reads the plan, renews leases and fills free slots. Each task then has a thread, a job, which takes
//! it on from whatever stage its record shows, and an approved task waits at the station for the next merge train.
//! All of them write through one writer. So a fleet that was killed needs no recovery beyond being started again.

mod agents;
mod attempt;
mod base;
mod budget;
mod choose;
pub mod demo;
mod event;
mod hot_files;
mod job;
mod memory;
mod notify;
mod outage;
mod oversight;
mod pause;
pub mod private;
mod red_base;
mod restart;
mod retry;
mod scheduler;
mod setup;
mod station;
mod summary;
mod tidy;
mod triage;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use self::agents::{Agents, Role};
use self::base::Base;
pub use self::budget::Budget;
pub use self::event::{Event, Phase, Report};
use self::notify::Notifier;
pub use self::setup::dry_run;
use self::station::Station;
pub use self::summary::{FleetSummary, Left};
use self::triage::Triage;
use crate::base::{Error, Result, Span};
use crate::exec::Progress;
use crate::git::Repo;
use crate::local::Overrides;
use crate::model::Caller;
use crate::model::Snapshot;
use crate::model::journal::run::Run;
use crate::model::offer::Wanted;
use crate::model::plan::Id;
use crate::model::record::Worker;
use crate::model::run::Scope;
use crate::model::state::Stage;
use crate::model::state::TaskState;
use crate::ops;
use crate::store::{Store, Writer};

#[derive(Clone, Debug)]
pub struct Options {
    pub overrides: Overrides,
    /// The builder's and fixer's command; empty to take it from git config.
    pub command: Vec<String>,
    pub reviewer: Option<Vec<String>>,
    pub jobs: NonZeroUsize,
    pub run: Option<Id>,
    pub scope: Scope,
    pub wanted: Wanted,
    pub max_tasks: Option<usize>,
    /// For each attempt of an agent.
    pub timeout: Option<Span>,
    /// How long an agent may print nothing. `None` is 30 minutes for a built-in agent, and two hours for any other.
    pub max_silence: Option<Span>,
    /// Commands that built-in agents may run, besides those of the policy and of `delivery.allow`.
    pub allow: Vec<String>,
    pub budget: Budget,
    /// How long to wait on other people's claims once there is nothing else to do.
    pub wait: Option<Span>,
    pub review: bool,
    pub merge: bool,
    /// Each task goes through a pull request.
    pub pr: bool,
    /// The most pushes a minute. `None` leaves that to the host.
    pub push_rate: Option<NonZeroU32>,
}

/// What the scheduler and all jobs share.
struct Fleet {
    options: Options,
    agents: Agents,
    triage: Triage,
    base: Base,
    station: Station,
    run: Run,
    /// Its workers are this name with a number after it.
    name: Worker,
    /// Its own files in the plan's clone.
    dir: PathBuf,
    /// Set from outside to wind down: agents are stopped, their work is kept, and their claims are released.
    stop: Arc<AtomicBool>,
    writer: Arc<Writer>,
}

/// Runs until nothing in scope can move. `watch` gets every event, on this thread.
pub fn run(
    caller: &Caller,
    options: Options,
    stop: Arc<AtomicBool>,
    watch: &mut dyn FnMut(&Report),
) -> Result<FleetSummary> {
    caller.refuse_agent("fleet")?;
    let notifier = Notifier::start(&options.store()?.settings.here)?;
    let (fleet, _only_one) = setup::open(options, stop, |event| watch(&Report::of_fleet(event)))?;
    // The set-up has asked for any credential, and whoever gave it may now leave.
    crate::exec::prompt::stop_waiting();
    if let Some(agent) = fleet.agents.picked() {
        watch(&Report::of_fleet(Event::Picked { agent: agent.name(), path: agent.command()[0].clone() }));
    }
    match notifier {
        Some(notifier) => notifier.around(&fleet.run.name, watch, |watch| scheduler::run(&fleet, watch)),
        None => scheduler::run(&fleet, watch),
    }
}

impl Options {
    /// The time limit of `setup` and `verify`, unless the policy has one.
    fn check_timeout(&self) -> Option<Duration> {
        self.timeout.map(Span::duration)
    }

    /// Whether the fleet lands what it has got approved, or leaves that to people.
    fn may_merge(&self, snapshot: &Snapshot, repository: &Id) -> bool {
        self.merge && !snapshot.is_left_to_people(repository)
    }

    fn store(&self) -> Result<Store> {
        ops::open_store(Repo::here(), &self.overrides)
    }
}

impl Fleet {
    fn may_merge(&self, snapshot: &Snapshot) -> bool {
        self.options.may_merge(snapshot, &self.run.repository)
    }

    /// The store as seen from `here`. Each job has its own, and a new one sees the packs and the config of the moment.
    fn store_in(&self, here: Result<Repo>) -> Result<Store> {
        Ok(ops::open_store(here, &self.options.overrides)?.with_writer(self.writer.clone()))
    }

    fn store(&self) -> Result<Store> {
        self.store_in(Repo::here())
    }

    fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// The task's stage, where a builder's word for its own work does not spare it the fleet's reviewer.
    fn stage(&self, state: &TaskState<'_>) -> Stage {
        state.stage_for_owner(self.options.review)
    }

    fn worker(&self, slot: usize) -> Worker {
        Worker::like(&format!("{}-{slot}", self.name))
    }

    fn is_ours(&self, worker: &Worker) -> bool {
        worker.is_in_fleet(&self.name)
    }

    /// For the steps that run `setup` and `verify`. It ends them when the fleet stops.
    fn watcher(&self, tell: impl Fn(Event)) -> impl FnMut(Progress) -> Result<()> {
        move |progress| {
            match progress {
                Progress::News(message) => tell(Event::Notice { message }),
                Progress::Output(line) => tell(Event::Output { line: crate::hygiene::mask_secrets(&line) }),
                Progress::Tick => {}
            }
            if self.is_stopping() { Err(Error::refused("the fleet stopped")) } else { Ok(()) }
        }
    }

    fn with_retries<T>(&self, tell: impl FnMut(Event), step: impl FnMut() -> Result<T>) -> Result<T> {
        outage::ride_out(|| self.is_stopping(), tell, step)
    }
}
