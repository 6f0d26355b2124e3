//! Removing our worktrees, refs, files and settings from one clone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Uninstalled;
use crate::base::{Error, Oid, Result};
use crate::exec::{Lock, files};
use crate::git::Repo;
use crate::local::{Binding, Fleets};
use crate::store::Store;
use crate::workspace::retire::Retirement;
use crate::workspace::sync_worktree::is_sync_worktree;
use crate::workspace::{location, registry, scratch};

/// In the state folder: files of retired worktrees that are in no commit.
const KEPT_FILES: &str = "kept";

/// A running fleet holds a lock in its own folder, a check in the state folder, and an agent in its worktree's.
pub(super) fn refuse_if_in_use(repo: &Repo) -> Result<()> {
    let mut locks = files::list(&repo.state_dir())?;
    locks.retain(|path| path.extension().is_some_and(|extension| extension == "lock"));
    locks.extend(Fleets(repo).folders()?.iter().map(|folder| Fleets::lock_path(folder)));
    for (worktree, _) in Binding::all(repo)? {
        locks.push(registry::use_lock_path(&Repo::open(&worktree)?));
    }
    for path in locks.iter().filter(|path| path.is_file()) {
        if Lock::try_acquire(path)?.is_none() {
            return Err(Error::refused("another git-delivery process is at work in this clone")
                .hint("stop it or wait for it, then run the command again"));
        }
    }
    Ok(())
}

/// Retires each task whose commits another branch has too. Any other worktree becomes an ordinary one of git's.
pub(super) fn remove_worktrees(store: &Store, done: &mut Uninstalled) -> Result<()> {
    let repo = &store.settings.here;
    let policy = store.last_policy().unwrap_or_default();
    let tasks: BTreeMap<_, _> = Binding::all(repo)?.into_iter().map(|(_, bound)| (bound.id, bound.branch)).collect();
    let mut refusals = BTreeMap::new();
    let list = || store.work_origin(repo.clone())?.list();
    let listing = if tasks.is_empty() { None } else { list().ok() };
    for (id, branch) in &tasks {
        let pushed = listing.as_ref().and_then(|listing| listing.heads.get(branch));
        let has_landed = |commit| is_on_another_branch(repo, commit, branch, pushed);
        let retirement =
            Retirement { store, repo, id, branch, policy: &policy, may_archive: false, has_landed: &has_landed };
        match retirement.run() {
            Ok(retired) => done.worktrees.extend(retired.into_iter().filter_map(|retired| retired.worktree)),
            Err(error) if error.is_refusal() => drop(refusals.insert(id, error.message)),
            Err(error) => return Err(error),
        }
    }
    for (path, binding) in Binding::all(repo)? {
        done.keep(path.display(), refusals.get(&binding.id).map_or("it was made meanwhile", String::as_str));
    }
    for worktree in repo.worktrees()? {
        if Repo::open(&worktree.path).is_ok_and(|worktree| is_sync_worktree(&worktree)) {
            done.keep(worktree.path.display(), "it has a sync of a run that is not finished");
        }
    }
    scratch::remove_all(repo)?;
    location::remove_if_empty(repo);
    let git_dirs = files::list(&repo.common_dir().join("worktrees"))?;
    for git_dir in git_dirs.iter().map(PathBuf::as_path).chain([repo.common_dir()]) {
        let is_ours =
            |path: &&PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("delivery-"));
        files::list(git_dir)?.iter().filter(is_ours).try_for_each(|path| remove(path))?;
    }
    // Git removes this folder with its last worktree.
    let _ = fs::remove_dir(repo.common_dir().join("worktrees"));
    Ok(())
}

/// The remote's copy of the task's `own` branch counts only as it is `pushed` now: a stale one goes at the next fetch.
fn is_on_another_branch(repo: &Repo, commit: Oid, own: &str, pushed: Option<Oid>) -> Result<bool> {
    let is_pushed = pushed.is_some_and(|tip| repo.contains(tip, commit));
    let list = ["for-each-ref", "--format=%(refname)", "--contains", &commit.to_string(), "refs/heads", "refs/remotes"];
    let (local, ending) = (format!("refs/heads/{own}"), format!("/{own}"));
    Ok(repo.git().args(list).text()?.lines().any(|name| name != local && (is_pushed || !name.ends_with(&ending))))
}

/// Removes the refs that only keep fetched objects, and names those that hold somebody's work.
pub(super) fn remove_refs(repo: &Repo, done: &mut Uninstalled) -> Result<()> {
    const PRIVATE: &str = "refs/delivery/";
    repo.delete_refs(repo.refs_under(PRIVATE)?.iter().map(|(name, _)| format!("{PRIVATE}{name}")))?;
    let _ = fs::remove_dir(repo.common_dir().join(PRIVATE));
    for folder in ["refs/delivery-archive/", "refs/delivery-backup/"] {
        for (name, _) in repo.refs_under(folder)?.iter() {
            done.keep(format!("{folder}{name}"), "it holds saved work; drop it with `git update-ref -d`");
        }
    }
    Ok(())
}

pub(super) fn remove_state(repo: &Repo, done: &mut Uninstalled) -> Result<()> {
    let state = repo.state_dir();
    let mut staying: Vec<PathBuf> = repo.worktrees()?.into_iter().map(|worktree| worktree.path).collect();
    staying.retain(|path| path.starts_with(&state));
    let kept_files = state.join(KEPT_FILES);
    if !files::list(&kept_files)?.is_empty() {
        done.keep(kept_files.display(), "it has files of retired worktrees that are in no commit");
        staying.push(kept_files);
    }
    if staying.is_empty() {
        remove(&state)?;
    }
    let may_go = |entry: &&PathBuf| !staying.iter().any(|path| path.starts_with(entry));
    files::list(&state)?.iter().filter(may_go).try_for_each(|entry| remove(entry))?;
    // Installing the hooks makes their folder where there was none. One with anything in it stays.
    let _ = fs::remove_dir(repo.common_dir().join("hooks"));
    Ok(())
}

/// Removes the `delivery` sections of the clone's own config, and returns the keys that they had.
pub(super) fn remove_settings(repo: &Repo) -> Result<Vec<String>> {
    let mut keys = repo.git().args(["config", "--local", "--list", "--name-only", "-z"]).fields()?;
    keys.retain(|key| key.starts_with("delivery."));
    keys.dedup();
    let sections: BTreeSet<&str> =
        keys.iter().filter_map(|key| key.rsplit_once('.')).map(|(section, _)| section).collect();
    for section in sections {
        repo.git().args(["config", "--local", "--remove-section", section]).run()?;
    }
    Ok(keys)
}

fn remove(path: &Path) -> Result<()> {
    if !path.is_dir() {
        return files::remove(path);
    }
    Ok(fs::remove_dir_all(path).with_context(|| format!("could not remove {}", path.display()))?)
}
