//! Making a task's merge commit, and finding what is wrong with it short of `verify`.

use super::branch::check_hygiene;
use super::foreign;
use super::outcome::{differs, resulting_plan};
use crate::base::{Error, Oid, Result, text};
use crate::git::{Commit, Repo};
use crate::hygiene;
use crate::model::journal::fix::Cause;
use crate::model::plan::policy::forge::MergeMethod;
use crate::model::plan::{Graph, Id, POLICY_PATH, PROMPTS_DIR, TaskIx, ledger};
use crate::model::record::Merge;
use crate::model::train::{Candidate, Fault};
use crate::model::{Snapshot, merge, scope};
use crate::store::Store;
use crate::store::work::Work;

/// A squash lists at most this many of the commits that it replaces.
const LISTED_COMMITS: usize = 50;

/// What is wrong with `head` whatever it is merged into.
pub fn check_head(
    store: &Store,
    snapshot: &Snapshot,
    work: &Work<'_>,
    task: TaskIx,
    head: Oid,
) -> Result<Option<Fault>> {
    if !work.repo().has(head) {
        return Err(Error::refused(format!("this clone lacks the commit {}, and no branch has it", head.short()))
            .hint("run the command in the clone that made or merged it"));
    }
    if let Err(error) = check_hygiene(store, snapshot, work, head) {
        return fault_from(head, error).map(Some);
    }
    let Some(foreign) = foreign::find(snapshot, task, work, head)? else { return Ok(None) };
    Ok(Some(Fault {
        advice: "Release the task and start it again, which rebuilds the branch on its target.".to_owned(),
        ..Fault::new(head, Cause::Check, format!("it contains {}", foreign.description))
    }))
}

/// A merge that git can make, and that leaves a valid plan.
#[derive(Clone)]
pub struct DraftMerge {
    head: Oid,
    pub candidate: Candidate,
    changes: scope::PlanChanges,
}

impl DraftMerge {
    /// Why `task` may not change the plan so. That depends on who holds what, so it is asked of every snapshot.
    pub fn breach_of_scope(&self, snapshot: &Snapshot, task: TaskIx) -> Option<Fault> {
        let reason = scope::check(snapshot, task, &self.changes).err()?;
        Some(Fault::new(self.head, Cause::Check, reason))
    }
}

/// The merge of `head` into `onto`.
pub fn merge(
    store: &Store,
    snapshot: &Snapshot,
    work: &Work<'_>,
    task: TaskIx,
    onto: Oid,
    head: Oid,
) -> Result<Result<DraftMerge, Fault>> {
    let repo = work.repo();
    let merged = repo.merge_trees(onto, head)?;
    if !merged.conflicts.is_empty() {
        let reason = merge::conflict_reason(&work.target, &merged.conflicts);
        return Ok(Err(Fault {
            advice: "Merge the target into the branch with `git delivery sync`, and resolve it.".to_owned(),
            paths: merged.conflicts,
            ..Fault::new(head, Cause::Conflict, reason)
        }));
    }
    let squash = snapshot.policy.merge_method == MergeMethod::Squash;
    let commit = commit(snapshot, repo, task, merged.tree, [onto, head], squash)?;
    let is_default = work.target == work.default;
    let plan = match resulting_plan(store, snapshot, work.origin(), onto, commit, is_default) {
        Ok(plan) => plan,
        Err(error) => return fault_from(head, error).map(Err),
    };
    let changes = plan_changes(store, snapshot, work, [onto, head], commit)?;
    let key = snapshot.id(task).key();
    let status = plan.and_then(|plan| Some(plan.earned_status(plan.graph.find(&key)?)));
    let changes_rules = changes.paths.iter().any(|path| path == POLICY_PATH || *path == changes.graph_path);
    let candidate = Candidate { commit, status, changes_rules: is_default && changes_rules };
    Ok(Ok(DraftMerge { head, candidate, changes }))
}

fn fault_from(head: Oid, error: Error) -> Result<Fault> {
    if error.is_refusal() { Ok(Fault::new(head, Cause::Check, error.to_string())) } else { Err(error) }
}

/// The plan's files and folders that are kept in the work repository.
pub(super) fn plan_places<'a>(
    store: &Store,
    snapshot: &Snapshot,
    work: &Work<'_>,
    graph_path: &'a str,
) -> Result<Vec<&'a str>> {
    let (repo, settings) = (work.repo(), &store.settings);
    let mut places = Vec::new();
    if work.separate.is_none() {
        places.extend([ledger::DIR, POLICY_PATH, PROMPTS_DIR]);
    }
    if repo.is_same_clone(settings.design(&snapshot.policy)?.as_ref().unwrap_or(&settings.plan)) {
        places.push(graph_path);
    }
    Ok(places)
}

/// What `merged` does to the plan's files, apart from what the branch took in from the default branch.
fn plan_changes(
    store: &Store,
    snapshot: &Snapshot,
    work: &Work<'_>,
    [onto, head]: [Oid; 2],
    merged: Oid,
) -> Result<scope::PlanChanges> {
    let (repo, graph_path) = (work.repo(), store.settings.graph_path(&snapshot.policy)?);
    let places = plan_places(store, snapshot, work, &graph_path)?;
    let mut changes = scope::PlanChanges { graph_path: graph_path.clone(), ..scope::PlanChanges::default() };
    let mut touched = Vec::new();
    for place in places {
        if differs(repo, onto, merged, place)? {
            touched.push(place);
        }
    }
    if touched.is_empty() {
        return Ok(changes);
    }
    let fork = work.heads.get(&work.default).and_then(|default| repo.merge_base(head, default));
    let taken_in = fork.filter(|fork| !repo.contains(onto, *fork));
    for path in repo.changed_paths(onto, merged)? {
        let is_of_plan = touched.iter().any(|place| std::path::Path::new(&path).starts_with(place));
        if is_of_plan && taken_in.map_or(Ok(true), |fork| differs(repo, fork, merged, &path))? {
            changes.paths.push(path);
        }
    }
    if changes.paths.contains(&graph_path) {
        let graph_in = |commit| -> Result<Option<Graph>> {
            let file = work.origin().file(repo, commit, &graph_path)?;
            Ok(file.and_then(|file| Graph::parse(&graph_path, &file).ok()))
        };
        let (old, new) = (graph_in(onto)?, graph_in(merged)?);
        let current = &snapshot.plan()?.graph;
        let is_gone = |id: &&Id| new.as_ref().is_none_or(|new| new.find(&id.key()).is_none());
        let went_on_default = |id: &&Id| taken_in.is_some() && current.find(&id.key()).is_none();
        let before = old.iter().flat_map(|old| &old.tasks).map(|task| &task.id);
        changes.removed = before.filter(|id| is_gone(id) && !went_on_default(id)).cloned().collect();
    }
    Ok(changes)
}

/// The commit that lands `head` on `onto` with `tree`.
pub fn commit(
    snapshot: &Snapshot,
    repo: &Repo,
    task: TaskIx,
    tree: Oid,
    [onto, head]: [Oid; 2],
    squash: bool,
) -> Result<Oid> {
    let mut paragraphs =
        vec![format!("[{}] {}", snapshot.id(task), hygiene::subject(snapshot.plan()?.graph.title(task)))];
    if squash {
        let stated = snapshot.record_of(task).and_then(|record| record.handoff.summary);
        // Behind the bullet, an agent's words cannot read as a trailer or as the mark of another squash.
        let stated = stated.map(|summary| format!("* {}", hygiene::excerpt(&text::fold(&summary), 2000)));
        paragraphs.extend(stated.or_else(|| summary(repo, onto, head)));
        paragraphs.push(squash_mark(head));
    }
    if snapshot.policy.verify.is_none() {
        paragraphs.push(merge::UNVERIFIED.to_owned());
    }
    let parents: &[Oid] = if squash { &[onto] } else { &[onto, head] };
    repo.write_commit(tree, parents, &(paragraphs.join("\n\n") + "\n"))
}

/// A squash does not have the head as a parent, so this line is how a later look finds it on the target.
pub(super) fn squash_mark(head: Oid) -> String {
    format!("Squashed from {head}.")
}

/// Whether `target` has the squash of `merge`.
pub fn has_squash(repo: &Repo, target: Oid, merge: &Merge) -> bool {
    merge.squash
        && repo
            .first_parents(target)
            .take_while(|commit| commit.id != merge.onto)
            .any(|commit| is_squash_of(&commit, merge.head))
}

/// The head that `commit` is the squash of.
pub fn squashed_head(commit: &Commit) -> Option<Oid> {
    commit.message.lines().find_map(|line| line.strip_prefix("Squashed from ")?.strip_suffix('.')?.parse().ok())
}

pub fn is_squash_of(commit: &Commit, head: Oid) -> bool {
    squashed_head(commit) == Some(head)
}

/// What the branch's own commits say, which has passed the hygiene rules: one message whole, or the subjects of several.
fn summary(repo: &Repo, onto: Oid, head: Oid) -> Option<String> {
    let own = repo.first_parents(head).take_while(|commit| !repo.contains(onto, commit.id));
    let own: Vec<Commit> = own.filter(|commit| commit.parents.len() == 1).take(LISTED_COMMITS).collect();
    match &own[..] {
        [] => None,
        // No line of it may pass for the mark of another squash.
        [only] if only.message.contains("Squashed from") => Some(format!("* {}", only.subject())),
        [only] => Some(only.message.trim().to_owned()),
        several => {
            Some(several.iter().rev().map(|commit| format!("* {}", commit.subject())).collect::<Vec<_>>().join("\n"))
        }
    }
}
