//! Keeping the run's base fresh, so that no new work is built on code that the default branch has left behind.
//!
//! The scheduler asks [`Base::is_due`] before it takes a task, and then starts [`sync`] on a thread of its own. Work
//! that is running goes on meanwhile. Each tip of the default branch is tried once.

mod resolve;

use std::sync::{Mutex, MutexGuard, PoisonError};

use self::resolve::{Resolving, SyncResolution};
use super::{Event, Fleet};
use crate::base::{Error, Oid, Result};
use crate::exec::Progress;
use crate::land::rewritten;
use crate::land::sync::{self, RedDefault, SyncOutcome, SyncRequest};
use crate::model::journal::run::{RunState, Stall, StallCause};
use crate::model::plan::POLICY_PATH;
use crate::model::{Caller, Snapshot, run};
use crate::ops;
use crate::store::work::Work;
use crate::store::{Store, View, Write};

#[derive(Default)]
pub(super) struct Base(Mutex<BaseState>);

#[derive(Default)]
struct BaseState {
    is_syncing: bool,
    /// The sync that is running brings only the plan's files, which work does not read from the base.
    has_fresh_code: bool,
    /// No look has been taken since the last sync ended.
    has_just_synced: bool,
    /// What came of the last sync, if it did not move the base.
    setback: Option<Setback>,
}

#[derive(Clone)]
struct Setback {
    /// The tip of the default branch.
    default: Oid,
    kind: SetbackKind,
}

#[derive(Clone)]
enum SetbackKind {
    /// The default branch fails its check, so the base is better off without it.
    RedDefault,
    /// The host takes only pull requests on the base.
    Protected,
    /// No new work is taken, for this reason.
    NeedsPerson(String),
}

impl Base {
    fn state(&self) -> MutexGuard<'_, BaseState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether [`sync`] must be started now. It costs nothing, bar one listing of a separate work repository.
    pub fn is_due(&self, store: &Store, snapshot: &Snapshot) -> Result<bool> {
        let Some(run) = snapshot.run.as_ref().filter(|run| run.state == RunState::Open) else { return Ok(false) };
        // Work gets its turn after each sync, or a default branch that moves faster than it is verified would starve it.
        if self.is_syncing() || std::mem::take(&mut self.state().has_just_synced) {
            return Ok(false);
        }
        let work = Work::in_repository(store, snapshot, &run.repository)?;
        let mut state = self.state();
        let Some(default) = work.heads.get(&work.default).filter(|tip| *tip != run.fork_point) else {
            state.setback = None;
            return Ok(false);
        };
        state.is_syncing = state.setback.as_ref().is_none_or(|setback| setback.default != default);
        state.has_fresh_code = false;
        Ok(state.is_syncing)
    }

    pub fn is_syncing(&self) -> bool {
        self.state().is_syncing
    }

    /// Whether new work may start from the base as it is.
    pub fn may_build_on(&self) -> bool {
        let state = self.state();
        if state.is_syncing { state.has_fresh_code } else { state.trouble().is_none() }
    }

    /// Why no new work is taken, and what a person must do.
    pub fn trouble(&self) -> Option<String> {
        self.state().trouble()
    }

    /// Lets [`Self::is_due`] start another. The scheduler calls it between two looks, so that it never judges by a
    /// snapshot from before the sync.
    pub fn end_sync(&self) {
        let mut state = self.state();
        state.is_syncing = false;
        state.has_just_synced = true;
    }
}

impl BaseState {
    fn trouble(&self) -> Option<String> {
        match &self.setback.as_ref()?.kind {
            SetbackKind::NeedsPerson(reason) => Some(reason.clone()),
            SetbackKind::RedDefault | SetbackKind::Protected => None,
        }
    }
}

/// Syncs the run, with an agent if need be. False if the base is left as it was. An error ends the fleet.
pub(super) fn sync(fleet: &Fleet, tell: &dyn Fn(Event)) -> Result<bool> {
    let store = fleet.store()?;
    let result = Syncing { fleet, store: &store, tell }.run();
    store.take_warnings().into_iter().for_each(|message| tell(Event::Warning { message }));
    match result {
        Ok(setback) => {
            let is_synced = setback.is_none();
            fleet.base.state().setback = setback;
            Ok(is_synced)
        }
        Err(_) if fleet.is_stopping() => Ok(false),
        Err(error) => Err(error),
    }
}

/// Tells whoever looks at the run in the morning, from any clone, why no new task is taken, or that tasks are again.
pub(super) fn record_stall(fleet: &Fleet, store: &Store, stall: Option<Stall>) -> Result<()> {
    let write = Write::new(("stall", &fleet.run.name, stall), View::Run(fleet.run.name.clone()));
    ops::commit(store, write, |snapshot| Ok((run::set_stall(snapshot, &fleet.name, stall)?, ()))).map(drop)
}

#[derive(Clone, Copy)]
struct Syncing<'a> {
    fleet: &'a Fleet,
    store: &'a Store,
    tell: &'a dyn Fn(Event),
}

impl Syncing<'_> {
    fn run(&self) -> Result<Option<Setback>> {
        let snapshot = self.read()?;
        let run = snapshot.run.as_ref().unwrap_or(&self.fleet.run);
        let fork_point = run.fork_point;
        let (work, default) = self.with_retries(|| {
            let work = Work::in_repository(self.store, &snapshot, &self.fleet.run.repository)?;
            work.tips().map(|(_, default)| (work, default))
        })?;
        let has_same_code_as = |old: Oid| {
            Ok::<_, Error>(work.repo().has(old) && !sync::differ_in_code(self.store, &snapshot, &work, old, default)?)
        };
        // An edit of the plan cannot mend a red default branch, unless it is of the policy's commands.
        let last = self.fleet.base.state().setback.clone();
        if let Some(last) = &last
            && matches!(last.kind, SetbackKind::RedDefault)
            && has_same_code_as(last.default)?
            && work.repo().file(last.default, POLICY_PATH)? == work.repo().file(default, POLICY_PATH)?
        {
            return Ok(Some(Setback { default, ..last.clone() }));
        }
        let has_fresh_code = has_same_code_as(fork_point)?;
        self.fleet.base.state().has_fresh_code = has_fresh_code;

        let stall =
            |cause| self.with_retries(|| record_stall(self.fleet, self.store, Some(Stall { cause, at: fork_point })));
        // A sync would keep the dropped commits on the base.
        if rewritten::has_dropped_fork(run, &work)? {
            let why = format!("{} has been rewritten; {}", work.default, rewritten::WAYS_ON);
            let kind = self.stop_taking_tasks(format!("no new task is taken, since {why}"));
            stall(StallCause::Rewritten)?;
            return Ok(Some(Setback { default, kind }));
        }
        let (default, kind) = match Resolving::new(*self, work.repo()).run(default) {
            Ok(SyncResolution::Synced(commit)) => {
                self.tell(Event::Synced { branch: work.default.clone(), commit });
                return Ok(None);
            }
            Ok(SyncResolution::RedDefault(red)) => (red.tip, self.go_on_despite(&red, last.as_ref())),
            Ok(SyncResolution::Failed(why)) => (default, self.ask_person(&work.default, &why)),
            Err(error) if self.fleet.is_stopping() => return Err(error),
            Err(error) if error.is_denied() && self.fleet.options.pr => {
                let message = format!("the fleet goes on from the base that it has: {}", error.message);
                self.tell(Event::Warning { message });
                (default, SetbackKind::Protected)
            }
            Err(error) => (default, self.ask_person(&work.default, &error.message)),
        };
        if matches!(kind, SetbackKind::NeedsPerson(_)) {
            stall(StallCause::Sync)?;
        } else if snapshot.stall_of(run).is_some_and(|cause| cause != StallCause::Red) {
            self.with_retries(|| record_stall(self.fleet, self.store, None))?;
        }
        Ok(Some(Setback { default, kind }))
    }

    fn go_on_despite(&self, red: &RedDefault, last: Option<&Setback>) -> SetbackKind {
        if !last.is_some_and(|last| matches!(last.kind, SetbackKind::RedDefault)) {
            self.tell(Event::Warning { message: format!("{red}, so the fleet goes on from the base that it has") });
        }
        SetbackKind::RedDefault
    }

    fn ask_person(&self, default: &str, why: &str) -> SetbackKind {
        let reason = format!(
            "no new task is taken, since the base lacks what is new on {default}: {}. A person runs \
             `git delivery run sync {}`, which leaves what must be resolved in a worktree",
            why.trim_end_matches('.'),
            self.fleet.run.name
        );
        self.stop_taking_tasks(reason)
    }

    fn stop_taking_tasks(&self, reason: String) -> SetbackKind {
        self.tell(Event::Stale { reason: reason.clone() });
        SetbackKind::NeedsPerson(reason)
    }

    fn land(&self, resolved: Option<Oid>) -> Result<SyncOutcome> {
        let run = self.fleet.run.name.clone();
        let caller = Caller::acting_as(self.fleet.name.clone(), Some(run.clone()));
        let request = SyncRequest { run, resolved, check_default_first: true, timeout: self.timeout() };
        self.with_retries(|| sync::sync(self.store, &caller, &request, &mut self.watcher()))
    }

    fn timeout(&self) -> Option<std::time::Duration> {
        self.fleet.options.check_timeout()
    }

    fn read(&self) -> Result<Snapshot> {
        self.with_retries(|| self.store.read(&View::Run(self.fleet.run.name.clone())))
    }

    fn watcher(&self) -> impl FnMut(Progress) -> Result<()> {
        self.fleet.watcher(self.tell)
    }

    fn check_not_stopping(&self) -> Result<()> {
        if self.fleet.is_stopping() { Err(Error::refused("the fleet stopped")) } else { Ok(()) }
    }

    fn with_retries<T>(&self, step: impl FnMut() -> Result<T>) -> Result<T> {
        self.fleet.with_retries(self.tell, step)
    }

    fn tell(&self, event: Event) {
        (self.tell)(event);
    }
}
