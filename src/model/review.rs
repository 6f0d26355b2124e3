//! Verdicts, findings, and parking a task that keeps failing.

use serde::Serialize;

use crate::base::{Error, Oid, Result, text};
use crate::model::journal::fix::{Cause, Fix, Fixes};
use crate::model::journal::review::{Basis, Review, Verdict};
use crate::model::plan::TaskIx;
use crate::model::record::{AgentNews, Availability, Record, State, Worker};
use crate::model::{Snapshot, Transaction, hold, instruct};

/// What a reviewer knew of a task. An approval holds only while that does.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Premise {
    /// The checksum of its description.
    pub asked: u32,
    /// How often it had been steered, where the reviewer is a fleet's.
    pub revision: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub reviewer: Worker,
    pub verdict: Verdict,
    pub basis: Basis,
    pub head: Oid,
    pub premise: Premise,
    pub findings: Vec<String>,
}

/// The record of a task that has a head to judge, and that head.
pub fn under_review(snapshot: &Snapshot, task: TaskIx) -> Result<(Record, Oid)> {
    let id = snapshot.id(task);
    if let Some(invalid) = snapshot.claim_of(task).filter(|claim| claim.content.is_err()) {
        return Err(snapshot.unavailable(invalid));
    }
    let record = snapshot.record_of(task);
    if let Some(parked) = record.as_ref().filter(|record| record.parked.is_some()) {
        return Err(hold::parked(parked));
    }
    if matches!(snapshot.availability(snapshot.claim_of(task)), Availability::Delivered | Availability::Complete) {
        return Err(Error::refused(format!("{id} is already merged")).hint(format!("see `git delivery log {id}`")));
    }
    let earlier =
        record.as_ref().and_then(|record| record.submitted.as_ref().map(|submitted| (submitted.epoch, record.epoch)));
    record.and_then(|record| record.submitted_head().map(|head| (record, head))).ok_or_else(|| {
        let message = match earlier {
            Some((then, now)) => {
                format!("the head of {id} was submitted by epoch {then}, and the claim is now at epoch {now}")
            }
            None => format!("{id} has no submitted head"),
        };
        Error::refused(message).hint("its holder runs `git delivery submit` in the task's worktree")
    })
}

impl Premise {
    pub fn of(asked: u32) -> Self {
        Self { asked, revision: None }
    }

    /// Refuses once the task has been edited or steered.
    pub(super) fn check(self, snapshot: &Snapshot, task: TaskIx) -> Result<()> {
        let id = snapshot.id(task);
        if self.asked != snapshot.asked(task) {
            return Err(Error::refused(format!(
                "the description of {id} has changed, and this judgement is of the old one"
            ))
            .hint(format!("read the new one with `git delivery show {id}`, then run the command again")));
        }
        instruct::check_unsteered(snapshot, id, self.revision)
    }
}

/// The entry that `judgement` would leave, if the reviewer may give it.
pub(super) fn judge(snapshot: &Snapshot, task: TaskIx, record: &Record, judgement: &Judgement) -> Result<Review> {
    let (id, journal, rules) = (snapshot.id(task), snapshot.journal()?, &snapshot.policy.review);
    let other_reviewer = format!("let somebody else run `git delivery review {id}`");
    match judgement.basis {
        Basis::Independent if judgement.reviewer == record.claimant => {
            let own = if rules.allow_self { ", or say so on the record with --self" } else { "" };
            return Err(Error::refused(format!(
                "{} is the claimant of {id}, so cannot be its reviewer",
                record.claimant
            ))
            .hint(other_reviewer + own));
        }
        Basis::SelfReview | Basis::Unreviewed if !rules.allow_self => {
            return Err(Error::refused(
                "the policy asks for a reviewer who is not the claimant (review.allowSelf is false)",
            )
            .hint(other_reviewer));
        }
        Basis::Unreviewed if snapshot.policy.verify.is_none() => {
            return Err(Error::refused("with no review and no `verify` command, nothing would check this work")
                .hint("set `verify` in .delivery/policy.json"));
        }
        _ => {}
    }
    if judgement.verdict == Verdict::Approved {
        judgement.premise.check(snapshot, task)?;
    }
    if judgement.verdict == Verdict::Approved
        && let Some(fix) = Fixes::of(journal, id)?.objection(judgement.head, &judgement.reviewer)
    {
        let (head, finding) = (judgement.head.short(), text::truncate(&fix.reason, 400));
        return Err(Error::refused(format!("{} has asked for changes to {id} at {head}: {finding}", fix.by)).hint(
            format!(
                "wait for a new head, or overrule that first with `git delivery fix mark {id} ignored --reason TEXT`"
            ),
        ));
    }
    let last = journal.get::<Review>(id.key().as_str())?;
    let last = last.as_ref();
    // Another task's unreadable verdict holds up only that task.
    let readable = journal.names::<Review>().filter_map(|name| journal.get::<Review>(name).ok()?);
    // Nothing reserves a head for one reviewer. A second who rejects it adds to the round that the first began.
    let joined = last.filter(|last| {
        (last.head, last.verdict, judgement.verdict) == (judgement.head, Verdict::Changes, Verdict::Changes)
            && last.reviewer != judgement.reviewer
    });
    let is_new_round = judgement.verdict == Verdict::Changes && joined.is_none();
    Ok(Review {
        task: id.clone(),
        head: judgement.head,
        asked: Some(judgement.premise.asked),
        epoch: record.epoch,
        verdict: judgement.verdict,
        basis: judgement.basis,
        reviewer: judgement.reviewer.clone(),
        at: snapshot.now,
        sequence: readable.map(|review| review.sequence + 1).max().unwrap_or(1),
        findings: judgement.findings.clone(),
        void: false,
        failed_rounds: last.map_or(0, |last| last.failed_rounds) + u32::from(is_new_round),
        other: last.map(|last| last.other.clone()).unwrap_or_default(),
    })
}

pub(super) fn describe(review: &Review) -> String {
    let Review { task, reviewer, findings, failed_rounds, .. } = review;
    let head = review.head.short();
    match (review.verdict, review.basis) {
        (Verdict::Changes, _) => {
            format!("{reviewer} asks for changes to {task} at {head} (round {failed_rounds}): {}", findings.join("; "))
        }
        (_, Basis::Independent) => format!("{reviewer} approves {task} at {head}"),
        (_, Basis::SelfReview) => format!("{reviewer} approves {task} at {head} as a self-review"),
        (_, Basis::Unreviewed) => format!("{reviewer} passes {task} at {head} with no review, on verify alone"),
    }
}

/// Makes a verdict's `transaction` also put `news` into the task's record. The claim and its lease stay as they are.
pub fn add_news(snapshot: &Snapshot, task: TaskIx, news: &AgentNews, transaction: &mut Transaction) {
    if let Some(write) = transaction.records.first_mut() {
        return write.record.handoff.take_in(news);
    }
    let Some(mut record) = snapshot.record_of(task) else { return };
    let before = record.handoff.clone();
    record.handoff.take_in(news);
    if record.handoff != before && record.merging.is_none() {
        let subject = format!("the review of {} is noted (epoch {})", record.id, record.epoch);
        transaction.record(snapshot, record, subject);
    }
}

/// Records a verdict. Findings enter the fix queue, and the last allowed round parks the task.
pub fn review(snapshot: &Snapshot, task: TaskIx, judgement: &Judgement) -> Result<(Transaction, Review)> {
    let (id, journal) = (snapshot.id(task), snapshot.journal()?);
    let (record, submitted) = under_review(snapshot, task)?;
    let (review, key) = (judge(snapshot, task, &record, judgement)?, id.key());
    let mut transaction = Transaction::default();
    // A late verdict on another commit goes into the log, and the one on the submitted head stands.
    if review.head != submitted
        && journal.get::<Review>(key.as_str())?.is_some_and(|given| given.head == submitted && !given.void)
    {
        transaction.event(journal, Some(id), describe(&review));
        return Ok((transaction, review));
    }
    let before = Fixes::of(journal, id)?;
    let mut fixes = before.clone();
    if review.verdict == Verdict::Approved {
        fixes.settle(|fix| fix.cause == Cause::Review && (review.head == submitted || fix.head == Some(review.head)));
    } else {
        for finding in &review.findings {
            fixes.queue(Fix::new(
                Cause::Review,
                finding.clone(),
                Some(review.head),
                review.reviewer.clone(),
                snapshot.now,
            ));
        }
    }
    let event = transaction.event(journal, Some(id), describe(&review)).put(key.as_str(), &review);
    if fixes != before {
        event.put(key.as_str(), &fixes);
    }
    if review.verdict == Verdict::Changes && review.failed_rounds >= snapshot.policy.review.max_rounds.get() {
        let open: Vec<&str> = fixes.open.iter().map(|fix| fix.reason.as_str()).collect();
        park(
            snapshot,
            record,
            &format!("{} failed review rounds; open findings: {}", review.failed_rounds, open.join("; ")),
            &mut transaction,
        );
    }
    Ok((transaction, review))
}

/// Leaves the task for a person. Claimant, epoch and lease stay as they are.
pub fn park(snapshot: &Snapshot, mut record: Record, reason: &str, transaction: &mut Transaction) {
    let reason = text::truncate(reason, 4000).into_owned();
    if record.state.is_held() {
        record.state = State::Blocked;
    }
    let subject = format!("{} is parked: {reason}", record.id);
    (record.updated_at, record.handoff.blocker, record.parked) = (snapshot.now, Some(reason.clone()), Some(reason));
    transaction.record(snapshot, record, subject);
}

/// Queues `fix`, unless the same evidence was queued before.
pub fn queue_finding(snapshot: &Snapshot, task: TaskIx, fix: Fix) -> Result<Transaction> {
    let (id, journal, mut transaction) = (snapshot.id(task), snapshot.journal()?, Transaction::default());
    let mut fixes = Fixes::of(journal, id)?;
    let subject =
        format!("{id} goes back with a finding ({}): {}", fix.cause, fix.reason.lines().next().unwrap_or_default());
    if fixes.queue(fix) {
        transaction.event(journal, Some(id), subject).put(id.key().as_str(), &fixes);
    }
    Ok(transaction)
}
