//! Which task a worker may take next. `ready`, `next`, `lane probe`, `start`, the fleet and its dry run all ask here.

use std::collections::BTreeMap;

use serde::Serialize;

use super::overlap::Scopes;
use super::state::{Stage, TaskState};
use super::{Snapshot, resources};
use crate::base::{Error, Result, Timestamp};
use crate::model::journal::fix::{Fix, is_for_people};
use crate::model::journal::queue::DisabledLane;
use crate::model::plan::{Id, Key, Plan, TaskIx};
use crate::model::record::Availability;
use crate::words;

/// Narrows tasks to a lane and a repository, named as a user typed them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Filter {
    pub lane: Option<String>,
    pub repo: Option<String>,
}

impl Filter {
    /// The test for a task. Fails on an unknown name, which would otherwise read as "no work".
    pub fn resolve<'a>(&self, snapshot: &'a Snapshot) -> Result<impl Fn(TaskIx) -> bool + use<'a>> {
        let graph = &snapshot.plan()?.graph;
        let lane = self.lane.as_deref().map(|lane| snapshot.resolve_lane(lane)).transpose()?;
        let repo = self.repo.as_deref().map(|repo| graph.resolve_repo(repo)).transpose()?;
        Ok(move |task| {
            lane.as_ref().is_none_or(|lane| snapshot.lane(task) == lane)
                && repo.is_none_or(|repo| graph[task].repo == repo)
        })
    }
}

/// The work that a worker asks for.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Wanted {
    pub filter: Filter,
    pub include_backlog: bool,
    pub include_bots: bool,
    /// Where the worker runs. Work that is unpushed on another host is left to that host.
    pub host: String,
}

words!(
    /// What kind of work a task is for whoever takes it, in the order in which they are offered.
    Phase, "phase" { FollowUp = "follow-up", Resume = "resume", Start = "start" }
);

impl Phase {
    pub fn of(state: &TaskState<'_>) -> Self {
        match state.claim {
            _ if state.is_follow_up() => Self::FollowUp,
            Some(_) => Self::Resume,
            None => Self::Start,
        }
    }
}

/// What a worker may take with nobody's judgement, best first. See [`Queue::offer`].
pub fn offer<'a>(snapshot: &'a Snapshot, wanted: &Wanted) -> Result<Vec<TaskState<'a>>> {
    Queue::new(snapshot, wanted)?.offer(|_| true)
}

/// Where a task stands in an offer, before its rank counts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Fix(Timestamp),
    Clear(Phase),
    /// It writes where a live claim does, or needs a resource that somebody holds.
    Overlap(Phase),
}

/// Why a task that needs a builder is not handed to this one. A claim by name passes all but `NotClaimable`.
#[derive(Clone, Copy, Debug)]
enum Restraint<'q> {
    NotClaimable,
    FromBot,
    Unpushed,
    LaneForPeople,
    LaneDisabled(&'q DisabledLane),
    LaneFull,
}

/// A snapshot as one worker's request sees it.
pub struct Queue<'a, 'w> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) plan: &'a Plan,
    pub(super) wanted: &'w Wanted,
    pub(super) lane: Option<Id>,
    pub(super) disabled: Vec<DisabledLane>,
    repo: Option<u32>,
    /// By task.
    states: Vec<TaskState<'a>>,
    /// How many more live claims each capped lane may have.
    room: BTreeMap<Key, usize>,
}

impl<'a, 'w> Queue<'a, 'w> {
    /// Fails on an unknown name, which would otherwise read as "no work".
    pub fn new(snapshot: &'a Snapshot, wanted: &'w Wanted) -> Result<Self> {
        let plan = snapshot.plan()?;
        let mut queue = Self {
            snapshot,
            plan,
            wanted,
            lane: wanted.filter.lane.as_deref().map(|lane| snapshot.resolve_lane(lane)).transpose()?,
            repo: wanted.filter.repo.as_deref().map(|repo| plan.graph.resolve_repo(repo)).transpose()?,
            disabled: snapshot.journal()?.all()?,
            states: TaskState::all(snapshot)?.collect(),
            room: BTreeMap::new(),
        };
        for (name, &limit) in &snapshot.policy.wip_limits {
            let lane = snapshot.resolve_lane(name).map_err(|unknown| {
                Error::invalid(format!("the policy's `wipLimits` has an {}", unknown.message))
                    .hint("correct it in .delivery/policy.json")
            })?;
            let live = queue.live().filter(|state| *queue.lane_of(state) == lane).count();
            queue.room.insert(lane.key(), limit.saturating_sub(live));
        }
        Ok(queue)
    }

    /// The tasks in the lane and repository asked for.
    pub fn tasks(&self) -> impl Iterator<Item = &TaskState<'a>> {
        self.states.iter().filter(|state| self.covers(state))
    }

    /// Those that have a fix for a worker, with the oldest fix first.
    pub(super) fn queued_fixes(&self) -> Vec<(&TaskState<'a>, &'a Fix)> {
        let open = self.tasks().filter(|state| state.has_work());
        let mut queued: Vec<_> = open.filter_map(|state| Some((state, self.fix(state)?))).collect();
        queued.sort_by_key(|(_, fix)| fix.at);
        queued
    }

    /// Those whose claimant has not let go, in any lane.
    pub(super) fn held(&self) -> impl Iterator<Item = &TaskState<'a>> {
        self.states.iter().filter(|state| state.holder().is_some())
    }

    fn live(&self) -> impl Iterator<Item = &TaskState<'a>> {
        self.states.iter().filter(|state| state.availability == Availability::Live)
    }

    /// What may be taken of the tasks that `is_chosen` picks: fixes, oldest first; then follow-ups, released work and
    /// new work, each best first; and last, tasks that would get in the way of a live claim. A lane with a cap gives
    /// only as many as it has room for. Refuses where this view can begin no work at all.
    pub fn offer(&self, is_chosen: impl Fn(TaskIx) -> bool) -> Result<Vec<TaskState<'a>>> {
        self.snapshot.check_may_begin()?;
        let graph = &self.plan.graph;
        let is_free = |state: &&TaskState<'a>| state.holder().is_none() && is_chosen(state.task);
        let mut offered: Vec<&TaskState<'a>> = self.tasks().filter(|it| self.may_take(it)).filter(is_free).collect();
        self.plan.rank(&mut offered, |state| state.task);
        let busy = Scopes::new(self.live().flat_map(|state| graph.writes(state.task)));
        let overlaps = |task: TaskIx| {
            graph.writes(task).iter().any(|write| busy.overlap(write)) || resources::is_any_held(self.snapshot, task)
        };
        offered.sort_by_cached_key(|state| match self.fix(state) {
            Some(fix) => Place::Fix(fix.at),
            None if overlaps(state.task) => Place::Overlap(Phase::of(state)),
            None => Place::Clear(Phase::of(state)),
        });
        // Racers then collide on the same few tasks, rather than pass a cap together.
        let mut room = self.room.clone();
        offered.retain(|state| match room.get_mut(&self.lane_of(state).key()) {
            Some(0) => false,
            Some(left) => {
                *left -= 1;
                true
            }
            None => true,
        });
        Ok(offered.into_iter().copied().collect())
    }

    /// Whether the task needs a builder and has none. An expired claim counts, though it takes a takeover.
    pub fn needs_builder(&self, state: &TaskState<'_>) -> bool {
        match state.stage {
            Stage::Ready | Stage::Expired => true,
            Stage::ChangesRequested => state.availability != Availability::Live,
            Stage::Backlog => self.wanted.include_backlog && self.plan.may_start(state.task),
            _ => false,
        }
    }

    /// Whether the task needs a builder, and nothing keeps it from this one.
    pub fn may_take(&self, state: &TaskState<'_>) -> bool {
        self.needs_builder(state) && self.restraint(state).is_none()
    }

    /// Why this worker cannot take the task, or else why it can.
    pub fn reason(&self, state: &TaskState<'_>) -> String {
        let (id, lane) = (state.id(), self.lane_of(state));
        match self.restraint(state).filter(|_| self.needs_builder(state)) {
            None | Some(Restraint::Unpushed) => state.reason(),
            Some(Restraint::NotClaimable) => {
                state.check_claimable(self.wanted.include_backlog).err().map_or_else(|| state.reason(), |it| it.message)
            }
            Some(Restraint::FromBot) => {
                format!("{id} is from a dependency bot, and is served only with --include-bots")
            }
            Some(Restraint::LaneForPeople | Restraint::LaneDisabled(_) | Restraint::LaneFull) => {
                self.lane_closure(lane).unwrap_or_default()
            }
        }
    }

    /// Why the lane hands out no new work, if that is so.
    pub(super) fn lane_closure(&self, lane: &Id) -> Option<String> {
        Some(match self.lane_restraint(lane)? {
            Restraint::LaneDisabled(switch) => format!("{} disabled the lane {lane}: {}", switch.by, switch.reason),
            Restraint::LaneForPeople => format!("the lane {lane} is for people"),
            _ => format!("the lane {lane} is at its limit of work in progress"),
        })
    }

    fn restraint(&self, state: &TaskState<'_>) -> Option<Restraint<'_>> {
        if !state.is_claimable(self.wanted.include_backlog) {
            Some(Restraint::NotClaimable)
        } else if self.plan.graph[state.task].bot && !self.wanted.include_bots {
            Some(Restraint::FromBot)
        } else if state.is_unpushed_elsewhere(&self.wanted.host) {
            Some(Restraint::Unpushed)
        } else {
            self.lane_restraint(self.lane_of(state))
        }
    }

    fn lane_restraint(&self, lane: &Id) -> Option<Restraint<'_>> {
        if let Some(switch) = self.switch(lane) {
            Some(Restraint::LaneDisabled(switch))
        } else if is_for_people(lane) {
            Some(Restraint::LaneForPeople)
        } else if !self.room.is_empty() && self.room.get(&lane.key()) == Some(&0) {
            Some(Restraint::LaneFull)
        } else {
            None
        }
    }

    pub(super) fn switch(&self, lane: &Id) -> Option<&DisabledLane> {
        self.disabled.iter().find(|disabled| disabled.lane.key() == lane.key())
    }

    /// The task's oldest fix that a worker may be given, from the lane asked for if there is one.
    pub(super) fn fix<'s>(&self, state: &TaskState<'s>) -> Option<&'s Fix> {
        let is_in_lane =
            |fix: &Fix| Some(fix.lane.as_ref().unwrap_or(self.snapshot.lane(state.task))) == self.lane.as_ref();
        state.fixes.iter().find(|fix| fix.is_servable() && is_in_lane(fix)).or(state.fix())
    }

    /// The lane whose turn it is: that of the task's fix, else its own.
    pub fn lane_of(&self, state: &TaskState<'a>) -> &'a Id {
        self.fix(state).and_then(|fix| fix.lane.as_ref()).unwrap_or_else(|| self.snapshot.lane(state.task))
    }

    pub(super) fn covers(&self, state: &TaskState<'a>) -> bool {
        self.repo.is_none_or(|repo| self.plan.graph[state.task].repo == repo)
            && self.lane.as_ref().is_none_or(|lane| self.lane_of(state) == lane)
    }
}
