//! What a job asks of its worktree. The decisions are in [`crate::workspace`].

use super::Job;
use crate::base::{Oid, Result, text};
use crate::fleet::Event;
use crate::local::WorktreeProgress;
use crate::model::Snapshot;
use crate::model::plan::TaskIx;
use crate::store::work::Work;
use crate::workspace::commit::{self, CommittedWork, LeftOut, Published, WorkCommit, is_merging};
use crate::workspace::restore::Altered;
use crate::workspace::{hand_on, restore};

impl Job<'_> {
    /// The fetched tip of the run's base.
    pub(super) fn target(&self, snapshot: &Snapshot) -> Result<Oid> {
        self.with_retries(|| Work::in_clone(self.store, snapshot, self.place().0.clone())?.fetch(&[]))
    }

    pub(super) fn published(&self, snapshot: &Snapshot) -> Result<Published> {
        let (worktree, binding) = self.place();
        self.with_retries(|| {
            commit::published(&Work::in_clone(self.store, snapshot, worktree.clone())?, worktree, &binding.branch)
        })
    }

    /// Commits the agent's work, with `prefix` before the task's title. A refusal is for the agent to put right.
    pub(super) fn commit_work(
        &self,
        snapshot: &Snapshot,
        task: TaskIx,
        prefix: &str,
        body: &str,
    ) -> Result<CommittedWork> {
        let (worktree, binding) = self.place();
        let graph = &snapshot.plan()?.graph;
        let mut published = self.published(snapshot)?;
        if !published.accounts_for(worktree) {
            published = self.published(&self.read()?.0)?;
        }
        let subject = if is_merging(worktree) {
            format!("Merge {} into {}", self.fleet.run.base, binding.branch)
        } else {
            format!("{prefix}{}", graph.title(task))
        };
        let commit = WorkCommit {
            worktree,
            branch: &binding.branch,
            task: self.id,
            subject: &subject,
            body,
            policy: &snapshot.policy,
            named_files: graph.named_files(task),
            target: published.target,
            published: published.tips,
            conflicted: &self.memory.conflicted,
        };
        let committed = commit.run()?;
        hand_on::withdraw(worktree)?;
        let news = committed.left_out.iter().filter(|file| !self.memory.left_out.contains(file));
        let news: Vec<String> = news.filter_map(LeftOut::notice).collect();
        if !news.is_empty() {
            self.tell(Event::Warning { message: format!("left out of its commit: {}", text::list(news)) });
        }
        Ok(committed)
    }

    /// Remembers what was left out, for the next prompt. True if the builder should look at it before the review,
    /// which is no failed attempt and so never happens twice in a row.
    pub(super) fn needs_second_look(&mut self, mut left_out: Vec<LeftOut>) -> Result<bool> {
        left_out.retain(|file| file.notice().is_some());
        let known: std::collections::HashSet<&str> = self.memory.left_out.iter().map(|file| &*file.path).collect();
        let has_news = left_out.iter().any(|file| file.why.is_doubtful() && !known.contains(&*file.path));
        self.memory.is_second_look = has_news && !self.memory.is_second_look;
        self.memory.left_out = left_out;
        self.memory.save(self.fleet, self.id)?;
        Ok(self.memory.is_second_look)
    }

    /// Makes unfinished work fit to be pushed with a release. What a reviewer or a half-resolved merge left is not work.
    pub(super) fn keep_work(&self, snapshot: &Snapshot, task: TaskIx) -> Result<()> {
        let (worktree, _) = self.place();
        if !WorktreeProgress::read(worktree)?.set_up {
            return Ok(());
        }
        if let Some(head) = self.memory.under_review {
            return self.restore(head);
        }
        hand_on::offer(worktree)?;
        match (self.commit_work(snapshot, task, "Unfinished: ", ""), worktree.ref_target("HEAD")) {
            (Err(error), Some(head)) if error.is_refusal() && is_merging(worktree) => self.restore(head),
            (committed, _) => committed.map(drop),
        }
    }

    /// Puts the worktree back to exactly `head` on its branch, saving any other work under a ref.
    pub(super) fn restore(&self, head: Oid) -> Result<()> {
        let (worktree, binding) = self.place();
        self.tell_if_saved(head, restore::restore(worktree, binding.into(), head)?);
        Ok(())
    }

    /// Leaves `head` in the worktree, and nothing beside it.
    pub(super) fn begin_review(&mut self, head: Oid) -> Result<()> {
        self.restore(head)?;
        // Noted first, so that a fleet that is killed here brings the files back.
        self.memory.under_review = Some(head);
        self.memory.asked_of_reviewer = self.asked;
        self.memory.save(self.fleet, self.id)?;
        restore::begin_review(self.place().0)
    }

    /// Cleans up after a reviewer, and says what it changed of the work itself.
    pub(super) fn end_review(&self, head: Oid) -> Result<Option<Altered>> {
        let (worktree, binding) = self.place();
        let altered = restore::end_review(worktree, binding.into(), head)?;
        self.tell_if_saved(head, altered.as_ref().map(|altered| altered.saved.clone()));
        Ok(altered)
    }

    fn tell_if_saved(&self, head: Oid, saved: Option<String>) {
        if let Some(saved) = saved {
            let message = format!("its worktree is put back to {}; what was in it is saved as {saved}", head.short());
            self.tell(Event::Warning { message });
        }
    }
}
