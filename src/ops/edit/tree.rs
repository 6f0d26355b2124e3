//! Reading the plan's files alike from a working tree and from a commit.

use std::path::Path;

use crate::base::{Oid, Result};
use crate::exec::files;
use crate::git::Repo;
use crate::ops::local_plan;
use crate::store::Origin;

/// One repository's files, as they are before the edit.
#[derive(Clone, Copy)]
pub enum Tree<'a> {
    Worktree(&'a Repo),
    Commit(&'a Origin, Option<Oid>),
}

impl<'a> Tree<'a> {
    /// Its repository, and its last commit.
    pub(super) fn history(self) -> (&'a Repo, Option<Oid>) {
        match self {
            Self::Worktree(repo) => (repo, repo.ref_target("HEAD")),
            Self::Commit(origin, commit) => (&origin.repo, commit),
        }
    }

    pub(super) fn read(self, path: &str) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Worktree(repo) => local_plan::read_within_limit(repo.require_workdir()?, path),
            Self::Commit(..) => self.read_whole(path),
        }
    }

    /// With no limit: a view can be larger than the graph that it shows.
    pub fn read_whole(self, path: &str) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Worktree(repo) => files::read(&repo.require_workdir()?.join(path)),
            Self::Commit(origin, commit) => commit.map_or(Ok(None), |commit| origin.file(&origin.repo, commit, path)),
        }
    }

    pub(super) fn size(self, path: &str) -> Option<u64> {
        match self {
            Self::Worktree(repo) => Some(repo.workdir()?.join(path).metadata().ok()?.len()),
            Self::Commit(origin, commit) => {
                origin.repo.size(origin.repo.entry(commit?, path, |_| Ok(())).ok()??.id).ok()
            }
        }
    }

    /// The path under which to change the user's own file `path`, or why it must be left alone. On disk, the system
    /// follows links, and a file is there to be read whether or not git ignores it.
    pub(super) fn place_of(self, path: &str) -> Result<Result<String, &'static str>> {
        let Self::Commit(origin, Some(commit)) = self else { return Ok(Ok(path.to_owned())) };
        let Some(path) = origin.follow_links(commit, path)? else {
            return Ok(Err("it leads out of the repository, through a link or into a submodule"));
        };
        let is_ignored = || origin.repo.git().args(["check-ignore", "--quiet", "--", &path]).run().is_ok();
        if self.read_whole(&path)?.is_none() && is_ignored() {
            return Ok(Err("git ignores it, so a pull would overwrite everybody's own copy"));
        }
        Ok(Ok(path))
    }

    /// The names in `folder`, each with whether it is an ordinary file.
    pub fn list(self, folder: &str) -> Result<Vec<(String, bool)>> {
        match self {
            Self::Worktree(repo) => {
                let folder = repo.require_workdir()?.join(folder);
                let paths = if folder.is_dir() { files::list(&folder)? } else { Vec::new() };
                let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                Ok(paths.iter().map(|path| (name(path), path.is_file() && !path.is_symlink())).collect())
            }
            Self::Commit(origin, commit) => {
                let entries = commit.map(|commit| origin.folder(commit, folder)).transpose()?.unwrap_or_default();
                Ok(entries.into_iter().map(|entry| (entry.name, !entry.is_tree)).collect())
            }
        }
    }
}
