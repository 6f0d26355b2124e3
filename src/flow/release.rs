//! Letting go of a claim without stranding its work.

use super::Session;
use crate::base::{Error, Kind, Result};
use crate::git::Repo;
use crate::local::{Binding, Progress};
use crate::plan::Key;
use crate::process;
use crate::record::{HandoffEdit, State};
use crate::rules::hold::{self, Holder, Update};
use crate::rules::{BranchWrite, Snapshot, Transaction};
use crate::store::{Start, View, Write, Written};

impl Session {
    /// Where this clone has the task's worktree, its commits go out with the record. What cannot go is noted as
    /// unpushed on this host, so that other hosts do not take the task automatically and start it again.
    pub fn release(&self, holder: &Holder, handoff: HandoffEdit) -> Result<Written> {
        let request = Update { state: Some(State::Released), hours: None, handoff };
        let Some((worktree, binding)) = self.worktree_of(holder)? else { return self.update(holder, &request) };
        let head = worktree.ref_target(&format!("refs/heads/{}", binding.branch));
        let is_dirty = !worktree.changes()?.is_empty() || worktree.ref_target("HEAD") != head;
        let progress = Progress::read(&worktree)?;
        let new_head = head.filter(|head| Some(*head) != progress.incorporated && Some(*head) != progress.started_at);
        let release = |snapshot: &Snapshot, is_unpushed: bool| -> Result<Transaction> {
            let mut transaction = hold::update(snapshot, holder, &request)?;
            let handoff = &mut transaction.records[0].record.handoff;
            handoff.unpushed = is_unpushed.then(process::hostname);
            handoff.head = request.handoff.head.or(new_head).map(|head| head.to_string()).or(handoff.head.take());
            Ok(transaction)
        };
        let write = || Write::new((holder, &request), View::Default);
        // With no remote, every worktree already shares the branch.
        let is_shared = worktree.is_same_clone(&self.store.origin.repo) && self.store.origin.remote.is_none();
        let mut is_unpushed = is_dirty;
        if let Some(head) = new_head.filter(|_| !is_shared) {
            match self.push_work(&worktree, &binding, head, write(), |snapshot| release(snapshot, is_dirty)) {
                Ok(written) => return Ok(written),
                Err(error) if error.kind == Kind::Refused || error.message.ends_with("nothing was written") => {
                    self.store.warn(format!(
                        "{} was not pushed, so its work stays on this host: {}",
                        binding.branch, error.message
                    ));
                    is_unpushed = true;
                }
                Err(error) => return Err(error),
            }
        }
        let write = write().starting(Start::Recall(vec![holder.id.clone()]));
        Ok(self.commit(write, |snapshot| Ok((release(snapshot, is_unpushed)?, ())))?.into_record())
    }

    /// The worktree that is bound to exactly this claim: the one we stand in, or another of its clone.
    pub fn worktree_of(&self, holder: &Holder) -> Result<Option<(Repo, Binding)>> {
        let is_its = |binding: &Binding| {
            binding.id.key() == Key::of(&holder.id) && binding.worker == holder.worker && binding.epoch == holder.epoch
        };
        if let Some(binding) = self.binding().filter(|binding| is_its(binding)) {
            return Ok(Some((self.settings().here.clone(), binding.clone())));
        }
        let found = Binding::all(&self.settings().here)?.into_iter().find(|(_, binding)| is_its(binding));
        found.map(|(path, binding)| Ok((Repo::open(&path)?, binding))).transpose()
    }

    /// Publishes `head` on the task's branch together with what `rule` writes to its claim: in one push where the
    /// repository is the same, else the branch first.
    pub(super) fn push_work(
        &self,
        worktree: &Repo,
        binding: &Binding,
        head: crate::base::Oid,
        write: Write<'_>,
        rule: impl Fn(&Snapshot) -> Result<Transaction>,
    ) -> Result<Written> {
        let (branch, incorporated) = (&binding.branch, Progress::read(worktree)?.incorporated);
        let committed = self.commit(write, |snapshot| {
            let mut transaction = rule(snapshot)?;
            let work = self.work_at(snapshot, worktree.clone())?;
            let tip = work.heads.get(branch);
            // Only what this worktree has taken in may be replaced, however the remote's branch looks now.
            let is_known = |tip| Some(tip) == incorporated || (worktree.has(tip) && worktree.contains(head, tip));
            if tip.is_some_and(|tip| !is_known(tip)) {
                return Err(Error::refused(format!(
                    "{} has commits that this worktree has not taken in",
                    work.origin().describe(branch)
                ))
                .hint("merge them with `git delivery sync`"));
            }
            if tip != Some(head) {
                self.check_commits(snapshot, &work, head)?;
                let push = BranchWrite { first: true, ..BranchWrite::moving(branch, tip, Some(head)) };
                match &work.separate {
                    None => transaction.branches.push(push),
                    Some(origin) => {
                        let moved = || {
                            Error::conflict(format!("{} moved while it was being pushed", origin.describe(branch)))
                                .hint("run `git delivery sync`")
                        };
                        if !self.move_branch(origin, snapshot, push)? {
                            return Err(moved());
                        }
                    }
                }
            }
            Ok((transaction, ()))
        })?;
        Progress::update(worktree, |progress| progress.incorporated = Some(head))?;
        Ok(committed.into_record())
    }

    /// One compare-and-swap of a branch in a work repository. False if the branch was no longer where `write` expects.
    pub(super) fn move_branch(
        &self,
        origin: &crate::store::Origin,
        snapshot: &Snapshot,
        write: BranchWrite,
    ) -> Result<bool> {
        let request =
            Write { origin: Some(origin), ..Write::new(&write, View::Default) }.starting(snapshot.clone().into());
        let mut is_first = true;
        let committed = self.store.commit(request, |_| {
            let tip =
                if std::mem::take(&mut is_first) { write.expect } else { origin.list()?.heads.get(&write.branch) };
            let branches = if tip == write.expect { vec![write.clone()] } else { Vec::new() };
            Ok((Transaction { branches, ..Transaction::default() }, tip == write.expect || tip == write.base))
        })?;
        Ok(committed.value)
    }

    pub(super) fn check_commits(&self, _: &Snapshot, _: &super::work::Work<'_>, _: crate::base::Oid) -> Result<()> {
        Ok(())
    }
}
