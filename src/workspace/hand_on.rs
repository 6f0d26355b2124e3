//! Bringing work that could not be committed from a task's last worktree into its next.
//!
//! A fleet commits unfinished work before it lets go of a task, but a linter's hook may well refuse half-done code. Such
//! work must not be pushed, and the next claim has a new worktree. So it is moved there, still uncommitted.
//! A fleet that is killed commits nothing, so the work is on offer from the moment that an agent starts on it.

use std::cmp::Reverse;

use super::commit::{has_conflict, is_merging, stage};
use super::leftovers::Leftover;
use super::{archive, registry};
use crate::base::{Error, Oid, Result};
use crate::exec;
use crate::git::Repo;
use crate::hygiene::EarlierSecrets;
use crate::local::{Binding, WorktreeProgress};
use crate::store::Store;

/// Notes that whatever the owner of `worktree` leaves uncommitted is for the next one.
pub fn offer(worktree: &Repo) -> Result<()> {
    EarlierSecrets::note_present(worktree)?;
    WorktreeProgress::update(worktree, |progress| progress.is_handed_on = true)
}

pub fn withdraw(worktree: &Repo) -> Result<()> {
    WorktreeProgress::update(worktree, |progress| progress.is_handed_on = false)
}

/// Work that an earlier worktree of the task still has for a later one.
struct Offer {
    from: Repo,
    /// An owner in between has gone on without it, so it may be long outdated.
    is_passed_over: bool,
}

fn offers(repo: &Repo, binding: &Binding) -> Result<Vec<Offer>> {
    let mut earlier = binding.earlier(repo)?;
    earlier.sort_by_key(|(_, earlier)| Reverse(earlier.epoch));
    let (mut offers, mut last_to_work) = (Vec::new(), binding.epoch.get() - 1);
    for (path, Binding { epoch, .. }) in earlier {
        let from = Repo::open(&path)?;
        let progress = WorktreeProgress::read(&from)?;
        if !progress.set_up && epoch.get() == last_to_work {
            last_to_work -= 1;
        } else if progress.is_handed_on && !Leftover::work(&from).is_ok_and(|work| work.is_empty()) {
            offers.push(Offer { from, is_passed_over: epoch.get() != last_to_work });
        }
    }
    Ok(offers)
}

/// Whether there is work that the worktree of `binding` has yet to take in.
pub fn is_awaited(repo: &Repo, binding: &Binding) -> Result<bool> {
    Ok(offers(repo, binding)?.iter().any(|offer| !offer.is_passed_over))
}

/// Takes in what the last owner offers. Whatever goes wrong, the task can start and the work stays put.
pub(super) fn accept(store: &Store, worktree: &Repo, binding: &Binding) -> Result<()> {
    for Offer { from, is_passed_over } in offers(worktree, binding)? {
        let moved = if is_passed_over {
            Err(Error::refused("the task has had another owner since"))
        } else {
            move_work(&from, worktree, binding)
        };
        let path = from.require_workdir()?.display();
        store.warn(match moved {
            Ok(()) => format!("the work that was left uncommitted in {path} is now in the new worktree"),
            Err(error) => format!("the work that was left uncommitted in {path} stays there: {}", error.message),
        });
    }
    // Also those of worktrees that had nothing to move, or are deleted.
    for git_dir in binding.git_dirs(worktree)? {
        if WorktreeProgress::read_in(&git_dir)?.is_handed_on {
            WorktreeProgress::update_in(&git_dir, |progress| progress.is_handed_on = false)?;
        }
    }
    Ok(())
}

/// Git does the moving, since it merges with what the branch has got meanwhile, and knows links and folders.
/// The work gets a ref first, and leaves `from` last, so that a kill loses nothing.
fn move_work(from: &Repo, to: &Repo, binding: &Binding) -> Result<()> {
    let head_of = |worktree: &Repo| worktree.ref_target("HEAD").ok_or_else(|| Error::refused("it has no commit"));
    let (old_head, new_head) = (head_of(from)?, head_of(to)?);
    let _lock = registry::use_lock(from)?.ok_or_else(|| Error::refused("an agent is still at work on it"))?;
    if has_conflict(from)? || is_merging(to) {
        return Err(Error::refused("the branch has a conflict to resolve first"));
    }
    stage(from, &Leftover::work(from)?)?;
    let tree: Oid = from.git().arg("write-tree").text()?.parse().map_err(Error::io)?;
    let work =
        from.write_unsigned_commit(tree, &[old_head], &format!("Unfinished work on {}\n", binding.id), exec::now())?;
    // Only the uncommitted changes move. `old_head` may have what the branch has dropped, such as an aborted run's work.
    let branch = to.write_unsigned_commit(to.commit(new_head)?.tree, &[old_head], "The branch now\n", exec::now())?;
    let merged = to.merge_trees(branch, work)?;
    if !merged.conflicts.is_empty() {
        return Err(Error::refused("it conflicts with what the branch has now"));
    }
    archive::keep(from, &binding.id.key(), work)?;
    switch_files(to, new_head, merged.tree)?;
    to.git().args(["reset", "--quiet"]).run()?;
    switch_files(from, tree, old_head)
}

/// Changes the files at which `old` and `new` differ, and no others. It refuses to overwrite an edit.
fn switch_files(worktree: &Repo, old: Oid, new: Oid) -> Result<()> {
    let read_tree = ["read-tree", "-m", "-u", "--no-recurse-submodules"];
    worktree.git().args(["update-index", "-q", "--refresh"]).finish()?;
    worktree.git().args(read_tree).args([old.to_string(), new.to_string()]).run()
}
