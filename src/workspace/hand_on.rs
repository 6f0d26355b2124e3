//! Bringing work that could not be committed from a task's last worktree into its next.
//!
//! A fleet commits unfinished work before it lets go of a task, but a linter's hook may well refuse half-done code. Such
//! work must not be pushed, and the next claim has a new worktree. So it is copied there, still uncommitted.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Context;

use super::include;
use super::leftovers::Leftover;
use crate::base::{Oid, Result};
use crate::exec::files;
use crate::git::Repo;
use crate::local::{Binding, WorktreeProgress};
use crate::store::Store;

/// Notes that the owner of `worktree` has stopped, and that whatever is uncommitted there is for the next one.
pub fn offer(worktree: &Repo) -> Result<()> {
    WorktreeProgress::update(worktree, |progress| progress.is_handed_on = true)
}

/// Copies what earlier worktrees of the same branch offer. They keep their files, so a kill loses nothing.
pub(super) fn accept(store: &Store, worktree: &Repo, binding: &Binding) -> Result<()> {
    for (path, earlier) in Binding::all(worktree)? {
        if earlier.branch != binding.branch || earlier.epoch >= binding.epoch {
            continue;
        }
        let earlier = Repo::open(&path)?;
        if !WorktreeProgress::read(&earlier)?.is_handed_on {
            continue;
        }
        let work = Leftover::work(&earlier)?;
        if fits(&work, &earlier, worktree)? {
            copy(&work, &earlier, worktree)?;
        } else {
            let path = path.display();
            store.warn(format!("the branch has since changed files that are uncommitted in {path}; they stay there"));
        }
        WorktreeProgress::update(&earlier, |progress| progress.is_handed_on = false)?;
    }
    Ok(())
}

/// Whether both worktrees have committed the same versions of these files, so that a copy undoes nobody's change.
fn fits(work: &[Leftover], from: &Repo, to: &Repo) -> Result<bool> {
    let (Some(old), Some(new)) = (from.ref_target("HEAD"), to.ref_target("HEAD")) else { return Ok(false) };
    let version = |commit: Oid, path: &str| to.entry(commit, path, |_| Ok(())).map(|entry| entry.map(|entry| entry.id));
    // Only a merge that is under way has staged anything there.
    let staged = Leftover::work(to)?.into_iter().filter(|file| !b" ?".contains(&file.index));
    let staged: HashSet<_> = staged.map(|file| file.raw_path).collect();
    for file in work {
        if staged.contains(&file.raw_path) || version(old, &file.path)? != version(new, &file.path)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Deletions come first, since a file may have made way for a folder. A folder that git lists is a repository, and stays.
fn copy(work: &[Leftover], from: &Repo, to: &Repo) -> Result<()> {
    let (from, to) = (from.require_workdir()?, to.require_workdir()?);
    let is_file = |path: &Path| path.symlink_metadata().is_ok_and(|found| !found.is_dir());
    for target in work.iter().map(|file| file.path_in(to)).filter(|target| is_file(target)) {
        files::remove(&target)?;
    }
    for file in work.iter().filter(|file| is_file(&file.path_in(from))) {
        let (source, target) = (file.path_in(from), file.path_in(to));
        // A folder that has made way for a file is empty by now.
        let _ = std::fs::remove_dir(&target);
        include::copy_file(&source, &target)
            .with_context(|| format!("could not copy {} to {}", source.display(), target.display()))?;
    }
    Ok(())
}
