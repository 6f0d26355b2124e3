//! Merging a commit into the branch of a task's worktree.

use super::Baseline;
use super::leftovers::run_on;
use super::status::{WorktreeStatus, has_old_line_endings};
use super::submodules::{self, Purpose};
use crate::base::{Error, Oid, Result, text};
use crate::exec::files;
use crate::git::{Git, PathChange, Repo};
use crate::store::Store;

/// Returns the files in conflict, if the merge stopped at any.
pub fn merge_in(store: &Store, worktree: &Repo, commit: Oid, name: &str, branch: &str) -> Result<Vec<String>> {
    let head = worktree.ref_target("HEAD").ok_or_else(|| Error::refused(format!("{branch} has no commit")))?;
    if worktree.contains(head, commit) {
        return Ok(Vec::new());
    }
    let changes = worktree.path_changes(head, worktree.merge_trees(head, commit)?.tree)?;
    make_room(worktree, &changes, name)?;
    // Git would take such a file for somebody's edit, and refuse. It does not mind one that is missing.
    let mut removed = Vec::new();
    for change in changes.iter().filter(|change| has_old_line_endings(worktree, &change.path)) {
        files::remove(&worktree.require_workdir()?.join(&change.path))?;
        removed.push(change.path.as_str().into());
    }

    let finished = worktree
        .git_as_committer()
        .args([
            "merge",
            "--quiet",
            "--ff",
            "--no-edit",
            "--no-verify",
            "--no-verify-signatures",
            "--no-squash",
            "--commit",
        ])
        .args(["-m", &format!("Merge {name} into {branch}"), &commit.to_string()])
        .finish()?;
    let conflicts = if finished.succeeded() { Vec::new() } else { conflicts_in(worktree)? };
    if !finished.succeeded() && conflicts.is_empty() {
        let _ = run_on(worktree, &["checkout-index", "--quiet", "-z", "--stdin"], removed.iter());
        return Err(Error::io(format!("git merge failed: {}", Git::complaint(&finished))));
    }
    follow_with_submodules(store, worktree, &changes)?;
    Ok(conflicts)
}

pub fn conflicts_in(worktree: &Repo) -> Result<Vec<String>> {
    worktree.git().args(["diff", "--name-only", "--diff-filter=U", "-z"]).fields()
}

/// Refuses if the merge would replace somebody's ignored file. What `setup` wrote gives way.
fn make_room(worktree: &Repo, changes: &[PathChange], name: &str) -> Result<()> {
    let workdir = worktree.require_workdir()?;
    let baseline = Baseline::read(worktree)?;
    let (prepared, written): (Vec<String>, Vec<String>) =
        worktree.obstacles(changes)?.into_iter().partition(|path| baseline.is_as_left(path));
    if !written.is_empty() {
        return Err(Error::refused(format!(
            "merging {name} would replace what is in no commit: {}",
            text::list(written)
        ))
        .hint("move that aside, then run the command again"));
    }
    for path in &prepared {
        files::remove(&workdir.join(path))?;
    }
    if !prepared.is_empty() {
        // A folder is reported by one of its files at a time.
        return make_room(worktree, changes, name);
    }
    let rewritten = changes.iter().filter(|change| !change.is_added && baseline.is_as_left(&change.path));
    let paths: String = rewritten.map(|change| format!("{}\0", change.path)).collect();
    if paths.is_empty() {
        return Ok(());
    }
    worktree.git().args(["checkout-index", "--force", "--index", "-z", "--stdin"]).input(paths).run()
}

/// A submodule that stayed behind would look like a change, and the next commit would undo the target's update.
fn follow_with_submodules(store: &Store, worktree: &Repo, changes: &[PathChange]) -> Result<()> {
    let has_moved = |path: &str| changes.iter().any(|change| change.is_submodule && change.path == path);
    if changes.iter().any(|change| change.is_submodule) {
        for failure in submodules::fill(worktree, Purpose::Follow, has_moved)? {
            store.warn(failure.message);
        }
    }
    // Git leaves the folder of a submodule that was removed. Its commits are in the worktree's git folder.
    for change in changes.iter().filter(|change| change.is_deleted) {
        let Some(submodule) = submodules::open(worktree, &change.path) else { continue };
        if WorktreeStatus::of(&submodule)?.is_empty() {
            let _ = std::fs::remove_dir_all(submodule.require_workdir()?);
        }
    }
    Ok(())
}
