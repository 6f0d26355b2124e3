//! `import`.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use crate::base::{Oid, Result, text};
use crate::cli::flags::PushFlag;
use crate::cli::out::{BOLD, Out};
use crate::cli::{Context, Run};
use crate::flow::Session;
use crate::flow::edit::{Destination, Edited};
use crate::import::{self, Format, Outcome, Source};
use crate::plan::ledger;
use crate::process;

#[derive(Args)]
#[command(after_long_help = "Formats:
  beads        .beads/issues.jsonl
  task-master  .taskmaster/tasks/tasks.json
  backlog      the backlog/ folder of Backlog.md
  checklist    Markdown lines such as `- [ ] Title`; nesting gives children
  csv          a header row with `title`, and any of id, status, priority, after, parent, labels, ...
  export       the JSON Lines that `git delivery export` writes

Examples:
  git delivery import . --dry-run   # finds Beads, Task Master or Backlog.md
  git delivery import TODO.md
  git delivery import plan.csv --push")]
pub struct Import {
    /// A file, a tool's folder, or the project that holds one
    path: PathBuf,
    /// Read it as this format [default: whichever it looks like]
    #[arg(long)]
    format: Option<Format>,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    push: PushFlag,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    format: &'a str,
    dry_run: bool,
    tasks: usize,
    #[serde(flatten)]
    outcome: &'a Outcome,
    files: &'a [String],
    commit: Option<Oid>,
}

impl Import {
    /// The name of the format, and what was read.
    fn read(&self, session: &Session) -> Result<(&'static str, Source)> {
        import::read(&self.path, self.format, session.settings().plan.workdir(), process::now())
            .map(|(format, source)| (format.as_str(), source))
    }
}

impl Run for Import {
    fn run(self, context: &mut Context) -> Result<()> {
        let session = context.session()?;
        let (format, source) = self.read(&session)?;
        // The process is about to end, and freeing a large source piece by piece is slow.
        let source = std::mem::ManuallyDrop::new(source);
        let destination =
            if self.dry_run { Destination::DryRun { push: self.push.push } } else { self.push.destination() };
        let edited = session.import(&source, destination)?;
        let Edited { value: outcome, files, commit } = &edited;
        let report =
            Report { format, dry_run: self.dry_run, tasks: source.items.len(), outcome, files, commit: *commit };
        context.report(&report, |out| {
            summarize(out, &report);
            if self.dry_run {
                out.line("This was a dry run: nothing was written.");
            } else {
                let (records, mut files): (Vec<_>, Vec<_>) =
                    files.iter().cloned().partition(|file| file.starts_with(ledger::DIR));
                files.extend((!records.is_empty()).then(|| format!("{}/", ledger::DIR)));
                let files = if files.is_empty() { files } else { vec![files.join(" with ")] };
                crate::cli::plan::describe_edit(out, &Edited { value: (), files, commit: *commit });
            }
        })
    }
}

fn summarize(out: &mut Out, report: &Report<'_>) {
    let Outcome { added, updated, unchanged, inherited, superseded, reopened, groups, backlog, notes } = report.outcome;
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
}
