//! Counting the attempts that fail, and parking a task once it is clear that they are its own fault.
//!
//! A reason has a first line that stands alone and may be stored. Any further lines are output, which stays here.

use std::time::{Duration, Instant};

use super::{Job, JobOutcome, MAX_FAILURES};
use crate::base::{Result, Span, text};
use crate::exec::{self, Ending};
use crate::fleet::attempt::Finished;
use crate::fleet::triage::{AgentRole, Fate, Suspect};
use crate::fleet::{Event, Phase, Role};
use crate::hygiene::excerpt;
use crate::model::Snapshot;
use crate::model::plan::TaskIx;

/// An agent that fails sooner than this has probably not even begun, whatever its last words were.
const AT_ONCE: Duration = Duration::from_secs(60);

impl Job<'_> {
    /// Says in the record how the latest attempt turned out.
    pub(super) fn note_outcome(&mut self, outcome: &str) {
        if let Some(attempt) = self.memory.news.attempts.last_mut() {
            attempt.outcome = excerpt(outcome.lines().next().unwrap_or_default(), 200);
        }
    }

    /// Counts a failed attempt. A reviewer's failures are counted apart, so that they cost the builder nothing.
    pub(super) fn fail(&mut self, reason: String, finished: Option<&Finished>) -> Result<Option<JobOutcome>> {
        let headline = reason.lines().next().unwrap_or_default().to_owned();
        let last_words = reason.lines().skip(1).last().unwrap_or_default().to_owned();
        self.tell(Event::Failed { reason: format!("{headline} {last_words}").trim_end().to_owned() });
        if finished.is_some() {
            self.note_outcome(&format!("failed: {headline}"));
        }
        let role = finished.map_or(Role::Builder, |finished| finished.role);
        let failures = if role == Role::Reviewer {
            self.memory.review_went_wrong = Some(headline.clone());
            &mut self.memory.review_failures
        } else {
            self.memory.went_wrong = Some(reason);
            &mut self.memory.failures
        };
        *failures += 1;
        let failures = *failures;
        self.memory.save(self.fleet, self.id)?;
        let is_capped = finished.is_some_and(Finished::is_capped);
        if failures < MAX_FAILURES && !is_capped {
            return Ok(None);
        }
        let attempts = text::count(failures as usize, "failed attempt");
        let reason = format!("{attempts} on {}. {headline}\n{last_words}", exec::hostname());
        if is_capped {
            return self.park(&reason).map(Some);
        }
        let has_crashed_late =
            finished.is_some_and(|finished| matches!(finished.ending, Ending::Exited(1..)) && finished.took >= AT_ONCE);
        let cause = if has_crashed_late { format!("{headline}{last_words}") } else { headline };
        self.suspect(role, &cause, reason).map(Some)
    }

    /// The agent has done its part well on this task.
    pub(super) fn vouch(&self, snapshot: &Snapshot, task: TaskIx, finished: &Finished) {
        let agent_role = AgentRole::new(self.agent(snapshot, task, finished.role), finished.role);
        let began = finished.seen.checked_sub(finished.took).unwrap_or(finished.seen);
        self.fleet.triage.vouch_for(agent_role, began);
    }

    /// Waits, still holding the claim, for the triage to say whether the task is at fault, and parks it if so.
    pub(super) fn suspect(&mut self, role: Role, cause: &str, reason: String) -> Result<JobOutcome> {
        let (snapshot, task) = self.read()?;
        // Names and numbers differ from task to task even when the cause is the same.
        let is_particular =
            |word: &str| word.contains(|c: char| c.is_ascii_digit()) || word.eq_ignore_ascii_case(self.id.as_str());
        let likeness =
            cause.split(|c: char| c.is_whitespace() || "/:`".contains(c)).filter(|word| !is_particular(word)).collect();
        let agent_role = AgentRole::new(self.agent(&snapshot, task, role), role);
        self.await_ruling(Suspect { agent_role, likeness, reason, since: Instant::now(), until: None })
    }

    /// Parks a task whose agent wants a person, unless it says just the same on task after task, as one does that may
    /// not write. A person should hear of a real question soon, so the task waits only briefly for others like it.
    pub(super) fn park_unless_common(&mut self, reason: String, finished: &Finished) -> Result<JobOutcome> {
        let (snapshot, task) = self.read()?;
        let agent_role = AgentRole::new(self.agent(&snapshot, task, finished.role), finished.role);
        if self.fleet.triage.is_proven(&agent_role) && finished.took >= AT_ONCE {
            return self.park(&reason);
        }
        let likeness = finished.account.denied.first().unwrap_or(&reason).clone();
        let wait = Span(3 * finished.took.as_secs() as i64).clamp(Span(10), Span(300));
        self.await_ruling(Suspect {
            agent_role,
            likeness,
            reason,
            since: Instant::now(),
            until: Some(exec::now() + wait),
        })
    }

    fn await_ruling(&mut self, suspect: Suspect) -> Result<JobOutcome> {
        let reason = suspect.reason.clone();
        self.fleet.triage.suspect(self.id, suspect);
        self.tell(Event::Stage { stage: Phase::Waiting });
        self.free_slot()?;
        self.fleet.station.forget(self.id);
        let excuse = loop {
            match self.fleet.triage.fate(self.id, exec::now()) {
                Some(Fate::Park) => return self.park(&reason),
                Some(Fate::Release) => break "the run's base fails its own checks",
                None if self.fleet.is_stopping() => break "the fleet stopped",
                None => {}
            }
            if self.handle.is_interrupted() {
                self.fleet.triage.withdraw(self.id);
            }
            std::thread::sleep(Duration::from_millis(50));
        };
        // The task may not be at fault, so it starts afresh.
        self.memory.forgive();
        self.memory.save(self.fleet, self.id)?;
        self.leave(excuse).map(|()| JobOutcome::Done)
    }
}
