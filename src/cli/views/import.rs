//! `import`.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use crate::base::{Error, Oid, Result, text};
use crate::cli::flags::not_blank;
use crate::cli::forge::EditFlags;
use crate::cli::out::{BOLD, Out};
use crate::cli::plan::describe_edit;
use crate::cli::{Context, Run};
use crate::exec;
use crate::import::{self, Format, ItemOutcome};
use crate::model::Caller;
use crate::model::plan::ledger;
use crate::ops;
use crate::ops::edit::{Destination, Edited};
use crate::ops::forge::issues::ImportIssues;
use crate::store::Store;

#[derive(Args)]
#[command(after_long_help = include_str!("../help/import.txt"))]
pub struct Import {
    /// A file, a tool's folder, the project that holds one, or `issues`
    #[arg(value_name = "PATH|issues")]
    path: PathBuf,
    /// Only the issues that bear this label, and each other one given
    #[arg(long, value_name = "LABEL", conflicts_with = "format", value_parser = not_blank)]
    label: Vec<String>,
    /// Read it as this format [default: whichever it looks like]
    #[arg(long)]
    format: Option<Format>,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    target: EditFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    format: &'a str,
    dry_run: bool,
    tasks: usize,
    #[serde(flatten)]
    outcome: &'a ItemOutcome,
    files: &'a [String],
    commit: Option<Oid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pull_request: &'a Option<String>,
}

/// What was imported.
struct ImportResult {
    format: &'static str,
    tasks: usize,
    edited: Edited<ItemOutcome>,
}

impl Import {
    fn import(&self, store: &Store, caller: &Caller, destination: Destination) -> Result<ImportResult> {
        if self.path.as_os_str() == "issues" && self.format.is_none() {
            let imported = ops::forge::issues::run(store, caller, ImportIssues { labels: &self.label, destination })?;
            return Ok(ImportResult { format: "issues", tasks: imported.count, edited: imported.edited });
        }
        if !self.label.is_empty() {
            return Err(Error::usage("--label chooses among a forge's issues")
                .hint("run `git delivery import issues --label L`"));
        }
        let (format, source) = import::read(&self.path, self.format, store.settings.plan.workdir(), exec::now())?;
        let edited = ops::views::import::run(store, caller, &source, destination)?;
        Ok(ImportResult { format: format.as_str(), tasks: source.items.len(), edited })
    }
}

impl Run for Import {
    fn run(self, context: &mut Context) -> Result<()> {
        let store = context.project_store()?;
        let destination = match self.target.destination() {
            destination if self.dry_run => Destination::DryRun { push: destination != Destination::Worktree },
            destination => destination,
        };
        let ImportResult { format, tasks, edited } = self.import(&store, &context.caller(None)?, destination)?;
        let Edited { value: outcome, files, commit, pull_request } = &edited;
        let report = Report { format, dry_run: self.dry_run, tasks, outcome, files, commit: *commit, pull_request };
        context.report(&report, |out| {
            summarize(out, &report);
            if self.dry_run {
                out.line("This was a dry run: nothing was written.");
            } else {
                let (records, mut files): (Vec<_>, Vec<_>) =
                    files.iter().cloned().partition(|file| ledger::contains(file));
                files.extend((!records.is_empty()).then(|| format!("{}/", ledger::DIR)));
                let files = if files.is_empty() { files } else { vec![files.join(" with ")] };
                describe_edit(out, &Edited { value: (), files, commit: *commit, pull_request: pull_request.clone() });
            }
        })
    }
}

fn summarize(out: &mut Out, report: &Report<'_>) {
    let ItemOutcome { added, updated, unchanged, inherited, superseded, reopened, groups, backlog, edges, notes } =
        report.outcome;
    if !notes.is_empty() {
        out.heading(format_args!("Dropped, renamed or held back ({})", notes.len()));
        notes.iter().for_each(|note| _ = out.put("  ").line(note));
        out.end();
    }
    out.styled(BOLD, format_args!("{} read as {}: ", text::count(report.tasks, "task"), report.format));
    out.line(format_args!("{} added, {} updated, {unchanged} unchanged.", added.len(), updated.len()));
    for (label, ids) in [("Updated", updated), ("Reopened", reopened)].into_iter().filter(|(_, ids)| !ids.is_empty()) {
        out.line(format_args!("{label}: {}.", text::list(ids)));
    }
    let groups = text::count(*groups, "group");
    out.line(format_args!(
        "{groups}, {backlog} in the backlog. New ledger records: {inherited} inherited, {superseded} superseded."
    ));
    if *edges == 0 && report.tasks > inherited + superseded + 1 {
        out.line("The source gives no prerequisites, so there are no edges: its tasks may all run at once.");
        out.line("Make one wait for another with `git delivery edit ID --after OTHER`.");
    }
}
