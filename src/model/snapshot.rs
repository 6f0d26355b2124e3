//! One immutable view of all shared state.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Observed, Records};
use crate::base::{Error, Heads, Oid, Result, Timestamp, text};
use crate::model::journal::Journal;
use crate::model::journal::fix::{Fix, Fixes};
use crate::model::journal::grooming::Grooming;
use crate::model::journal::review::Review;
use crate::model::journal::run::{Run, RunState, Stall, StallCause};
use crate::model::plan::graph::Stage;
use crate::model::plan::ledger::Status;
use crate::model::plan::{Graph, Id, Key, Plan, Policy, TaskIx};
use crate::model::record::{
    Availability, Item, Kind, ROLE_PREFIX, Record, State, Stored, Summary, Worker, archive_branch, task_branch,
};

/// Where a snapshot was read.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// For people: `origin/main at 0123456789`.
    pub description: String,
    /// The clone's name for the store, unless that is embedded.
    pub remote: Option<String>,
    /// The plan's default branch.
    pub branch: String,
    pub commit: Option<Oid>,
    /// The graph's file.
    pub graph: Option<Oid>,
    /// This is only what the clone remembers, and not a read.
    pub is_recalled: bool,
}

/// What a [`Snapshot`] is made from.
pub struct Parts {
    pub now: Timestamp,
    pub source: Source,
    pub heads: Heads,
    pub policy: Arc<Policy>,
    pub plan: Result<Plan>,
    pub records: Records,
    pub journal: Result<Journal>,
    pub run: Option<Run>,
}

/// A fleet of this clone that is not running.
#[derive(Clone, Debug)]
pub struct StoppedFleet {
    pub run: Key,
    pub name: Worker,
    /// What starts it again.
    pub command: String,
}

/// What the journal holds on the work of one task.
#[derive(Clone, Debug, Default)]
pub(super) struct Feedback {
    pub review: Option<Review>,
    pub fixes: Vec<Fix>,
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub now: Timestamp,
    pub source: Source,
    /// Every branch of the plan repository. A recalled snapshot has only those that must not have moved.
    pub heads: Heads,
    /// The defaults if the file is invalid, so that holders can still renew. [`Snapshot::plan`] then fails.
    pub policy: Arc<Policy>,
    pub records: Records,
    /// The run that this view is inside. The plan's ledger then includes its base's.
    pub run: Option<Run>,
    /// Every run in the journal.
    pub runs: Vec<Run>,
    /// Submitted tasks whose head is already on their target. Only git can tell, so views fill it in after the read.
    pub merged_by_hand: Vec<TaskIx>,
    /// Views fill it in too.
    pub stopped_fleets: Vec<StoppedFleet>,
    /// A tip of the archive that this clone has seen, if the archive no longer has all of its records.
    pub lost_archive: Option<Oid>,
    plan: Result<Plan>,
    journal: Result<Journal>,
    grooming: HashMap<TaskIx, Grooming>,
    feedback: HashMap<TaskIx, Result<Feedback>>,
    /// By task, when the run has a scope.
    in_scope: Vec<bool>,
}

impl Snapshot {
    pub fn new(parts: Parts) -> Self {
        let Parts { now, source, heads, policy, plan, mut records, journal, run } = parts;
        let entries = journal.and_then(|journal| Ok((journal.all::<Run>()?, journal.all::<Grooming>()?, journal)));
        let (runs, groomed, journal) = match entries {
            Ok((runs, groomed, journal)) => (runs, groomed, Ok(journal)),
            Err(error) => (Vec::new(), Vec::new(), Err(error)),
        };
        // What may be claimed depends on the journal too, so an unreadable one authorises no work.
        let plan = plan.and_then(|plan| journal.as_ref().map(|_| plan).map_err(Error::clone));
        let mut grooming = HashMap::new();
        let mut feedback = HashMap::new();
        if let (Ok(plan), Ok(journal)) = (&plan, &journal) {
            feedback = feedback_by_task(&plan.graph, journal);
            records.check_against(&plan.graph);
            grooming.extend(groomed.into_iter().filter_map(|entry| Some((plan.graph.find(&entry.task.key())?, entry))));
        }
        let mut snapshot = Self {
            now,
            source,
            heads,
            policy,
            records,
            run,
            runs,
            plan,
            journal,
            grooming,
            feedback,
            merged_by_hand: Vec::new(),
            stopped_fleets: Vec::new(),
            lost_archive: None,
            in_scope: Vec::new(),
        };
        snapshot.in_scope = snapshot.run.as_ref().map(|run| snapshot.scope_of(run)).unwrap_or_default();
        snapshot
    }

    /// Fails if the graph, ledger, policy or journal is invalid, or was not read.
    pub fn plan(&self) -> Result<&Plan> {
        self.plan.as_ref().map_err(Error::clone)
    }

    pub fn journal(&self) -> Result<&Journal> {
        self.journal.as_ref().map_err(Error::clone)
    }

    /// The plan, for methods that take a [`TaskIx`]: only a valid plan hands those out.
    pub(super) fn valid_plan(&self) -> &Plan {
        self.plan.as_ref().expect("a task index comes from a valid plan")
    }

    pub fn availability(&self, observed: Option<&Observed>) -> Availability {
        match observed.map(Observed::summary) {
            None => Availability::None,
            Some(None) => Availability::Invalid,
            Some(Some(summary)) if self.was_undone(summary) => Availability::Released,
            Some(Some(summary)) => summary.availability(self.now, self.policy.leases.grace()),
        }
    }

    /// Whether the record is a completion inside a run that was then aborted.
    pub fn was_undone(&self, summary: &Summary) -> bool {
        matches!(summary.state, State::Delivered | State::Complete)
            && self.run_of(summary).is_some_and(|run| run.state == RunState::Aborted)
    }

    /// The run that a claim was made in, unless it has been promoted since.
    pub fn run_of(&self, summary: &Summary) -> Option<&Run> {
        let run = self.runs.iter().find(|run| Some(&run.name) == summary.run.as_ref())?;
        // A promoted run's name may be used again. What that one finished is on the default branch, and not this one's.
        if run.state != RunState::Promoting && self.is_finished_on_default(summary) { None } else { Some(run) }
    }

    /// Why a fleet stopped taking tasks in `run`, if nothing has moved since that could have cured it.
    pub fn stall_of(&self, run: &Run) -> Option<StallCause> {
        let Stall { cause, at } = run.stalled.filter(|_| run.state == RunState::Open)?;
        let now_at = if cause == StallCause::Red { self.heads.get(&run.base) } else { Some(run.fork_point) };
        (now_at == Some(at)).then_some(cause)
    }

    fn is_finished_on_default(&self, summary: &Summary) -> bool {
        let status = || self.plan.as_ref().ok().and_then(|it| it.status_on_default(it.graph.find(&summary.item.key)?));
        match summary.state {
            State::Delivered => status().is_some(),
            State::Complete => status().is_some_and(Status::is_complete),
            _ => false,
        }
    }

    /// The task whose claim this is.
    pub fn task_of(&self, observed: &Observed) -> Option<TaskIx> {
        let task = self.plan.as_ref().ok()?.graph.find(&observed.item.key)?;
        self.claim_of(task).filter(|claim| claim.branch == observed.branch).map(|_| task)
    }

    pub fn claim_of(&self, task: TaskIx) -> Option<&Observed> {
        self.records.claim_of(task)
    }

    /// The task's record in full, if it has a valid one.
    pub fn record_of(&self, task: TaskIx) -> Option<Record> {
        self.claim_of(task)?.stored().map(Stored::record)
    }

    pub fn id(&self, task: TaskIx) -> &Id {
        &self.valid_plan().graph[task].id
    }

    /// A checksum of what the task asks for now.
    pub fn asked(&self, task: TaskIx) -> u32 {
        self.valid_plan().graph[task].asked
    }

    pub fn grooming(&self, task: TaskIx) -> Option<&Grooming> {
        self.grooming.get(&task)
    }

    /// Whether the task's stage, after grooming, is `backlog`.
    pub fn is_backlog(&self, task: TaskIx) -> bool {
        match self.grooming(task).and_then(|grooming| grooming.decisions.last()) {
            Some(decision) => !decision.decision.makes_ready(),
            None => self.valid_plan().graph[task].stage == Stage::Backlog,
        }
    }

    /// Fails if the task's review or fixes cannot be read.
    pub(super) fn feedback(&self, task: TaskIx) -> Result<Option<&Feedback>, &Error> {
        self.feedback.get(&task).map(Result::as_ref).transpose()
    }

    /// Whether the policy reserves the merges into `repository`. A misspelt name may have meant any.
    pub fn is_left_to_people(&self, repository: &Id) -> bool {
        let is_misspelt = || self.plan().is_ok_and(|plan| self.policy.misspelt_reservation(&plan.graph).is_some());
        self.policy.human_merge.iter().any(|name| Key::of(name) == repository.key()) || is_misspelt()
    }

    /// A lane of the graph, or `escalated`, where grooming can send a task whatever the graph declares.
    pub fn resolve_lane(&self, name: &str) -> Result<Id> {
        let graph = &self.plan()?.graph;
        match graph.resolve_lane(name) {
            Ok(lane) => Ok(graph.lanes[lane as usize].clone()),
            Err(_) if name.eq_ignore_ascii_case("escalated") => Ok("escalated".parse().expect("it is an ID")),
            Err(unknown) => Err(unknown),
        }
    }

    /// The task's lane after grooming.
    pub fn lane(&self, task: TaskIx) -> &Id {
        self.grooming(task).and_then(Grooming::lane).unwrap_or_else(|| self.valid_plan().graph.lane(task))
    }

    /// The branch that holds the task's work: the one its handoff names, else the usual one.
    pub fn work_branch(&self, task: TaskIx) -> String {
        let named = self.record_of(task).and_then(|record| record.handoff.branch);
        named.unwrap_or_else(|| task_branch(&self.policy, &self.valid_plan().graph[task].key))
    }

    /// The branch that has the records of finished tasks. It may not exist yet.
    pub fn archive_branch(&self) -> String {
        archive_branch(&self.policy, &self.heads)
    }

    /// The plan repository's branch that takes ledger commits in this view.
    pub fn ledger_branch(&self) -> &str {
        self.run.as_ref().map_or(&self.source.branch, |run| &run.base)
    }

    /// Whether this view's run, if any, covers `task`.
    pub fn in_scope(&self, task: TaskIx) -> bool {
        self.in_scope.get(task.index()).copied().unwrap_or(true)
    }

    pub fn check_in_scope(&self, task: TaskIx) -> Result<()> {
        let Some(Run { name, .. }) = self.run.as_ref().filter(|_| !self.in_scope(task)) else { return Ok(()) };
        Err(Error::refused(format!("{} is outside the scope of the run {name}", self.id(task)))
            .hint(format!("see `git delivery run status {name}`")))
    }

    /// Refuses inside a run that is aborted, or is being promoted.
    pub fn check_run_is_open(&self) -> Result<()> {
        let Some(run) = self.run.as_ref().filter(|run| run.state != RunState::Open) else { return Ok(()) };
        Err(Error::refused(format!("the run {} is closed", run.name))
            .hint("start another with `git delivery run start NAME`"))
    }

    /// Refuses where this view can begin no work at all.
    pub fn check_may_begin(&self) -> Result<()> {
        if self.run.is_none() && self.policy.require_run {
            return Err(Error::refused("the policy requires a run, so work starts and merges only inside a run")
                .hint("start one with `git delivery run start NAME`, and pass --run NAME"));
        }
        self.check_run_is_open()
    }

    /// Whether `task` is in the scope of `run`.
    pub fn covers(&self, run: &Run, task: TaskIx) -> bool {
        if self.run.as_ref().is_some_and(|viewed| viewed.name == run.name) {
            return self.in_scope(task);
        }
        let is_named = || run.tasks.iter().any(|id| id.key() == self.valid_plan().graph[task].key);
        self.covers_given(run, task, is_named)
    }

    fn covers_given(&self, run: &Run, task: TaskIx, is_named: impl Fn() -> bool) -> bool {
        let covers_all = run.lanes.is_empty() && run.tasks.is_empty();
        *self.valid_plan().graph.repo(task) == run.repository
            && (covers_all || run.lanes.contains(self.lane(task)) || is_named())
    }

    fn scope_of(&self, run: &Run) -> Vec<bool> {
        let Ok(Plan { graph, .. }) = &self.plan else { return Vec::new() };
        let named: HashSet<Key> = run.tasks.iter().map(Id::key).collect();
        graph.indexes().map(|task| self.covers_given(run, task, || named.contains(&graph[task].key))).collect()
    }

    /// The item that a user named and its ID as the graph spells it.
    pub fn resolve(&self, name: &str) -> Result<(Item, String)> {
        let graph = &self.plan()?.graph;
        let roles = graph.repositories.iter().map(|repository| format!("{ROLE_PREFIX}{repository}"));
        let id_of = |item: &Item| match item.kind {
            Kind::Task => graph.find(&item.key).map(|task| graph[task].id.to_string()),
            Kind::Lease => graph.resources.iter().find(|resource| resource.key() == item.key).map(Id::to_string),
            Kind::Role => roles.clone().find(|role| Item::new(Kind::Role, role) == *item),
        };
        Item::candidates(name).into_iter().find_map(|item| id_of(&item).map(|id| (item, id))).ok_or_else(|| {
            let roles: Vec<String> = roles.clone().collect();
            let ids = graph.tasks.iter().map(|task| &task.id).chain(&graph.resources).map(Id::as_str);
            Error::usage(text::unknown("task, resource or role", name, ids.chain(roles.iter().map(String::as_str))))
                .hint("an edit to the graph counts once it is merged; see the merged tasks with `git delivery list`")
        })
    }

    /// The record that a user named. It needs no valid plan.
    pub fn find_record(&self, name: &str) -> Option<&Observed> {
        Item::candidates(name).iter().find_map(|item| self.records.get(item))
    }
}

fn feedback_by_task(graph: &Graph, journal: &Journal) -> HashMap<TaskIx, Result<Feedback>> {
    let reviewed = journal.names::<Review>();
    let tasks = reviewed.chain(journal.names::<Fixes>()).filter_map(|name| graph.find(&Key::of(name)));
    let read = |task: TaskIx| {
        let key = graph[task].key.as_str();
        let fixes = journal.get::<Fixes>(key)?.map(|fixes| fixes.open).unwrap_or_default();
        Ok(Feedback { review: journal.get(key)?, fixes })
    };
    tasks.map(|task| (task, read(task))).collect()
}
