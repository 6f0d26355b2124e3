//! Promoting a run whose default branch has been rewritten under it, as by `commit --amend` or `pull --rebase`.
//!
//! The base still has the old commits, and an ordinary merge would bring them back. Such a run lands as one commit,
//! with only what the base has changed since its fork point.

use std::collections::HashSet;

use super::candidate::is_squash_of;
use super::contribution::draft;
use crate::base::{Oid, Result};
use crate::git::Repo;
use crate::model::Snapshot;
use crate::model::journal::run::Run;
use crate::model::plan::{TaskIx, ledger};
use crate::model::record::Record;
use crate::store::work::Work;

pub const WAYS_ON: &str = "land what is merged without the dropped commits with `git delivery run promote`, \
                           or keep them too with `git delivery run sync`";

/// Whether the default branch has dropped the commit that the base was made from or last synced to.
pub fn has_dropped_fork(run: &Run, work: &Work<'_>) -> Result<bool> {
    let (base, default) = work.tips()?;
    Ok(is_dropped(work.repo(), run.fork_point, base, default))
}

pub(super) fn is_dropped(repo: &Repo, fork_point: Oid, base: Oid, default: Oid) -> bool {
    let is_older = |shared: Oid| shared != fork_point && repo.contains(fork_point, shared);
    repo.contains(base, fork_point) && repo.merge_base(base, default).is_none_or(is_older)
}

/// What the base is compared and merged with. That is the default branch's tip, or after a rewrite a stand-in with the
/// same files that also descends from the fork point. The dropped commits are then no changes of the run.
pub fn upstream(snapshot: &Snapshot, run: &Run, work: &Work<'_>) -> Result<Oid> {
    let (repo, (base, default)) = (work.repo(), work.tips()?);
    if !has_dropped_fork(run, work)? {
        return Ok(default);
    }
    let stand_in = |has: Oid| draft(repo, repo.commit(default)?.tree, &[default, has]);
    if has_landed_as_one(repo, base, default)? {
        return stand_in(base);
    }
    if may_have_dropped_own_work(snapshot, run, work)? { Ok(default) } else { stand_in(run.fork_point) }
}

/// Whether `default` has the one commit that stands for `base`.
pub fn has_landed_as_one(repo: &Repo, base: Oid, default: Oid) -> Result<bool> {
    Ok(repo.line_between(base, default)?.iter().any(|commit| is_squash_of(commit, base)))
}

/// People copy a task's work to the default branch to try it. Once the base is synced to the copy, that work is no
/// change since the fork point, and would be left out too. So the dropped commits then count as strays, for a person.
///
/// Only a commit that does not descend from the fork point can have a copy in it.
fn may_have_dropped_own_work(snapshot: &Snapshot, run: &Run, work: &Work<'_>) -> Result<bool> {
    let (repo, (base, default)) = (work.repo(), work.tips()?);
    let records: Vec<(TaskIx, Record)> = snapshot.records_in(run).collect();
    // A squashed head is not in the base's history.
    let heads = records.iter().filter_map(|(_, record)| record.merged.as_ref().map(|merge| merge.head));
    let mut tips: Vec<Oid> = heads.filter(|head| !repo.contains(default, *head)).collect();
    if tips.iter().any(|head| !repo.has(*head) || repo.contains(run.fork_point, *head)) {
        return Ok(true);
    }
    tips.push(base);
    let later: HashSet<Oid> = commits(repo, &["--ancestry-path"], &tips, run.fork_point)?.into_iter().collect();
    let mut earlier = commits(repo, &["--no-merges"], &tips, run.fork_point)?;
    earlier.retain(|commit| !later.contains(commit));

    let mut own = paths_changed_by(repo, &earlier)?;
    own.extend(records.iter().map(|(task, _)| ledger::path(&snapshot.id(*task).key())));
    let dropped = commits(repo, &[], &[run.fork_point], default)?;
    Ok(!own.is_disjoint(&paths_changed_by(repo, &dropped)?))
}

/// What `git rev-list` finds with `options` among the commits of `tips` that `since` lacks.
fn commits(repo: &Repo, options: &[&str], tips: &[Oid], since: Oid) -> Result<Vec<Oid>> {
    let revisions: String = tips.iter().map(|tip| format!("{tip}\n")).chain([format!("^{since}\n")]).collect();
    let listed = repo.git().arg("rev-list").args(options).arg("--stdin").input(revisions).text()?;
    Ok(listed.lines().filter_map(|commit| commit.parse().ok()).collect())
}

fn paths_changed_by(repo: &Repo, commits: &[Oid]) -> Result<HashSet<String>> {
    let mut pairs = Vec::new();
    for commit in commits {
        pairs.extend(repo.commit(*commit)?.parents.first().map(|parent| (*parent, *commit)));
    }
    Ok(repo.changed_paths_of_each(&pairs)?.into_iter().flatten().collect())
}
