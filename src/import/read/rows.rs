//! The items that the rows of a table make.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Map, Value};

use super::{non_empty, row_state, slug};
use crate::base::{Problem, Result};
use crate::import::checksums::RowEdits;
use crate::import::columns::TableColumn;
use crate::import::words::plain;
use crate::import::{ImportSource, ImportedItem, Shape, State};
use crate::model::plan::graph::Size;

pub struct Rows<'a> {
    file: &'a str,
    pub source: ImportSource,
    /// The rows' IDs by their [`Column::Alias`].
    aliases: HashMap<String, String>,
    /// Each item's `blocks` cell.
    blocks: Vec<Vec<String>>,
}

impl<'a> Rows<'a> {
    pub fn new(file: &'a str) -> Self {
        Self { file, source: ImportSource::default(), aliases: HashMap::new(), blocks: Vec::new() }
    }

    pub fn push<'c>(
        &mut self,
        line: Option<usize>,
        cells: impl Iterator<Item = (&'c TableColumn, &'c str)>,
    ) -> Result<()> {
        let mut cells: Vec<(&TableColumn, &str)> = cells.collect();
        let is_exported =
            cells.iter().any(|(column, _)| matches!(column, TableColumn::Ledger | TableColumn::Checksums));
        let edits = RowEdits::find(&cells);
        cells.retain(|(_, cell)| !cell.is_empty());
        let get =
            |wanted: TableColumn| cells.iter().find(|(column, _)| **column == wanted).map_or("", |(_, cell)| *cell);
        let title = get(TableColumn::Title);
        let Some(id) = non_empty(get(TableColumn::Id)).or_else(|| (!title.is_empty()).then(|| slug(title))) else {
            self.source.notes.push(Problem::new(self.file, line, "skipped a row with no ID and no title"));
            return Ok(());
        };
        if ["total", "totals", "grandtotal", "sum"].contains(&plain(&[get(TableColumn::Id), title].concat()).as_str()) {
            self.source.notes.push(Problem::new(self.file, line, "skipped a row of totals"));
            return Ok(());
        }
        let mut item =
            ImportedItem { id, file: self.file.to_owned(), line, title: title.to_owned(), ..ImportedItem::default() };
        item.edits = edits;
        item.has_made_id = get(TableColumn::Id).is_empty();
        let status = Some(get(TableColumn::Status)).filter(|status| !status.is_empty());
        row_state::set_state(&mut item, get, &mut self.source.notes);
        match (get(TableColumn::Kind), get(TableColumn::Ledger)) {
            (kind @ ("slice" | "out-of-scope"), _) => {
                self.source
                    .notes
                    .push(item.note(format_args!("skipped: a row cannot make a task of the kind `{kind}`")));
                return Ok(());
            }
            _ if item.edits.as_ref().is_some_and(|edits| edits.has("stage")) => {}
            (_, "superseded") => item.state = State::Cancelled,
            (_, "delivered") => item.state = State::Backlog,
            _ => {}
        }
        let is_under_way = matches!(status, Some("in-progress" | "in-review"))
            || get(TableColumn::Ledger) == "delivered"
            || status == Some("blocked") && !get(TableColumn::Holder).is_empty();
        if is_exported && is_under_way {
            item.claim_fields.extend(["stage", "sourceStatus"]);
        }
        item.set_priority(get(TableColumn::Priority), &mut self.source.notes);
        if title.is_empty() {
            self.source.notes.push(item.note("it has no title; it goes to the backlog"));
            item.state = if item.state.is_closed() { item.state } else { State::Backlog };
        }
        let (mut blocks, mut others) = (Vec::new(), Map::new());
        for &(column, cell) in &cells {
            match column {
                TableColumn::Id
                | TableColumn::Title
                | TableColumn::Status
                | TableColumn::Ledger
                | TableColumn::Checksums
                | TableColumn::Priority => {}
                TableColumn::StatusCategory
                | TableColumn::Resolution
                | TableColumn::Done
                | TableColumn::Cancelled
                | TableColumn::Archived => {}
                TableColumn::Alias => drop(self.aliases.insert(cell.to_owned(), item.id.clone())),
                TableColumn::Size => match size(cell) {
                    Some(size) => item.set("size", size.as_str()),
                    None => {
                        self.source.notes.push(item.note(format_args!("dropped the size `{cell}`; use S, M, L or XL")))
                    }
                },
                TableColumn::Kind if matches!(plain(cell).as_str(), "epic" | "group") => item.shape = Shape::Epic,
                TableColumn::Kind => item.set("type", cell),
                TableColumn::Labels => item.labels.extend(cell.split(SEPARATORS).map(str::to_owned)),
                TableColumn::Holder if !get(TableColumn::Text("assignee")).is_empty() => {}
                TableColumn::Holder => {
                    item.set("assignee", cell);
                    item.claim_fields.extend(is_exported.then_some("assignee"));
                }
                TableColumn::Author => item.author = non_empty(cell),
                // In a schedule, `Start` is a day.
                TableColumn::Start if is_date(cell) => drop(others.insert("Start".to_owned(), cell.into())),
                TableColumn::Start => item.start.push(cell.to_owned()),
                TableColumn::Blocks => blocks.push(cell.to_owned()),
                TableColumn::Complete => item.complete.push(cell.to_owned()),
                TableColumn::Parent => item.parents.push(cell.to_owned()),
                TableColumn::Text(field) => {
                    let earlier = item.fields.get(*field).and_then(Value::as_str).unwrap_or_default();
                    item.set(field, &format!("{earlier}\n\n{cell}"));
                }
                TableColumn::Progress => drop(others.insert("Progress".to_owned(), cell.into())),
                // Jira repeats a column for each of its values.
                TableColumn::Other(name) => match others.get_mut(name) {
                    Some(Value::String(earlier)) => earlier.extend(["\n", cell]),
                    _ => drop(others.insert(name.clone(), cell.into())),
                },
            }
        }
        item.fields.extend((!others.is_empty()).then(|| ("columns".to_owned(), others.into())));
        self.source.is_export |= is_exported;
        self.source.has_stable_ids |= is_exported || !get(TableColumn::Alias).is_empty();
        self.blocks.push(blocks);
        self.source.push(item)
    }

    /// Splits the cells that name other rows, now that every ID and title is known.
    pub fn finish(mut self) -> ImportSource {
        let ids: HashSet<String> = self.source.items.iter().map(|item| item.id.clone()).collect();
        let mut by_title: HashMap<String, Option<String>> = HashMap::new();
        for item in &self.source.items {
            by_title
                .entry(item.title.to_lowercase())
                .and_modify(|id| *id = None)
                .or_insert_with(|| Some(item.id.clone()));
        }
        let known = |name: &str| {
            ids.get(name).or(self.aliases.get(name)).or_else(|| by_title.get(&name.to_lowercase())?.as_ref()).cloned()
        };
        let names = |cells: &[String]| -> Vec<String> {
            let whole_or_parts = |text: &str, parts: Vec<String>| known(text).map_or(parts, |id| vec![id]);
            let words = |part: &str| {
                let part = part.trim();
                let each: Option<Vec<String>> =
                    part.split_whitespace().map(|word| known(word.trim_start_matches('#'))).collect();
                let is_blank = matches!(part.to_lowercase().as_str(), "-" | "–" | "—" | "none" | "n/a");
                whole_or_parts(part, each.unwrap_or_else(|| if is_blank { Vec::new() } else { vec![part.to_owned()] }))
            };
            cells
                .iter()
                .flat_map(|cell| whole_or_parts(cell, cell.split(SEPARATORS).flat_map(words).collect()))
                .collect()
        };
        self.source.notes.extend(unread_links(self.file, &self.source.items, &ids));
        for item in &mut self.source.items {
            [&mut item.start, &mut item.complete, &mut item.parents].into_iter().for_each(|list| *list = names(list));
            // Jira names one parent twice, by its number and by its key.
            if !self.aliases.is_empty() && item.parents.iter().any(|name| name.parse::<u64>().is_err()) {
                item.parents.retain(|name| ids.contains(name) || name.parse::<u64>().is_err());
            }
            item.parents.dedup();
        }
        let rows: HashMap<String, usize> =
            self.source.items.iter().map(|item| item.id.to_lowercase()).zip(0..).collect();
        for (at, cells) in self.blocks.iter().enumerate() {
            for name in names(cells) {
                let id = self.source.items[at].id.clone();
                match rows.get(&name.to_lowercase()) {
                    Some(&blocked) => {
                        let blocked = &mut self.source.items[blocked];
                        blocked.start.push(id);
                        blocked.edits.iter_mut().for_each(|edits| edits.fields.push("start"));
                    }
                    None => self
                        .source
                        .notes
                        .push(self.source.items[at].note(format_args!("it blocks `{name}`, which is not in the file"))),
                }
            }
        }
        self.source
    }
}

const SEPARATORS: [char; 4] = [',', ';', '|', '\n'];

/// A note for each unknown column that holds nothing but other rows' IDs. Numbers may as well be estimates.
fn unread_links(file: &str, items: &[ImportedItem], ids: &HashSet<String>) -> Vec<Problem> {
    let mut columns: BTreeMap<&str, bool> = BTreeMap::new();
    for item in items {
        let is_link = |name: &str| name != item.id && ids.contains(name) && name.parse::<u64>().is_err();
        for (column, cell) in item.fields.get("columns").and_then(Value::as_object).into_iter().flatten() {
            let mut names = cell.as_str().unwrap_or_default().split(SEPARATORS).flat_map(str::split_whitespace);
            *columns.entry(column).or_insert(true) &= names.all(is_link);
        }
    }
    // Trackers also export links that make nothing wait.
    columns
        .retain(|column, _| !["cloners", "relate", "duplicat"].iter().any(|kind| column.to_lowercase().contains(kind)));
    let note = |column| {
        format!("the column `{column}` names other rows, but makes no edges; for prerequisites, call it `after`")
    };
    columns.into_iter().filter(|(_, links)| *links).map(|(column, _)| Problem::new(file, None, note(column))).collect()
}

fn size(word: &str) -> Option<Size> {
    match plain(word).as_str() {
        "xs" | "small" => Some(Size::S),
        "medium" => Some(Size::M),
        "large" => Some(Size::L),
        "xxl" | "extralarge" => Some(Size::Xl),
        other => other.parse().ok(),
    }
}

/// Three numbers, of which the first or last is a year.
fn is_date(cell: &str) -> bool {
    let parts: Vec<&str> = cell.split([' ', 'T']).next().unwrap_or_default().split(['-', '/', '.']).collect();
    parts.len() == 3
        && parts.iter().all(|part| part.parse::<u16>().is_ok())
        && (cell.contains('/') || parts[0].len() == 4 || parts[2].len() == 4)
}
