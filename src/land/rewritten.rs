//! Promoting a run whose default branch has been rewritten under it, as by `commit --amend` or `pull --rebase`.
//!
//! The base still has the old commits, and an ordinary merge would bring them back. Such a run lands as one commit,
//! with only what the base has changed since its fork point.

use std::collections::HashSet;

use super::contribution::{Contribution, draft};
use crate::base::{Oid, Result};
use crate::model::Snapshot;
use crate::model::journal::run::Run;
use crate::model::plan::ledger;
use crate::store::work::Work;

pub const WAYS_ON: &str = "land what is merged without the dropped commits with `git delivery run promote`, \
                           or keep them too with `git delivery run sync`";

/// Whether the default branch has dropped the commit that the base was made from or last synced to.
pub fn has_dropped_fork(run: &Run, work: &Work<'_>) -> Result<bool> {
    let (repo, (base, default)) = (work.repo(), work.tips()?);
    let is_older = |shared: Oid| shared != run.fork_point && repo.contains(run.fork_point, shared);
    Ok(repo.contains(base, run.fork_point) && repo.merge_base(base, default).is_some_and(is_older))
}

/// What the base is compared and merged with. That is the default branch's tip, or after a rewrite a stand-in with the
/// same files that also descends from the fork point. The dropped commits are then no changes of the run.
pub fn upstream(snapshot: &Snapshot, run: &Run, work: &Work<'_>) -> Result<Oid> {
    let (repo, (_, default)) = (work.repo(), work.tips()?);
    if !has_dropped_fork(run, work)? || may_have_dropped_own_work(snapshot, run, work)? {
        return Ok(default);
    }
    draft(repo, repo.commit(default)?.tree, &[default, run.fork_point])
}

/// People copy a run's work to the default branch to try it. Leaving out a copy that has been synced and then dropped
/// would leave out the work too. So the dropped commits then count as strays, for a person to judge.
fn may_have_dropped_own_work(snapshot: &Snapshot, run: &Run, work: &Work<'_>) -> Result<bool> {
    let (repo, (base, default)) = (work.repo(), work.tips()?);
    let Some(shared) = repo.merge_base(run.fork_point, default) else { return Ok(true) };
    let dropped: HashSet<String> = repo.changed_paths(shared, run.fork_point)?.into_iter().collect();
    let (mut own_paths, mut earlier_merges) = (Vec::new(), Vec::new());
    for (task, record) in snapshot.records_in(run) {
        own_paths.push(ledger::path(&snapshot.id(task).key()));
        let merges = Contribution::all(repo, &record, base)?.into_iter();
        earlier_merges.extend(merges.filter(|merge| !repo.contains(merge.before, run.fork_point)));
    }
    let pairs: Vec<(Oid, Oid)> = earlier_merges.iter().map(|merge| (merge.before, merge.commit.id)).collect();
    own_paths.extend(repo.changed_paths_of_each(&pairs)?.concat());
    Ok(own_paths.iter().any(|path| dropped.contains(path)))
}
