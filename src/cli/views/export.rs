//! `export`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::json;

use crate::base::{Result, text};
use crate::cli::flags::RunFlag;
use crate::cli::{Context, Run};
use crate::ops;
use crate::ops::views::save;
use crate::views::export::JsonRow;
use crate::views::{GraphText, export};

#[derive(Args)]
#[command(after_long_help = include_str!("../help/export.txt"))]
pub struct Export {
    /// [default: csv for an --output that ends in .csv, else jsonl]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlag,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Jsonl,
    Csv,
}

#[derive(Serialize)]
struct Report<'a> {
    source: &'a str,
    tasks: Vec<JsonRow<'a>>,
}

impl Run for Export {
    fn run(self, context: &mut Context) -> Result<()> {
        let store = context.store()?;
        let run = context.caller(None)?.run(self.run.run.clone());
        let snapshot = &ops::survey::read(&store, run)?;
        let graph_text = store.graph_text(snapshot)?;
        let rows = export::rows(snapshot, GraphText(&graph_text))?;
        let extension = self.output.as_ref().and_then(|path| path.extension());
        let is_csv = self
            .format
            .map_or(extension.is_some_and(|name| name.eq_ignore_ascii_case("csv")), |format| format == Format::Csv);
        if let Some(path) = &self.output {
            // Without a byte order mark, Excel misreads all but ASCII.
            let content = if is_csv { export::csv("\u{feff}", rows) } else { export::json_lines(rows) };
            save(path, &content, export::is_export)?;
            let tasks = snapshot.plan()?.graph.tasks.len();
            return context.report(&json!({ "file": path.to_string_lossy(), "tasks": tasks }), |out| {
                out.line(format_args!("Wrote {} to {}.", text::count(tasks, "task"), path.display()));
            });
        }
        let out = &mut context.out;
        match is_csv {
            _ if context.shared.json => {
                out.json(&Report { source: &snapshot.source.description, tasks: rows.map(JsonRow::from).collect() })
            }
            true if out.is_terminal() => out.lines("", &String::from_utf8_lossy(&export::csv("", rows))),
            true => out.raw(export::csv("", rows)),
            false => rows.fold(out, |out, row| out.json(&JsonRow::from(row))),
        };
        Ok(())
    }
}
