//! Reading the state for a person to look at: `status`, `show`, `list` and the board.

use std::collections::BTreeMap;

use crate::base::{Oid, Result};
use crate::exec::{self, Lock};
use crate::git::Repo;
use crate::local::Fleets;
use crate::model::plan::{Id, POLICY_PATH, TaskIx};
use crate::model::state::{Stage, TaskState};
use crate::model::{Snapshot, StoppedFleet};
use crate::store::work::Work;
use crate::store::{Store, View};

/// The state inside `run`, or else inside the one open run, with the merges that git has and no record tells of.
pub fn read(store: &Store, run: Option<Id>) -> Result<Snapshot> {
    if let Some(run) = run {
        return read_view(store, &View::Run(run));
    }
    let inside = read_view(store, &View::OpenRun)?;
    let (Some(_), Err(fault)) = (&inside.run, inside.plan()) else { return Ok(inside) };
    // A broken run that nobody asked about must not hide the rest of the plan.
    let outside = read_outside_runs(store)?;
    if outside.plan().is_ok() {
        store.warn(fault.message);
    }
    Ok(outside)
}

pub fn read_outside_runs(store: &Store) -> Result<Snapshot> {
    read_view(store, &View::Default)
}

fn read_view(store: &Store, view: &View) -> Result<Snapshot> {
    let mut snapshot = store.read(view)?;
    let repo = store.origin.source();
    let is_on_target = |state: &TaskState<'_>| {
        let target = snapshot.heads.get(state.run().map_or(&snapshot.source.branch, |run| &run.base));
        state.head.zip(target).is_some_and(|(head, target)| repo.has(head) && repo.contains(target, head))
    };
    snapshot.merged_by_hand = unmerged(&snapshot).filter(is_on_target).map(|state| state.task).collect();
    snapshot.stopped_fleets = stopped_fleets(store).unwrap_or_default();
    Ok(snapshot)
}

/// None while a fleet is starting.
fn stopped_fleets(store: &Store) -> Result<Vec<StoppedFleet>> {
    let fleets = Fleets(&store.settings.plan);
    let Some(turn) = Lock::try_existing(&fleets.turn_path())? else { return Ok(Vec::new()) };
    fleets.stopped(&turn)
}

/// The submitted tasks whose work their target has. Unlike [`read`], this fetches, so it also finds a squash, and a
/// merge in another repository. A repository that cannot be read is passed over.
pub fn find_merged_by_hand(store: &Store, snapshot: &Snapshot) -> Vec<TaskIx> {
    let Ok(plan) = snapshot.plan() else { return Vec::new() };
    let mut by_repository: BTreeMap<&Id, Vec<TaskState<'_>>> = BTreeMap::new();
    for state in unmerged(snapshot).filter(|state| state.run() == snapshot.run.as_ref()) {
        by_repository.entry(plan.graph.repo(state.task)).or_default().push(state);
    }
    let landed = |(repository, states): (&Id, Vec<TaskState<'_>>)| -> Result<Vec<TaskIx>> {
        let work = Work::in_repository(store, snapshot, repository)?;
        let branches: Vec<String> = states.iter().map(|state| snapshot.work_branch(state.task)).collect();
        let target = work.fetch(&branches.iter().map(String::as_str).collect::<Vec<_>>())?;
        let has_landed = |head| work.repo().has(head) && work.has_landed(head, target).unwrap_or(false);
        Ok(states.iter().filter(|state| state.head.is_some_and(has_landed)).map(|state| state.task).collect())
    };
    by_repository.into_iter().flat_map(|group| landed(group).unwrap_or_default()).collect()
}

/// The tasks that wait for a review or a merge.
fn unmerged(snapshot: &Snapshot) -> impl Iterator<Item = TaskState<'_>> {
    let submitted = snapshot.records.iter().filter(|claim| claim.summary().is_some_and(|claim| claim.in_review));
    let states = submitted.filter_map(|claim| snapshot.task_of(claim)).map(|task| TaskState::of(snapshot, task));
    states.filter(|state| matches!(state.stage, Stage::InReview | Stage::Approved))
}

/// As [`read`], and the files of the plan that this checkout has changed in a way that the default branch lacks.
pub fn read_with_edits(store: &Store, run: Option<Id>) -> Result<(Snapshot, Vec<String>)> {
    // A large checkout's index takes as long to read as the remote takes to answer.
    let ((), snapshot) = exec::both(store.settings.plan.read_index_ahead(), || read(store, run));
    let snapshot = snapshot?;
    let edits = unpublished_edits(store, &snapshot).unwrap_or_default();
    Ok((snapshot, edits))
}

pub(super) fn unpublished_edits(store: &Store, snapshot: &Snapshot) -> Result<Vec<String>> {
    let settings = &store.settings;
    let graph = settings.graph_path(&snapshot.policy)?;
    let Some(design) = settings.design(&snapshot.policy)? else {
        return edited(&settings.plan, snapshot.source.commit, &[&graph, POLICY_PATH]);
    };
    let mut files = edited(&design, design.resolve_commit("@{upstream}"), &[&graph])?;
    files.extend(edited(&settings.plan, snapshot.source.commit, &[POLICY_PATH])?);
    Ok(files)
}

/// Those of `paths` that differ both from `published` and from where the checkout parted from it. A checkout that is
/// merely behind has none.
fn edited(repo: &Repo, published: Option<Oid>, paths: &[&str]) -> Result<Vec<String>> {
    let head = repo.ref_target("HEAD").filter(|_| repo.workdir().is_some());
    let Some((head, published)) = head.zip(published) else { return Ok(Vec::new()) };
    let changed_since = |commit: Oid, paths: &[&str]| -> Result<Vec<String>> {
        let diff =
            ["--no-optional-locks", "--literal-pathspecs", "diff", "--name-only", "-z", &commit.to_string(), "--"];
        Ok(repo.git().args(diff).args(paths).text()?.split_terminator('\0').map(str::to_owned).collect())
    };
    // A store on this machine is read in place, so the clone may lack its newest commit.
    let parted = repo.merge_base(head, published).or_else(|| repo.resolve_commit("@{upstream}")).unwrap_or(head);
    let paths = repo.possibly_changed(parted, paths);
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let own = changed_since(parted, &paths)?;
    if own.is_empty() || parted == published || !repo.has(published) {
        return Ok(own);
    }
    changed_since(published, &own.iter().map(String::as_str).collect::<Vec<_>>())
}
