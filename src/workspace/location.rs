//! Where a clone's worktrees go.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::base::{Error, Result, fingerprint};
use crate::exec::{Lock, files};
use crate::git::Repo;
use crate::local::links;
use crate::model::plan::Key;
use crate::model::record::Epoch;

/// In a configured folder: the git folder of the clone that came first.
const OWNER: &str = ".delivery-owner";

/// `delivery.worktrees`, else a folder beside the checkout.
/// If clones share the setting, the first has the folder itself and each other has a folder inside it.
pub fn root(repo: &Repo) -> Result<PathBuf> {
    let Some(configured) = repo.config_path("delivery.worktrees")? else {
        return make(&links::usual_root(repo));
    };
    let shared = make(&configured)?;
    let inside = shared.join(folder_name(repo));
    if !inside.exists() && take_ownership(repo, &shared)? { Ok(shared) } else { make(&inside) }
}

/// Removes the clone's folder for worktrees, if nothing is in it.
pub fn remove_if_empty(repo: &Repo) {
    let Ok(root) = root(repo) else { return };
    if files::list(&root).is_ok_and(|entries| entries.is_empty()) {
        let _ = files::remove(&root.join(OWNER));
        let _ = std::fs::remove_dir(root);
    }
}

/// Each epoch has its own folder, since a binding never changes. No key has a dot.
pub fn of_task(repo: &Repo, key: &Key, epoch: Epoch) -> Result<PathBuf> {
    let name = if epoch == Epoch::FIRST { key.to_string() } else { format!("{key}.{epoch}") };
    named(repo, &name)
}

/// The place for the worktree `name`, which is out of the way of another clone's.
pub(super) fn named(repo: &Repo, name: &str) -> Result<PathBuf> {
    let root = root(repo)?;
    let path = root.join(name);
    if is_orphan(&path) {
        // It may only have been moved together with this clone.
        links::worktrees(repo)?;
    }
    if is_other_clones(repo, &path) || is_orphan(&path) {
        return Ok(make(&root.join(folder_name(repo)))?.join(name));
    }
    Ok(path)
}

pub(super) fn refuse_other_clones(repo: &Repo, worktree: &Repo) -> Result<()> {
    if worktree.is_same_clone(repo) {
        return Ok(());
    }
    let path = worktree.workdir().unwrap_or(worktree.git_dir());
    Err(Error::io(format!("{} belongs to another clone", path.display()))
        .hint("give this clone a folder of its own with `git config delivery.worktrees PATH`"))
}

fn is_other_clones(repo: &Repo, path: &Path) -> bool {
    path.join(".git").is_file() && Repo::open(path).is_ok_and(|worktree| !worktree.is_same_clone(repo))
}

/// Whether `path` has the files of a worktree whose clone is gone. A new clone in the same place may have given the name
/// of its git folder to another worktree.
fn is_orphan(path: &Path) -> bool {
    let is_registered = |worktree: Repo| links::worktree_of(worktree.git_dir()).as_deref() == Some(path);
    path.join(".git").is_file()
        && std::fs::read_dir(path).is_ok_and(|entries| entries.count() > 1)
        && !Repo::open(path).is_ok_and(is_registered)
}

fn folder_name(repo: &Repo) -> String {
    let name = repo.primary().file_name().unwrap_or_default().to_string_lossy();
    format!("{name}.{}", &fingerprint(repo.common_dir().as_os_str().as_encoded_bytes())[..8])
}

fn make(folder: &Path) -> Result<PathBuf> {
    std::fs::create_dir_all(folder)
        .with_context(|| format!("could not make {} for worktrees", folder.display()))
        .map_err(|error| Error::from(error).hint("choose another place with `git config delivery.worktrees PATH`"))?;
    Ok(files::canonical(folder))
}

/// Whether `folder` is this clone's, which it becomes if no other clone uses it.
fn take_ownership(repo: &Repo, folder: &Path) -> Result<bool> {
    let path = folder.join(OWNER);
    let action = || format!("could not update {}", path.display());
    let lock = Lock::acquire(&path)?;
    let mut file = lock.file();
    let mut owner = String::new();
    file.read_to_string(&mut owner).with_context(action)?;
    let ours = repo.common_dir().to_string_lossy();
    if owner == ours {
        return Ok(true);
    }
    if Path::new(&owner).exists() || files::list(folder)?.iter().any(|entry| is_other_clones(repo, entry)) {
        return Ok(false);
    }
    file.set_len(0).and_then(|()| file.rewind()).and_then(|()| file.write_all(ours.as_bytes())).with_context(action)?;
    Ok(true)
}
