//! Whether a row is open, finished or cancelled. Trackers' exports say so in several columns.

use crate::base::Problem;
use crate::import::columns::TableColumn;
use crate::import::words::plain;
use crate::import::{ImportedItem, State};

/// What a cell under `Done`, `Cancelled` or `Archived` holds.
#[derive(PartialEq)]
enum Flag {
    No,
    Tick,
    Day,
    Unclear,
}

/// `cell` gives the row's cell in a column, which is empty if there is none.
pub fn set_state<'a>(item: &mut ImportedItem, cell: impl Fn(TableColumn) -> &'a str, notes: &mut Vec<Problem>) {
    let mut status = cell(TableColumn::Status);
    if status.is_empty() {
        status = progress_as_status(cell(TableColumn::Progress));
    }
    let is_stated = !status.is_empty() && State::from_word(status).is_some();
    let (done, cancelled) = (flag(cell(TableColumn::Done)), flag(cell(TableColumn::Cancelled)));
    let resolution =
        Some(cell(TableColumn::Resolution)).filter(|word| !matches!(plain(word).as_str(), "" | "unresolved"));
    let category = Some(cell(TableColumn::StatusCategory)).filter(|word| !word.is_empty()).and_then(State::from_word);
    let ending = if matches!(cancelled, Flag::Tick | Flag::Day)
        || resolution.and_then(State::from_word) == Some(State::Cancelled)
    {
        Some(State::Cancelled)
    } else if matches!(done, Flag::Tick | Flag::Day) || resolution.and_then(State::from_word) == Some(State::Done) {
        Some(State::Done)
    } else {
        None
    };

    // A status of the team's own is explained by the other columns.
    match category.or(ending).filter(|_| !is_stated) {
        Some(state) => item.state = state,
        None => item.set_state(status, notes),
    }
    if item.state == State::Backlog && !is_stated {
        item.set("sourceStatus", status);
    }
    let mut doubt = None;
    match ending {
        Some(State::Cancelled) if item.state.is_closed() => item.state = State::Cancelled,
        _ if item.state.is_closed() => {}
        Some(ending) if done == Flag::Tick || cancelled == Flag::Tick => item.state = ending,
        // A tracker can leave the date and the resolution on an issue that was reopened.
        Some(_) => doubt = Some(format!("its status is `{status}`, but another column says that it has ended")),
        None if done == Flag::Unclear => {
            doubt = Some(format!("`{}` does not say whether it is done", cell(TableColumn::Done)))
        }
        None if cancelled == Flag::Unclear => {
            doubt = Some(format!("`{}` does not say whether it is cancelled", cell(TableColumn::Cancelled)));
        }
        None if flag(cell(TableColumn::Archived)) != Flag::No => doubt = Some("it is archived".to_owned()),
        None => {}
    }
    if let Some(doubt) = doubt {
        notes.push(item.note(format_args!("{doubt}; it goes to the backlog")));
        item.state = State::Backlog;
    }
}

fn flag(cell: &str) -> Flag {
    match plain(cell).as_str() {
        _ if matches!(cell.trim_end_matches('\u{fe0f}'), "✓" | "✔" | "✅") => Flag::Tick,
        _ if matches!(cell, "" | "-") => Flag::No,
        "false" | "no" | "n" | "0" => Flag::No,
        "true" | "yes" | "y" | "x" | "1" | "done" => Flag::Tick,
        // Every way to write a day has four digits or more, a spreadsheet's serial number too.
        word if word.chars().filter(char::is_ascii_digit).count() >= 4 && !cell.ends_with('%') => Flag::Day,
        _ => Flag::Unclear,
    }
}

fn progress_as_status(cell: &str) -> &str {
    match cell.trim_end_matches('%').trim().replace(',', ".").parse::<f64>() {
        Ok(0.0) => "open",
        Ok(100.0) => "done",
        Ok(_) => "in progress",
        Err(_) => cell,
    }
}
