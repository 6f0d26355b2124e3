//! A task's state in words: the reason, and the command that moves it on.

use super::{Stage, TaskState};
use crate::base::text;
use crate::model::holder;
use crate::model::journal::fix::{Fix, FixState};
use crate::model::journal::forge::FindingState;
use crate::model::journal::run::RunState;
use crate::model::plan::graph::TaskKind;
use crate::model::plan::ledger::Status;
use crate::model::record::{Availability, Unreadable};

/// What a pull request must get past before its head is reviewed or merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullStep {
    AwaitBots,
    JudgeFindings,
    SendFindings,
}

impl TaskState<'_> {
    /// Why the task is at its stage, as a clause that names it.
    pub fn reason(&self) -> String {
        let (id, plan) = (self.id(), self.snapshot.valid_plan());
        let holder = || self.claim.map(|claim| self.snapshot.describe_holder(claim)).unwrap_or_default();
        let reason = match self.stage {
            _ if self.has_lost_its_fleet() => {
                format!("{id} is held by a fleet of this clone that is not running; start it again as you did before")
            }
            Stage::Backlog if plan.may_start(self.task) => format!("{id} is in the backlog"),
            Stage::Backlog => format!("{id} is in the backlog, and waits for {}", self.prerequisites()),
            Stage::Withheld => {
                let last = self.grooming().expect("a decision withholds it");
                format!("{} marked {id} {}: {}", last.by, last.decision, last.reason.as_deref().unwrap_or_default())
            }
            Stage::Waiting if plan.graph[self.task].kind == TaskKind::Group => {
                format!("{id} is a group: it has no work of its own, and waits for {}", self.prerequisites())
            }
            Stage::Waiting => format!("{id} waits for {}", self.prerequisites()),
            Stage::Ready if self.is_follow_up() => {
                format!("{id} is delivered, and all that its completion waited for is complete")
            }
            Stage::Ready if self.claim.is_some() => format!("{id} was released; resume, do not restart"),
            Stage::Ready => format!("the prerequisites of {id} are met, and nobody holds it"),
            Stage::Building | Stage::Expired => format!("{id} is {}", holder()),
            Stage::Blocked => match (self.blocker(), self.holder()) {
                (Some(blocker), Some(claim)) => {
                    format!("{id} is blocked, and held by {} (epoch {}): {blocker}", claim.claimant, claim.epoch)
                }
                (Some(blocker), None) => format!("{id} was released with a blocker: {blocker}"),
                (None, _) => format!("{id} has {}", text::list(self.fixes.iter().map(describe_fix))),
            },
            Stage::Parked => format!("{id} is parked: {}", self.record().and_then(|it| it.parked).unwrap_or_default()),
            Stage::InReview | Stage::Approved => self.submission_reason(),
            Stage::ChangesRequested => match self.holder() {
                Some(claim) => format!("{id} is back with {}, and has {}", claim.claimant, self.changes_asked()),
                None => format!("{id} has {}", self.changes_asked()),
            },
            Stage::Merging => format!("the merge of {id} is decided, and not finished yet"),
            Stage::Merged => {
                format!(
                    "{id} is merged into the run {}, which is not promoted yet",
                    self.run().expect("it has one").name
                )
            }
            Stage::Unrecorded if self.head.is_some() => {
                format!("{id} was merged by hand: its target already has its head, but the ledger does not say so")
            }
            Stage::Unrecorded => format!("{id} is {} on its record, but not in the ledger", self.availability),
            Stage::Delivered => format!("{id} is delivered, and waits for {}", self.prerequisites()),
            Stage::Done => match plan.status(self.task) {
                Some(status) => format!("the ledger says that {id} is {status}"),
                None => format!("{id} is a group, and all that it waited for is finished"),
            },
            Stage::Cancelled => format!("{id} is cancelled"),
            Stage::Accepted => format!("{id} is accepted as existing work"),
            Stage::OutOfScope => format!("{id} is out of scope"),
            Stage::Invalid if let Some(former) = self.former_id() => {
                format!("{id} is held under its former ID {former}, and a held task is never renamed")
            }
            Stage::Invalid => match self.snapshot.feedback(self.task) {
                Err(unreadable) => unreadable.message.clone(),
                Ok(_) => self.snapshot.unavailable(self.snapshot.claim_of(self.task).expect("it has one")).message,
            },
        };
        match self.claim.and_then(|claim| claim.unpushed.as_ref()) {
            Some(host) if matches!(self.stage, Stage::Ready | Stage::ChangesRequested | Stage::Expired) => {
                format!("{reason}; it has unpushed work on {host}, so go on with it there")
            }
            _ => reason,
        }
    }

    /// The command that moves the task on, from any clone. `TEXT` and `NAME` stand for the user's own words. There is
    /// none where the task is finished, or where the next move is its holder's or another task's.
    pub fn command(&self) -> Option<String> {
        let id = self.id();
        let delivery = |arguments: String| Some(format!("git delivery {arguments}"));
        let is_in_open_run = self.run().is_some_and(|run| run.state == RunState::Open);
        let restart = self.stopped_fleet().filter(|_| is_in_open_run).map(|fleet| fleet.command.clone());
        match self.stage {
            _ if self.has_lost_its_fleet() => restart.or_else(|| delivery("fleet".to_owned())),
            Stage::Done | Stage::Cancelled | Stage::OutOfScope | Stage::Building => None,
            Stage::Backlog | Stage::Withheld => delivery(format!("groom {id} promote")),
            Stage::Waiting | Stage::Delivered => self.way_out_of_dead_end(),
            Stage::ChangesRequested if self.availability == Availability::Live => None,
            // Whoever started a fleet's task by hand would only keep it from that fleet.
            Stage::Ready | Stage::ChangesRequested => {
                restart.or_else(|| Some(self.in_its_run(format!("git delivery start {id}"))))
            }
            Stage::Expired => Some(self.in_its_run(format!("{} --worker NAME", holder::takeover_command(id.as_str())))),
            Stage::Blocked if self.blocker().is_none() => delivery(format!("fix mark {id} fixed")),
            Stage::Blocked => delivery(format!("answer {id} TEXT")),
            Stage::Parked if self.record()?.handoff.question.is_some() => delivery(format!("answer {id} TEXT")),
            Stage::Parked => delivery(format!("retry {id}")),
            Stage::Invalid if self.availability != Availability::Invalid => None,
            Stage::Invalid => Some(self.snapshot.repair_command(self.snapshot.claim_of(self.task)?)),
            Stage::InReview | Stage::Approved => delivery(self.submission_command()?),
            Stage::Merging => delivery(format!("merge {id}")),
            Stage::Merged => delivery(format!("run promote {}", self.run()?.name)),
            Stage::Unrecorded if self.head.is_some() => delivery(self.submission_command()?),
            Stage::Unrecorded if self.has_unfinished_merge() => delivery(format!("merge {id}")),
            Stage::Unrecorded => Some(holder::reopen_command(id.as_str())),
            Stage::Accepted => delivery(format!("ledger record {id} --status inherited")),
        }
    }

    /// The step that the task's pull request is at, if it has one and is not past them all.
    pub fn pull_step(&self) -> Option<PullStep> {
        let pull = self.snapshot.pull_of(self.task).ok()??;
        if pull.turn_on(self.head?).is_none() {
            Some(PullStep::AwaitBots)
        } else if pull.findings_in(FindingState::Held).next().is_some() {
            Some(PullStep::JudgeFindings)
        } else if pull.findings_in(FindingState::Valid).next().is_some() {
            Some(PullStep::SendFindings)
        } else {
            None
        }
    }

    /// The ID under which somebody holds the task, if that has been changed by hand since.
    pub fn former_id(&self) -> Option<&str> {
        match &self.snapshot.claim_of(self.task)?.content {
            Err(Unreadable::NotInGraph { id, .. }) => Some(id),
            _ => None,
        }
    }

    fn changes_asked(&self) -> String {
        match self.verdict().filter(|_| self.fixes.is_empty()) {
            Some(review) => format!("a request for changes: {}", review.findings.join("; ")),
            None => text::list(self.fixes.iter().map(describe_fix)),
        }
    }

    fn submission_reason(&self) -> String {
        let id = self.id();
        let Some(head) = self.head.map(|head| head.short()) else {
            let pulls = self.record().map(|record| record.handoff.prs).unwrap_or_default();
            return format!("{id} waits for its pull request, {}", text::list(pulls));
        };
        let repository = self.snapshot.valid_plan().graph.repo(self.task);
        match self.pull_step() {
            Some(PullStep::AwaitBots) => format!("{id} waits for the review bots to have their turn on {head}"),
            Some(PullStep::JudgeFindings) => format!("{id} has bots' findings that nobody has judged"),
            Some(PullStep::SendFindings) => format!("{id} has valid findings that its holder has not been sent"),
            None if self.has_branch_moved() => {
                format!("{id} submitted {head}, but {} has moved since", self.snapshot.work_branch(self.task))
            }
            None if self.stage == Stage::InReview => format!("{id} is submitted at {head}, and waits for a review"),
            None if self.is_held_up_by_prerequisite() => {
                format!("{id} is approved at {head}, and waits for {}", self.prerequisites())
            }
            None if self.snapshot.is_left_to_people(repository) => {
                format!("{id} is approved at {head}, and the policy leaves its merge to a person")
            }
            None => match self.snapshot.integrator(repository) {
                Some(integrator) => format!("{id} is approved at {head}, and waits for {integrator} to merge it"),
                None => format!("{id} is approved at {head}, and waits for its merge"),
            },
        }
    }

    fn submission_command(&self) -> Option<String> {
        let (id, head) = (self.id(), self.head?);
        let repository = self.snapshot.valid_plan().graph.repo(self.task);
        Some(match self.pull_step() {
            Some(PullStep::AwaitBots) => format!("pr wait-bots {id}"),
            Some(PullStep::JudgeFindings) => format!("finding list {id}"),
            Some(PullStep::SendFindings) => format!("review {id} --changes"),
            None if self.has_branch_moved() => format!("fix add {id} --reason 'Submit what is on the branch now'"),
            None if self.approval.is_none() => format!("review {id} --approve --head {}", head.short()),
            None if self.is_held_up_by_prerequisite() => return None,
            None => match self.snapshot.integrator(repository) {
                Some(integrator) => format!("merge {id} --worker {integrator}"),
                None => format!("merge {id}"),
            },
        })
    }

    /// `command`, aimed at the run that the task must be worked on in. With none open, the command that opens one.
    fn in_its_run(&self, command: String) -> String {
        let snapshot = self.snapshot;
        let viewed = snapshot.run.as_ref().filter(|run| run.state == RunState::Open && snapshot.in_scope(self.task));
        let required = || {
            let mut open = snapshot.runs.iter().filter(|run| run.state == RunState::Open);
            open.find(|run| snapshot.policy.require_run && snapshot.covers(run, self.task))
        };
        match self.run().or(viewed).or_else(required) {
            Some(run) if run.state == RunState::Promoting => format!("git delivery run promote {}", run.name),
            Some(run) => format!("{command} --run {}", run.name),
            None if snapshot.policy.require_run => {
                format!("git delivery run start NAME --repo {}", snapshot.valid_plan().graph.repo(self.task))
            }
            None => command,
        }
    }

    fn way_out_of_dead_end(&self) -> Option<String> {
        let other = self.dead_end()?;
        match other.stage {
            Stage::Accepted => other.command(),
            _ => Some(format!("git delivery edit {} --remove-after {} --push", self.id(), other.id())),
        }
    }

    /// `A to be delivered, B to be complete`.
    fn prerequisites(&self) -> String {
        text::list(self.unmet_edges().map(|edge| {
            let other = Self::of(self.snapshot, edge.task);
            let needed = if edge.kind.needs_complete() { Status::Complete } else { Status::Delivered };
            let remark = match (other.stage, other.run()) {
                (Stage::Cancelled, _) => " (it is cancelled, which satisfies nothing)".to_owned(),
                (Stage::OutOfScope, _) => " (it is out of scope)".to_owned(),
                (Stage::Accepted, _) => " (it is accepted, and has no `inherited` ledger record)".to_owned(),
                (Stage::Merged, Some(run)) => format!(" (it is merged into the run {})", run.name),
                _ => String::new(),
            };
            format!("{} to be {needed}{remark}", other.id())
        }))
    }
}

fn describe_fix(fix: &Fix) -> String {
    let kind = match fix.state {
        FixState::Blocked => "a blocked fix",
        _ if fix.is_servable() => "a queued fix",
        _ => "a fix for a person",
    };
    format!("{kind}: {}", fix.reason)
}
