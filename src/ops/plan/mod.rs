//! Having an agent cut a goal, or one task, into tasks. They enter the graph like any other edit.

mod goal;
mod planner;

use serde_json::Value;

use self::goal::Brief;
pub use self::goal::Goal;
use self::planner::Planner;
use crate::agent::Agent;
use crate::base::{Error, Kind, Problem, Result, Span, text};
use crate::exec::{self, Progress, Watcher};
use crate::model::answer::Proposal;
use crate::model::plan::edit::Document;
use crate::model::plan::graph::TaskKind;
use crate::model::plan::{Key, Plan};
use crate::model::record::{Item, State};
use crate::model::usage::Usage;
use crate::model::{Caller, Snapshot};
use crate::ops::edit::recorded_keys;
use crate::ops::edit::{Destination, Edited, PlanFiles, edit_plan};
use crate::ops::local_plan;
use crate::store::{Store, View};
use crate::views::brief::quote;

/// How many answers the agent may give before it is given up on.
const ATTEMPTS: usize = 3;
/// What a part takes over from the task that is split, unless it says otherwise.
const INHERITED: [&str; 6] = ["lane", "repo", "priority", "stage", "labels", "shared"];

pub struct PlanRequest {
    pub goal: Goal,
    pub agent: Agent,
    pub destination: Destination,
    /// For each of the agent's answers.
    pub timeout: Span,
}

pub struct Planned {
    /// Its value is the IDs of the new tasks.
    pub edited: Edited<Vec<String>>,
    /// The plan with them in it.
    pub snapshot: Snapshot,
    pub attempts: usize,
    pub usage: Usage,
}

/// `watcher` is told what the agent does.
pub fn run(store: &Store, caller: &Caller, request: &PlanRequest, watcher: Watcher<'_>) -> Result<Planned> {
    caller.refuse_agent("plan")?;
    // All that can be refused is refused before the agent costs anything.
    let brief = look(store, request)?;
    let mut planner = Planner::new(store, &request.agent, request.timeout);
    let mut prompt = brief.prompt.clone();
    loop {
        let answer = planner.ask(&prompt, watcher)?;
        let entered =
            Proposal::read(&answer).map_err(rejected).and_then(|proposal| enter(store, request, &brief, &proposal));
        let faults = match entered {
            Ok((edited, snapshot)) => {
                return Ok(Planned { edited, snapshot, attempts: planner.attempts, usage: planner.usage });
            }
            Err(error) if error.kind == Kind::Invalid && !error.problems.is_empty() => error.problems,
            Err(error) => return Err(planner.keep_answer(error)),
        };
        if planner.attempts == ATTEMPTS {
            let error =
                Error::invalid(format!("nothing was changed: the agent gave no valid plan in {ATTEMPTS} answers"));
            return Err(planner.keep_answer(error.problems(faults.into_vec())));
        }
        watcher(Progress::News(format!(
            "The answer goes back to the agent, with {}.",
            text::count(faults.len(), "error")
        )))?;
        let faults: String = faults.iter().map(|fault| format!("- {}\n", fault.message)).collect();
        prompt = format!(
            "{}\n## Your last answer\n\n{}\nIt was refused. Correct these errors, and give the whole plan again:\n\n{faults}",
            brief.prompt,
            quote(&answer)
        );
    }
}

/// Reads the plan where the edit will go.
fn look(store: &Store, request: &PlanRequest) -> Result<Brief> {
    let push = !matches!(request.destination, Destination::Worktree | Destination::DryRun { push: false });
    let looked = edit_plan(store, Destination::DryRun { push }, &format!("plan {}", exec::nonce()), |files| {
        let local = files.valid_plan_with_text()?;
        with_claims(store, files, |_, snapshot| check_may_split(&request.goal, &local.plan, snapshot))?;
        Brief::of(&request.goal, &local, store.settings.here.workdir())
    });
    looked.map(|edited| edited.value)
}

fn enter(
    store: &Store,
    request: &PlanRequest,
    brief: &Brief,
    proposal: &Proposal,
) -> Result<(Edited<Vec<String>>, Snapshot)> {
    let mut result = None;
    let ids: Vec<String> =
        proposal.tasks.iter().filter_map(|task| Some(task.get("id")?.as_str()?.to_owned())).collect();
    let edited = edit_plan(store, request.destination, &format!("plan {}", exec::nonce()), |files| {
        with_claims(store, files, |files, snapshot| {
            // The agent took minutes, in which somebody may have claimed the task.
            let (plan, _) = files.valid_plan()?;
            check_may_split(&request.goal, &plan, snapshot)?;
            let recorded = recorded_keys(store, snapshot)?;
            match ids.iter().find(|id| recorded.contains(&Key::of(id))) {
                Some(id) => Err(rejected(format!("the ID {id} is taken"))),
                None => Ok(()),
            }
        })?;
        files.edit_graph(|graph| {
            add_tasks(graph, &request.goal, brief, proposal);
            Ok(())
        })?;
        let (plan, policy) = files.valid_plan()?;
        result = Some(local_plan::snapshot_of(plan, policy));
        files.updates_views = true;
        files.message = match &request.goal {
            Goal::Split(name) => format!("Split task {}", text::printable(name)),
            Goal::Text(_) | Goal::File(_) => format!("Plan {}", text::count(ids.len(), "task")),
        };
        Ok(ids.clone())
    })?;
    Ok((edited, result.expect("an edit that succeeds has run")))
}

fn add_tasks(graph: &mut Document<'_>, goal: &Goal, brief: &Brief, proposal: &Proposal) {
    let mut tasks = proposal.tasks.clone();
    if let Goal::Split(name) = goal {
        let whole = graph.task_named(name).expect("`check_may_split` found it");
        let list = |field: &str| whole.get(field).and_then(Value::as_array).cloned().unwrap_or_default();
        let (prerequisites, mut parts) = (list("start"), list("complete"));
        for task in &mut tasks {
            for field in INHERITED.into_iter().filter(|field| whole.get(*field).is_some_and(|value| !value.is_null())) {
                task.entry(field).or_insert_with(|| whole[field].clone());
            }
            task.insert("parent".to_owned(), whole["id"].clone());
            parts.extend(task.get("id").cloned());
            if !prerequisites.is_empty()
                && let Value::Array(start) = task.entry("start").or_insert_with(|| Value::Array(Vec::new()))
            {
                let named = |edge: &Value| edge.as_str().or(edge["task"].as_str()).map(Key::of);
                start.retain(|edge| prerequisites.iter().all(|inherited| named(inherited) != named(edge)));
                start.extend_from_slice(&prerequisites);
            }
        }
        whole.insert("kind".to_owned(), "group".into());
        whole.insert("complete".to_owned(), parts.into());
    }
    for mut task in tasks {
        task.insert("imported".to_owned(), serde_json::json!({ "from": brief.origin }));
        graph.push(task);
    }
    graph.set_context(&brief.origin, format!("{}\n\n{}", brief.context, proposal.context).trim());
}

/// An edit of the working tree is merged later, so it must respect the store's claims too.
fn with_claims<T>(
    store: &Store,
    files: &PlanFiles<'_>,
    action: impl FnOnce(&PlanFiles<'_>, &Snapshot) -> Result<T>,
) -> Result<T> {
    match files.snapshot {
        Some(snapshot) => action(files, snapshot),
        None => action(files, &store.read(&View::Default)?),
    }
}

fn check_may_split(goal: &Goal, plan: &Plan, snapshot: &Snapshot) -> Result<()> {
    let Goal::Split(name) = goal else { return Ok(()) };
    let at = plan.graph.resolve(name)?;
    let task = &plan.graph[at];
    let claim = snapshot.records.get(&Item::task(&task.key));
    let reason = if !task.is_work() || task.kind != TaskKind::Work {
        "it has no ordinary work of its own"
    } else if plan.status(at).is_some() {
        "it is finished"
    } else if claim.is_some_and(|claim| claim.summary().is_none_or(|summary| summary.state != State::Released)) {
        "it has been claimed, and its parts would get owners of their own"
    } else {
        return Ok(());
    };
    Err(Error::refused(format!("{} cannot be split: {reason}", task.id))
        .hint(format!("see it with `git delivery show {}`", task.id)))
}

/// A fault of the answer, which goes back to the agent like those that `check` finds.
fn rejected(reason: String) -> Error {
    Error::invalid("the answer is not valid").problems(vec![Problem::new("the answer", None, reason)])
}
