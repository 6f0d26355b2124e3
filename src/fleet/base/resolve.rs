//! Having the fleet's agent make the base and the default branch go together, and its reviewer judge the result.
//!
//! No claim covers this. If two fleets resolve the same conflict, the first to land wins and the other finds nothing
//! left to do. All that outlasts a kill is in the worktree, so a fleet that is started again goes on from there.

use std::fmt::Write as _;
use std::time::Duration;

use super::Syncing;
use crate::agent::Agent;
use crate::base::{Error, Oid, Result, Span, Timestamp, text};
use crate::exec::{self, Ending};
use crate::fleet::attempt::{self, Activity, Attempt, Finished, Quiet};
use crate::fleet::job::{self, MAX_FAILURES};
use crate::fleet::triage::Admission;
use crate::fleet::{Event, Role};
use crate::git::Repo;
use crate::hygiene::excerpt;
use crate::land::sync::{Clash, RedDefault, SyncOutcome, Trouble};
use crate::model::answer::{Conclusion, Decision};
use crate::model::{Snapshot, run};
use crate::store::{View, Write};
use crate::views::brief::quote;
use crate::workspace::commands::log_tail;
use crate::workspace::logs;
use crate::workspace::sync_worktree::{Resolver, SyncPlace, SyncWorktree, Tips};
use crate::workspace::{commit, pinned_verify, restore};

/// A conflict with work that has landed meanwhile is nobody's fault, but must not go on for ever.
const MAX_ROUNDS: u32 = 10;
/// How long an agent goes on after its fleet was killed.
const LEASE: Span = Span(3600);

pub(super) enum SyncResolution {
    /// With the run's new fork point.
    Synced(Oid),
    RedDefault(RedDefault),
    /// With the reason, for a person.
    Failed(String),
}

/// What comes of one attempt.
enum Judged {
    Good(Oid),
    /// A first line that stands alone, then output for the next attempt.
    Bad(String),
    /// Another attempt would not help.
    Hopeless(String),
}

pub(super) struct Resolving<'a> {
    syncing: Syncing<'a>,
    /// The work repository.
    repo: &'a Repo,
    quiet: Option<Quiet>,
    /// The attempt of a fleet that was killed.
    inherited: Option<Finished>,
    failures: u32,
    went_wrong: Option<String>,
}

impl<'a> Resolving<'a> {
    pub fn new(syncing: Syncing<'a>, repo: &'a Repo) -> Self {
        Self { syncing, repo, quiet: None, inherited: None, failures: 0, went_wrong: None }
    }

    /// `default` is the tip of the default branch.
    pub fn run(mut self, default: Oid) -> Result<SyncResolution> {
        let Syncing { fleet, store, .. } = self.syncing;
        let snapshot = self.syncing.read()?;
        let run = snapshot.run.as_ref().unwrap_or(&fleet.run);
        let place = SyncPlace { store, repo: self.repo, run, resolver: Resolver::Fleet };
        let mut worktree = place.find()?;
        if let Some(left) = &worktree {
            self.take_over(left)?;
        }
        if let Some(spent) = worktree.take_if(|left| left.is_spent(run, default)) {
            self.retire(spent, &snapshot)?;
        }

        let mut resolution = self.land(&place, &mut worktree)?;
        // After a red default branch the work so far is still of use.
        if let Some(worktree) = worktree.filter(|_| !matches!(resolution, SyncResolution::RedDefault(_))) {
            match (self.retire(worktree, &snapshot), &mut resolution) {
                (Ok(Some(saved)), SyncResolution::Failed(why)) => {
                    *why += &format!(" What the agent did is saved as {saved}")
                }
                (Err(error), _) => self.syncing.tell(Event::Warning { message: error.message }),
                _ => {}
            }
        }
        Ok(resolution)
    }

    /// Tries to land, and has each clash that comes of it resolved and reviewed.
    fn land(&mut self, place: &SyncPlace<'_>, worktree: &mut Option<SyncWorktree>) -> Result<SyncResolution> {
        let Syncing { fleet, store, .. } = self.syncing;
        let mut approved = None;
        for round in 0.. {
            let clash = match self.syncing.land(approved)? {
                SyncOutcome::Synced(run) => return Ok(SyncResolution::Synced(run.fork_point)),
                SyncOutcome::RedDefault(red) => return Ok(SyncResolution::RedDefault(red)),
                SyncOutcome::Clash(clash) => clash,
            };
            if matches!(clash.trouble, Trouble::TakenBack(_)) {
                return Ok(SyncResolution::Failed(clash.to_string()));
            }
            // An agent's resolution would land in place of theirs.
            if let Some(theirs) = (SyncPlace { resolver: Resolver::Person, ..*place }).find()?
                && !theirs.is_spent(place.run, clash.tips.default)
                && theirs.has_been_worked_in()?
            {
                let path = theirs.path().display();
                return Ok(SyncResolution::Failed(format!(
                    "{clash}, and somebody has begun to resolve that in {path}; removing that worktree leaves it to an agent"
                )));
            }
            let snapshot = self.syncing.read()?;
            if !fleet.may_merge(&snapshot) {
                return Ok(SyncResolution::Failed(format!("{clash}, and this fleet merges no agent's work")));
            }
            self.went_wrong = None;
            if approved.is_some() && !matches!(clash.trouble, Trouble::Conflict(_)) {
                self.fail(format!("The resolution did not land: {clash}."));
            } else {
                self.syncing.tell(Event::Resolving { reason: clash.to_string() });
            }
            if self.failures >= MAX_FAILURES || round == MAX_ROUNDS {
                return Ok(SyncResolution::Failed(format!("the agent's attempts are used up, and {clash}.")));
            }
            let worktree = match &mut *worktree {
                Some(worktree) => worktree,
                none => {
                    let timeout = self.syncing.timeout();
                    let added = place.add(&clash.tips, &snapshot.policy, timeout, &mut self.syncing.watcher())?;
                    self.take_over(&added)?;
                    none.insert(added)
                }
            };
            // What an earlier fleet's agent left must be committed before anything is merged into it.
            if approved.is_some() || !worktree.has_begun()? {
                worktree.merge(store, &clash.tips)?;
            }
            match self.resolve(&snapshot, worktree, &clash)? {
                Ok(head) => approved = Some(head),
                Err(why) => return Ok(SyncResolution::Failed(format!("{clash}. {why}"))),
            }
        }
        unreachable!("the last round returns")
    }

    /// An approved head, or why there will be none.
    fn resolve(
        &mut self,
        snapshot: &Snapshot,
        worktree: &mut SyncWorktree,
        clash: &Clash,
    ) -> Result<Result<Oid, String>> {
        loop {
            let mut judged = self.build(snapshot, worktree, clash)?;
            if let Judged::Good(head) = judged
                && self.syncing.fleet.options.review
            {
                judged = self.review(snapshot, worktree, head)?;
            }
            match judged {
                Judged::Good(head) => return Ok(Ok(head)),
                Judged::Hopeless(why) => return Ok(Err(why)),
                Judged::Bad(reason) => {
                    let headline = self.fail(reason);
                    if self.failures >= MAX_FAILURES {
                        return Ok(Err(format!("The agent failed {MAX_FAILURES} times. {headline}")));
                    }
                }
            }
        }
    }

    /// Counts a failed attempt, and returns the reason's first line.
    fn fail(&mut self, reason: String) -> String {
        let headline = reason.lines().next().unwrap_or_default().to_owned();
        self.syncing.tell(Event::Failed { reason: headline.clone() });
        self.failures += 1;
        self.went_wrong = Some(reason);
        headline
    }

    fn build(&mut self, snapshot: &Snapshot, worktree: &mut SyncWorktree, clash: &Clash) -> Result<Judged> {
        let finished = match self.inherited.take() {
            Some(finished) => finished,
            None => {
                let prompt = self.fixer_prompt(snapshot, worktree, clash)?;
                match self.run_agent(snapshot, worktree, Role::Fixer, &prompt)? {
                    Ok(finished) => finished,
                    Err(why) => return Ok(Judged::Hopeless(why)),
                }
            }
        };
        let conclusion = match self.syncing.fleet.report_of(&finished) {
            Ok(report) => report.conclusion,
            Err(crash) if finished.is_capped() => {
                return Ok(Judged::Hopeless(crash.lines().next().unwrap_or_default().to_owned()));
            }
            Err(crash) => return Ok(Judged::Bad(crash)),
        };
        if let Conclusion::Stuck(words) | Conclusion::Question(words) = &conclusion {
            return Ok(Judged::Hopeless(format!("The agent needs a person: {}.", excerpt(&text::fold(words), 500))));
        }
        let head = match worktree.commit(Resolver::Fleet, &snapshot.policy) {
            Ok(head) => head,
            Err(error) if error.is_refusal() => {
                return Ok(Judged::Bad(format!("The work could not be committed: {error}.")));
            }
            Err(error) => return Err(error),
        };
        if !worktree.has_begun()? {
            worktree.merge(self.syncing.store, &clash.tips)?;
            return Ok(Judged::Bad("The agent gave up the merge, so it was begun again.".to_owned()));
        }
        Ok(Judged::Good(head))
    }

    /// A reviewer's own failures cost the fixer nothing, and are counted apart.
    fn review(&mut self, snapshot: &Snapshot, worktree: &SyncWorktree, head: Oid) -> Result<Judged> {
        let mut went_wrong = String::new();
        for _ in 0..MAX_FAILURES {
            let prompt = reviewer_prompt(snapshot, worktree, head, &went_wrong)?;
            restore::restore(&worktree.repo, worktree.checkout(), head)?;
            restore::begin_review(&worktree.repo)?;
            let attempted = self.run_agent(snapshot, worktree, Role::Reviewer, &prompt);
            let altered = restore::end_review(&worktree.repo, worktree.checkout(), head)?;
            let finished = match attempted? {
                Ok(finished) => finished,
                Err(why) => return Ok(Judged::Hopeless(why)),
            };
            went_wrong = match self.syncing.fleet.verdict(&finished, altered) {
                Err(why) => why.lines().next().unwrap_or_default().to_owned(),
                Ok(Decision::Approved) => {
                    self.syncing.tell(Event::Approved { head: Some(head) });
                    return Ok(Judged::Good(head));
                }
                Ok(Decision::Changes(findings)) => {
                    let findings = excerpt(&text::fold(&findings.join("; ")), 8000);
                    return Ok(Judged::Bad(format!("The reviewer asked for changes: {findings}")));
                }
            };
            self.syncing.tell(Event::Failed { reason: went_wrong.clone() });
        }
        Ok(Judged::Hopeless(went_wrong))
    }

    /// An attempt that says something about the work, or why none may start. Pauses are sat out.
    fn run_agent(
        &mut self,
        snapshot: &Snapshot,
        worktree: &SyncWorktree,
        role: Role,
        prompt: &str,
    ) -> Result<Result<Finished, String>> {
        let Syncing { fleet, store, .. } = self.syncing;
        let agent = fleet.agents.usual(role);
        loop {
            self.syncing.check_not_stopping()?;
            let max_cost = match fleet.triage.admit(agent, exec::now()) {
                Admission::Go(max_cost) => max_cost,
                Admission::Refused(reason) => return Ok(Err(format!("No agent may start: {reason}."))),
                Admission::Wait => {
                    std::thread::sleep(Duration::from_millis(100));
                    continue;
                }
            };
            let log = attempt::next_log(&logs::of_syncs(&store.settings.plan), role)?;
            self.syncing.tell(Event::Attempt { role, log: log.clone() });
            let attempt = Attempt {
                role,
                agent,
                prompt,
                access: fleet.access(role, &snapshot.policy, &worktree.repo)?,
                resume: None,
                max_cost,
                log: &log,
                timeout: fleet.options.timeout,
                max_silence: fleet.max_silence(agent),
                environment: vec![
                    ("GIT_DELIVERY_SYNC", worktree.tips().default_name.clone()),
                    ("GIT_DELIVERY_WORKER", fleet.name.to_string()),
                    ("GIT_DELIVERY_RUN", fleet.run.name.to_string()),
                    ("GIT_DELIVERY_ROLE", role.to_string()),
                ],
            };
            // This worktree has no binding, so `verify` there may not find the plan by itself.
            pinned_verify::pin(&worktree.repo, Some(&snapshot.policy))?;
            let quiet = self.quiet.take().expect("it is held between attempts");
            let began = exec::now();
            let (quiet, finished) = attempt::run(&worktree.repo, quiet, attempt, &mut |activity| {
                if activity.has_worked {
                    fleet.triage.note_answer(agent, began).into_iter().for_each(self.syncing.tell);
                }
                self.lease(activity)
            })?;
            self.quiet = Some(quiet);
            if let Some(finished) = self.account_for(agent, finished)? {
                return Ok(Ok(finished));
            }
        }
    }

    /// The agent's deadline. It changes only once a minute, so that the supervisor is seldom told of a new one.
    fn lease(&self, _: Activity) -> Timestamp {
        let now = exec::now();
        if self.syncing.fleet.is_stopping() { Timestamp(0) } else { Timestamp(now.0 - now.0 % 60) + LEASE }
    }

    /// Counts what the attempt consumed. Gives it back unless it was ended through no fault of its own.
    fn account_for(&self, agent: &Agent, mut finished: Finished) -> Result<Option<Finished>> {
        let Syncing { fleet, store, .. } = self.syncing;
        fleet.report_attempt(agent, &mut finished, self.syncing.tell);
        let usage = finished.account.usage;
        if !usage.is_empty() {
            let request = ("sync usage", exec::nonce());
            self.syncing.with_retries(|| {
                let write = Write::new(&request, View::Run(fleet.run.name.clone()));
                store.commit(write, |snapshot| Ok::<_, Error>((run::add_sync_usage(snapshot, &fleet.name, usage)?, ())))
            })?;
        }
        Ok(fleet.triage.excuse(&finished.account, finished.ending).is_none().then_some(finished))
    }

    /// Waits for the agent that a killed fleet may have left in the worktree.
    fn take_over(&mut self, worktree: &SyncWorktree) -> Result<()> {
        let (quiet, finished) = attempt::wait_until_quiet(&worktree.repo, &mut |activity| self.lease(activity))?;
        self.quiet = Some(quiet);
        let Some(finished) = finished else { return Ok(()) };
        let finished = self.account_for(self.syncing.fleet.agents.usual(finished.role), finished)?;
        self.inherited = finished.filter(|it| it.role == Role::Fixer && it.ending == Ending::Exited(0));
        Ok(())
    }

    fn retire(&mut self, worktree: SyncWorktree, snapshot: &Snapshot) -> Result<Option<String>> {
        (self.quiet, self.inherited) = (None, None);
        worktree.retire(self.syncing.store, &snapshot.policy)
    }

    fn fixer_prompt(&self, snapshot: &Snapshot, worktree: &SyncWorktree, clash: &Clash) -> Result<String> {
        let mut prompt = format!("{}{}", include_str!("../prompts/sync.md"), job::checks_note(&snapshot.policy));
        prompt += &both_sides(worktree)?;
        let conflicts = worktree.conflicts()?;
        if !conflicts.is_empty() {
            let lines = commit::describe_conflicts(&worktree.repo, &conflicts)?;
            let _ = write!(prompt, "\n## A conflict to resolve\n\n{}", quote(&lines.join("\n")));
        }
        if let Trouble::Check(failure) = &clash.trouble {
            let output = format!("{}\n{}", failure.summary, log_tail(&failure.log));
            let _ =
                write!(prompt, "\n## The merge fails the check\n\nThe default branch passes it.\n\n{}", quote(&output));
        }
        if let Some(reason) = &self.went_wrong {
            let _ = write!(
                prompt,
                "\n## What went wrong in the previous attempt\n\nWhatever it left is still in this folder.\n\n{}",
                quote(reason)
            );
        }
        Ok(prompt)
    }
}

/// What both sides did has been reviewed already, so the diff is of the resolution alone.
fn reviewer_prompt(snapshot: &Snapshot, worktree: &SyncWorktree, head: Oid, went_wrong: &str) -> Result<String> {
    let mut prompt = format!("{}{}", include_str!("../prompts/sync_reviewer.md"), job::checks_note(&snapshot.policy));
    prompt += &both_sides(worktree)?;
    if !went_wrong.is_empty() {
        let _ = write!(prompt, "\n## Why this is asked again\n\n{went_wrong} End with the verdict.\n");
    }
    let diff = job::diff::section(&worktree.repo, &format!("{}..{head}", worktree.unresolved(head)?))?;
    prompt += if diff.is_empty() { "\n## The change\n\nThe files are just as git left them.\n" } else { &diff };
    Ok(prompt)
}

/// The subjects of the latest commits that each branch has and the other lacks.
fn both_sides(worktree: &SyncWorktree) -> Result<String> {
    let Tips { base_name, base, default_name, default } = worktree.tips();
    let mut section = String::new();
    for (name, range) in [(base_name, format!("{default}..{base}")), (default_name, format!("{base}..{default}"))] {
        let log = ["log", "--first-parent", "--max-count=40", "--no-show-signature", "--format=%h %s", &range, "--"];
        let _ = write!(section, "\n## What is new on {name}\n\n{}", quote(&worktree.repo.git().args(log).text()?));
    }
    Ok(section)
}
