//! The plan with its current status, one row a task. `import` reads both forms back.

use std::borrow::Cow;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::GraphText;
use super::brief::prose;
use crate::base::Result;
use crate::import::{cell_text, checksums, formula};
use crate::model::plan::graph::{Edge, EdgeKind, Size, TaskKind};
use crate::model::plan::{Id, ledger};
use crate::model::state::TaskState;
use crate::model::state::{BoardStatus, Stage};
use crate::model::{Observed, Snapshot};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExportRow<'a> {
    id: &'a Id,
    title: &'a str,
    status: BoardStatus,
    stage: Stage,
    ledger: Option<ledger::Status>,
    holder: Option<&'a str>,
    kind: Option<&'static str>,
    lane: &'a Id,
    repo: &'a Id,
    size: Size,
    priority: u8,
    labels: &'a [CompactString],
    start: Vec<&'a str>,
    complete_after: Vec<&'a str>,
    #[serde(flatten)]
    texts: Texts,
}

/// A row as JSON has it.
#[derive(Serialize)]
pub struct JsonRow<'a> {
    #[serde(flatten)]
    row: ExportRow<'a>,
    checksums: String,
}

impl<'a> From<ExportRow<'a>> for JsonRow<'a> {
    fn from(row: ExportRow<'a>) -> Self {
        Self { checksums: row.checksums_of(&row.cells("\n", cell_text)), row }
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Texts {
    parent: Value,
    assignee: Value,
    author: Value,
    outcome: Value,
    validation: Value,
    notes: Value,
    #[serde(skip_serializing)]
    imported: Value,
}

const IN_MEMORY: &str = "memory takes any write";
/// The last column, `checksums`, is made from these.
const HEADER: [&str; 19] = [
    "id",
    "title",
    "status",
    "ledger",
    "holder",
    "kind",
    "lane",
    "repo",
    "size",
    "priority",
    "labels",
    "after",
    "complete after",
    "parent",
    "assignee",
    "author",
    "outcome",
    "validation",
    "notes",
];

pub fn rows<'a>(snapshot: &'a Snapshot, written: GraphText<'a>) -> Result<impl Iterator<Item = ExportRow<'a>>> {
    let plan = snapshot.plan()?;
    let graph = &plan.graph;
    // The edges that adoption implies are no part of a task, and would become one if imported again.
    let is_written = |edge: &&Edge| match edge.kind {
        EdgeKind::Adoption => false,
        EdgeKind::Integration => graph[edge.task].kind != TaskKind::Slice,
        _ => true,
    };
    let ids =
        move |edges: &'a [Edge]| edges.iter().filter(is_written).map(|edge| graph[edge.task].id.as_str()).collect();
    Ok(graph.indexes().map(move |at| {
        let task = &graph[at];
        let claim = snapshot.claim_of(at).and_then(Observed::summary).filter(|claim| claim.state.is_held());
        ExportRow {
            id: &task.id,
            title: graph.title(at),
            status: TaskState::of(snapshot, at).status(),
            stage: TaskState::of(snapshot, at).stage,
            ledger: plan.status(at),
            holder: claim.map(|claim| claim.claimant.as_str()),
            kind: match task.kind {
                TaskKind::Group => Some("group"),
                TaskKind::Slice => Some("slice"),
                _ => task.out_of_scope.then_some("out-of-scope"),
            },
            lane: snapshot.lane(at),
            repo: graph.repo(at),
            size: task.size,
            priority: task.priority,
            labels: graph.labels(at),
            start: ids(graph.starts(at)),
            complete_after: ids(graph.completes(at)),
            texts: written.of(task),
        }
    }))
}

impl ExportRow<'_> {
    /// In the order of [`HEADER`]. `separator` joins a list of names, and `text` spells a field of prose.
    fn cells(&self, separator: &str, text: fn(&Value) -> Cow<'_, str>) -> [Cow<'_, str>; HEADER.len()] {
        let Texts { parent, assignee, author, outcome, validation, notes, .. } = &self.texts;
        [
            self.id.as_str().into(),
            self.title.into(),
            self.status.as_str().into(),
            self.ledger.map_or("", ledger::Status::as_str).into(),
            self.holder.unwrap_or_default().into(),
            self.kind.unwrap_or_default().into(),
            self.lane.as_str().into(),
            self.repo.as_str().into(),
            self.size.as_str().into(),
            self.priority.to_string().into(),
            self.labels.iter().map(|label| label.trim()).collect::<Vec<_>>().join(separator).into(),
            self.start.join(separator).into(),
            self.complete_after.join(separator).into(),
            text(parent),
            text(assignee),
            text(author),
            text(outcome),
            text(validation),
            text(notes),
        ]
    }

    fn checksums_of(&self, cells: &[Cow<'_, str>]) -> String {
        let cell = |name: &str| &*cells[HEADER.iter().position(|column| *column == name).expect("it is exported")];
        checksums::of(self.texts.imported["from"].as_str().unwrap_or_default(), cell)
    }
}

/// Whether a file that begins with `start` is an export.
pub fn is_export(start: &str) -> bool {
    let first = start.lines().next().unwrap_or_default();
    // A sheet to which somebody has added a column is theirs, and is not overwritten.
    first.trim_end_matches(",checksums").ends_with(&HEADER.join(",")) || first.contains(r#""completeAfter":["#)
}

pub fn json_lines<'a>(rows: impl Iterator<Item = ExportRow<'a>>) -> Vec<u8> {
    rows.fold(Vec::new(), |mut lines, row| {
        serde_json::to_writer(&mut lines, &JsonRow::from(row)).expect(IN_MEMORY);
        lines.push(b'\n');
        lines
    })
}

pub fn csv<'a>(preamble: &str, rows: impl Iterator<Item = ExportRow<'a>>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::from(preamble));
    writer.write_record(HEADER.iter().chain(&["checksums"])).expect(IN_MEMORY);
    for row in rows {
        let cells = row.cells(", ", prose);
        let checksums = row.checksums_of(&cells);
        let cells = cells.iter().map(|cell| formula::guard(cell)).chain([checksums.into()]);
        writer.write_record(cells.collect::<Vec<_>>().iter().map(|cell| cell.as_bytes())).expect(IN_MEMORY);
    }
    writer.into_inner().expect(IN_MEMORY)
}
