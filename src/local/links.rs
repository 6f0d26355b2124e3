//! The two files that link a worktree and its git folder: `.git` in the one, and `gitdir` in the other.

use std::path::{Path, PathBuf};

use crate::base::Result;
use crate::exec::files;
use crate::git::Repo;

/// Where a clone's worktrees go, unless a setting says otherwise. No tool takes that for part of the project.
pub fn usual_root(repo: &Repo) -> PathBuf {
    repo.primary().with_added_extension("worktrees")
}

/// The clone's linked worktrees whose folders exist, each after its git folder. Moved ones are linked again.
pub fn worktrees(repo: &Repo) -> Result<Vec<(PathBuf, PathBuf)>> {
    let with_path = |git_dir: PathBuf| {
        let path = worktree_of(&git_dir).or_else(|| reconnect_moved(repo, &git_dir))?;
        Some((git_dir, path))
    };
    Ok(files::list(&repo.common_dir().join("worktrees"))?.into_iter().filter_map(with_path).collect())
}

/// The worktree that `git_dir` names, unless that names another git folder. So it is in a copy of a clone, and where
/// another clone has made a worktree in the place of a deleted one.
pub fn worktree_of(git_dir: &Path) -> Option<PathBuf> {
    let path = named_worktree(git_dir)?;
    let named = named_git_dir(&path)?;
    (named == git_dir || !named.exists()).then_some(path)
}

/// Finds the worktree of `git_dir` after it was moved together with its clone, and links the two again. Otherwise its
/// uncommitted work would be passed over. `git worktree repair` would also take over the worktrees of a copied clone.
fn reconnect_moved(repo: &Repo, git_dir: &Path) -> Option<PathBuf> {
    let old = named_worktree(git_dir).filter(|old| !old.exists())?;
    let roots = [usual_root(repo), repo.primary().with_file_name(old.parent()?.file_name()?)];
    let name = old.file_name()?;
    let is_its = |path: &PathBuf| {
        named_git_dir(path).is_some_and(|named| !named.exists() && named.file_name() == git_dir.file_name())
    };
    let path = files::canonical(&roots.into_iter().map(|root| root.join(name)).find(is_its)?);
    // This one first: after a kill the worktree is then known, and its other link is merely broken.
    files::write(&git_dir.join("gitdir"), format!("{}\n", path.join(".git").display())).ok()?;
    files::write(&path.join(".git"), format!("gitdir: {}\n", git_dir.display())).ok()?;
    Some(path)
}

fn named_worktree(git_dir: &Path) -> Option<PathBuf> {
    let link = git_dir.join(std::fs::read_to_string(git_dir.join("gitdir")).ok()?.trim_end());
    Some(files::canonical(link.parent()?))
}

fn named_git_dir(worktree: &Path) -> Option<PathBuf> {
    let link = std::fs::read_to_string(worktree.join(".git")).ok()?;
    Some(files::canonical(&worktree.join(link.strip_prefix("gitdir: ")?.trim_end())))
}
