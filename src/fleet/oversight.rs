//! What a fleet allows any of its agents, and how it reads an attempt's end, whether the work is a task or a sync.

use super::attempt::Finished;
use super::{Event, Fleet, Role};
use crate::agent::{Access, Agent, ApiFault, ApiFaultKind};
use crate::base::{Result, Span, text};
use crate::exec::{self, Ending};
use crate::git::Repo;
use crate::hygiene::mask_secrets;
use crate::local;
use crate::model::answer::{BuilderReport, Conclusion, Decision};
use crate::model::plan::Policy;
use crate::workspace::commands::log_tail;
use crate::workspace::restore::Altered;

/// A built-in agent has an event for each step, so one that has none for this long hangs.
const MAX_SILENCE: Span = Span(30 * 60);
/// Another command may print nothing until it is done. Even so, one that hangs must not keep its slot all night.
const MAX_SILENCE_OF_OTHERS: Span = Span(2 * 3600);

impl Fleet {
    pub(super) fn access(&self, role: Role, policy: &Policy, worktree: &Repo) -> Result<Access> {
        let slots = local::build_slots(Some(worktree))?.dir;
        let mut access = match role {
            Role::Reviewer => Access::reviewer(policy, &slots),
            Role::Builder | Role::Fixer => Access::builder(policy, &slots),
        };
        access.allow(self.agents.allowed.iter().cloned());
        Ok(access)
    }

    pub(super) fn max_silence(&self, agent: &Agent) -> Span {
        self.options.max_silence.unwrap_or(if agent.is_built_in() { MAX_SILENCE } else { MAX_SILENCE_OF_OTHERS })
    }

    /// Tells the triage of an attempt, and the user of what follows from it.
    pub(super) fn report_attempt(&self, agent: &Agent, finished: &mut Finished, tell: impl Fn(Event)) {
        let account = &mut finished.account;
        if finished.ending == Ending::Silent && finished.program.is_some() && !account.has_worked {
            let message = "the model gave no answer at all".to_owned();
            account.fault.get_or_insert(ApiFault { kind: ApiFaultKind::Outage, message });
        }
        let change = self.triage.report(agent, account, finished.began, exec::now());
        change.filter(|_| !self.is_stopping()).into_iter().for_each(&tell);
        if let Some(program) = finished.program.filter(|_| !account.denied.is_empty()) {
            let calls = account.denied.iter().map(|call| mask_secrets(call)).collect();
            tell(Event::Denied { calls, hint: program.permission_advice().to_owned() });
        }
    }

    /// What a reviewer decided, or why there is no verdict.
    pub(super) fn verdict(&self, finished: &Finished, altered: Option<Altered>) -> Result<Decision, String> {
        if let Some(crash) = self.crash(finished) {
            return Err(crash);
        }
        if let Some(Altered { files, .. }) = altered {
            let mut why = "The reviewer altered the worktree, which voids its verdict.".to_owned();
            if !files.is_empty() {
                let files = text::printable(&text::list(files)).into_owned();
                why += &format!(" It changed {files}; if the tests do that, run them as `git delivery verify`.");
            }
            return Err(why);
        }
        Decision::read(&finished.account.answer)
            .map_err(|unclear| format!("The reviewer's answer was unclear: {unclear}."))
    }

    /// What a builder or a fixer reported, or how it failed. An agent that gives up may exit with an error too, whereas
    /// a question mark at the end of a crash is no question.
    pub(super) fn report_of(&self, finished: &Finished) -> Result<BuilderReport, String> {
        let report = BuilderReport::read(&finished.account.answer);
        match self.crash(finished) {
            Some(crash) if !matches!(report.conclusion, Conclusion::Stuck(_)) => Err(crash),
            _ => Ok(report),
        }
    }

    /// The agent's own failure, if it did not simply finish.
    fn crash(&self, finished: &Finished) -> Option<String> {
        let took = Span(finished.took.as_secs() as i64);
        let how = match finished.ending {
            _ if finished.is_capped() => "reached its own limit on turns or spending".to_owned(),
            Ending::Exited(0) if finished.account.error.is_some() => "gave up with an error".to_owned(),
            Ending::Exited(0) | Ending::LeaseEnded | Ending::Stopped | Ending::Interrupted => return None,
            Ending::Exited(code) => format!("exited with code {code}"),
            Ending::TimedOut => format!("timed out after {}", self.options.timeout.unwrap_or(took)),
            Ending::Silent => "fell silent, and was ended".to_owned(),
        };
        Some(format!("The {} {how}.\n{}", finished.role, log_tail(&finished.log)))
    }
}
