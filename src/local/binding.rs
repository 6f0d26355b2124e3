//! What ties a worktree to one task, worker and epoch. It lives in the worktree's own git folder.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::links;
use crate::base::{Oid, Result};
use crate::exec::files;
use crate::git::Repo;
use crate::model::hold::Holder;
use crate::model::plan::Id;
use crate::model::record::{Epoch, Worker};

const BINDING: &str = "delivery-binding.json";
const PROGRESS: &str = "delivery-progress.json";

/// Written once. If it could change, an agent still running here would inherit the next owner's epoch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    pub id: Id,
    pub worker: Worker,
    pub epoch: Epoch,
    pub branch: String,
    pub run: Option<Id>,
    /// The plan repository, if it is another one.
    pub plan: Option<PathBuf>,
    pub started_from: PathBuf,
}

/// The part of a task worktree's state that does change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorktreeProgress {
    /// Its files are all there. Until then nobody has been told of it.
    pub checked_out: bool,
    pub set_up: bool,
    /// The commit that the work began on.
    pub started_at: Option<Oid>,
    /// The last tip of the remote's task branch that this worktree has taken in. A push may replace only that.
    pub incorporated: Option<Oid>,
    /// The newest commit of its target that the branch was made from or has merged. A push records it.
    /// It is never rewritten: if the target drops it, a merge notices that by its ID, and would not know a copy.
    pub base: Option<Oid>,
    /// No fleet has committed the work of its last agent, so that is for the task's next worktree.
    #[serde(default)]
    pub is_handed_on: bool,
}

impl Binding {
    pub fn read(worktree: &Repo) -> Result<Option<Self>> {
        Self::read_in(worktree.git_dir())
    }

    fn read_in(git_dir: &Path) -> Result<Option<Self>> {
        files::read_json(&git_dir.join(BINDING))
    }

    pub fn write(&self, worktree: &Repo) -> Result<()> {
        files::write_json(&worktree.git_dir().join(BINDING), self)
    }

    /// Every bound worktree of the clone whose folder still exists.
    pub fn all(repo: &Repo) -> Result<Vec<(PathBuf, Self)>> {
        let mut bound = Vec::new();
        for (git_dir, path) in links::worktrees(repo)? {
            bound.extend(Self::read_in(&git_dir)?.map(|binding| (path, binding)));
        }
        Ok(bound)
    }

    /// The git folders of all the clone's worktrees of the task, also of those that somebody has deleted.
    pub fn git_dirs(&self, repo: &Repo) -> Result<Vec<PathBuf>> {
        let mut git_dirs = files::list(&repo.common_dir().join("worktrees"))?;
        git_dirs.retain(|dir| Self::read_in(dir).is_ok_and(|other| other.is_some_and(|it| it.branch == self.branch)));
        Ok(git_dirs)
    }

    /// The clone's worktrees of the task's earlier claims.
    pub fn earlier(&self, repo: &Repo) -> Result<Vec<(PathBuf, Self)>> {
        if self.epoch.get() == 1 {
            return Ok(Vec::new());
        }
        let all = Self::all(repo)?.into_iter();
        Ok(all.filter(|(_, other)| other.branch == self.branch && other.epoch < self.epoch).collect())
    }
}

impl WorktreeProgress {
    /// Notes that `target` is being merged in. A base that it no longer has stays, since the merge keeps it too.
    pub fn note_target(worktree: &Repo, target: Oid) -> Result<()> {
        Self::update(worktree, |progress| {
            progress.base = progress.base.filter(|base| !worktree.contains(target, *base)).or(Some(target));
        })
    }

    pub fn read(worktree: &Repo) -> Result<Self> {
        Self::read_in(worktree.git_dir())
    }

    pub fn read_in(git_dir: &Path) -> Result<Self> {
        Ok(files::read_json(&git_dir.join(PROGRESS))?.unwrap_or_default())
    }

    pub fn update(worktree: &Repo, change: impl FnOnce(&mut Self)) -> Result<()> {
        Self::update_in(worktree.git_dir(), change)
    }

    pub fn update_in(git_dir: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        let mut progress = Self::read_in(git_dir)?;
        change(&mut progress);
        files::write_json(&git_dir.join(PROGRESS), &progress)
    }
}

impl From<&Binding> for Holder {
    fn from(binding: &Binding) -> Self {
        Self { id: binding.id.to_string(), worker: binding.worker.clone(), epoch: binding.epoch }
    }
}
