//! Committing a task's worktree for a worker that cannot, such as one whose sandbox keeps it out of `.git`.

use crate::base::Result;
use crate::model::plan::Key;
use crate::model::{Caller, OwnItem, hold};
use crate::ops::worktree::worktree_in;
use crate::store::work::Work;
use crate::store::{Store, View};
use crate::workspace::commit::{self, LeftOut, WorkCommit};
use crate::workspace::{leftovers, sync};

/// Commits what is uncommitted, under `message` or else the task's title. Returns what was left out as no part of the work.
pub fn run(store: &Store, caller: &Caller, message: Option<&str>) -> Result<Vec<LeftOut>> {
    let holder = &caller.holder(&OwnItem::default())?;
    let snapshot = store.read(&View::RunOf(Key::of(&holder.id)))?;
    hold::fence(&snapshot, holder)?;
    let graph = &snapshot.plan()?.graph;
    let task = graph.resolve(&holder.id)?;
    let work = Work::of(store, &snapshot, task)?;
    let Some((worktree, binding)) = worktree_in(store, work.repo(), holder)? else { return Ok(Vec::new()) };
    if leftovers::uncommitted_work(&worktree)?.is_empty() && worktree.ref_target("MERGE_HEAD").is_none() {
        return Ok(Vec::new());
    }
    let published = commit::published(&work, &worktree, &binding.branch)?;
    let message = message.map_or(graph.title(task), str::trim);
    let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
    let commit = WorkCommit {
        worktree: &worktree,
        branch: &binding.branch,
        task: &binding.id,
        subject,
        body: body.trim(),
        policy: &snapshot.policy,
        named_files: graph.named_files(task),
        target: published.target,
        published: published.tips,
        conflicted: &sync::conflicts_in(&worktree)?,
    };
    Ok(commit.run()?.left_out)
}
