//! What a promotion would land: the one report that `run promote --dry-run`, the promotion's commit, its pull request
//! and the board's page all show.

use std::collections::{HashMap, HashSet};
use std::fmt::Write as _;

use serde::Serialize;

use crate::base::{Oid, Result, text};
use crate::hygiene;
use crate::model::Snapshot;
use crate::model::gate::Stray;
use crate::model::journal::run::Run;
use crate::model::plan::ledger::Status;
use crate::model::plan::{Id, TaskIx};
use crate::model::record::{Record, Worker};
use crate::model::state::{Stage, TaskState};
use crate::model::usage::Usage;

/// A forge takes 65,536 characters in a pull request, and needs some of them for other things.
const STORED_BYTES: usize = 40_000;

/// What only git can tell of a run's base.
#[derive(Debug)]
pub struct BaseFacts {
    pub default: String,
    pub tip: Oid,
    pub merges: HashMap<TaskIx, MergeFacts>,
    pub strays: Vec<Stray>,
    /// How many commits of the default branch it lacks.
    pub behind: usize,
    /// The default branch has dropped commits that it has.
    pub is_rewritten: bool,
    /// The files in which the default branch has had its work, and has taken that out.
    pub taken_back: Vec<String>,
    /// Where it conflicts with the default branch.
    pub conflicts: Vec<String>,
    /// The files of the default branch that a promotion would change.
    pub changes: HashSet<String>,
    /// The files that it changes which decide how work is done or checked.
    pub rule_changes: Vec<String>,
}

/// All of one task's merges together.
#[derive(Debug, Default)]
pub struct MergeFacts {
    pub files: Vec<String>,
    pub is_unverified: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PromotionReport {
    pub run: Id,
    pub base: String,
    pub target: String,
    /// The commit of the base that this is about.
    pub tip: Oid,
    pub tasks: Vec<LandingTask>,
    pub left_out: Vec<UnfinishedTask>,
    pub unusual: Vec<String>,
    /// What agents have consumed in the run, for the tasks that are left out and for syncs too.
    pub usage: Usage,
    /// It lands `tip`, or refuses.
    pub command: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LandingTask {
    pub id: Id,
    pub title: String,
    pub summary: Option<String>,
    pub files: Vec<String>,
    /// Who approved its head, if that was somebody other than its builder.
    pub reviewer: Option<Worker>,
    /// `None` if it has no merge.
    pub verified: Option<bool>,
    /// Its review and its verification, in words.
    pub checks: String,
    pub usage: Option<Usage>,
    /// Work that its agents saw and left for another task.
    pub follow_ups: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct UnfinishedTask {
    pub id: Id,
    pub title: String,
    pub stage: Stage,
    pub reason: String,
}

impl PromotionReport {
    /// `snapshot` is a view of `run`.
    pub fn new(snapshot: &Snapshot, run: &Run, mut facts: BaseFacts) -> Result<Self> {
        let plan = snapshot.plan()?;
        let (mut tasks, mut left_out, mut of_tasks) = (Vec::new(), Vec::new(), Vec::new());
        let mut usages = Vec::new();
        for state in TaskState::all(snapshot)?.filter(|it| snapshot.in_scope(it.task) && plan.graph[it.task].is_work())
        {
            let (id, title) = (state.id().clone(), plan.graph.title(state.task).to_owned());
            let record = state.record().filter(|_| state.run() == Some(run));
            let merged = facts.merges.remove(&state.task);
            let is_finished = state.stage.is_finished() || state.stage == Stage::Merged;
            if let Some(record) = &record {
                usages.extend(record.handoff.usage);
                of_tasks.extend(oddities(&state, record, merged.is_some(), plan.status(state.task)));
            }
            if record.is_none()
                && let Some(merged) = &merged
            {
                let files = text::list(merged.files.iter().filter(|file| facts.changes.contains(*file)));
                let remark = format!("{id} is not among its tasks, and yet it brings work of {id} in {files}");
                of_tasks.extend((!files.is_empty()).then_some(remark));
            }
            if !is_finished {
                left_out.push(UnfinishedTask {
                    id: id.clone(),
                    title: title.clone(),
                    stage: state.stage,
                    reason: state.reason(),
                });
            }
            if let Some(record) = record.filter(|_| merged.is_some() || state.stage == Stage::Merged) {
                tasks.push(LandingTask::new(id, title, record, merged));
            }
        }
        let mut command = format!("git delivery run promote {} --at {}", run.name, facts.tip);
        if !facts.strays.is_empty() {
            let strays: Vec<String> = facts.strays.iter().map(|stray| stray.commit.short()).collect();
            command += &format!(" --accept {}", strays.join(","));
        }
        let unusual = [unusual(snapshot, run, &facts, &tasks), of_tasks].concat();
        let (base, target) = (run.base.clone(), facts.default);
        let usage = run.usage_with(usages);
        Ok(Self { run: run.name.clone(), base, target, tip: facts.tip, tasks, left_out, unusual, usage, command })
    }

    /// The report without its command. `most_files` limits the files that are named for each task.
    pub fn text(&self, most_files: usize) -> String {
        let Self { run, base, target, tip, .. } = self;
        let mut text = format!(
            "The run {run} brings {} to {target}, from {base} at {}.\n",
            text::count(self.tasks.len(), "task"),
            tip.short()
        );
        if !self.usage.is_empty() {
            let _ = writeln!(text, "Its agents used {}.", self.usage);
        }
        for task in &self.tasks {
            task.write(&mut text, most_files);
        }
        if !self.left_out.is_empty() {
            let _ = writeln!(text, "\nLeft out ({})", self.left_out.len());
            self.left_out.iter().for_each(|task| item(&mut text, &task.reason));
        }
        text + &self.unusual_text()
    }

    fn unusual_text(&self) -> String {
        let mut text = String::new();
        if !self.unusual.is_empty() {
            let _ = writeln!(text, "\nUnusual ({})", self.unusual.len());
            self.unusual.iter().for_each(|remark| item(&mut text, remark));
        }
        text
    }

    /// The text for a commit or a pull request: bounded, with no secret, and with nothing that a forge would obey.
    pub fn stored_text(&self) -> String {
        let mut text = self.text(20);
        if text.len() > STORED_BYTES {
            // What is unusual matters most, so it is not what gets cut.
            let unusual = self.unusual_text();
            let cut = |text: &str, room: usize| {
                text[..text.floor_char_boundary(room)].rsplit_once('\n').map_or("", |it| it.0).to_owned()
            };
            let tasks = cut(&text[..text.len() - unusual.len()], STORED_BYTES * 3 / 4);
            text =
                format!("{tasks}\n\nThe rest is cut; the ledger has each task.\n{}\n", cut(&unusual, STORED_BYTES / 4));
        }
        disarm(&hygiene::mask_secrets(&text))
    }
}

impl LandingTask {
    fn new(id: Id, title: String, record: Record, merged: Option<MergeFacts>) -> Self {
        let reviewer = record.merged.and_then(|merge| merge.reviewer);
        let verified = merged.as_ref().map(|merged| !merged.is_unverified);
        let review =
            reviewer.as_ref().map_or("no independent review on record".to_owned(), |by| format!("approved by {by}"));
        let checks = match verified {
            Some(true) => format!("{review}; verified"),
            Some(false) => format!("{review}; not verified"),
            None => "closed with no change".to_owned(),
        };
        Self {
            id,
            title,
            summary: record.handoff.summary,
            files: merged.map(|merged| merged.files).unwrap_or_default(),
            reviewer,
            verified,
            checks,
            usage: record.handoff.usage,
            follow_ups: record.handoff.follow_ups,
        }
    }

    fn write(&self, text: &mut String, most_files: usize) {
        let _ = writeln!(text, "\n[{}] {}", self.id, one_line(&self.title));
        self.summary.iter().for_each(|summary| item(text, summary));
        if !self.files.is_empty() {
            let named = &self.files[..self.files.len().min(most_files)];
            let rest = if named.len() < self.files.len() { ", and more" } else { "" };
            item(text, &format!("{}: {}{rest}", text::count(self.files.len(), "file"), named.join(", ")));
        }
        let cost = self.usage.map(|usage| format!("; {usage}")).unwrap_or_default();
        item(text, &format!("{}{cost}", self.checks));
        self.follow_ups.iter().for_each(|follow_up| item(text, &format!("to follow up: {follow_up}")));
    }
}

fn one_line(words: &str) -> String {
    text::printable(&text::fold(words)).into_owned()
}

/// One line, which cannot pass for a heading or a trailer whatever its words.
fn item(text: &mut String, words: &str) {
    let _ = writeln!(text, "  - {}", one_line(words));
}

/// In a commit that reaches the default branch, `fixes #12` would close an issue and `[skip ci]` would skip its checks.
fn disarm(text: &str) -> String {
    const SKIPS: [&str; 5] = ["[skip ci]", "[ci skip]", "[no ci]", "[skip actions]", "[actions skip]"];
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let rest = &text.as_bytes()[at..];
        let starts =
            |mark: &&str| rest.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark.as_bytes()));
        safe.push(c);
        if (c == '#' && rest.get(1).is_some_and(u8::is_ascii_digit)) || SKIPS.iter().any(starts) {
            safe.push(' ');
        }
    }
    safe
}

fn oddities(state: &TaskState<'_>, record: &Record, has_merge: bool, status: Option<Status>) -> Vec<String> {
    let id = state.id();
    let mut remarks = Vec::new();
    if let Some(revert) = record.reverts.last() {
        let reason = revert.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        remarks.push(format!(
            "{id} was reverted by {}{}{reason}",
            revert.by,
            if has_merge { " and merged again" } else { "" }
        ));
    }
    if has_merge && status == Some(Status::Superseded) {
        remarks.push(format!("{id} is cancelled, but its merge is on the base"));
    } else if has_merge && status.is_none() {
        remarks.push(format!("part of {id} is merged, though it is not finished"));
    } else if !has_merge && record.merged.is_some() {
        remarks.push(format!("the record of {id} says merged, but the base lacks its merge"));
    }
    remarks
}

fn unusual(snapshot: &Snapshot, run: &Run, facts: &BaseFacts, tasks: &[LandingTask]) -> Vec<String> {
    let BaseFacts { default, .. } = facts;
    let mut remarks = Vec::new();
    if !facts.conflicts.is_empty() && facts.is_rewritten {
        remarks
            .push(format!("its work in {} builds on commits that {default} has dropped", text::list(&facts.conflicts)));
    } else if !facts.conflicts.is_empty() {
        let paths = text::list(&facts.conflicts);
        remarks.push(format!(
            "it conflicts with {default} in {paths}, so `git delivery run sync {}` must come first",
            run.name
        ));
    } else if facts.behind > 0 {
        remarks.push(format!("{default} has {} that the base lacks", text::count(facts.behind, "commit")));
    }
    if !facts.taken_back.is_empty() {
        let (paths, name) = (text::list(&facts.taken_back), &run.name);
        remarks.push(format!(
            "{default} has taken its work out of {paths}, so `git delivery run sync {name}` must come first"
        ));
    }
    if facts.is_rewritten {
        remarks.push(format!(
            "{default} has been rewritten, so the run lands as one commit without what was dropped, unless by --pr"
        ));
    }
    remarks.extend(facts.strays.iter().map(|stray| format!("no task's merge brought {stray}")));
    for resolution in &run.resolutions {
        remarks.push(format!("{} resolved the merge of {default} in {}", resolution.by, resolution.commit.short()));
    }
    if !facts.rule_changes.is_empty() {
        remarks.push(format!("it changes how work is planned or checked: {}", text::list(&facts.rule_changes)));
    }
    let ids =
        |is_odd: fn(&LandingTask) -> bool| text::list(tasks.iter().filter(|task| is_odd(task)).map(|task| &task.id));
    let unreviewed = ids(|task| task.verified.is_some() && task.reviewer.is_none());
    if !unreviewed.is_empty() {
        remarks.push(format!("no independent review is on record for {unreviewed}"));
    }
    let unverified = ids(|task| task.verified == Some(false));
    if snapshot.policy.verify.is_none() {
        remarks.push("the policy has no `verify` command, so nothing checks the result".to_owned());
    } else if !unverified.is_empty() {
        remarks.push(format!("the policy had no `verify` command yet for {unverified}"));
    }
    remarks
}
