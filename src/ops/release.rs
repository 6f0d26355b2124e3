//! Letting go of a claim without stranding its work.

use crate::base::{Error, Kind, Oid, Result};
use crate::exec;
use crate::git::Repo;
use crate::land::branch::check_hygiene;
use crate::local::{Binding, WorktreeProgress};
use crate::model::hold::{self, Holder, Update};
use crate::model::plan::Key;
use crate::model::record::{HandoffEdit, State};
use crate::model::{Caller, OwnItem, Snapshot, Transaction};
use crate::ops;
use crate::ops::publish::{Outgoing, note_published};
use crate::ops::worktree;
use crate::store::Store;
use crate::store::work::Work;
use crate::store::{FirstLook, View, Write, Written};
use crate::workspace::hand_on;
use crate::workspace::leftovers::uncommitted_work;

#[derive(Debug, Default)]
pub struct ReleaseRequest {
    pub item: OwnItem,
    /// It must have a note.
    pub handoff: HandoffEdit,
}

pub fn run(store: &Store, caller: &Caller, request: &ReleaseRequest) -> Result<Written> {
    if request.handoff.note.as_deref().is_none_or(|note| note.trim().is_empty()) {
        return Err(Error::usage("a release needs a note for the next worker")
            .hint("pass --note TEXT, saying where things stand"));
    }
    let update = Update { state: Some(State::Released), hours: None, handoff: request.handoff.clone() };
    release_or_block(store, &caller.holder(&request.item)?, &update, None)
}

/// Releases or blocks a claim, with the work of its worktree if this clone has one. `parked` leaves it for a person.
pub fn release_or_block(store: &Store, holder: &Holder, request: &Update, parked: Option<&str>) -> Result<Written> {
    if let Some((worktree, binding)) = find_worktree(store, holder)? {
        return Leaving::of(&worktree, &binding, request, parked)?.with_the_branch(store);
    }
    let write = Write::new((holder, request), View::Default).starting(FirstLook::Recall(vec![holder.id.clone()]));
    Ok(ops::commit(store, write, |snapshot| Ok((update(snapshot, holder, request, parked)?, ())))?.into_record())
}

/// Only the plan says which clone has a task's worktree. A claim that is known to have none is spared that read.
fn find_worktree(store: &Store, holder: &Holder) -> Result<Option<(Repo, Binding)>> {
    if let Some(found) = worktree::worktree_in(store, &store.settings.here, holder)? {
        return Ok(Some(found));
    }
    let has_none =
        |snapshot: &Snapshot| hold::fence(snapshot, holder).is_ok_and(|record| record.handoff.worktree.is_none());
    if store.recall(std::slice::from_ref(&holder.id)).as_ref().is_some_and(has_none) {
        return Ok(None);
    }
    let snapshot = store.read(&View::Default)?;
    // An owner can still release while the plan is invalid.
    let is_task = snapshot.plan().is_ok_and(|plan| plan.graph.resolve(&holder.id).is_ok());
    if is_task { worktree::of_claim(store, &snapshot, holder) } else { Ok(None) }
}

fn update(snapshot: &Snapshot, holder: &Holder, request: &Update, parked: Option<&str>) -> Result<Transaction> {
    let mut transaction = hold::update(snapshot, holder, request)?;
    if let Some(reason) = parked {
        transaction.records[0].record.parked = Some(reason.to_owned());
    }
    Ok(transaction)
}

/// A claim that is being let go, and what its worktree has.
pub struct Leaving<'a> {
    worktree: &'a Repo,
    branch: &'a str,
    holder: Holder,
    request: &'a Update,
    parked: Option<&'a str>,
    /// The branch's tip, if the claim has made commits that it has not pushed.
    head: Option<Oid>,
    is_dirty: bool,
}

impl<'a> Leaving<'a> {
    pub fn of(worktree: &'a Repo, binding: &'a Binding, request: &'a Update, parked: Option<&'a str>) -> Result<Self> {
        let progress = WorktreeProgress::read(worktree)?;
        let tip = worktree.ref_target(&format!("refs/heads/{}", binding.branch));
        let has_changes =
            progress.checked_out && (!uncommitted_work(worktree)?.is_empty() || worktree.ref_target("HEAD") != tip);
        let is_dirty = has_changes || (!progress.set_up && hand_on::is_awaited(worktree, binding)?);
        let head = tip.filter(|tip| Some(*tip) != progress.incorporated && Some(*tip) != progress.started_at);
        Ok(Self { worktree, branch: &binding.branch, holder: binding.into(), request, parked, head, is_dirty })
    }

    /// What does not go out is noted as unpushed on this host, so that other hosts do not take the task automatically
    /// and start it again.
    fn transaction(&self, snapshot: &Snapshot, is_unpushed: bool) -> Result<Transaction> {
        let mut transaction = update(snapshot, &self.holder, self.request, self.parked)?;
        let record = &mut transaction.records[0].record;
        record.handoff.unpushed = is_unpushed.then(exec::hostname);
        record.handoff.apply(&HandoffEdit { head: self.request.handoff.head.or(self.head), ..HandoffEdit::default() });
        // Work that went on after a submission is to be resumed, and not to wait for a review.
        record.submitted.take_if(|submitted| self.head.is_some_and(|head| head != submitted.head));
        Ok(transaction)
    }

    fn write(&self) -> Write<'static> {
        Write::new((&self.holder, self.request), View::RunOf(Key::of(&self.holder.id)))
    }

    /// All the work stays in this clone.
    pub fn without_the_branch(&self, store: &Store) -> Result<Written> {
        let is_unpushed = self.is_dirty || self.head.is_some();
        let write = self.write().starting(FirstLook::Recall(vec![self.holder.id.clone()]));
        Ok(ops::commit(store, write, |snapshot| Ok((self.transaction(snapshot, is_unpushed)?, ())))?.into_record())
    }

    /// The worktree's commits go out with the record, if they can.
    fn with_the_branch(&self, store: &Store) -> Result<Written> {
        if let Some(head) = self.head {
            let release = |snapshot: &Snapshot| self.transaction(snapshot, self.is_dirty);
            let prepare = |snapshot: &Snapshot| {
                // A release that will be refused uploads and pushes nothing.
                drop(release(snapshot)?);
                let base = hold::fence(snapshot, &self.holder)?.handoff.base;
                let work = Work::in_clone(store, snapshot, self.worktree.clone())?;
                if work.heads.get(self.branch) != Some(head) {
                    check_hygiene(store, snapshot, &work, head)?;
                }
                Outgoing::begin(store, snapshot, &work, self.branch, head, base)
            };
            let pushed = ops::prepare_and_commit(store, self.write(), prepare, |snapshot, outgoing| {
                Ok(outgoing.added_to(snapshot, release(snapshot)?).map(|transaction| (transaction, ())))
            });
            match pushed {
                Ok(committed) => {
                    note_published(store, self.worktree, head);
                    return Ok(committed.into_record());
                }
                Err(error) if may_go_without_the_branch(&error) => {
                    store.warn(format!("{} was not pushed, so its work stays on this host: {error}", self.branch));
                }
                Err(error) => return Err(error),
            }
        } else if self.is_dirty {
            store.warn(format!(
                "uncommitted changes stay in {}, and the record says so",
                self.worktree.workdir().unwrap_or(self.worktree.git_dir()).display()
            ));
        }
        self.without_the_branch(store)
    }
}

/// A rule or a hook turned the commits down, and nothing can still be on its way.
fn may_go_without_the_branch(error: &Error) -> bool {
    error.kind == Kind::Refused || error.is_denied()
}
