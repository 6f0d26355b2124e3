//! `status`.

use std::collections::HashSet;

use clap::Args;
use serde::Serialize;

use crate::base::{Result, text};
use crate::cli::flags::RunFlag;
use crate::cli::out::{BOLD, DIM, NAME, Out, WARN};
use crate::cli::workstation::render_slot_status;
use crate::cli::{Context, Run};
use crate::exec::SlotStatus;
use crate::model::Snapshot;
use crate::model::record::{Availability, Worker};
use crate::model::state::{Stage, TaskState};
use crate::ops;
use crate::views::overview::{self, RunProgress};
use crate::views::status::{self, RecordRow};

#[derive(Args)]
#[command(after_long_help = include_str!("../help/status.txt"))]
pub struct Status {
    /// Only this worker's records
    #[arg(long, value_name = "NAME")]
    worker: Option<Worker>,
    /// Only this repository's
    #[arg(long)]
    repo: Option<String>,
    #[command(flatten)]
    run: RunFlag,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    #[serde(flatten)]
    status: status::StatusView<'a>,
    /// The plan's files that this checkout has changed, and the default branch has not.
    unpublished: Vec<String>,
    /// Null if this user's slots cannot be read.
    build_slot: Option<SlotStatus>,
}

impl Run for Status {
    fn run(self, context: &mut Context) -> Result<()> {
        let store = context.store()?;
        let run = context.caller(None)?.run(self.run.run.clone());
        let (snapshot, unpublished) = ops::survey::read_with_edits(&store, run)?;
        let status = status::status(&snapshot, self.worker.as_ref(), self.repo.as_deref())?;
        let build_slot = crate::local::build_slots(Some(&store.settings.here)).and_then(|slots| slots.status());
        let report = Report { status, unpublished, build_slot: build_slot.map_err(|error| context.warn(error)).ok() };
        context.report(&report, |out| {
            render(out, &snapshot, &report);
            // They are the last section. A private run has no backlog that outlasts it.
            if !report.status.follow_ups.is_empty() && store.settings.private.is_none() {
                out.put("  A promotion puts them in the backlog, as does ");
                out.styled(BOLD, "git delivery add --follow-ups --push").end();
            }
            report.build_slot.iter().for_each(|slot| render_slot_status(out.end(), slot));
        })
    }
}

/// The most rows of one section in the text.
const SHOWN: usize = 30;

fn render(out: &mut Out, snapshot: &Snapshot, report: &Report<'_>) {
    let status = &report.status;
    status.runs.iter().for_each(|run| render_run(out, run));
    let counts: Vec<String> = status.stages.iter().map(|(stage, count)| format!("{count} {stage}")).collect();
    out.put("Tasks: ").line(if counts.is_empty() { "none".to_owned() } else { counts.join(", ") });
    out.styled(DIM, format_args!("Plan: {}", status.source)).end();
    if !report.unpublished.is_empty() {
        let (files, branch) = (text::list(&report.unpublished), &snapshot.source.branch);
        out.styled(WARN, "Unpublished edits").line(format_args!(" in {files}: they count once they are on {branch}."));
    }

    section(out, "Needs a person", &overview::by_remedy(&status.needs_attention), |out, remedy| {
        out.put("  ").styled(NAME, text::list(&remedy.ids)).end();
        out.put("    ").line(text::fold(remedy.reason)).put("    ").styled(BOLD, remedy.command).end();
    });
    let needs_person: HashSet<&str> = status.needs_attention.iter().map(|row| row.task.as_str()).collect();
    let (mut running, mut submitted, mut released) = (Vec::new(), Vec::new(), Vec::new());
    for row in status.records.iter().filter(|row| !needs_person.contains(row.id)) {
        match (row.stage, row.availability) {
            (Some(Stage::InReview | Stage::Approved | Stage::Merging), _) => submitted.push(row),
            (_, Availability::Live) => running.push(row),
            (Some(stage), Availability::Released) if !stage.is_finished() => released.push(row),
            _ => {}
        }
    }
    for (title, rows) in [("Running", running), ("Waiting for review or merge", submitted), ("Released", released)] {
        let width = rows.iter().take(SHOWN).map(|row| row.id.len()).max().unwrap_or(0);
        section(out, title, &rows, |out, row| render_record(out, snapshot, row, width));
    }
    section(out, "Delivered, and waiting to complete", &status.waiting_for_completion, |out, row| {
        out.put("  ").styled(NAME, row.task).line(format_args!("  waits for {}", text::list(&row.pending)));
    });
    section(out, "Completion follow-ups", &status.completion_follow_ups, |out, id| {
        out.put("  ").styled(NAME, id).end();
    });
    section(out, "Follow-ups that agents reported", &status.follow_ups, |out, follow_up| {
        out.put("  ").styled(NAME, follow_up.origin).put("  ").line(text::truncate(&follow_up.text, 200));
    });
}

fn render_run(out: &mut Out, run: &RunProgress<'_>) {
    let total = text::count(run.merged.len() + run.left, "task");
    out.styled(BOLD, format_args!("Run {}", run.name));
    out.put(format_args!(": {} of {total} merged into {}", run.merged.len(), run.base));
    if !run.usage.is_empty() {
        out.put(format_args!("; {}", run.usage));
    }
    out.end();
}

/// Writes nothing if there are no rows.
fn section<T>(out: &mut Out, title: &str, rows: &[T], render_row: impl Fn(&mut Out, &T)) {
    if !rows.is_empty() {
        out.heading(format_args!("{title} ({})", rows.len()));
    }
    rows.iter().take(SHOWN).for_each(|row| render_row(out, row));
    if rows.len() > SHOWN {
        out.styled(DIM, format_args!("  and {} more, which --json lists", rows.len() - SHOWN)).end();
    }
}

fn render_record(out: &mut Out, snapshot: &Snapshot, row: &RecordRow<'_>, width: usize) {
    let Some(stored) = row.observed.stored() else { return };
    let record = stored.record();
    out.put("  ").styled(NAME, format_args!("{:width$}", row.id)).put("  ");
    if let Some(stage) = row.stage {
        let since = match record.submitted.as_ref().filter(|submitted| submitted.epoch == record.epoch) {
            Some(submitted) if stage != Stage::ChangesRequested => submitted.at,
            _ if record.state.is_held() => record.claimed_at,
            _ => record.updated_at,
        };
        out.put(format_args!("{stage} for {}; ", snapshot.now - since));
    }
    out.line(snapshot.describe_holder(&stored.summary));
    let command = snapshot.task_of(row.observed).and_then(|task| TaskState::of(snapshot, task).command());
    let details = [("for", record.task.map(|task| task.to_string())), ("note", record.handoff.note), ("next", command)];
    for (label, text) in details.into_iter().filter_map(|(label, text)| Some((label, text?))) {
        out.put("      ").styled(DIM, format_args!("{label}: ")).line(text::truncate(&text::fold(&text), 200));
    }
}
