//! A run's bases, and what syncing, aborting and promoting it have in common.

use super::candidate::squash_mark;
use super::outcome::resulting_plan;
use super::settle::settle_merge;
use crate::base::{Error, Oid, Result, text};
use crate::git::MergedTree;
use crate::model::journal::run::{Run, RunState};
use crate::model::plan::{Id, ledger};
use crate::model::{Snapshot, Transaction, run};
use crate::store::work::Work;
use crate::store::{Store, View, Write};

const RESOLVE_IN_SYNC: &str = "run `git delivery run sync`, which leaves it in a worktree to resolve";

/// The repositories in which a run has a base: the work repository, then the plan's if that is another.
pub fn bases<'a>(store: &'a Store, snapshot: &Snapshot, repository: &Id, base: &str) -> Result<Vec<Work<'a>>> {
    let work = Work::in_repository(store, snapshot, repository)?;
    let plan =
        work.separate.is_some().then(|| Work::in_clone(store, snapshot, store.settings.plan.clone())).transpose()?;
    Ok([Some(work), plan].into_iter().flatten().map(|work| Work { target: base.to_owned(), ..work }).collect())
}

/// What the base of `work` moves to when it takes in the default branch, with the plan validated.
pub fn merge_into_base(store: &Store, snapshot: &Snapshot, work: &Work<'_>, message: &str) -> Result<Oid> {
    let (repo, (base, default)) = (work.repo(), work.tips()?);
    if repo.contains(base, default) {
        return Ok(base);
    }
    let commit = if repo.contains(default, base) {
        default
    } else {
        let tree = clean_merge(store, snapshot, work, [base, default], RESOLVE_IN_SYNC)?;
        repo.write_commit(tree, &[base, default], &format!("{message}\n"))?
    };
    resulting_plan(store, snapshot, work.origin(), base, commit, false).map(|_| commit)
}

/// What the default branch moves to when it takes in the base of `work`, with the plan validated. If `upstream` is a
/// [stand-in](super::rewritten::upstream), that is one commit and no merge.
pub fn merge_into_default(
    store: &Store,
    snapshot: &Snapshot,
    work: &Work<'_>,
    upstream: Oid,
    message: &str,
) -> Result<Oid> {
    let (repo, (base, default)) = (work.repo(), work.tips()?);
    if repo.contains(upstream, base) {
        return Ok(default);
    }
    let commit = if upstream == default {
        let tree = clean_merge(store, snapshot, work, [default, base], RESOLVE_IN_SYNC)?;
        repo.write_commit(tree, &[default, base], &format!("{message}\n"))?
    } else {
        let hint = format!(
            "{} has dropped commits that this work builds on; take the task out with `git delivery revert ID`, \
             or keep those commits too with `git delivery run sync`",
            work.default
        );
        let tree = clean_merge(store, snapshot, work, [upstream, base], &hint)?;
        if tree == repo.commit(default)?.tree {
            return Ok(default);
        }
        repo.write_commit(tree, &[default], &format!("{message}\n\n{}\n", squash_mark(base)))?
    };
    resulting_plan(store, snapshot, work.origin(), default, commit, true).map(|_| commit)
}

/// The merged tree of `tips`. `hint` is for a conflict in the run's code; one in a separate plan is resolved by hand.
fn clean_merge(store: &Store, snapshot: &Snapshot, work: &Work<'_>, tips: [Oid; 2], hint: &str) -> Result<Oid> {
    let MergedTree { tree, conflicts } = merge_settling_ledger(work, tips)?;
    if conflicts.is_empty() {
        return Ok(tree);
    }
    let (base, default) = (&work.target, &work.default);
    let error = Error::conflict(format!("{base} and {default} have a conflict in {}", text::list(conflicts)));
    if snapshot.run.as_ref().is_some_and(|run| is_work_of(store, snapshot, run, work)) {
        return Err(error.hint(hint));
    }
    let clone = work.repo().primary().display();
    Err(error.hint(format!(
        "merge {default} into {base} by hand in {clone} and push that, then run `git delivery run sync`"
    )))
}

/// Whether `work` is the repository that has the run's code, and not only its ledger.
fn is_work_of(store: &Store, snapshot: &Snapshot, run: &Run, work: &Work<'_>) -> bool {
    let code = snapshot.plan().and_then(|plan| store.settings.work(&plan.graph, &run.repository));
    code.is_ok_and(|code| code.is_same_clone(work.repo()))
}

/// Git's merge of a base and its default branch, in either order, with no conflict left in the ledger.
pub fn merge_settling_ledger(work: &Work<'_>, [ours, theirs]: [Oid; 2]) -> Result<MergedTree> {
    let (repo, (base, default)) = (work.repo(), work.tips()?);
    let merged = repo.merge_trees(ours, theirs)?;
    // Where both sides changed a task's ledger file, the default branch's version wins if it stands or was deleted.
    let (records, conflicts): (Vec<String>, Vec<String>) =
        merged.conflicts.into_iter().partition(|path| work.separate.is_none() && ledger::contains(path));
    let winner = |path: &String| match work.origin().file(repo, default, path)? {
        Some(file) if ledger::stands(&ledger::parse(&file)) => Ok(Some(file)),
        file => Ok(work.origin().file(repo, base, path)?.filter(|_| file.is_some())),
    };
    let files: Vec<Option<Vec<u8>>> = records.iter().map(winner).collect::<Result<_>>()?;
    let files = records.iter().zip(&files).map(|(path, file)| (path.as_str(), file.as_deref()));
    Ok(MergedTree { tree: repo.write_tree(Some(merged.tree), files)?, conflicts })
}

/// Moves a run out of `open`, once no merge into it is pending.
pub fn close_run(
    store: &Store,
    name: &Id,
    state: RunState,
    subject: &str,
    check: impl Fn(&Snapshot, &Run) -> Result<()>,
) -> Result<Run> {
    loop {
        let committed = store.commit(Write::new((name, state), View::Run(name.clone())), |snapshot| {
            let run = require(snapshot, &[RunState::Open, RunState::Promoting, state])?;
            check(snapshot, run)?;
            let (pending, closed) = (run::pending_merges(snapshot, run), Run { state, ..run.clone() });
            let transaction = if pending.is_empty() {
                run::change(snapshot, &closed, subject.to_owned())?
            } else {
                Transaction::default()
            };
            Ok((transaction, (closed, pending)))
        })?;
        match committed.value {
            (closed, pending) if pending.is_empty() => return Ok(closed),
            (_, pending) => pending.iter().try_for_each(|task| settle_merge(store, task).map(drop))?,
        }
    }
}

pub fn is_half_promoted(store: &Store, snapshot: &Snapshot, run: &Run) -> Result<bool> {
    let work = bases(store, snapshot, &run.repository, &run.base)?.swap_remove(0);
    if work.heads.get(&work.default).is_none() {
        return Ok(false);
    }
    let (base, default) = work.tips()?;
    Ok(base != run.fork_point && work.repo().contains(default, base))
}

impl Work<'_> {
    /// The tips of the target and of the default branch, fetched.
    pub fn tips(&self) -> Result<(Oid, Oid)> {
        let base = self.fetch(&[&self.default])?;
        let gone = || {
            let hint = match self.origin().remote {
                Some(_) => "name the default branch with `git config delivery.branch NAME`".to_owned(),
                None => format!("make it again with `git branch {}`", text::shell_quote(&self.default)),
            };
            Error::invalid(format!("there is no branch {}", self.origin().describe(&self.default))).hint(hint)
        };
        Ok((base, self.heads.get(&self.default).ok_or_else(gone)?))
    }
}

/// The view's run, if it is in one of `states`.
pub fn require<'a>(snapshot: &'a Snapshot, states: &[RunState]) -> Result<&'a Run> {
    snapshot.journal()?;
    let run = snapshot.run.as_ref().expect("the view names a run, and the journal is readable");
    if states.contains(&run.state) {
        Ok(run)
    } else {
        Err(Error::refused(format!("the run {} is {}", run.name, run.state))
            .hint(format!("see `git delivery run status {}`", run.name)))
    }
}
