//! Adding the worktree of a claim, with its branch where the work is to go on.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Baseline, archive, commit, registry};
use crate::base::{Oid, Result};
use crate::git::Repo;
use crate::hygiene::{EarlierSecrets, Range};
use crate::local::{Binding, WorktreeProgress};
use crate::store::Store;

/// Where a task's branch is to stand in its new worktree.
#[derive(Serialize, Deserialize)]
pub struct StartingPoint {
    pub tip: Oid,
    pub target: String,
    pub target_tip: Oid,
    /// `tip` has commits that the target lacks.
    pub has_work: bool,
    /// The tip of the remote's copy of the branch.
    pub remote: Option<Oid>,
    /// Commits that others have, and so are never rewritten.
    pub published: Vec<Oid>,
    /// See [`crate::model::plan::Graph::named_files`].
    pub named_files: Vec<String>,
    pub rebuilt: Option<Rebuilt>,
}

/// A branch that held commits of others, and whose own commits were made again on its target.
#[derive(Serialize, Deserialize)]
pub struct Rebuilt {
    /// What it held, in words.
    pub dropped: String,
    pub old_tip: Oid,
}

/// The worktree at `path` that is bound to this claim. If there is none, it is added with no files yet.
pub fn open_or_add(store: &Store, repo: &Repo, path: &Path, binding: &Binding, start: &StartingPoint) -> Result<Repo> {
    if let Ok(worktree) = Repo::open(path)
        && worktree.is_same_clone(repo)
        && let Ok(Some(found)) = Binding::read(&worktree)
        && found.id == binding.id
        && found.epoch == binding.epoch
    {
        return Ok(worktree);
    }
    detach_earlier_owners(store, repo, &binding.branch)?;
    save_deleted_worktrees_submodules(store, repo, path, binding)?;
    let found = choose_tip(store, repo, binding, start)?;
    let git_dirs = binding.git_dirs(repo)?;
    let tip = clean_inherited_commits(repo, path, binding, &git_dirs, start, found)?;
    // Read first, since the new worktree may take the git folder of a deleted one.
    let secrets = EarlierSecrets::noted_in(&git_dirs);
    let worktree = registry::add_on_branch(repo, path, &binding.branch, tip).map_err(|error| {
        let Binding { id, worker, .. } = binding;
        error.hint(format!(
            "the claim stands; clear {} and run `git delivery start {id} --worker {worker}`",
            path.display()
        ))
    })?;
    let progress = WorktreeProgress {
        started_at: Some(tip).filter(|tip| *tip == start.target_tip),
        incorporated: if start.remote == Some(found) { Some(tip) } else { start.remote },
        base: repo.merge_base(tip, start.target_tip),
        ..WorktreeProgress::default()
    };
    WorktreeProgress::update(&worktree, |saved| *saved = progress)?;
    secrets.note(&worktree)?;
    binding.write(&worktree)?;
    Ok(worktree)
}

fn detach_earlier_owners(store: &Store, repo: &Repo, branch: &str) -> Result<()> {
    for (path, _) in Binding::all(repo)?.into_iter().filter(|(_, earlier)| earlier.branch == branch) {
        let earlier = Repo::open(&path)?;
        if earlier.current_branch().as_deref() != Some(branch) {
            continue;
        }
        registry::detach(&earlier)?;
        let WorktreeProgress { checked_out, is_handed_on, .. } = WorktreeProgress::read(&earlier)?;
        if checked_out && !is_handed_on && !super::leftovers::uncommitted_work(&earlier)?.is_empty() {
            store.warn(format!("an earlier owner left uncommitted changes in {}; they stay there", path.display()));
        }
    }
    Ok(())
}

/// The git folder of a deleted worktree still holds its submodules' commits, until one is added at the same path.
fn save_deleted_worktrees_submodules(store: &Store, repo: &Repo, path: &Path, binding: &Binding) -> Result<()> {
    let Some(git_dir) = registry::git_dir_of_deleted(repo, path)? else { return Ok(()) };
    for name in archive::keep_submodule_commits(repo, &git_dir, &binding.id.key())? {
        store.warn(format!("{} was deleted; unpushed work in a submodule is saved as {name}", path.display()));
    }
    Ok(())
}

/// A killed fleet has not taken `setup`'s files out of its agent's commits, and in the new worktree they would pass for
/// work. Returns `tip` without them.
fn clean_inherited_commits(
    repo: &Repo,
    path: &Path,
    binding: &Binding,
    git_dirs: &[PathBuf],
    start: &StartingPoint,
    tip: Oid,
) -> Result<Oid> {
    if tip == start.target_tip {
        return Ok(tip);
    }
    let mut clean = tip;
    for git_dir in git_dirs {
        let progress = WorktreeProgress::read_in(git_dir)?;
        if progress.is_handed_on {
            let range = Range::new(clean, start.published.iter().copied().chain(progress.incorporated));
            let mut baseline = Baseline::read_in(git_dir, path)?;
            clean = commit::without_setups_output(repo, &mut baseline, &range, &start.named_files)?.unwrap_or(clean);
        }
    }
    if clean != tip && !move_earlier_worktree(repo, binding, tip, clean)? {
        archive::keep(repo, &binding.id.key(), tip)?;
    }
    Ok(clean)
}

/// Moves the worktree that is at `old` to `new`, or it would seem to have commits that never landed. Its files stay as
/// they are. False if there is none that can be moved.
fn move_earlier_worktree(repo: &Repo, binding: &Binding, old: Oid, new: Oid) -> Result<bool> {
    for (path, _) in binding.earlier(repo)? {
        let earlier = Repo::open(&path)?;
        if earlier.ref_target("HEAD") == Some(old) && !commit::has_conflict(&earlier)? {
            return earlier.git().args(["reset", "--quiet", &new.to_string()]).run().map(|()| true);
        }
    }
    Ok(false)
}

/// Reads the local branch again, now that no earlier owner can move it. Commits that it would lose are archived.
fn choose_tip(store: &Store, repo: &Repo, binding: &Binding, start: &StartingPoint) -> Result<Oid> {
    let branch = &binding.branch;
    if let Some(Rebuilt { dropped, old_tip }) = &start.rebuilt {
        let kept = archive::keep(repo, &binding.id.key(), *old_tip)?;
        store.warn(format!(
            "{branch} contained {dropped}; those of its own commits that apply were made again on {}, \
             and all of it is kept as {kept}",
            start.target
        ));
    }
    let Some(local) = repo.ref_target(&format!("refs/heads/{branch}")) else { return Ok(start.tip) };
    let is_archived = start.rebuilt.as_ref().is_some_and(|rebuilt| repo.contains(rebuilt.old_tip, local));
    if is_archived || repo.contains(start.tip, local) {
        return Ok(start.tip);
    }
    if start.rebuilt.is_none() && (!start.has_work || repo.contains(local, start.tip)) {
        return Ok(local);
    }
    let kept = archive::keep(repo, &binding.id.key(), local)?;
    store.warn(format!(
        "this clone's {branch} had parted from the remote's, which the work continues; its commits are kept as {kept}"
    ));
    Ok(start.tip)
}
