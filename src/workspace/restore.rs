//! Putting a worktree back to one commit, and showing a reviewer that commit and nothing beside it.
//!
//! A reviewer runs the tests, so it needs what `setup` wrote and what builds have left. Every other file that the
//! commit lacks waits in a folder beside the worktree, where a kill or a later `retire` cannot lose it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::commit::is_merging;
use super::leftovers::{Leftover, run_on};
use super::status::{self, WorktreeStatus};
use super::{Baseline, archive};
use crate::base::{Oid, Result};
use crate::exec::files;
use crate::git::{Repo, as_git_prints};
use crate::local::Binding;
use crate::model::plan::Key;

/// The branch that a worktree belongs on, and the name under which its work is archived.
pub struct Checkout<'a> {
    pub key: Key,
    pub branch: &'a str,
}

impl<'a> From<&'a Binding> for Checkout<'a> {
    fn from(binding: &'a Binding) -> Self {
        Self { key: binding.id.key(), branch: &binding.branch }
    }
}

/// Puts the worktree back to exactly `head` on its branch, and leaves alone what is nobody's work.
/// If that changes anything, it returns the ref under which the earlier state is saved.
pub fn restore(worktree: &Repo, checkout: Checkout<'_>, head: Oid) -> Result<Option<String>> {
    let saved = discard_work(worktree, checkout, head)?;
    put_back(worktree)?;
    Ok(saved)
}

/// What a reviewer has changed.
pub struct Altered {
    /// The ref that keeps it.
    pub saved: String,
    /// Empty if it only moved the branch.
    pub files: Vec<String>,
}

fn review_mark(worktree: &Repo) -> PathBuf {
    worktree.git_dir().join("delivery-under-review")
}

/// Moves away the files that `HEAD` lacks. [`end_review`] and [`restore`] bring them back.
pub fn begin_review(worktree: &Repo) -> Result<()> {
    let (workdir, aside) = (worktree.require_workdir()?, aside(worktree)?);
    files::write(&review_mark(worktree), "")?;
    files_beside(worktree)?.iter().try_for_each(|path| move_file(workdir, &aside, path))
}

/// Runs the project's `tests` for an agent. During a review, tracked files that they rewrite, such as a report or a lock file, are put
/// back, or they would void the verdict. That needs no write to the git folder, which a sandbox may forbid.
pub fn around_tests<T>(worktree: &Repo, tests: impl FnOnce() -> Result<T>) -> Result<T> {
    if !review_mark(worktree).exists() {
        return tests();
    }
    let before: HashSet<_> = Leftover::all(worktree)?.into_iter().map(|file| file.raw_path).collect();
    let result = tests();
    let after = Leftover::all(worktree)?;
    let rewritten = after.iter().filter(|file| !file.is_untracked() && !before.contains(&file.raw_path));
    run_on(worktree, &["checkout-index", "--force", "-z", "--stdin"], rewritten.map(|file| &file.raw_path))?;
    result
}

/// Removes the untracked files that the reviewer left, such as its tests' output, and then does as [`restore`].
/// So the work counts as altered only if the reviewer changed a tracked file or the branch.
pub fn end_review(worktree: &Repo, checkout: Checkout<'_>, head: Oid) -> Result<Option<Altered>> {
    let workdir = worktree.require_workdir()?;
    for path in files_beside(worktree)? {
        files::remove(&workdir.join(&path))?;
        remove_empty_folders(workdir, &path);
    }
    // Dependencies and build output that no rule ignores are left by now, and say nothing against the verdict.
    let leftovers = Leftover::work(worktree)?;
    if leftovers.is_empty() && is_at(worktree, &checkout, head) {
        return put_back(worktree).map(|()| None);
    }
    let (untracked, tracked): (Vec<_>, Vec<_>) = leftovers.into_iter().partition(Leftover::is_untracked);
    untracked.iter().try_for_each(|file| remove(&file.path_in(workdir)))?;
    let files = tracked.into_iter().map(|file| file.path).collect();
    Ok(restore(worktree, checkout, head)?.map(|saved| Altered { saved, files }))
}

fn is_at(worktree: &Repo, checkout: &Checkout<'_>, head: Oid) -> bool {
    let tip = worktree.ref_target(&format!("refs/heads/{}", checkout.branch));
    worktree.ref_target("HEAD") == Some(head) && tip == Some(head) && !is_merging(worktree)
}

fn discard_work(worktree: &Repo, checkout: Checkout<'_>, head: Oid) -> Result<Option<String>> {
    if is_at(worktree, &checkout, head) && Leftover::work(worktree)?.is_empty() {
        return Ok(None);
    }
    let (key, branch) = (checkout.key, format!("refs/heads/{}", checkout.branch));
    let tip = worktree.ref_target(&branch);
    files::remove(&worktree.git_dir().join("index.lock"))?;
    let saved = archive::keep(worktree, &key, archive::snapshot(worktree, &key, tip)?)?;
    if worktree.is_rebasing() {
        worktree.git().args(["rebase", "--quit"]).run()?;
    }
    // The branch and the index move first, so that what then differs on disk can be judged file by file.
    worktree.git_as_committer().args(["symbolic-ref", "HEAD", &branch]).run()?;
    worktree.git_as_committer().args(["reset", "--quiet", &head.to_string(), "--"]).run()?;
    let (untracked, tracked): (Vec<_>, Vec<_>) =
        Leftover::work(worktree)?.into_iter().partition(Leftover::is_untracked);
    untracked.iter().try_for_each(|file| remove(&file.path_in(worktree.require_workdir()?)))?;
    let check_out = ["checkout-index", "--force", "--index", "-z", "--stdin"];
    run_on(worktree, &check_out, tracked.iter().map(|file| &file.raw_path))?;
    Ok(Some(saved))
}

/// The untracked and ignored files, without `setup`'s, dependencies and build output.
fn files_beside(worktree: &Repo) -> Result<Vec<PathBuf>> {
    let (workdir, baseline) = (worktree.require_workdir()?, Baseline::read(worktree)?);
    let WorktreeStatus { untracked, ignored, .. } = WorktreeStatus::of(worktree)?;
    let mut paths = status::expand(workdir, &[untracked, ignored].concat())?.files;
    paths.retain(|path| !baseline.has(&as_git_prints(path)));
    Ok(paths)
}

fn aside(worktree: &Repo) -> Result<PathBuf> {
    Ok(worktree.require_workdir()?.with_added_extension("aside"))
}

/// Brings back the files that were moved away for a review.
pub(super) fn put_back(worktree: &Repo) -> Result<()> {
    let (workdir, aside) = (worktree.require_workdir()?, aside(worktree)?);
    files::remove(&review_mark(worktree))?;
    if !aside.exists() {
        return Ok(());
    }
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let action = || format!("could not list {}", aside.join(&folder).display());
        let entries: Vec<_> =
            std::fs::read_dir(aside.join(&folder)).and_then(Iterator::collect).with_context(action)?;
        for entry in entries {
            let path = folder.join(entry.file_name());
            if entry.file_type().with_context(action)?.is_dir() {
                folders.push(path);
            } else if workdir.join(&path).symlink_metadata().is_err() {
                // Where the branch has since got a file of this name, the one that was set aside stays where it is.
                move_file(&aside, workdir, &path)?;
            }
        }
    }
    let _ = std::fs::remove_dir(aside);
    Ok(())
}

fn move_file(from: &Path, to: &Path, path: &Path) -> Result<()> {
    let (source, target) = (from.join(path), to.join(path));
    files::with_parents(&target, || std::fs::rename(&source, &target))
        .with_context(|| format!("could not move {} to {}", source.display(), target.display()))?;
    remove_empty_folders(from, path);
    Ok(())
}

/// Removes the folders above `path` in `top`, as far as they are empty.
fn remove_empty_folders(top: &Path, path: &Path) {
    for folder in path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty()) {
        if std::fs::remove_dir(top.join(folder)).is_err() {
            break;
        }
    }
}

/// Git lists a folder only if it is a repository of its own. No archive holds one, so it stays.
fn remove(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok_and(|file| file.is_dir()) { Ok(()) } else { files::remove(path) }
}
