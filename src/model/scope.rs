//! What a task's branch may do to the plan. It may add tasks and record itself; the rest must be in its `writes`.

use globset::{Glob, GlobMatcher};

use super::Snapshot;
use super::plan::{Id, TaskIx, ledger};
use super::record::Availability;
use crate::base::text;

/// What a merge would do to the plan's files.
#[derive(Clone, Debug, Default)]
pub struct PlanChanges {
    pub graph_path: String,
    /// The files of the graph, the policy, the prompts and the ledger that it changes.
    pub paths: Vec<String>,
    /// The tasks that the graph would no longer have under their IDs.
    pub removed: Vec<Id>,
}

/// Says what the branch of `task` must not do.
pub fn check(snapshot: &Snapshot, task: TaskIx, changes: &PlanChanges) -> Result<(), String> {
    let graph = &snapshot.valid_plan().graph;
    let own_record = ledger::path(&graph[task].key);
    let is_unlisted = |path: &&String| !is_listed(snapshot, task, path);
    let advice = "undo that, or list it in the task's `writes`";

    let (records, settings): (Vec<&String>, Vec<&String>) =
        changes.paths.iter().filter(is_unlisted).partition(|path| ledger::contains(path));
    let is_foreign =
        |path: &&String| **path != own_record && ledger::name_of(path).is_some_and(|name| !ledger::is_skipped(name));
    let foreign = text::list(records.into_iter().filter(is_foreign));
    if !foreign.is_empty() {
        return Err(format!("the branch changes {foreign}, the ledger of another task; {advice}"));
    }
    let rules = text::list(settings.iter().filter(|path| ***path != changes.graph_path));
    if !rules.is_empty() {
        return Err(format!("the branch changes {rules}, which is the team's policy or prompts; {advice}"));
    }

    if changes.removed.iter().any(|id| id.key() == graph[task].key) {
        return Err("the branch takes its own task out of the graph".to_owned());
    }
    let is_held = |id: &&Id| {
        let claim = graph.find(&id.key()).and_then(|other| snapshot.claim_of(other));
        matches!(snapshot.availability(claim), Availability::Live | Availability::Expired)
    };
    let held = text::list(changes.removed.iter().filter(is_held));
    if !held.is_empty() {
        return Err(format!("the branch renames or removes {held}, which somebody holds; undo that"));
    }
    if !changes.removed.is_empty() && !is_listed(snapshot, task, &changes.graph_path) {
        let removed = text::list(&changes.removed);
        return Err(format!("the branch renames or removes {removed} in {}; {advice}", changes.graph_path));
    }
    Ok(())
}

/// A glob counts only if it is aimed at the file's own top folder: `**` is no licence to change the rules.
fn is_listed(snapshot: &Snapshot, task: TaskIx, path: &str) -> bool {
    let top = path.split_inclusive('/').next().unwrap_or(path);
    let mut aimed = snapshot.valid_plan().graph.writes(task).iter().filter(|write| write.stem().starts_with(top));
    aimed.any(|write| matcher(&write.glob).is_some_and(|glob| glob.is_match(path)))
}

fn matcher(glob: &str) -> Option<GlobMatcher> {
    let pattern = if glob.ends_with('/') { format!("{glob}**") } else { glob.replace("<key>", "*") };
    Some(Glob::new(&pattern).ok()?.compile_matcher())
}
