//! Clearing a private run out of the clone. Every step can be repeated, and the store goes last.

use serde::Serialize;

use super::store;
use crate::base::{Error, Result};
use crate::exec::{Lock, Progress, Watcher};
use crate::fleet::attempt;
use crate::git::Repo;
use crate::land::rewritten;
use crate::local::Private;
use crate::model::journal::run::RunState;
use crate::model::plan::Id;
use crate::model::{Caller, Snapshot};
use crate::ops;
use crate::ops::run::abort::AbortRequest;
use crate::store::{Store, View};
use crate::workspace::{location, registry, scratch};

/// What is left of a private run.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClearedAway {
    /// The tasks that are still to do. The store stays for them.
    pub unfinished: Vec<Id>,
    /// The branches and refs with work that the starting branch lacks.
    pub saved: Vec<String>,
    /// More work that agents reported, and whose only record has gone with the store.
    pub follow_ups: Vec<String>,
}

/// Whether a run is open, or is being promoted.
pub fn has_run(store: &Store) -> Result<bool> {
    Ok(store.read(&View::Default)?.runs.iter().any(|run| run.state != RunState::Aborted))
}

/// After a promotion: removes all that is spent, and the store too unless a task is unfinished.
pub fn clear_promoted(store: &Store, watcher: Watcher<'_>) -> Result<ClearedAway> {
    let run = PrivateRun::of(store)?;
    let _turn = run.wait_for_fleet(watcher)?;
    run.clear_finished()
}

/// Ends the run without its work, which stays under branches and refs, and removes the store.
pub fn abort(
    store: &Store,
    caller: &Caller,
    name: Option<Id>,
    reason: Option<&str>,
    watcher: Watcher<'_>,
) -> Result<ClearedAway> {
    caller.refuse_agent("run abort")?;
    let run = PrivateRun::of(store)?;
    // The name may be that of a run of the project's own plan, which this view refuses.
    for open in store.read(&View::from(name))?.runs.iter().filter(|run| run.state != RunState::Aborted) {
        let request = AbortRequest { name: open.name.clone(), reason: reason.map(str::to_owned) };
        ops::run::abort::run(store, caller, &request)?;
    }
    let _turn = run.wait_for_fleet(watcher)?;
    let snapshot = store.read(&View::Default)?;
    let graph = &snapshot.plan()?.graph;
    // The agents of a fleet that was killed go on by themselves.
    attempt::stop_all(&run.clone, |binding| graph.find(&binding.id.key()).is_some())?;
    let mut saved = Vec::new();
    for task in graph.indexes() {
        let retired = ops::retire::retire_task(store, snapshot.id(task).as_str(), true)?;
        saved.extend(retired.into_iter().filter_map(|retired| retired.archive));
    }
    saved.extend(run.delete_spent_branches(&snapshot)?);
    run.remove()?;
    Ok(ClearedAway { unfinished: Vec::new(), saved, follow_ups: reported_follow_ups(&snapshot)? })
}

/// Removes a store that has no run and no work: its fleet could not start, or its promotion was killed at the very end.
pub fn discard_if_unused(store: &Store, _turn: &Lock) -> Result<()> {
    let run = PrivateRun::of(store)?;
    let snapshot = store.read(&View::Default)?;
    if snapshot.journal()?.tip.is_none() && snapshot.records.iter().next().is_none() {
        return run.remove();
    }
    if snapshot.runs.is_empty() && unfinished(&snapshot)?.is_empty() {
        run.clear_finished()?;
    }
    Ok(())
}

fn reported_follow_ups(snapshot: &Snapshot) -> Result<Vec<String>> {
    let records = snapshot.plan()?.graph.indexes().filter_map(|task| snapshot.record_of(task));
    Ok(records.flat_map(|record| record.handoff.follow_ups).collect())
}

fn unfinished(snapshot: &Snapshot) -> Result<Vec<Id>> {
    let plan = snapshot.plan()?;
    Ok(plan.graph.indexes().filter(|&task| plan.is_open(task)).map(|task| snapshot.id(task).clone()).collect())
}

struct PrivateRun<'a> {
    store: &'a Store,
    private: &'a Private,
    clone: Repo,
}

impl<'a> PrivateRun<'a> {
    fn of(store: &'a Store) -> Result<Self> {
        let private = store.settings.private.as_ref().ok_or_else(|| Error::invalid("this is not a private run"))?;
        Ok(Self { store, private, clone: store.settings.private_clone()? })
    }

    /// A fleet ends by itself once its run is over.
    fn wait_for_fleet(&self, watcher: Watcher<'_>) -> Result<Lock> {
        if let Some(turn) = store::take_turn(&self.clone)? {
            return Ok(turn);
        }
        watcher(Progress::News("waiting for the fleet to stop".to_owned()))?;
        Lock::acquire(&store::turn_path(&self.clone))
    }

    fn clear_finished(&self) -> Result<ClearedAway> {
        let snapshot = self.store.read(&View::Default)?;
        let unfinished = unfinished(&snapshot)?;
        let mut saved = Vec::new();
        let ids = snapshot.plan()?.graph.indexes().map(|task| snapshot.id(task));
        for id in ids.filter(|id| !unfinished.contains(id)) {
            let retired = ops::retire::retire_task(self.store, id.as_str(), true)?;
            saved.extend(retired.into_iter().filter_map(|retired| retired.archive));
        }
        saved.extend(self.delete_spent_branches(&snapshot)?);
        let mut follow_ups = Vec::new();
        if unfinished.is_empty() {
            follow_ups = reported_follow_ups(&snapshot)?;
            self.remove()?;
        }
        Ok(ClearedAway { unfinished, saved, follow_ups })
    }

    /// Deletes the run's branches that have nothing of their own, and returns the others.
    fn delete_spent_branches(&self, snapshot: &Snapshot) -> Result<Vec<String>> {
        let (clone, prefix) = (&self.clone, &self.private.prefix);
        let start = clone.ref_target(&format!("refs/heads/{}", self.private.branch));
        let mut left = Vec::new();
        for (name, tip) in clone.refs_under(&format!("refs/heads/{prefix}"))?.iter() {
            let branch = format!("{prefix}{name}");
            let is_live_base = snapshot.runs.iter().any(|run| run.base == branch && run.state != RunState::Aborted);
            let has_landed = match start {
                Some(start) => clone.contains(start, tip) || rewritten::has_landed_as_one(clone, tip, start)?,
                None => false,
            };
            if has_landed && !is_live_base && registry::checkouts_of(clone, &branch)?.is_empty() {
                clone.git().args(["update-ref", "-d", &format!("refs/heads/{branch}"), &tip.to_string()]).run()?;
            } else {
                left.push(branch);
            }
        }
        Ok(left)
    }

    fn remove(&self) -> Result<()> {
        // The project's own merges go on using the scratch worktrees as a build cache.
        if !Private::is_beside_a_plan(&self.clone) {
            scratch::remove_all(&self.clone)?;
        }
        location::remove_if_empty(&self.clone);
        store::remove(self.store.settings.plan.git_dir())
    }
}
