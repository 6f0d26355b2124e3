//! Moving branches together with what the records say of them.
//!
//! A branch of the plan repository moves in the records' own push. One of a separate repository cannot, so it moves
//! first: a record must never name a commit that nobody else can fetch.

use std::sync::Arc;

use crate::base::{Cause, Error, Oid, Result};
use crate::git::Repo;
use crate::land::branch::move_branch;
use crate::land::foreign;
use crate::local::WorktreeProgress;
use crate::model::plan::Policy;
use crate::model::{BranchWrite, Snapshot, Transaction};
use crate::store::Store;
use crate::store::work::Work;

/// The moves that are left for the records' push.
#[derive(Default)]
pub(super) struct Moves(Vec<BranchWrite>);

impl Moves {
    /// Keeps `write` for the records' push, or in a separate repository makes it now. False if that lost a race.
    pub fn begin(&mut self, store: &Store, snapshot: &Snapshot, work: &Work<'_>, write: BranchWrite) -> Result<bool> {
        match &work.separate {
            Some(origin) => Ok(write.base == write.expect || move_branch(store, origin, snapshot, &write)?),
            None => {
                self.0.push(BranchWrite { first: true, ..write });
                Ok(true)
            }
        }
    }

    /// `transaction` with the moves in it. `None` if somebody else has moved one of the branches since.
    pub fn added_to(&self, snapshot: &Snapshot, mut transaction: Transaction) -> Option<Transaction> {
        if self.0.iter().any(|write| snapshot.heads.get(&write.branch) != write.expect) {
            return None;
        }
        transaction.branches.extend(self.0.iter().filter(|write| write.base != write.expect).cloned());
        Some(transaction)
    }
}

/// A task's commits on their way to the remote.
pub(super) struct Outgoing {
    pub branch: String,
    pub head: Oid,
    /// For the handoff.
    base: Option<Oid>,
    moves: Moves,
    /// The policy whose rules the commits have passed.
    policy: Arc<Policy>,
}

impl Outgoing {
    /// Begins to make `head` the tip of `branch`. Its commits must have passed `check_hygiene` on `snapshot`.
    pub fn begin(
        store: &Store,
        snapshot: &Snapshot,
        work: &Work<'_>,
        branch: &str,
        head: Oid,
        recorded_base: Option<Oid>,
    ) -> Result<Self> {
        let (repo, tip) = (work.repo(), work.heads.get(branch));
        // Only what this worktree has taken in may be replaced, however fresh the listing is.
        let WorktreeProgress { incorporated, base, .. } = WorktreeProgress::read(repo)?;
        let is_taken_in = |tip: Oid| Some(tip) == incorporated || (repo.has(tip) && repo.contains(head, tip));
        let mut moves = Moves::default();
        if tip.is_none_or(is_taken_in)
            && moves.begin(store, snapshot, work, BranchWrite::moving(branch, tip, Some(head)))?
        {
            let base = foreign::base_of(repo, base.into_iter().chain(recorded_base), head, work.fetch(&[])?);
            return Ok(Self { branch: branch.to_owned(), head, base, moves, policy: snapshot.policy.clone() });
        }
        Err(Error::refused(format!(
            "{} has commits that this worktree has not taken in",
            work.origin().describe(branch)
        ))
        .hint("merge them with `git delivery sync`")
        .cause(Cause::BranchMoved))
    }

    /// `transaction`, whose first record is the claim, with the branch in it. `None` if the branch or the rules for
    /// commits have changed since.
    pub fn added_to(&self, snapshot: &Snapshot, mut transaction: Transaction) -> Option<Transaction> {
        transaction.records[0].record.handoff.base = self.base;
        self.moves.added_to(snapshot, transaction).filter(|_| snapshot.policy.hygiene == self.policy.hygiene)
    }
}

/// The push has landed, so a failure to note that in the worktree is only a warning.
pub(super) fn note_published(store: &Store, worktree: &Repo, head: Oid) {
    WorktreeProgress::update(worktree, |progress| progress.incorporated = Some(head))
        .unwrap_or_else(|error| store.warn(error.message));
}
