//! Opening and closing runs.

use serde::Serialize;

use crate::base::{Error, Problem, Result, text};
use crate::model::journal::grooming::Grooming;
use crate::model::journal::run::{Run, RunState, Stall};
use crate::model::plan::ledger::Status;
use crate::model::plan::{Id, Key, Plan, Policy, TaskIx};
use crate::model::record::{Availability, Item, Record, Worker};
use crate::model::state::TaskState;
use crate::model::usage::Usage;
use crate::model::{Observed, Snapshot, Transaction};

/// A run's scope, as a user named it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Scope {
    pub repo: Option<String>,
    pub lanes: Vec<String>,
    pub tasks: Vec<String>,
}

impl Scope {
    /// The one repository that it covers, and its lanes and tasks as the graph spells them.
    pub fn resolve(&self, snapshot: &Snapshot) -> Result<(Id, Vec<Id>, Vec<Id>)> {
        let graph = &snapshot.plan()?.graph;
        let lanes: Vec<Id> = self.lanes.iter().map(|lane| snapshot.resolve_lane(lane)).collect::<Result<_>>()?;
        let tasks: Vec<TaskIx> = self.tasks.iter().map(|task| graph.resolve(task)).collect::<Result<_>>()?;
        let named = self.repo.as_deref().map(|repo| graph.resolve_repo(repo)).transpose()?;
        let in_lanes = |task: &TaskIx| {
            named.is_none() && if lanes.is_empty() { tasks.is_empty() } else { lanes.contains(snapshot.lane(*task)) }
        };
        let covered = graph.indexes().filter(in_lanes).chain(tasks.iter().copied());
        let repos: std::collections::BTreeSet<u32> = covered.map(|task| graph[task].repo).chain(named).collect();
        if repos.len() > 1 {
            let names = text::list(repos.iter().map(|&repo| &graph.repositories[repo as usize]));
            return Err(Error::usage(format!("a run covers one repository, and this scope has tasks in {names}"))
                .hint("choose one with --repo"));
        }
        let repository = graph.repositories[repos.first().copied().unwrap_or(0) as usize].clone();
        Ok((repository, lanes, tasks.into_iter().map(|task| graph[task].id.clone()).collect()))
    }
}

impl Snapshot {
    /// The tasks whose claims name `run`.
    pub fn records_in<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = (TaskIx, Record)> + 'a {
        let is_in_run = |claim: &&Observed| claim.summary().is_some_and(|claim| claim.run.as_ref() == Some(&run.name));
        let tasks = self.records.iter().filter(is_in_run).filter_map(|claim| self.task_of(claim));
        tasks.filter_map(|task| Some((task, self.record_of(task)?)))
    }
}

/// Empty if the same run is already open, so that starting it again is harmless.
pub fn open(snapshot: &Snapshot, run: &Run) -> Result<Transaction> {
    let (name, mut transaction) = (&run.name, Transaction::default());
    let another_name = "choose another name, or see `git delivery run status`";
    match snapshot
        .runs
        .iter()
        .find(|other| other.name.key() == name.key() || (other.base == run.base && other.state != RunState::Aborted))
    {
        Some(other) if other.name.key() != name.key() => {
            Err(Error::refused(format!("{} is the base of the run {}", run.base, other.name))
                .hint("choose another --base"))
        }
        Some(other) if other.state != RunState::Open => {
            Err(Error::refused(format!("the run {name} is {}", other.state)).hint(another_name))
        }
        Some(other)
            if (&other.base, &other.repository, &other.lanes, &other.tasks)
                == (&run.base, &run.repository, &run.lanes, &run.tasks) =>
        {
            Ok(transaction)
        }
        Some(_) => {
            Err(Error::conflict(format!("the run {name} is already open, with another base or scope"))
                .hint(another_name))
        }
        None => {
            let subject =
                format!("{} starts the run {name} on {} at {}", run.coordinator, run.base, run.fork_point.short());
            transaction.event(snapshot.journal()?, None, subject).put(name.key().as_str(), run);
            Ok(transaction)
        }
    }
}

/// Replaces the run's entry. Every merge in a run writes the journal too, so none can pass this.
pub fn change(snapshot: &Snapshot, run: &Run, subject: String) -> Result<Transaction> {
    let mut transaction = Transaction::default();
    if snapshot.run.as_ref() != Some(run) {
        transaction.event(snapshot.journal()?, None, subject).put(run.name.key().as_str(), run);
    }
    Ok(transaction)
}

/// Counts what an agent has consumed to resolve a sync of the view's run.
pub fn add_sync_usage(snapshot: &Snapshot, by: &Worker, usage: Usage) -> Result<Transaction> {
    let Some(run) = &snapshot.run else { return Ok(Transaction::default()) };
    let run = run.with_more_usage(usage);
    change(snapshot, &run, format!("an agent of {by} works on a sync of the run {}: {usage}", run.name))
}

/// Notes why the fleet `by` takes no new task in the view's run, or with `None` that it goes on.
pub fn set_stall(snapshot: &Snapshot, by: &Worker, stalled: Option<Stall>) -> Result<Transaction> {
    let Some(run) = snapshot.run.as_ref().filter(|run| run.state == RunState::Open && run.stalled != stalled) else {
        return Ok(Transaction::default());
    };
    let subject = match stalled {
        Some(stall) => format!("{by} takes no new task in the run {} ({})", run.name, stall.cause),
        None => format!("{by} takes new tasks again in the run {}", run.name),
    };
    change(snapshot, &Run { stalled, ..run.clone() }, subject)
}

/// `tasks` are cancelled, which takes them out of their runs. What their agents consumed stays counted there.
pub(super) fn keep_usage_of(snapshot: &Snapshot, tasks: &[TaskIx], transaction: &mut Transaction) -> Result<()> {
    for run in &snapshot.runs {
        let states = tasks.iter().map(|&task| TaskState::of(snapshot, task));
        let usage: Usage = states.filter(|state| state.run() == Some(run)).filter_map(|state| state.claim?.usage).sum();
        if !usage.is_empty() {
            let subject = format!("the run {} has used {usage} for what is cancelled", run.name);
            let run = run.with_more_usage(usage);
            transaction.event(snapshot.journal()?, None, subject).put(run.name.key().as_str(), &run);
        }
    }
    Ok(())
}

/// The run's merges that are decided and unfinished. It cannot close over them.
pub fn pending_merges(snapshot: &Snapshot, run: &Run) -> Vec<Key> {
    let summaries = snapshot.records.iter().filter_map(|observed| observed.summary());
    summaries
        .filter(|summary| summary.merging && summary.run.as_ref() == Some(&run.name))
        .map(|summary| summary.item.key.clone())
        .collect()
}

/// Takes a promoted run out of the journal, with the decisions on the tasks that it completed.
pub fn promoted(snapshot: &Snapshot, run: &Run, by: &Worker) -> Result<Transaction> {
    let (plan, mut transaction) = (snapshot.plan()?, Transaction::default());
    let event = transaction
        .event(snapshot.journal()?, None, format!("{by} promotes the run {}", run.name))
        .remove::<Run>(run.name.key().as_str());
    for task in plan.graph.indexes().filter(|&task| plan.is_complete(task) && snapshot.grooming(task).is_some()) {
        event.remove::<Grooming>(plan.graph[task].key.as_str());
    }
    Ok(transaction)
}

/// The base of the run `name`, unless a person names another.
pub fn usual_base(policy: &Policy, name: &Id) -> String {
    format!("{}integration/{}", policy.ref_prefix.as_str(), name.key())
}

/// The tasks that a run has completed, and that would have to wait for others again under the `edited` plan. The run's
/// ledger would then be invalid, which the default branch's cannot show before the promotion.
pub fn unfit_for_runs(snapshot: &Snapshot, edited: &Plan) -> Vec<Problem> {
    let graph = &edited.graph;
    let claim = |task: TaskIx| snapshot.records.get(&Item::task(&graph[task].key));
    let in_run = |task: TaskIx| {
        let run = snapshot.run_of(claim(task)?.summary()?)?;
        (snapshot.availability(claim(task)) == Availability::Complete && edited.is_open(task)).then_some(run)
    };
    let statuses = graph.indexes().map(|task| in_run(task).map(|_| Status::Complete).or(edited.status(task)));
    let promoted = Plan::from_statuses(graph.clone(), statuses.collect());
    let problem = |task: TaskIx| {
        let (run, open) = (in_run(task)?, text::list(promoted.open_completes(task).map(|edge| &graph[edge.task].id)));
        let message = format!("the run {} has completed it, so it cannot wait for {open}", run.name);
        Some(Problem::new(graph[task].id.as_str(), None, message))
    };
    graph.indexes().filter(|&task| !promoted.may_complete(task)).filter_map(problem).collect()
}
