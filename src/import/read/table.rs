//! Files of rows: CSV as a spreadsheet saves it, and the JSON Lines of `export`.

use std::borrow::Cow;

use csv::{ReaderBuilder, StringRecord};
use serde_json::Value;

use super::rows::Rows;
use super::{elements, json_lines, scalar, unreadable};
use crate::base::{Problem, Result};
use crate::import::ImportSource;
use crate::import::columns::TableColumn;
use crate::import::formula::unguard;

/// How many rows of titles and remarks may stand above the header.
const MAX_PREAMBLE: usize = 20;
/// Read after the file. It comes back as a row of its own unless a quote is left open.
const END: &str = "\u{1}";

fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let input = std::io::Read::chain(text.as_bytes(), "\n\u{1}".as_bytes());
    let reader = ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(input);
    reader.into_records().map(|record| record.expect("text in memory is UTF-8 and rows may be any length"))
}

fn line(record: &StringRecord) -> Option<usize> {
    record.position().map(|position| position.line() as usize)
}

pub fn read_csv(file: &str, text: &str) -> Result<ImportSource> {
    // The header is the row, under whichever separator, that names a title and the most other known columns.
    let candidates = b",;\t|".iter().flat_map(|&separator| {
        records(text, separator).take(MAX_PREAMBLE).enumerate().filter_map(move |(at, record)| {
            let columns = TableColumn::of_header(record.iter());
            let known = columns.iter().filter(|column| !matches!(column, TableColumn::Other(_))).count();
            columns.contains(&TableColumn::Title).then_some((known, at, separator, record))
        })
    });
    let (_, at, separator, header) =
        candidates.min_by_key(|(known, at, ..)| (std::cmp::Reverse(*known), *at)).ok_or_else(|| {
            unreadable(file, None, "no header row with a `title` column (or `name`, `summary` or `task`)")
        })?;
    let columns = TableColumn::of_header(header.iter());
    let mut rows = Rows::new(file);
    let mut is_fenced = false;
    let mut has_ended = false;
    for (position, record) in records(text, separator).enumerate() {
        let cells = || record.iter().map(|cell| unguard(cell.trim()));
        if record.get(0) == Some(END) || cells().all(str::is_empty) || cells().eq(header.iter().map(str::trim)) {
            continue;
        } else if has_ended {
            rows.source.notes.push(Problem::new(file, line(&record), "skipped a line after the closing fence"));
        } else if record[0].trim().starts_with("```") && cells().skip(1).all(str::is_empty) {
            // A chat puts a table in a Markdown fence, with its own words around it.
            has_ended = is_fenced && position > at;
            is_fenced = true;
        } else if cells().any(|cell| cell.ends_with(END)) {
            return Err(unreadable(file, line(&record), "a quote is opened and never closed"));
        } else if position < at {
            let skipped = Problem::new(file, line(&record), "skipped a row above the header");
            rows.source.notes.extend((!record[0].starts_with("sep=")).then_some(skipped));
        } else if cells().skip(columns.len()).any(|cell| !cell.is_empty()) {
            let reason = format!(
                "more cells than the header's {}; quote a cell that holds `{}`",
                columns.len(),
                separator as char
            );
            return Err(unreadable(file, line(&record), reason));
        } else {
            rows.push(line(&record), columns.iter().zip(cells()))?;
        }
    }
    Ok(rows.finish())
}

/// A value of a JSON row as a cell: a list has a line for each element.
pub fn cell_text(value: &Value) -> Cow<'_, str> {
    match elements(value) {
        [one] => scalar(one),
        several => several.iter().map(scalar).collect::<Vec<_>>().join("\n").into(),
    }
}

pub fn read_json_lines(file: &str, text: &str) -> Result<ImportSource> {
    let mut rows = Rows::new(file);
    for line in json_lines(file, text) {
        let (line, row) = line?;
        let Value::Object(mut row) = row else { return Err(unreadable(file, Some(line), "not a JSON object")) };
        // Beside a `status` it only says the same in more detail, and is no column of the user's to keep.
        if row.contains_key("status") {
            row.shift_remove("stage");
        }
        let cells: Vec<Cow<'_, str>> = row.values().map(cell_text).collect();
        rows.push(
            Some(line),
            TableColumn::of_header(row.keys().map(String::as_str)).iter().zip(cells.iter().map(AsRef::as_ref)),
        )?;
    }
    Ok(rows.finish())
}
