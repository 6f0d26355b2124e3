//! Where a task's branch starts from: its target, or the work that earlier owners left.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Oid, Result, text};
use crate::git::Repo;
use crate::land::foreign;
use crate::land::preflight;
use crate::local::Binding;
use crate::model::journal::fix::{Cause, Fix};
use crate::model::plan::TaskIx;
use crate::model::record::Worker;
use crate::model::review;
use crate::model::state::TaskState;
use crate::model::{Snapshot, Transaction};
use crate::store::work::Work;
use crate::workspace::registry;
use crate::workspace::task::{Rebuilt, StartingPoint};

#[derive(Serialize, Deserialize)]
pub(super) struct BranchSource {
    pub start: StartingPoint,
    /// For the handoff.
    pub base: Option<Oid>,
    /// How many commits the target has that the branch lacks.
    pub behind: usize,
    pub must_sync: bool,
    /// What merging the target in would leave in conflict.
    pub conflicts: Vec<String>,
}

impl BranchSource {
    pub fn find(snapshot: &Snapshot, task: TaskIx, work: &Work<'_>, branch: &str, may_be_stale: bool) -> Result<Self> {
        let target_tip = work.fetch(&[branch, &work.default])?;
        preflight::check_run(snapshot, work)?;
        let repo = work.repo();
        let (remote, local) = (work.heads.get(branch), repo.ref_target(&format!("refs/heads/{branch}")));
        if local.is_some() {
            let is_bound = |path: &&_| {
                Repo::open(path).and_then(|worktree| Binding::read(&worktree)).is_ok_and(|binding| binding.is_some())
            };
            let checkouts = registry::checkouts_of(repo, branch)?;
            // One with no files is a start that was killed before it wrote its binding.
            if let Some(path) = checkouts
                .iter()
                .map(|path| path.as_path())
                .find(|path| !is_bound(path) && std::fs::read_dir(path).is_ok_and(|files| files.count() > 1))
            {
                return Err(Error::refused(format!("{branch} is checked out at {}", path.display()))
                    .hint("work there, or switch that checkout to another branch"));
            }
        }
        let newest = match (remote, local) {
            (Some(remote), Some(local)) if repo.contains(local, remote) => Some(local),
            (remote, local) => remote.or(local),
        };
        let mut with_work = newest.filter(|tip| !repo.contains(target_tip, *tip));
        let recorded = snapshot.record_of(task).and_then(|record| record.handoff.base);
        let base = foreign::base_of(repo, recorded, with_work.unwrap_or(target_tip), target_tip);
        let mut rebuilt = None;
        if let Some(old) = with_work
            && let Some(foreign) = foreign::find(snapshot, task, work, old)?
        {
            with_work = Some(foreign::replay(repo, old, foreign.newest, target_tip)?).filter(|new| *new != target_tip);
            rebuilt = Some(Rebuilt { dropped: foreign.description, old_tip: old });
        }
        let behind = with_work.map_or(Ok(0), |tip| work.ahead(target_tip, tip))?;
        let (tip, must_sync) =
            (with_work.unwrap_or(target_tip), !may_be_stale && behind > snapshot.policy.stale_after_commits.0);
        let conflicts = if must_sync { repo.merge_trees(tip, target_tip)?.conflicts } else { Vec::new() };
        let start = StartingPoint {
            tip,
            target: work.target.clone(),
            target_tip,
            has_work: with_work.is_some(),
            remote,
            published: work.published_tips(target_tip, branch),
            named_files: snapshot.plan()?.graph.named_files(task),
            rebuilt,
        };
        Ok(Self { start, base, behind, must_sync, conflicts })
    }

    /// The finding for a stale branch that conflicts, unless one is open: whoever starts it then has come to resolve it.
    pub fn new_conflict(
        &self,
        snapshot: &Snapshot,
        task: TaskIx,
        worker: &Worker,
    ) -> Result<Option<(Transaction, String)>> {
        if self.conflicts.is_empty()
            || TaskState::of(snapshot, task).fixes.iter().any(|fix| fix.cause == Cause::Conflict)
        {
            return Ok(None);
        }
        let reason = format!(
            "its branch is {} commits behind {}, and merging them has a conflict in {}",
            self.behind,
            self.start.target,
            text::list(&self.conflicts)
        );
        let finding = review::queue_finding(
            snapshot,
            task,
            Fix::new(Cause::Conflict, reason.clone(), Some(self.start.tip), worker.clone(), snapshot.now),
        )?;
        Ok((!finding.is_empty()).then_some((finding, reason)))
    }
}
