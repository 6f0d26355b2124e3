//! Git's answers to the questions of a train.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::candidate::DraftMerge;
use super::{branch, candidate, preflight};
use crate::base::{Oid, Result, fingerprint, json};
use crate::git::Repo;
use crate::model::Snapshot;
use crate::model::plan::policy::forge::MergeMethod;
use crate::model::plan::{TaskIx, ledger};
use crate::model::record::Merge;
use crate::model::train::{Candidate, Code, Fault, Presence, Publishing, Repository, Target};
use crate::store::work::Work;
use crate::store::{Origin, Pin, Store};

/// How far back the target's history is searched for the commit that merged a head.
const SEARCH_DEPTH: usize = 10_000;

/// What earlier looks of the same train have worked out.
#[derive(Default)]
pub struct Memo(RefCell<Answers>);

#[derive(Default)]
struct Answers {
    /// The commit of the plan by which all else here was judged.
    plan: Option<Oid>,
    heads: HashMap<(TaskIx, Oid), Option<Fault>>,
    merges: HashMap<(TaskIx, Oid, Oid), Result<DraftMerge, Fault>>,
}

pub struct WorkRepository<'a> {
    store: &'a Store,
    snapshot: &'a Snapshot,
    work: &'a Work<'a>,
    memo: &'a Memo,
    tip: Oid,
    may_delete: bool,
}

impl<'a> WorkRepository<'a> {
    /// Brings the target and the branches of `tasks` into the clone.
    pub fn fetch(
        store: &'a Store,
        snapshot: &'a Snapshot,
        work: &'a Work<'a>,
        memo: &'a Memo,
        tasks: &[TaskIx],
    ) -> Result<Self> {
        let branches: Vec<String> = tasks.iter().filter_map(|task| work.branch_of(snapshot, *task).ok()).collect();
        let tip = work.fetch(&branches.iter().chain([&work.default]).map(String::as_str).collect::<Vec<_>>())?;
        if memo.0.borrow().plan != snapshot.source.commit {
            memo.0.replace(Answers { plan: snapshot.source.commit, ..Answers::default() });
        }
        Ok(Self { store, snapshot, work, memo, tip, may_delete: true })
    }

    pub fn deleting(self, may_delete: bool) -> Self {
        Self { may_delete, ..self }
    }

    pub fn target(&self) -> Target {
        // A train moves the target and the journal, and for each task a claim and a branch.
        let most_tasks = self.work.origin().max_refs().saturating_sub(2) / 2;
        let publishing = match most_tasks {
            _ if self.work.separate.is_some() => Publishing::Separate,
            0 => Publishing::RefByRef,
            _ => Publishing::Atomic { most_tasks },
        };
        Target {
            branch: self.work.target.clone(),
            tip: self.tip,
            heads: self.work.heads.clone(),
            publishing,
            clone_at: self.repo().primary().to_owned(),
        }
    }

    fn repo(&self) -> &Repo {
        self.work.repo()
    }

    fn squashes(&self) -> bool {
        self.snapshot.policy.merge_method == MergeMethod::Squash
    }

    /// The commit of the target's own line that merged or squashed `head`.
    fn commit_that_brought(&self, head: Oid) -> Option<Oid> {
        let repo = self.repo();
        let fork = if repo.has(head) { repo.merge_base(self.tip, head) } else { None };
        let mut line = repo.first_parents(self.tip).take_while(|commit| Some(commit.id) != fork).take(SEARCH_DEPTH);
        let found = line.find(|commit| commit.parents.get(1) == Some(&head) || candidate::is_squash_of(commit, head));
        found.map(|commit| commit.id)
    }

    fn is_reverted(&self, commit: Oid) -> Result<bool> {
        let repo = self.repo();
        let Some(&before) = repo.commit(commit)?.parents.first() else { return Ok(false) };
        let mut brought = repo.changed_paths(before, commit)?;
        brought.retain(|path| !ledger::contains(path));
        let since: HashSet<String> = repo.changed_paths(before, self.tip)?.into_iter().collect();
        Ok(!brought.is_empty() && brought.iter().all(|path| !since.contains(path)))
    }

    fn fault_of(&self, task: TaskIx, head: Oid) -> Result<Option<Fault>> {
        if let Some(known) = self.memo.0.borrow().heads.get(&(task, head)) {
            return Ok(known.clone());
        }
        let fault = candidate::check_head(self.store, self.snapshot, self.work, task, head)?;
        self.memo.0.borrow_mut().heads.insert((task, head), fault.clone());
        Ok(fault)
    }

    fn draft(&self, task: TaskIx, onto: Oid, head: Oid) -> Result<Result<DraftMerge, Fault>> {
        if let Some(known) = self.memo.0.borrow().merges.get(&(task, onto, head)) {
            return Ok(known.clone());
        }
        if onto == self.tip {
            preflight::check_run(self.snapshot, self.work)?;
        }
        let merged = match self.fault_of(task, head)? {
            Some(fault) => Err(fault),
            None => candidate::merge(self.store, self.snapshot, self.work, task, onto, head)?,
        };
        self.memo.0.borrow_mut().merges.insert((task, onto, head), merged.clone());
        Ok(merged)
    }
}

impl Repository for WorkRepository<'_> {
    fn branch_of(&self, task: TaskIx) -> Result<String> {
        self.work.branch_of(self.snapshot, task)
    }

    fn contains(&self, tip: Oid, commit: Oid) -> bool {
        self.repo().has(commit) && self.repo().contains(tip, commit)
    }

    fn tree_of(&self, commit: Oid) -> Result<Oid> {
        Ok(self.repo().commit(commit)?.tree)
    }

    fn parent_of(&self, commit: Oid) -> Result<Option<Oid>> {
        Ok(self.repo().commit(commit)?.parents.first().copied())
    }

    fn code_of(&self, commit: Oid) -> Result<Code> {
        code_of(self.repo(), self.snapshot, commit)
    }

    fn find(&self, head: Oid, merge: Option<&Merge>) -> Result<Presence> {
        // What a forge merged was confirmed with git when it was recorded, and its squashes have no mark of ours.
        if merge.is_some_and(|merge| merge.pull_request.is_some()) {
            return Ok(Presence::Merged(None));
        }
        let is_ancestor = self.contains(self.tip, head);
        if !is_ancestor && merge.is_none() && !self.squashes() {
            return Ok(Presence::Absent);
        }
        let Some(commit) = self.commit_that_brought(head) else {
            return Ok(if is_ancestor { Presence::Merged(None) } else { Presence::Absent });
        };
        let is_as_verified = Some(self.tree_of(self.tip)?) == merge.map(|merge| merge.tree);
        Ok(if !is_as_verified && self.is_reverted(commit)? {
            Presence::Reverted
        } else {
            Presence::Merged(Some(commit))
        })
    }

    fn was_recorded(&self, task: TaskIx, head: Oid) -> Result<bool> {
        let (plan, branch) = (&self.store.origin, self.snapshot.ledger_branch());
        let Some(tip) = self.snapshot.heads.get(branch) else { return Ok(false) };
        let pin = if self.snapshot.run.is_some() { Pin::Run } else { Pin::Default };
        plan.fetch(&Origin::wants(&self.snapshot.heads, [(branch, Some(pin))]))?;
        let path = ledger::path(&self.snapshot.id(task).key());
        let log = ["log", "-1", "--format=%H", "--full-history", &format!("-S{head}"), &tip.to_string(), "--", &path];
        Ok(!plan.repo.git().args(log).text()?.is_empty())
    }

    fn merge(&self, task: TaskIx, onto: Oid, head: Oid) -> Result<Result<Candidate, Fault>> {
        Ok(match self.draft(task, onto, head)? {
            Ok(draft) => draft.breach_of_scope(self.snapshot, task).map_or(Ok(draft.candidate), Err),
            Err(fault) => Err(fault),
        })
    }

    fn repeat(&self, task: TaskIx, onto: Oid, head: Oid, squash: bool) -> Result<Option<Oid>> {
        if !self.repo().has(head) {
            return Ok(None);
        }
        let merged = self.repo().merge_trees(onto, head)?;
        if !merged.conflicts.is_empty() {
            return Ok(None);
        }
        candidate::commit(self.snapshot, self.repo(), task, merged.tree, [onto, head], squash).map(Some)
    }

    fn commits_of(&self, merged: Oid) -> Result<Vec<Oid>> {
        let [onto, head] = self.repo().commit(merged)?.parents[..] else { return Ok(vec![merged]) };
        let list = self.repo().git().args(["rev-list", "--topo-order", "--reverse", &head.to_string(), "--not"]);
        let known = [Some(onto), self.work.heads.get(&self.work.default)].into_iter().flatten();
        let commits = list.args(known.map(|tip| tip.to_string())).text()?;
        Ok(commits.lines().filter_map(|commit| commit.parse().ok()).collect())
    }

    fn can_delete(&self, name: &str) -> Result<bool> {
        Ok(self.may_delete && !branch::is_checked_out_in_store(self.work, name)?)
    }

    fn is_tip_confirmed(&self) -> Result<bool> {
        Ok(self.work.origin().list()?.heads.get(&self.work.target) == Some(self.tip))
    }
}

/// Two commits that differ only in the ledger share one verification.
pub fn code_of(repo: &Repo, snapshot: &Snapshot, commit: Oid) -> Result<Code> {
    let tree = repo.commit(commit)?.tree;
    // A partial clone may lack the ledger's folder. The whole tree then stands for it, which only costs a verification.
    let code = repo.write_tree(Some(tree), [(ledger::DIR, None)]).unwrap_or(tree);
    let commands = json::value((&snapshot.policy.setup, &snapshot.policy.verify));
    Ok(Code(fingerprint(format!("{code} {commands}"))))
}
