//! Adding worktrees to git's list and removing them, so that a kill at any point can be made good.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::base::{Oid, Result};
use crate::exec::{self, Lock, files};
use crate::git::{Git, Repo};

/// Git's other commands can fail on a worktree that is half registered, so we add and remove them one at a time.
fn lock(repo: &Repo) -> Result<Lock> {
    Lock::acquire(&repo.state_dir().join("worktrees.lock"))
}

/// Held by each of our processes that runs something in the worktree. `None` if another has it.
pub fn use_lock(worktree: &Repo) -> Result<Option<Lock>> {
    Lock::try_acquire(&use_lock_path(worktree))
}

pub fn use_lock_path(worktree: &Repo) -> PathBuf {
    worktree.git_dir().join("delivery-use.lock")
}

/// The worktrees that have `branch` checked out, or are rebasing it.
pub fn checkouts_of(repo: &Repo, branch: &str) -> Result<Vec<PathBuf>> {
    let _lock = lock(repo)?;
    Ok(repo
        .worktrees()?
        .into_iter()
        .filter(|worktree| worktree.branch.clone().or_else(|| worktree.rebased_branch()).as_deref() == Some(branch))
        .map(|worktree| worktree.path)
        .collect())
}

/// The git folder of the worktree that was at `path`, if that was deleted and git still lists it.
pub(super) fn git_dir_of_deleted(repo: &Repo, path: &Path) -> Result<Option<PathBuf>> {
    if path.join(".git").exists() {
        return Ok(None);
    }
    let is_its = |git_dir: &PathBuf| {
        std::fs::read_to_string(git_dir.join("gitdir"))
            .is_ok_and(|link| Path::new(link.trim_end()) == path.join(".git"))
    };
    Ok(files::list(&repo.common_dir().join("worktrees"))?.into_iter().find(is_its))
}

/// Adds a worktree with `branch` at `tip`, and no files yet.
pub(super) fn add_on_branch(repo: &Repo, path: &Path, branch: &str, tip: Oid) -> Result<Repo> {
    let _lock = lock(repo)?;
    // A folder with nothing but its `.git` file is what a start leaves when it is killed here.
    if files::list(path)?.is_empty() && std::fs::read_dir(path).is_ok_and(|entries| entries.count() <= 1) {
        files::remove(&path.join(".git"))?;
    }
    let name = format!("refs/heads/{branch}");
    match repo.ref_target(&name) {
        None => add(repo).args(["--no-track", "-b", branch]).arg(path).arg(tip.to_string()).run()?,
        Some(old) => {
            if old != tip {
                repo.git_as_committer().args(["update-ref", &name, &tip.to_string(), &old.to_string()]).run()?;
            }
            add(repo).arg(path).arg(branch).run()?;
        }
    }
    Repo::open(path)
}

/// Adds a worktree at `commit`, with no branch and no files yet.
pub(super) fn add_detached(repo: &Repo, path: &Path, commit: Oid) -> Result<Repo> {
    let _lock = lock(repo)?;
    add(repo).arg("--detach").arg(path).arg(commit.to_string()).run()?;
    Repo::open(path)
}

fn add(repo: &Repo) -> Git {
    // Twice, so that git also reuses the name of a worktree whose folder is gone or was never finished.
    repo.git_as_committer().args(["worktree", "add", "--quiet", "--force", "--force", "--no-checkout"])
}

/// Takes a worktree off its branch, touching neither its index nor its files.
pub(super) fn detach(worktree: &Repo) -> Result<()> {
    let Some(head) = worktree.ref_target("HEAD") else { return Ok(()) };
    let reason = "git delivery: a later epoch has the branch";
    worktree.git_as_committer().args(["update-ref", "--no-deref", "-m", reason, "HEAD", &head.to_string()]).run()
}

/// Deletes a worktree with all that is in it.
pub(super) fn remove(worktree: &Repo) -> Result<()> {
    Removal::of(worktree)?.run(worktree)
}

/// The deletion of one worktree. A caller that saves it first can finish it after a kill.
#[derive(Serialize, Deserialize)]
pub(super) struct Removal {
    git_dir: PathBuf,
    trash: PathBuf,
}

impl Removal {
    pub fn of(worktree: &Repo) -> Result<Self> {
        let trash = worktree.require_workdir()?.with_file_name(format!(".retired-{}", exec::nonce()));
        Ok(Self { git_dir: worktree.git_dir().to_owned(), trash })
    }

    /// The folder is renamed first, so that a kill never leaves a half-deleted worktree that looks like unsaved work.
    pub fn run(&self, worktree: &Repo) -> Result<()> {
        let path = worktree.require_workdir()?;
        std::fs::rename(path, &self.trash).with_context(|| format!("could not remove {}", path.display()))?;
        let lock = lock(worktree)?;
        self.unregister();
        drop(lock);
        let _ = std::fs::remove_dir_all(&self.trash);
        Ok(())
    }

    /// Does whatever is left of a removal whose folder has been renamed.
    pub fn finish(&self) {
        self.unregister();
        let _ = std::fs::remove_dir_all(&self.trash);
    }

    /// Removes git's own record of the worktree, unless a newer one has taken its name.
    fn unregister(&self) {
        let Ok(link) = std::fs::read_to_string(self.git_dir.join("gitdir")) else { return };
        if !self.git_dir.join(link.trim_end()).exists() {
            let list = self.git_dir.parent().unwrap_or(&self.git_dir);
            let outside = list.with_file_name(self.trash.file_name().unwrap_or_default());
            let _ = std::fs::rename(&self.git_dir, &outside).and_then(|()| std::fs::remove_dir_all(&outside));
        }
    }
}
