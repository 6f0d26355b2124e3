//! Whose fault a failure is. Only a task's own failures count against it.
//!
//! A job asks [`Triage::admit`] before each attempt, and tells [`Triage::report`] after it. Three things can stand
//! between a task and its next attempt, none of them the task's doing:
//!
//! - A **pause** of one agent program, after a usage limit or an outage. When its time is up, one attempt goes ahead as
//!   the probe, and the others follow once the API answers that one.
//! - A **stop** of the fleet, after a bad login, an empty account or a pause that has lasted too long.
//! - A **budget** that is spent.
//!
//! A task that is out of attempts is not parked at once, because a broken agent fails on every task. It waits as a
//! **suspect**, without a slot, until the same agent does well on another task or nothing else is left to try. If
//! several suspects have failed in the same way by then, the fleet stops and none is parked.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::budget::Budget;
use super::pause::Pause;
use super::{Event, Role};
use crate::agent::{Account, Agent, ApiFaultKind};
use crate::base::{Timestamp, text};
use crate::exec::Ending;
use crate::model::plan::Id;
use crate::model::usage::Usage;

/// How many tasks must fail alike before an agent that has done well earlier is blamed. Otherwise two are enough.
const SUSPECTS: usize = 3;

pub(super) struct Triage {
    budget: Budget,
    stop: Arc<AtomicBool>,
    state: Mutex<TriageState>,
}

#[derive(Default)]
struct TriageState {
    /// By the agent's name.
    pauses: HashMap<String, Pause>,
    suspects: BTreeMap<Id, Suspect>,
    /// Tasks that were suspects when the base turned out to be red, which may be why they failed.
    excused: HashSet<Id>,
    proven: HashSet<AgentRole>,
    /// An agent has done well, but too early to say whether it still can. One more task may start, to find out.
    needs_probe: bool,
    /// The tasks on which this machine has failed since an agent's work was last submitted.
    local_failures: HashSet<Id>,
    spent: Usage,
    stopped: Option<String>,
}

/// An agent as a builder or as a reviewer. It may well be able to do the one and not the other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct AgentRole {
    command: Vec<String>,
    is_reviewer: bool,
}

impl AgentRole {
    pub fn new(agent: &Agent, role: Role) -> Self {
        Self { command: agent.command().to_vec(), is_reviewer: role == Role::Reviewer }
    }
}

/// A task that is out of attempts, or whose agent wants a person.
pub(super) struct Suspect {
    pub agent_role: AgentRole,
    /// The same for failures that have the same cause.
    pub likeness: String,
    pub reason: String,
    pub since: Instant,
    /// Set for a question, which waits no longer than this. Two alike may be chance, so it takes [`SUSPECTS`] of them.
    pub until: Option<Timestamp>,
}

/// What becomes of a suspect.
pub(super) enum Fate {
    Park,
    Release,
}

#[derive(Debug, PartialEq)]
pub(super) enum Admission {
    /// With the dollars that are left of the budget, if there is one.
    Go(Option<f64>),
    /// The agent is paused.
    Wait,
    Refused(String),
}

impl Triage {
    pub fn new(budget: Budget, stop: Arc<AtomicBool>) -> Self {
        Self { budget, stop, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, TriageState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn halt(&self, state: &mut TriageState, reason: String) {
        state.stopped.get_or_insert(reason);
        self.stop.store(true, Ordering::Relaxed);
    }

    /// Why no more attempts start, if that was decided here.
    pub fn stopped(&self) -> Option<String> {
        let state = self.state();
        state.stopped.clone().or_else(|| self.budget.exhaustion(state.spent))
    }

    /// Whether it is worth claiming another task for `builder`.
    pub fn may_start(&self, builder: &Agent, now: Timestamp) -> bool {
        let is_paused = self.is_paused(builder, now);
        let state = self.state();
        !is_paused
            && self.budget.exhaustion(state.spent).is_none()
            && state.suspects.values().all(|suspect| state.alike(suspect) < SUSPECTS + usize::from(state.needs_probe))
    }

    pub fn is_paused(&self, agent: &Agent, now: Timestamp) -> bool {
        self.state().pauses.get(&agent.name()).is_some_and(|pause| pause.holds(now))
    }

    pub fn admit(&self, agent: &Agent, now: Timestamp) -> Admission {
        let mut state = self.state();
        if let Some(reason) = self.budget.exhaustion(state.spent) {
            return Admission::Refused(reason);
        }
        if state.pauses.get_mut(&agent.name()).is_some_and(|pause| !pause.admit(now)) {
            return Admission::Wait;
        }
        Admission::Go(self.budget.dollars_left(state.spent))
    }

    /// The API has answered an attempt that began at `began`. Gives the event if that ends a pause.
    pub fn note_answer(&self, agent: &Agent, began: Timestamp) -> Option<Event> {
        let has_ended = self.state().pauses.get_mut(&agent.name())?.lift(began);
        has_ended.then(|| Event::Resumed { agent: agent.name() })
    }

    /// Takes in how an attempt that began at `began` has ended. Gives the event if that begins or ends a pause.
    pub fn report(&self, agent: &Agent, account: &Account, began: Timestamp, now: Timestamp) -> Option<Event> {
        let (mut state, name) = (self.state(), agent.name());
        state.spent += account.usage;
        if let Some(reason) = self.budget.blind_spot(&name, account) {
            self.halt(&mut state, reason);
        }
        let Some(fault) = &account.fault else {
            let pause = state.pauses.get_mut(&name).filter(|pause| pause.is_tested_by(began))?;
            let has_ended = pause.lift(began);
            state.pauses.remove(&name);
            return has_ended.then_some(Event::Resumed { agent: name });
        };
        let said = crate::hygiene::mask_secrets(&fault.message);
        let trouble = match fault.kind {
            ApiFaultKind::Login => {
                let advice = agent.program().map(|program| program.login_advice()).unwrap_or_default();
                format!("{name} is not logged in ({said}). Nothing was parked; {advice}")
            }
            ApiFaultKind::Credit => {
                format!("{name} has no credit ({said}). Nothing was parked; add credit to its account")
            }
            kind => {
                let pause = state.pauses.entry(name.clone()).or_insert_with(|| Pause::new(now));
                let is_repeat = pause.is_in_force();
                match pause.extend(kind, began, now) {
                    Ok(until) => {
                        return until.map(|until| Event::Paused { agent: name, until, reason: said, is_repeat });
                    }
                    Err(lasted) => format!("{name} has been failing for {lasted} ({said}). Nothing was parked"),
                }
            }
        };
        self.halt(&mut state, trouble);
        None
    }

    /// Why an attempt that was [reported](Self::report) says nothing about the work, if that is so. It is in words for the record.
    pub fn excuse(&self, account: &Account, ending: Ending) -> Option<&'static str> {
        Some(match account.fault.as_ref().map(|fault| fault.kind) {
            Some(ApiFaultKind::Limit(_)) => "interrupted by a usage limit",
            Some(ApiFaultKind::Outage) => "interrupted by an outage",
            Some(ApiFaultKind::Login) => "interrupted by a bad login",
            Some(ApiFaultKind::Credit) => "interrupted for lack of credit",
            None if ending.is_cut_short() => "stopped",
            None if account.cap.is_some() && self.stopped().is_some() => "stopped at the fleet's budget",
            None => return None,
        })
    }

    /// The agent has done its part well in an attempt that `began` then, so the tasks on which it had failed by then are
    /// at fault themselves. Later failures may come from a login that expired meanwhile.
    pub fn vouch_for(&self, agent_role: AgentRole, began: Instant) {
        let mut state = self.state();
        let is_open = |suspect: &Suspect| suspect.since > began && suspect.until.is_none();
        state.suspects.retain(|_, suspect| suspect.agent_role != agent_role || is_open(suspect));
        state.needs_probe = state.suspects.values().any(|suspect| suspect.agent_role == agent_role);
        if !agent_role.is_reviewer {
            state.local_failures.clear();
        }
        state.proven.insert(agent_role);
    }

    /// This machine has failed on `task`, as with a full disk or a key that no longer signs. If that goes on, every ready
    /// task would pay for an agent whose work cannot be submitted.
    pub fn note_local_failure(&self, task: &Id, reason: &str) {
        let mut state = self.state();
        state.local_failures.insert(task.clone());
        if state.local_failures.len() >= SUSPECTS {
            let reason = format!("{SUSPECTS} tasks in a row met a fault of this machine, so none was parked: {reason}");
            self.halt(&mut state, reason);
        }
    }

    pub fn is_proven(&self, agent_role: &AgentRole) -> bool {
        self.state().proven.contains(agent_role)
    }

    pub fn suspect(&self, task: &Id, suspect: Suspect) {
        self.state().suspects.insert(task.clone(), suspect);
    }

    /// The task's failures say nothing of its agent any more, since a person has steered it.
    pub fn withdraw(&self, task: &Id) {
        self.state().suspects.remove(task);
    }

    /// `None` while the task is to wait.
    pub fn fate(&self, task: &Id, now: Timestamp) -> Option<Fate> {
        let mut state = self.state();
        let is_due =
            |suspect: &Suspect| suspect.until.is_some_and(|until| now >= until) && state.alike(suspect) < SUSPECTS;
        if state.suspects.get(task).is_some_and(is_due) {
            state.suspects.remove(task);
        }
        if state.suspects.contains_key(task) {
            return None;
        }
        Some(if state.excused.remove(task) { Fate::Release } else { Fate::Park })
    }

    /// Decides on the suspects if they are all that is left of the fleet's `jobs`, since no more evidence will come.
    /// The scheduler calls this when it has found no use for any of its slots.
    pub fn settle(&self, jobs: usize, is_base_red: bool) {
        let mut state = self.state();
        if state.suspects.len() < jobs {
            return;
        }
        if is_base_red {
            let failed = std::mem::take(&mut state.suspects).into_iter().filter(|(_, suspect)| suspect.until.is_none());
            return state.excused.extend(failed.map(|(task, _)| task));
        }
        let is_agents_fault = |suspect: &&Suspect| {
            state.alike(suspect)
                >= if suspect.until.is_some() || state.proven.contains(&suspect.agent_role) { SUSPECTS } else { 2 }
        };
        let Some(example) = state.suspects.values().find(is_agents_fault) else { return state.suspects.clear() };
        let reason = format!(
            "{} in a row failed in the same way, so none was parked; check the agent's login, limits and permissions. {}",
            text::count(state.alike(example), "task"),
            text::fold(&example.reason),
        );
        self.halt(&mut state, reason);
    }
}

impl TriageState {
    /// How many suspects have failed as this one did, itself included.
    fn alike(&self, suspect: &Suspect) -> usize {
        let is_alike = |other: &&Suspect| other.agent_role == suspect.agent_role && other.likeness == suspect.likeness;
        self.suspects.values().filter(is_alike).count()
    }
}
