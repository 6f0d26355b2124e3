//! The worktrees of a clone.

use std::path::{Path, PathBuf};

use super::Repo;
use crate::base::{Oid, Result};
use crate::exec::files;

#[derive(Clone, Debug)]
pub struct Worktree {
    pub path: PathBuf,
    /// `None` on an unborn branch.
    pub head: Option<Oid>,
    /// `None` when detached.
    pub branch: Option<String>,
}

/// Where git keeps a rebase that has stopped, in a worktree's git folder.
const REBASE_STATES: [&str; 2] = ["rebase-merge", "rebase-apply"];

impl Worktree {
    /// The branch that a stopped rebase will overwrite when it ends. Until then the worktree is detached.
    pub fn rebased_branch(&self) -> Option<String> {
        if self.branch.is_some() {
            return None;
        }
        let repo = Repo::open(&self.path).ok()?;
        let read = |state: &&str| std::fs::read_to_string(repo.git_dir().join(state).join("head-name")).ok();
        Some(REBASE_STATES.iter().find_map(read)?.trim_end().strip_prefix("refs/heads/")?.to_owned())
    }
}

impl Repo {
    pub fn is_rebasing(&self) -> bool {
        REBASE_STATES.iter().any(|state| self.git_dir().join(state).exists())
    }

    /// Every worktree whose folder exists, the primary one first.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        let fields = self.git().args(["worktree", "list", "--porcelain", "-z"]).fields()?;
        let worktree = |fields: &[String]| {
            let value = |name: &str| fields.iter().find_map(|field| field.strip_prefix(name));
            let path = files::canonical(value("worktree ")?.as_ref());
            // With a separate git folder, git names that folder in place of the primary checkout.
            let path = if path == self.common_dir() { self.primary().to_owned() } else { path };
            let head = value("HEAD ").and_then(|head| head.parse::<Oid>().ok()).filter(|head| !head.0.is_null());
            path.join(".git").exists().then(|| Worktree {
                path,
                head,
                branch: value("branch refs/heads/").map(str::to_owned),
            })
        };
        Ok(fields
            .split(String::is_empty)
            .filter(|fields| !fields.iter().any(|field| field == "bare"))
            .filter_map(worktree)
            .collect())
    }

    /// Paths that differ from `HEAD` or are untracked, without ignored ones.
    pub fn changes(&self) -> Result<Vec<String>> {
        let status = [
            "--no-optional-locks",
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=normal",
            "--ignore-submodules=none",
        ];
        Ok(self.git().args(status).fields()?.into_iter().map(|line| line[3..].to_owned()).collect())
    }

    /// What reads the index on another thread, so that [`Self::possibly_changed`] finds it in memory.
    pub fn read_index_ahead(&self) -> impl FnOnce() + Send + use<> {
        let repo = self.for_thread();
        move || drop(repo().gix().index())
    }

    /// Those of `paths` that the index alone does not show to be as `commit` has them. Git looks only at the seconds of a
    /// file's time, so after a pull it would read all of a large file again at each call.
    pub fn possibly_changed<'a>(&self, commit: Oid, paths: &[&'a str]) -> Vec<&'a str> {
        use gix::index::entry::{Stat, stat::Options};
        let (Some(workdir), Ok(index)) = (self.workdir(), self.gix().index()) else { return paths.to_vec() };
        let options = Options { use_nsec: true, ..Options::default() };
        let on_disk =
            |path| Stat::from_fs(&gix::index::fs::Metadata::from_path_no_follow(&workdir.join(path)).ok()?).ok();
        let is_unchanged =
            |path: &'a str| match (index.entry_by_path(path.into()), self.entry(commit, path, |_| Ok(()))) {
                (None, Ok(None)) => true,
                (Some(staged), Ok(Some(committed))) => {
                    staged.id == committed.id.0
                        && !staged.stat.is_racy(index.timestamp(), options)
                        && on_disk(path).is_some_and(|stat| staged.stat.matches(&stat, options))
                }
                _ => false,
            };
        paths.iter().copied().filter(|path| !is_unchanged(path)).collect()
    }
}

/// A relative path with `/` between its parts on every system.
pub fn as_git_prints(path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}
