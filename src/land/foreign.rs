//! Branches that hold commits which are neither their own nor their target's. Merging one would land those too.

use crate::base::{Oid, Result};
use crate::exec;
use crate::git::Repo;
use crate::model::Snapshot;
use crate::model::plan::TaskIx;
use crate::store::work::Work;

/// How many commits of a rewritten target are tried as the new place of a branch, counted from the rewrite.
const EARLY_COMMITS: usize = 20;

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

/// The `base` for a handoff whose branch is at `tip`. An `earlier` one that `target` has lost is kept until the branch
/// loses it too.
pub fn base_of(repo: &Repo, earlier: impl IntoIterator<Item = Oid>, tip: Oid, target: Oid) -> Option<Oid> {
    let is_dropped = |base: &Oid| repo.contains(tip, *base) && !repo.contains(target, *base);
    earlier.into_iter().find(is_dropped).or_else(|| repo.merge_base(tip, target))
}

/// The branch's own work after `base`, made again on the line of `target`.
///
/// 1. Commit by commit on `target`, if that gives all of the work.
/// 2. Else as one commit, which also keeps what the branch's merges have brought and resolved.
/// 3. If that conflicts, on one of the commits that took the place of `base`. The conflict is then an ordinary one.
/// 4. Else the work needs what was dropped, and only the commits before the first conflict are kept.
pub fn replay(repo: &Repo, tip: Oid, base: Oid, target: Oid) -> Result<Oid> {
    let own = repo.line_between(base, tip)?;
    let mut replayed = target;
    for commit in own.iter().filter(|commit| commit.parents.len() == 1) {
        let Some(tree) = apply(repo, commit.id, &commit.parents, replayed)? else { break };
        replayed = repo.write_moved_copy(commit.id, tree, &[replayed])?;
    }
    let early = repo.line_between(base, target)?.into_iter().take(EARLY_COMMITS).map(|it| it.id);
    for onto in [target].into_iter().chain(early.rev()).chain(repo.merge_base(base, target)) {
        match (apply(repo, tip, &[base], onto)?, own.first()) {
            (Some(tree), Some(first)) if tree != repo.commit(replayed)?.tree => {
                return repo.write_moved_copy(first.id, tree, &[onto]);
            }
            (Some(_), _) => break,
            (None, _) => {}
        }
    }
    Ok(replayed)
}

/// The tree of `onto` with the changes from `since` to `tip`, unless they conflict.
fn apply(repo: &Repo, tip: Oid, since: &[Oid], onto: Oid) -> Result<Option<Oid>> {
    // With `since` under our tree, a merge is a cherry-pick.
    let ours = repo.write_unsigned_commit(repo.commit(onto)?.tree, since, "\n", exec::now())?;
    let merged = repo.merge_trees(ours, tip)?;
    Ok(merged.conflicts.is_empty().then_some(merged.tree))
}
