//! `run status`: each task's stage, checked against git.

use serde::Serialize;

use crate::base::{Oid, Result};
use crate::land::preflight;
use crate::land::run::require;
use crate::land::{rewritten, strays};
use crate::model::Snapshot;
use crate::model::gate::Stray;
use crate::model::journal::run::{Run, RunState};
use crate::model::plan::Id;
use crate::model::plan::ledger::Status;
use crate::model::record::{State, Worker};
use crate::model::state::Stage;
use crate::model::state::TaskState;
use crate::model::usage::Usage;
use crate::store::Store;
use crate::store::View;
use crate::store::work::Work;

#[derive(Debug, Serialize)]
pub struct RunStatus {
    #[serde(flatten)]
    pub run: Run,
    /// How many commits of the default branch the base lacks.
    pub behind: usize,
    /// Why the base fails its preflight, if it does.
    pub problem: Option<String>,
    /// What agents have consumed for these tasks.
    pub usage: Usage,
    /// Commits on the base that no task's merge or `run sync` brought.
    pub strays: Vec<Stray>,
    #[serde(rename = "stages")]
    pub tasks: Vec<TaskStatus>,
}

#[derive(Debug, Serialize)]
pub struct TaskStatus {
    pub task: Id,
    pub title: String,
    /// The task's stage, or `closed` for one that the run finished with no merge.
    pub stage: &'static str,
    pub worker: Option<Worker>,
    pub head: Option<Oid>,
    pub ledger: Option<Status>,
    pub blocker: Option<String>,
    pub usage: Option<Usage>,
    /// How git disagrees with the record.
    pub contradiction: Option<String>,
}

pub fn run(store: &Store, name: &Id) -> Result<RunStatus> {
    let look = || status_of(store, &store.read(&View::Run(name.clone()))?);
    let first = look()?;
    // A listing can show half of a push.
    if first.problem.is_some()
        || !first.strays.is_empty()
        || first.tasks.iter().any(|task| task.contradiction.is_some())
    {
        look()
    } else {
        Ok(first)
    }
}

fn status_of(store: &Store, snapshot: &Snapshot) -> Result<RunStatus> {
    let (run, plan) = (require(snapshot, RunState::ALL)?, snapshot.plan()?);
    let work = Work::in_repository(store, snapshot, &run.repository)?;
    let (base, default) = work.tips()?;
    let on_base =
        work.repo().git().args(["rev-list", &format!("{}..{base}", run.fork_point)]).text().unwrap_or_default();
    let on_base: std::collections::HashSet<Oid> = on_base.lines().filter_map(|commit| commit.parse().ok()).collect();
    let is_on_base =
        |commit: Oid| on_base.contains(&commit) || (work.repo().has(commit) && work.repo().contains(base, commit));
    let mut tasks = Vec::new();
    for state in TaskState::all(snapshot)?.filter(|it| snapshot.in_scope(it.task) && plan.graph[it.task].is_work()) {
        let record = state.record();
        let is_ours = state.claim.and_then(|claim| snapshot.run_of(claim)) == Some(run);
        if state.stage.is_finished() && !is_ours {
            continue;
        }
        let merge = record.as_ref().and_then(|record| record.merged.as_ref());
        tasks.push(TaskStatus {
            task: state.id().clone(),
            title: plan.graph.title(state.task).to_owned(),
            stage: if state.stage == Stage::Merged && merge.is_none() { "closed" } else { state.stage.as_str() },
            worker: state.claim.map(|claim| claim.claimant.clone()),
            head: state.head.or(merge.map(|merge| merge.head)),
            ledger: plan.status(state.task),
            blocker: state.blocker(),
            usage: record.as_ref().and_then(|record| record.handoff.usage).filter(|_| is_ours),
            contradiction: contradiction(snapshot, &work, &state, is_on_base).filter(|_| is_ours),
        });
    }
    let problem =
        preflight::check_run(snapshot, &work).err().filter(|_| run.state == RunState::Open).map(|error| error.message);
    let usage = run.usage_with(tasks.iter().filter_map(|task| task.usage));
    Ok(RunStatus {
        run: run.clone(),
        behind: work.ahead(default, base)?,
        problem,
        usage,
        strays: strays::find(snapshot, run, &work, rewritten::upstream(snapshot, run, &work)?)?,
        tasks,
    })
}

fn contradiction(
    snapshot: &Snapshot,
    work: &Work<'_>,
    state: &TaskState<'_>,
    is_on_base: impl Fn(Oid) -> bool,
) -> Option<String> {
    let (record, branch, base) = (state.record()?, snapshot.work_branch(state.task), &work.target);
    // A squash leaves only its own commit on the base.
    let landed = |head: Oid| {
        is_on_base(head) || record.handoff.merges.last().and_then(|commit| commit.parse().ok()).is_some_and(&is_on_base)
    };
    let is_finished = matches!(record.state, State::Delivered | State::Complete);
    match (state.head, &record.merged) {
        (None, Some(merge)) if !landed(merge.head) => {
            Some(format!("the record says merged, but {base} lacks {}", merge.head.short()))
        }
        _ if is_finished && snapshot.plan().ok()?.status(state.task).is_none() => {
            Some(format!("the record says {}, but the ledger on {base} does not", record.state))
        }
        (Some(head), _) if is_on_base(head) => {
            Some(format!("{base} has the head {}, but the record does not say merged", head.short()))
        }
        (Some(head), _) if work.heads.get(&branch) != Some(head) => {
            Some(format!("the submitted head is {}, but {branch} has moved or is gone", head.short()))
        }
        _ => None,
    }
}
