//! Branches that hold commits which are neither their own nor their target's. Merging one would land those too.

use crate::base::{Oid, Result};
use crate::git::Repo;
use crate::model::Snapshot;
use crate::model::plan::TaskIx;
use crate::store::work::Work;

pub struct ForeignWork {
    /// Its last commit. The branch's own come after it.
    pub newest: Oid,
    /// As in "it contains …".
    pub description: String,
}

/// What `tip`, of the branch of `task`, has from another run, or from a target that has been rewritten since.
pub fn find(snapshot: &Snapshot, task: TaskIx, work: &Work<'_>, tip: Oid) -> Result<Option<ForeignWork>> {
    let repo = work.repo();
    let is_landed = |commit: &Oid| {
        [&work.target, &work.default]
            .iter()
            .filter_map(|branch| work.heads.get(branch))
            .any(|landed| repo.contains(landed, *commit))
    };
    for (run, base) in snapshot
        .runs
        .iter()
        .filter(|run| run.base != work.target)
        .filter_map(|run| Some((run, work.heads.get(&run.base)?)))
    {
        if !repo.has(base) {
            work.fetch(&[&run.base])?;
        }
        if let Some(newest) = repo.merge_base(tip, base).filter(|shared| !is_landed(shared)) {
            let description = format!("work of the run {}, which is not promoted", run.name);
            return Ok(Some(ForeignWork { newest, description }));
        }
    }
    let dropped = snapshot
        .record_of(task)
        .and_then(|record| record.handoff.base)
        .filter(|base| repo.contains(tip, *base) && !is_landed(base));
    Ok(dropped.map(|newest| ForeignWork {
        newest,
        description: format!("the commit {}, which {} no longer has", newest.short(), work.default),
    }))
}

/// The `base` for a handoff whose branch is at `tip`. One that `target` has lost is kept until the branch loses it too.
pub fn base_of(repo: &Repo, recorded: Option<Oid>, tip: Oid, target: Oid) -> Option<Oid> {
    let is_dropped = |base: &Oid| repo.contains(tip, *base) && !repo.contains(target, *base);
    recorded.filter(is_dropped).or_else(|| repo.merge_base(tip, target))
}

/// The branch's own commits after `base`, made again on `onto` up to the first that conflicts there.
pub fn replay(repo: &Repo, tip: Oid, base: Oid, mut onto: Oid) -> Result<Oid> {
    let own = repo
        .git()
        .args(["rev-list", "--reverse", "--first-parent", "--no-merges", &format!("{base}..{tip}")])
        .text()?;
    for commit in own.lines().filter_map(|commit| commit.parse().ok()) {
        let commit = repo.commit(commit)?;
        // With the commit's own parent under our tree, a merge is a cherry-pick.
        let ours = repo.write_unsigned_commit(repo.commit(onto)?.tree, &commit.parents, "\n", commit.time)?;
        let merged = repo.merge_trees(ours, commit.id)?;
        if !merged.conflicts.is_empty() {
            break;
        }
        onto = repo.write_commit(merged.tree, &[onto], &commit.message)?;
    }
    Ok(onto)
}
