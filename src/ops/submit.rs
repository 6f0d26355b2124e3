//! `submit`: pushing a task's branch and putting its head up for review.

use serde::Serialize;

use super::publish::{Outgoing, note_published};
use super::worktree::{self, committed_head};
use crate::base::{Error, Oid, Result};
use crate::git::Repo;
use crate::land::branch::check_hygiene;
use crate::model::hold::{self, Holder};
use crate::model::plan::{Id, Key};
use crate::model::queue::message::{self, Draft};
use crate::model::record::HandoffEdit;
use crate::model::{Caller, OwnItem, Snapshot, Transaction, steer, submit};
use crate::ops;
use crate::store::work::Work;
use crate::store::{Store, View, Write, Written};
use crate::workspace::registry;

#[derive(Debug, Default)]
pub struct SubmitRequest {
    pub task: OwnItem,
    pub handoff: HandoffEdit,
    /// A message and its ID, to be stored with the submission or not at all.
    pub message: Option<(Draft, Id)>,
    /// How often the task had been steered when the work began. It is refused if that has happened again.
    pub revision: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct Submitted {
    #[serde(flatten)]
    pub written: Written,
    pub branch: String,
    pub head: Oid,
}

pub fn run(store: &Store, caller: &Caller, request: &SubmitRequest) -> Result<Submitted> {
    let holder = &caller.holder(&request.task)?;
    let decide = |snapshot: &Snapshot, branch: &str, head: Oid| -> Result<Transaction> {
        let handoff = HandoffEdit { branch: Some(branch.to_owned()), ..request.handoff.clone() };
        let mut transaction = submit::submit(snapshot, holder, head, &handoff)?;
        let id = snapshot.id(snapshot.plan()?.graph.resolve(&holder.id)?);
        steer::check_unsteered(snapshot, id, request.revision)?;
        if let Some((draft, message_id)) = &request.message {
            let (sending, _) = message::send(snapshot, caller, draft, message_id)?;
            assert!(transaction.join(sending), "a message has a journal entry of its own");
        }
        Ok(transaction)
    };
    let mut source = store.settings.here.clone();
    let prepare = |snapshot: &Snapshot| {
        let claim = hold::fence(snapshot, holder)?;
        let (repo, branch, head) = find_work(store, snapshot, holder)?;
        source = repo.clone();
        let work = Work::in_clone(store, snapshot, repo)?;
        if work.repo().contains(work.fetch(&[&work.default])?, head) {
            return Err(Error::refused(format!("{branch} has no commit that {} lacks", work.target))
                .hint("commit the work first; a task that needs no change ends with `git delivery close`"));
        }
        // A submission that will be refused uploads and pushes nothing.
        drop(decide(snapshot, &branch, head)?);
        check_hygiene(store, snapshot, &work, head)?;
        Outgoing::begin(store, snapshot, &work, &branch, head, claim.handoff.base)
    };
    let key = ("submit", holder, &request.handoff, store.settings.here.ref_target("HEAD"));
    let write = Write::new(key, View::RunOf(Key::of(&holder.id)));
    let committed = ops::prepare_and_commit(store, write, prepare, |snapshot, outgoing| {
        let transaction = outgoing.added_to(snapshot, decide(snapshot, &outgoing.branch, outgoing.head)?);
        Ok(transaction.map(|transaction| (transaction, (outgoing.branch.clone(), outgoing.head))))
    })?;
    let (branch, head) = committed.value.clone();
    if let Some((worktree, _)) = worktree::worktree_in(store, &source, holder)? {
        note_published(store, &worktree, head);
    }
    Ok(Submitted { written: committed.into_record(), branch, head })
}

/// The worktree, branch and head to submit: those of the claim's own worktree, else the task's branch in its clone.
fn find_work(store: &Store, snapshot: &Snapshot, holder: &Holder) -> Result<(Repo, String, Oid)> {
    if let Some((worktree, binding)) = worktree::of_claim(store, snapshot, holder)? {
        let head = committed_head(&worktree, &binding.branch)?;
        return Ok((worktree, binding.branch, head));
    }
    let task = snapshot.plan()?.graph.resolve(&holder.id)?;
    let work = Work::of(store, snapshot, task)?;
    let (repo, branch) = (work.repo().clone(), work.branch_of(snapshot, task)?);
    let head = match registry::checkouts_of(&repo, &branch)?.first() {
        Some(path) => committed_head(&Repo::open(path)?, &branch)?,
        None => repo.ref_target(&format!("refs/heads/{branch}")).ok_or_else(|| {
            Error::refused(format!("this clone has no branch {branch}")).hint(format!(
                "run `git delivery start {}`, or name the branch with `git delivery update --branch`",
                holder.id
            ))
        })?,
    };
    Ok((repo, branch, head))
}
