//! A Markdown checklist. Nesting gives children, a heading a label, and indented text the description.

use std::collections::HashSet;

use super::slug;
use crate::base::{Problem, fingerprint, text};
use crate::import::{Item, Shape, Source, State};

pub fn is_item(line: &str) -> bool {
    bullet(line).and_then(checkbox).is_some()
}

/// What follows `-`, `*`, `+`, `1.` or `1)`.
fn bullet(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] = if after_number.len() < line.len() { &['.', ')'] } else { &['-', '*', '+', '•'] };
    after_number.strip_prefix(marks).filter(|rest| rest.starts_with([' ', '\t', '\u{a0}', '['])).map(str::trim_start)
}

/// The state that the box shows, and the text after it. `[-]` and `[/]` are what note-taking tools write.
fn checkbox(entry: &str) -> Option<(State, &str)> {
    let (mark, rest) = entry.strip_prefix('[')?.split_once(']')?;
    let state = match mark.trim() {
        _ if rest.starts_with(['(', '[', ':']) => return None,
        "" => State::Open,
        "x" | "X" | "✓" | "✔" => State::Done,
        "-" => State::Cancelled,
        "/" | ">" | "~" | "?" | "!" => State::Backlog,
        _ => return None,
    };
    let rest = rest.trim();
    Some(rest.strip_prefix("~~").and_then(|rest| rest.strip_suffix("~~")).map_or((state, rest), |title| match state {
        State::Done => (state, title),
        _ => (State::Cancelled, title),
    }))
}

fn indent(line: &str) -> usize {
    let spaces = line.chars().take_while(|c| c.is_whitespace());
    spaces.fold(0, |column, c| if c == '\t' { column / 4 * 4 + 4 } else { column + 1 })
}

pub fn read(file: &str, text: &str) -> Source {
    let mut source = Source::default();
    let mut bodies: Vec<String> = Vec::new();
    // The items that enclose the current line, each with its indentation.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let (mut heading, mut ids, mut closer) = (String::new(), HashSet::new(), None);
    for (number, line) in (1..).zip(text.lines()) {
        let content = line.trim();
        let is_literal = closer.is_some();
        closer = match closer {
            Some(end) => (!content.contains(end)).then_some(end),
            None => [("```", "```"), ("~~~", "~~~"), ("<!--", "-->")]
                .into_iter()
                .find_map(|(start, end)| content.strip_prefix(start).filter(|rest| !rest.contains(end)).map(|_| end)),
        };
        if !content.is_empty() && !is_literal {
            open.truncate(open.partition_point(|(column, _)| *column < indent(line)));
        }
        let parent = open.last().map(|(_, at)| *at);
        match (bullet(line).filter(|_| !is_literal).map(checkbox), parent) {
            (Some(Some((_, ""))), _) => {
                source.notes.push(Problem::new(file, Some(number), "skipped a checkbox with no text"))
            }
            (Some(Some((state, title))), _) => {
                let parent = parent.map(|at| &source.items[at]);
                let is_abandoned =
                    state == State::Open && parent.is_some_and(|parent| parent.state == State::Cancelled);
                let mut id = match parent {
                    Some(parent) if parent.id.len() < 50 => format!("{}.{}", parent.id, slug(title)),
                    Some(parent) => format!("{}.{}", &fingerprint(&parent.id)[..6], slug(title)),
                    None => slug(title),
                };
                if !ids.insert(id.clone()) {
                    id = format!("{id}-{}", if heading.is_empty() { "again".to_owned() } else { slug(&heading) });
                }
                let item = Item {
                    id,
                    file: file.to_owned(),
                    line: Some(number),
                    title: title.to_owned(),
                    state: if is_abandoned { State::Cancelled } else { state },
                    shape: Shape::Outline,
                    labels: vec![heading.clone()],
                    parents: parent.iter().map(|parent| parent.id.clone()).collect(),
                    ..Item::default()
                };
                open.push((indent(line), source.items.len()));
                source.items.push(item);
                bodies.push(String::new());
            }
            (_, Some(parent)) => bodies[parent].extend([content, "\n"]),
            (Some(None), None) => {
                let message = format!("skipped a list entry with no checkbox: {}", text::truncate(content, 60));
                source.notes.push(Problem::new(file, Some(number), message));
            }
            (None, None) if is_literal => {}
            // A top-level heading is the document's title, which would label every task.
            (None, None) if content.starts_with("##") => heading = text::fold(content.trim_matches('#')),
            (None, None) if content.starts_with("# ") => heading.clear(),
            (None, None) => {}
        }
    }
    source.items.iter_mut().zip(bodies).for_each(|(item, body)| item.set("outcome", &body));
    source
}
