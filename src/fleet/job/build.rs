//! One attempt of a builder or a fixer, and what comes of it.

use std::ops::ControlFlow;

use super::{Job, JobOutcome, said};
use crate::base::{Cause, Kind, Oid, Result, text};
use crate::fleet::attempt::Finished;
use crate::fleet::{Event, Role};
use crate::hygiene::excerpt;
use crate::model::answer::Conclusion;

use crate::model::Snapshot;
use crate::model::journal::fix;
use crate::model::record::HandoffEdit;
use crate::model::state::Stage;
use crate::model::state::TaskState;
use crate::ops;
use crate::ops::submit::SubmitRequest;
use crate::workspace::commit::{self, CommittedWork};
use crate::workspace::hand_on;
use crate::workspace::sync::conflicts_in;

impl Job<'_> {
    pub(super) fn build(&mut self, snapshot: &Snapshot, state: &TaskState<'_>) -> Result<Option<JobOutcome>> {
        if self.memory.no_change.is_some() {
            return self.review(snapshot, state);
        }
        let finished = match self.inherited.take().filter(|finished| finished.role != Role::Reviewer) {
            Some(finished) => finished,
            None => {
                if let Some(head) = self.memory.under_review.take() {
                    self.restore(head)?;
                }
                self.fleet.station.note_build_started(self.id);
                let is_fix = state.stage == Stage::ChangesRequested;
                self.memory.rejected_head =
                    state.record().and_then(|record| Some(record.submitted?.head)).filter(|_| is_fix);
                if let Some(head) = self.catch_up(state)? {
                    return self.submit(head, None);
                }
                let role = if is_fix { Role::Fixer } else { Role::Builder };
                let prompt = self.builder_prompt(snapshot, state)?;
                hand_on::offer(self.place().0)?;
                match self.run_agent(snapshot, state.task, role, &prompt)? {
                    ControlFlow::Continue(finished) => finished,
                    ControlFlow::Break(outcome) => return Ok(outcome),
                }
            }
        };
        self.conclude(snapshot, state, &finished)
    }

    /// Brings the base in where the merge found a fault, so that the agent meets it with no network.
    /// Returns the new head if that alone has dealt with everything.
    fn catch_up(&mut self, state: &TaskState<'_>) -> Result<Option<Oid>> {
        let (worktree, _) = self.place();
        let causes = || state.fixes.iter().map(|fix| fix.cause);
        if causes().all(|cause| cause == fix::Cause::Review)
            || commit::is_merging(worktree)
            || self.memory.went_wrong.is_some()
        {
            return Ok(None);
        }
        match self.with_retries(|| ops::sync::run(self.store, &self.holder())) {
            Ok(synced) => {
                Ok(synced.head.filter(|_| synced.changed && causes().all(|cause| cause == fix::Cause::Conflict)))
            }
            Err(error) if error.is_refusal() => {
                self.memory.conflicted = conflicts_in(worktree)?;
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn conclude(
        &mut self,
        snapshot: &Snapshot,
        state: &TaskState<'_>,
        finished: &Finished,
    ) -> Result<Option<JobOutcome>> {
        self.fleet.station.note_built(self.id);
        let report = match self.fleet.report_of(finished) {
            Ok(report) => report,
            Err(crash) => return self.fail(crash, Some(finished)),
        };
        if let Conclusion::Stuck(why) = &report.conclusion {
            self.note_outcome("stuck");
            let why = text::fold(if why.is_empty() { "the agent gave no reason" } else { why });
            let was_denied = !finished.account.denied.is_empty();
            return if was_denied { self.park_unless_common(why, finished) } else { self.park(&why) }.map(Some);
        }
        if let Conclusion::Question(question) = &report.conclusion {
            return self.ask_person(question, finished).map(Some);
        }
        let summary = said::summary(&report, finished);
        self.keep_summary(state, finished.role, &summary);
        let CommittedWork { head, has_commits, left_out } = match self.commit_work(snapshot, state.task, "", &summary) {
            Err(error) if error.is_refusal() => {
                return self.fail(format!("The work could not be committed: {error}"), Some(finished));
            }
            committed => committed?,
        };
        if self.needs_second_look(left_out)? {
            return Ok(None);
        }
        if has_commits && Some(head) != self.memory.rejected_head {
            if let Conclusion::Offer(offer) = &report.conclusion {
                let offer = said::screened(&text::fold(offer), 300);
                self.tell(Event::Warning {
                    message: format!("taken for an offer of more work, and not answered: {offer}"),
                });
            }
            self.note_outcome("submitted");
            let outcome = self.submit(head, Some(finished))?;
            if outcome.is_none() && self.memory.went_wrong.is_none() {
                self.vouch(snapshot, state.task, finished);
            }
            return Ok(outcome);
        }
        self.memory.news.summary = None;
        match report.conclusion {
            Conclusion::NoChange(why) => {
                self.note_outcome("found that no change is needed");
                self.memory.no_change = Some(excerpt(&why, 1000));
                Ok(None)
            }
            Conclusion::Offer(question) => self.ask_person(&question, finished).map(Some),
            _ => {
                let reason = "The agent made no change, and did not say that none is needed.";
                self.fail(format!("{reason}\n{}", said::last_words(finished)), Some(finished))
            }
        }
    }

    /// The first summary says what the work is. An attempt that only mends the work speaks of no more than that.
    fn keep_summary(&mut self, state: &TaskState<'_>, role: Role, summary: &str) {
        let is_recorded = state.record().is_some_and(|record| record.handoff.summary.is_some());
        let has_summary = self.memory.news.summary.is_some() || (role == Role::Fixer && is_recorded);
        if !has_summary && !summary.is_empty() {
            self.memory.news.summary = Some(summary.to_owned());
        }
    }

    /// Parks the task with the agent's question. Another attempt would only ask it again.
    fn ask_person(&mut self, question: &str, finished: &Finished) -> Result<JobOutcome> {
        self.note_outcome("asked a question");
        self.memory.news.question = Some(said::screened(question, 1000));
        self.park_unless_common(format!("The agent asks: {}", text::fold(question)), finished)
    }

    pub(super) fn submit(&mut self, head: Oid, finished: Option<&Finished>) -> Result<Option<JobOutcome>> {
        let inside = self.inside()?;
        let handoff = HandoffEdit { agents: self.memory.news.clone(), ..HandoffEdit::default() };
        let request = SubmitRequest { handoff, revision: Some(self.handle.revision), ..SubmitRequest::default() };
        let submit = || self.with_retries(|| ops::submit::run(&inside, &self.holder(), &request));
        // Somebody, a review bot perhaps, may have pushed to the branch.
        let submitted = submit().or_else(|error| {
            if error.is(&Cause::BranchMoved)
                && self.with_retries(|| ops::sync::run(self.store, &self.holder())).is_ok_and(|synced| synced.changed)
            {
                submit()
            } else {
                Err(error)
            }
        });
        match submitted {
            Ok(_) => {
                self.tell(Event::Submitted { head });
                self.memory.news = Default::default();
                (self.memory.went_wrong, self.memory.conflicted) = (None, Vec::new());
                self.memory.save(self.fleet, self.id).map(|()| None)
            }
            Err(error) if error.kind == Kind::Conflict => Ok(None),
            Err(error) if error.kind == Kind::Refused => {
                self.fail_to_submit(head, format!("The work could not be submitted: {error}"), finished)
            }
            // The host's words are a hook's output, so they stay out of the first line.
            Err(error) if error.is(&Cause::ContentRejected) => {
                self.fail_to_submit(head, format!("The host rejected what the commits hold.\n{error}"), finished)
            }
            // The triage tells a fault of this one branch from a rule against them all.
            Err(error) if error.is(&Cause::Denied) => {
                const REASON: &str = "The host denied the push of its branch.";
                let hint = error.hint.as_deref().unwrap_or_default();
                self.tell(Event::Failed { reason: format!("{}; {hint}", error.message) });
                self.suspect(Role::Builder, REASON, format!("{REASON}\n{error}")).map(Some)
            }
            Err(error) => Err(error),
        }
    }

    fn fail_to_submit(&mut self, head: Oid, reason: String, finished: Option<&Finished>) -> Result<Option<JobOutcome>> {
        let (snapshot, _) = self.read()?;
        commit::note_refused_push(self.place().0, head, &self.published(&snapshot)?.tips)?;
        self.fail(reason, finished)
    }
}
