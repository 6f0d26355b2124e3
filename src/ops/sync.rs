//! `sync`: merging the target into a task's branch.

use serde::Serialize;

use crate::base::{Error, Oid, Result, text};
use crate::local::WorktreeProgress;
use crate::model::Caller;
use crate::model::plan::{Id, Key};
use crate::ops::worktree;
use crate::store::Store;
use crate::store::View;
use crate::store::work::Work;
use crate::workspace::sync::merge_in;

#[derive(Debug, Serialize)]
pub struct Synced {
    pub id: Id,
    pub branch: String,
    pub target: String,
    pub head: Option<Oid>,
    /// Whether there was anything to merge.
    pub changed: bool,
}

/// Merges in what others pushed to the branch, then the target. A conflict is left in the worktree to resolve.
pub fn run(store: &Store, caller: &Caller) -> Result<Synced> {
    let no_worktree = || {
        Error::usage("this worktree is bound to no task").hint("run it in the worktree that `git delivery start` made")
    };
    let holder = caller.bound.as_ref().ok_or_else(no_worktree)?;
    let snapshot = store.read(&View::RunOf(Key::of(&holder.id)))?;
    let (worktree, binding) = &worktree::of_claim(store, &snapshot, holder)?.ok_or_else(no_worktree)?;
    let branch = &binding.branch;
    let before = worktree::committed_head(worktree, branch)?;
    let work = Work::in_clone(store, &snapshot, worktree.clone())?;
    let target = work.fetch(&[branch])?;
    let incorporated = WorktreeProgress::read(worktree)?.incorporated;
    WorktreeProgress::note_target(worktree, target)?;
    let pushed = work.heads.get(branch).filter(|tip| Some(*tip) != incorporated);
    for (tip, name) in
        pushed.map(|tip| (tip, work.origin().describe(branch))).into_iter().chain([(target, work.target.clone())])
    {
        let conflicts = merge_in(store, worktree, tip, &name, branch)?;
        if !conflicts.is_empty() {
            return Err(Error::conflict(format!(
                "merging {name} into {branch} has a conflict in {}",
                text::list(conflicts)
            ))
            .hint("resolve it and run `git commit`, or give up with `git merge --abort`"));
        }
        if Some(tip) == pushed {
            WorktreeProgress::update(worktree, |progress| progress.incorporated = pushed)?;
        }
    }
    let head = worktree.ref_target("HEAD");
    Ok(Synced {
        id: binding.id.clone(),
        branch: branch.clone(),
        target: work.target,
        head,
        changed: head != Some(before),
    })
}
