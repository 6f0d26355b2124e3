//! What every push of code has in common.

use crate::base::{Oid, Result};
use crate::hygiene::{self, Range};
use crate::model::{BranchWrite, Snapshot, Transaction};
use crate::store::work::Work;
use crate::store::{Origin, Store, View, Write};
use crate::workspace::pointers;
use crate::workspace::registry;

/// Judges the commits of `head` that are not on the target already. It refuses those that break the hygiene rules or
/// point at what nobody else can fetch, and uploads the LFS content of the rest.
pub fn check_hygiene(store: &Store, snapshot: &Snapshot, work: &Work<'_>, head: Oid) -> Result<()> {
    let known = [work.heads.get(&work.default), Some(work.fetch(&[&work.default])?)];
    check_range(store, snapshot, work, &Range::new(head, known.into_iter().flatten()))
}

/// [`check_hygiene`] for any commits.
pub(super) fn check_range(store: &Store, snapshot: &Snapshot, work: &Work<'_>, range: &Range) -> Result<()> {
    let warnings = hygiene::check_outgoing(work.repo(), range, &snapshot.policy)?.into_result()?;
    pointers::check(work.origin(), range)?;
    warnings.iter().for_each(|warning| store.warn(warning.to_string()));
    Ok(())
}

/// One compare-and-swap of a branch. False if it was neither where `write` expects nor already at its goal.
pub fn move_branch(store: &Store, origin: &Origin, snapshot: &Snapshot, write: &BranchWrite) -> Result<bool> {
    let request =
        Write { origin: Some(origin), ..Write::new((&write.branch, write.expect, write.base), View::Default) }
            .starting(snapshot.clone().into());
    let mut is_first = true;
    let committed = store.commit(request, |_| {
        let tip = if std::mem::take(&mut is_first) { write.expect } else { origin.list()?.heads.get(&write.branch) };
        let branches = if tip == write.expect { vec![write.clone()] } else { Vec::new() };
        Ok((Transaction { branches, ..Transaction::default() }, tip == write.expect || tip == write.base))
    })?;
    Ok(committed.value)
}

/// Deletes merged branches of a separate repository. Their heads are on the target, so one that stays is only clutter.
pub fn delete_spent(store: &Store, work: &Work<'_>, snapshot: &Snapshot, deletions: &[BranchWrite]) {
    for deletion in deletions {
        let _ = move_branch(store, work.origin(), snapshot, deletion);
    }
}

/// In the embedded store, a branch that is checked out is left for `retire` to delete.
pub fn is_checked_out_in_store(work: &Work<'_>, branch: &str) -> Result<bool> {
    Ok(work.origin().remote.is_none() && !registry::checkouts_of(work.repo(), branch)?.is_empty())
}
