//! What goes once work has reached the default branch. The work is done by then, so nothing here fails.

use super::branch::{delete_spent, is_checked_out_in_store};
use super::forge::issues::close_delivered;
use crate::exec;
use crate::model::journal::run::Run;
use crate::model::plan::{Key, Policy};
use crate::model::queue::heartbeat;
use crate::model::run::usual_base;
use crate::model::{BranchWrite, Snapshot, archive};
use crate::store::work::Work;
use crate::store::{Store, View, Write};
use crate::workspace::{location, logs, scratch, sync_worktree};

/// What follows when `tasks` have reached the default branch.
pub fn after_landing(store: &Store, tasks: &[&str]) {
    if !tasks.is_empty() {
        close_delivered(store, tasks);
        tidy_up(store);
    }
}

/// Archives the records of finished tasks, and removes their old logs and the journal's settled entries.
pub fn tidy_up(store: &Store) {
    // A private run's store is thrown away whole.
    if store.settings.private.is_some() {
        return;
    }
    let Ok(snapshot) = store.read(&View::Default) else { return };
    clear_finished(store, &snapshot);
    if heartbeat::drop_settled(&snapshot).is_ok_and(|transaction| !transaction.is_empty()) {
        let write = Write::new(exec::nonce(), View::Default).starting(snapshot.into());
        let _ = store.commit(write, |snapshot| Ok((heartbeat::drop_settled(snapshot)?, ())));
    }
}

/// [`tidy_up`] for a caller that has just read, and that looks after the journal itself.
pub fn clear_finished(store: &Store, snapshot: &Snapshot) {
    let Ok(plan) = snapshot.plan() else { return };
    let is_open = |key: &Key| plan.graph.find(key).is_some_and(|task| !plan.is_closed_on_default(task));
    let _ = logs::remove_old(&store.settings.plan, is_open);
    if store.settings.private.is_none() && !archive::due(snapshot).is_empty() {
        store.archive_in_passing(snapshot.clone());
    }
}

/// Deletes the base at the tip that is promoted. One that a person has named, or has checked out, may have other uses.
pub(super) fn spent_base(policy: &Policy, run: &Run, work: &Work<'_>) -> Option<BranchWrite> {
    let is_ours = !run.keeps_base && run.base == usual_base(policy, &run.name);
    if !is_ours || is_checked_out_in_store(work, &run.base).unwrap_or(true) {
        return None;
    }
    Some(BranchWrite::moving(&run.base, Some(work.heads.get(&run.base)?), None))
}

/// Removes what a promoted run has left in one of its repositories: its base, and the worktrees of syncs and checks.
pub fn clear_promoted(store: &Store, snapshot: &Snapshot, run: &Run, work: &Work<'_>) {
    sync_worktree::retire_those_of(store, work.repo(), run, &snapshot.policy);
    // A private run clears up the rest by itself, and leaves the project's build cache alone.
    if store.settings.private.is_none() {
        delete_spent(store, work, snapshot, spent_base(&snapshot.policy, run, work).as_slice());
        let _ = scratch::remove_all(work.repo());
        location::remove_if_empty(work.repo());
    }
}
