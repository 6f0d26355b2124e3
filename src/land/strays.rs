//! Commits on a run's base that neither a task's merge nor `run sync` brought. Nobody has reviewed them.

use std::collections::HashSet;

use crate::base::{Oid, Result};
use crate::git::{Commit, Repo};
use crate::model::Snapshot;
use crate::model::gate::Stray;
use crate::model::journal::run::Run;
use crate::model::plan::ledger;
use crate::store::work::Work;

/// The strays of the base that is the target of `work`, oldest first. What `default` has is none.
pub fn find(snapshot: &Snapshot, run: &Run, work: &Work<'_>, default: Oid) -> Result<Vec<Stray>> {
    let (repo, (base, _)) = (work.repo(), work.tips()?);
    let known = Known::of(snapshot, run, repo)?;
    let mut strays = Vec::new();
    // A resolution of a conflict with the default branch was reviewed whole, but not what it merged.
    let is_resolution = |commit: &Commit| {
        run.resolutions.iter().any(|resolution| resolution.commit == commit.id)
            && commit.parents.last().is_some_and(|merged| repo.contains(default, *merged))
    };
    // A task's branch may have merged a commit that the default branch has dropped since.
    let dropped = Some(run.fork_point).filter(|fork| !repo.contains(default, *fork));
    let brings_dropped = |commit: &Commit| {
        dropped.is_some_and(|it| repo.contains(commit.id, it) && !repo.contains(commit.parents[0], it))
    };
    for commit in repo.line_between(default, base)?.into_iter().filter(|commit| !is_resolution(commit)) {
        let id = commit.id;
        let is_tasks_merge =
            known.merges.contains(&id) && adds_only_its_head(repo, &commit)? && !brings_dropped(&commit);
        if !is_tasks_merge && !known.is_ledger_commit(repo, &commit)? && !is_sync(repo, &commit, default)? {
            let brings = brought_by(repo, &commit, default)?;
            strays.push(Stray { commit: id, subject: commit.subject().to_owned(), brings });
        }
    }
    Ok(strays)
}

/// A sync becomes a stray when somebody drops commits from the default branch, and its own subject does not show that.
fn brought_by(repo: &Repo, merge: &Commit, default: Oid) -> Result<Vec<String>> {
    let [ours, theirs] = merge.parents[..] else { return Ok(Vec::new()) };
    let range = [theirs.to_string(), format!("^{ours}"), format!("^{default}")];
    let brought = repo.git().args(["rev-list", "--max-count=20"]).args(range).text()?;
    brought.lines().filter_map(|id| id.parse().ok()).map(|id| Ok(repo.commit(id)?.subject().to_owned())).collect()
}

/// What the claims say has reached the base.
#[derive(Default)]
struct Known {
    merges: HashSet<Oid>,
    ledger_files: HashSet<String>,
}

impl Known {
    fn of(snapshot: &Snapshot, run: &Run, repo: &Repo) -> Result<Self> {
        let graph = &snapshot.plan()?.graph;
        let mut known = Self::default();
        for task in graph.indexes().filter(|task| snapshot.covers(run, *task)) {
            let Some(record) = snapshot.record_of(task) else { continue };
            let merges: Vec<Oid> = record.handoff.merges.iter().filter_map(|commit| commit.parse().ok()).collect();
            // A forge that rebases puts several commits on the target, and the claim names only the last.
            if let (Some(merge), Some(&last)) =
                (record.merged.filter(|merge| merge.pull_request.is_some()), merges.last())
                && repo.has(last)
                && repo.contains(last, merge.onto)
            {
                known
                    .merges
                    .extend(repo.first_parents(last).map(|commit| commit.id).take_while(|id| *id != merge.onto));
            }
            // A follow-up may be under way, and a task that was closed has no merge.
            if !merges.is_empty()
                || !record.reverts.is_empty()
                || record.handoff.run.as_ref() == Some(&run.name) && !record.state.is_held()
            {
                known.ledger_files.insert(ledger::path(&graph[task].key));
            }
            known.merges.extend(merges);
            known.merges.extend(record.reverts.iter().filter_map(|revert| revert.commit));
        }
        Ok(known)
    }

    /// Whether it only records tasks whose claims agree.
    fn is_ledger_commit(&self, repo: &Repo, commit: &Commit) -> Result<bool> {
        let Some(&parent) = commit.parents.first() else { return Ok(false) };
        let changed = repo.changed_paths(parent, commit.id)?;
        Ok(!changed.is_empty() && changed.iter().all(|path| self.ledger_files.contains(path)))
    }
}

/// A merge that was made by hand, and recorded afterwards, may hold more than the head that was reviewed.
fn adds_only_its_head(repo: &Repo, commit: &Commit) -> Result<bool> {
    match commit.parents[..] {
        [onto, head] => Ok(repo.merge_trees(onto, head)?.tree == commit.tree),
        _ => Ok(commit.parents.len() == 1),
    }
}

/// Whether it merges the default branch, and changes nothing beyond what resolving the conflicts needs.
fn is_sync(repo: &Repo, commit: &Commit, default: Oid) -> Result<bool> {
    let [ours, theirs] = commit.parents[..] else { return Ok(false) };
    if !repo.contains(default, theirs) {
        return Ok(false);
    }
    let merged = repo.merge_trees(ours, theirs)?;
    Ok(merged.tree == commit.tree
        || repo.changed_paths(merged.tree, commit.tree)?.iter().all(|path| merged.conflicts.contains(path)))
}
