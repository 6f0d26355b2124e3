//! Editing the plan's files: in the working tree for review, or straight on the default branch.

mod follow_ups;
mod ids;
mod plan_files;
mod tree;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::follow_ups::add_follow_ups;
use self::ids::UsedIds;
pub(super) use self::ids::recorded_keys;
use self::plan_files::Changes;
pub use self::plan_files::PlanFiles;
pub use self::tree::Tree;
use super::local_plan;
use crate::base::{Error, Oid, Result, json};
use crate::exec::Lock;
use crate::git::Listing;
use crate::model::plan::edit::TaskEdit;
use crate::model::plan::ledger::{self, Status};
use crate::model::plan::{Graph, Key};
use crate::model::state::TaskState;
use crate::model::{BranchWrite, Caller, LedgerEntry, NewCommit, Observed, Snapshot, Transaction, steer};
use crate::ops;
use crate::ops::forge::propose::{self, ProposeEdit};
use crate::ops::local_plan::local_policy;
use crate::store::Store;
use crate::store::{Origin, Pin, View, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Worktree,
    /// One commit on the default branch. The edit is made again on the new tip after a lost race.
    Push,
    /// The same commit on a branch of its own, with a pull request.
    PullRequest,
    /// Validates the edit of the working tree, or with `push` of the default branch, and writes nothing.
    DryRun {
        push: bool,
    },
}

impl Destination {
    /// A fleet's agent may change the plan only on its own branch, where its reviewer and the merge's gate see that.
    pub(super) fn check_may_change(self, caller: &Caller, command: &str) -> Result<()> {
        if self == Self::Push { caller.refuse_agent(&format!("{command} --push")) } else { Ok(()) }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Edited<T> {
    pub value: T,
    /// The files that changed.
    pub files: Vec<String>,
    /// The commit that was pushed.
    pub commit: Option<Oid>,
    /// The address of the pull request that has the edit.
    #[serde(default, rename = "pullRequest", skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
}

/// Applies `edit`, unless the plan would be invalid. `request` tells a repeat of the same command.
pub fn edit_plan<T: Serialize + DeserializeOwned>(
    store: &Store,
    destination: Destination,
    request: &str,
    mut edit: impl FnMut(&mut PlanFiles<'_>) -> Result<T>,
) -> Result<Edited<T>> {
    if matches!(destination, Destination::Push | Destination::PullRequest | Destination::DryRun { push: true }) {
        return edit_merged(store, destination, request, edit);
    }
    let (settings, policy) = (&store.settings, local_policy(store)?.unwrap_or_default());
    let design = settings.design(&policy)?;
    let (plan, design) = (&settings.plan, design.as_ref().unwrap_or(&settings.plan));
    // Two edits at once would each write back a graph without the other's change.
    let _lock = Lock::acquire(&design.state_dir().join("edit.lock"))?;
    let (workdir, is_dry_run) = (plan.require_workdir()?, destination != Destination::Worktree);
    let mut files = PlanFiles::new(
        store,
        settings.graph_path(&policy)?,
        None,
        local_plan::local_ledger(workdir)?,
        [plan, design].map(Tree::Worktree),
    );
    let value = edit(&mut files)?;
    if is_dry_run { files.settle() } else { files.save(workdir, design.require_workdir()?) }?;
    Ok(Edited { value, files: files.changed.into_keys().collect(), commit: None, pull_request: None })
}

/// With a separate design repository the graph goes first, in a commit there: the ledger may name its new tasks.
fn edit_merged<T: Serialize + DeserializeOwned>(
    store: &Store,
    destination: Destination,
    request: &str,
    mut edit: impl FnMut(&mut PlanFiles<'_>) -> Result<T>,
) -> Result<Edited<T>> {
    let (snapshot, push) = (store.read(&View::Default)?, destination == Destination::Push);
    let design = store.design_origin(&snapshot.policy)?;
    let write = Write { origin: design.as_ref(), ..Write::new(request, View::Default) }.starting(snapshot.into());
    let mut rest = None;
    let mut proposal = None;
    let committed = ops::commit(store, write, |snapshot| {
        let (plan, tip) = (&store.origin, snapshot.source.commit);
        store.check_is_the_store(&snapshot.policy)?;
        plan.fetch(&Origin::wants(&snapshot.heads, [(snapshot.source.branch.as_str(), Some(Pin::Default))]))?;
        let (branch, graph_tip) =
            design.as_ref().map_or_else(|| Ok((snapshot.source.branch.clone(), tip)), default_tip)?;
        let graph_origin = design.as_ref().unwrap_or(plan);
        check_may_create(graph_origin, &branch, graph_tip)?;
        let mut files = PlanFiles::new(
            store,
            store.settings.graph_path(&snapshot.policy)?,
            Some(snapshot),
            store.ledger_of(tip)?,
            [Tree::Commit(plan, tip), Tree::Commit(graph_origin, graph_tip)],
        );
        let value = edit(&mut files)?;
        files.settle()?;
        let edited = Edited { value, files: files.changed.keys().cloned().collect(), commit: None, pull_request: None };
        let (here, elsewhere): (Changes, Changes) = std::mem::take(&mut files.changed)
            .into_iter()
            .partition(|(path, _)| design.is_none() || files.is_in_design(path));
        if destination == Destination::PullRequest {
            proposal = Some(ProposeEdit {
                snapshot: snapshot.clone(),
                origin: graph_origin,
                base: branch.clone(),
                onto: graph_tip,
                message: files.message.clone(),
                files: here.clone(),
                reaches_elsewhere: !elsewhere.is_empty(),
            });
        }
        rest = Some((files.message.clone(), elsewhere));
        Ok((if push { commit_files(&branch, graph_tip, files.message, here) } else { Transaction::default() }, edited))
    })?;
    if let Some(proposal) = proposal {
        return Ok(Edited { pull_request: propose::run(store, proposal)?, ..committed.value });
    }
    let mut commit = bring_along(store, design.as_ref().unwrap_or(&store.origin), &committed.updates);
    if let Some((message, files)) = rest.filter(|(_, files): &(_, Changes)| push && !files.is_empty()) {
        let rest = ops::commit(store, Write::new((request, "plan"), View::Default), |snapshot| {
            let Snapshot { source, .. } = snapshot;
            check_may_create(&store.origin, &source.branch, source.commit)?;
            Ok((commit_files(&source.branch, source.commit, message.clone(), files.clone()), ()))
        })?;
        commit = commit.or(bring_along(store, &store.origin, &rest.updates));
    }
    Ok(Edited { commit, ..committed.value })
}

fn bring_along(store: &Store, origin: &Origin, updates: &[crate::git::RefUpdate]) -> Option<Oid> {
    let (branch, tip) = updates.first().and_then(|update| Some((&update.branch, update.new?)))?;
    if let Err(error) = origin.bring_along(branch, tip) {
        store.warn(format!(
            "the commit is pushed, and your {branch} was left as it is ({}); commit any changes of your own, and \
             catch up with `git pull`",
            error.message
        ));
    }
    Some(tip)
}

/// Returns the new task's ID.
pub fn add_task(store: &Store, caller: &Caller, edit: &TaskEdit, destination: Destination) -> Result<Edited<String>> {
    destination.check_may_change(caller, "add")?;
    let edited = edit_plan(store, destination, &json::value(("add", edit)).to_string(), |files| {
        let used = UsedIds::find_or_recall(store, files)?;
        let id = files.edit_graph(|graph| graph.add(edit, &used.all()))?;
        if let Some(asked) = &edit.id {
            used.check_is_new(asked)?;
        }
        files.message = format!("Add task {id}");
        Ok(id)
    })?;
    if edit.parent.is_some()
        && let Ok(snapshot) = ops::survey::read(store, None)
    {
        warn_of_effects(store, &snapshot, &edited, edit);
    }
    Ok(edited)
}

pub fn edit_task(
    store: &Store,
    caller: &Caller,
    name: &str,
    edit: &TaskEdit,
    destination: Destination,
) -> Result<Edited<String>> {
    destination.check_may_change(caller, "edit")?;
    // Asked first, since an edit that has landed has ended the approval that it should speak of.
    let before = ops::survey::read(store, None).ok();
    let former_id = before.as_ref().and_then(|snapshot| {
        let task = snapshot.plan().ok()?.graph.find(&Key::of(name))?;
        TaskState::of(snapshot, task).former_id().map(Key::of)
    });
    let edited = edit_plan(store, destination, &json::value(("edit", name, edit)).to_string(), |files| {
        if let Some(new) = edit.id.as_ref().filter(|id| id.key() != Key::of(name) && Some(id.key()) != former_id) {
            let used = UsedIds::find(store, files)?;
            if used.is_recorded(&Key::of(name)) {
                return Err(Error::refused(format!(
                    "{name} has been claimed or steered, and under a new ID it could get a second owner, \
                     or lose what people have said of it"
                ))
                .hint("change its --title instead"));
            }
            used.check_is_new(new)?;
        }
        let id = files.edit_graph(|graph| graph.edit(name, edit))?;
        files.message = format!("Edit task {id}");
        Ok(id)
    })?;
    if let Some(before) = before {
        warn_of_effects(store, &before, &edited, edit);
        // Whoever wrote the new description has read it.
        let is_submitted = before.find_record(name).and_then(Observed::summary).is_some_and(|claim| claim.in_review);
        if is_submitted
            && edit.changes_request()
            && let Ok(after) = store.read(&View::Default)
            && let Ok(task) = after.plan().and_then(|plan| plan.graph.resolve(name))
        {
            ops::review::note_reading(store, caller, &after, task);
        }
    }
    Ok(edited)
}

/// Says what the edit means for the task and for its new parent, where somebody has begun them.
fn warn_of_effects(store: &Store, snapshot: &Snapshot, edited: &Edited<String>, edit: &TaskEdit) {
    if edited.files.is_empty() {
        return;
    }
    let state_of = |name: &str| Some(TaskState::of(snapshot, snapshot.plan().ok()?.graph.find(&Key::of(name))?));
    let own = state_of(&edited.value).and_then(|state| steer::effect_of_edit(&state, edit.changes_request()));
    let parent = edit.parent.as_ref().and_then(|parent| state_of(parent.as_ref()?));
    let parents = parent.and_then(|parent| steer::effect_on_parent(&parent, &edited.value));
    own.into_iter().chain(parents).for_each(|effect| store.warn(effect));
}

/// Writes a task's ledger file in the working tree, filled in from its claim. Returns the task's ID.
pub fn record_in_ledger(store: &Store, name: &str, status: Status, evidence: &str) -> Result<Edited<String>> {
    store.follow([Key::of(name)]);
    let snapshot = store.read(&View::Default)?;
    let record = snapshot.find_record(name).and_then(|observed| observed.stored()).map(|stored| stored.record());
    edit_plan(store, Destination::Worktree, name, |files| {
        let graph = Graph::parse(&files.graph_path, &files.graph()?).map_err(local_plan::invalid_here)?;
        let id = &graph[graph.resolve(name)?].id;
        let path = ledger::path(&id.key());
        let file = LedgerEntry::new(&snapshot, id, status, record.as_ref(), evidence)
            .by_hand()
            .apply(&path, files.read(&path)?.as_deref())?;
        files.write(&path, file);
        Ok(id.to_string())
    })
}

/// An origin's default branch and its tip, fetched.
pub(super) fn default_tip(origin: &Origin) -> Result<(String, Option<Oid>)> {
    let wants = |listing: &Listing| {
        Origin::wants(&listing.heads, [(origin.default_branch(listing).as_str(), Some(Pin::Default))])
    };
    let listing = origin.list_and_fetch(wants)?;
    let branch = origin.default_branch(&listing);
    let tip = listing.heads.get(&branch);
    Ok((branch, tip))
}

/// A first commit on the remote would share no history with the commits that this clone already has.
fn check_may_create(origin: &Origin, branch: &str, tip: Option<Oid>) -> Result<()> {
    if tip.is_some() || origin.repo.ref_target("HEAD").is_none() {
        return Ok(());
    }
    let publish = origin
        .remote
        .as_ref()
        .map_or_else(|| format!("git branch {branch}"), |remote| format!("git push -u {} HEAD:{branch}", remote.name));
    Err(Error::invalid(format!("there is no branch {} yet", origin.describe(branch)))
        .hint(format!("name the default branch with `git config delivery.branch NAME`, or make it with `{publish}`")))
}

fn commit_files(branch: &str, tip: Option<Oid>, message: String, files: Changes) -> Transaction {
    let commit = NewCommit { message, files: files.into_iter().map(|(path, bytes)| (path, bytes.into())).collect() };
    Transaction {
        branches: (!commit.files.is_empty()).then(|| BranchWrite::appending(branch, tip, commit)).into_iter().collect(),
        ..Transaction::default()
    }
}
