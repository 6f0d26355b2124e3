//! Ledger files: a flat `key: value` header between `---` lines, then free Markdown.
//!
//! The header is read by line rather than as YAML, which would take the ID `1.10` for a number and could not
//! change one value while keeping the rest of the file as it is.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::Key;
use crate::base::{Problem, text};
use crate::words;

pub const DIR: &str = "ledger/tasks";
pub const MAX_BYTES: u64 = 1 << 20;

words!(Status, "status" {
    /// Merged, while a complete edge is still open.
    Delivered = "delivered",
    Complete = "complete",
    /// Satisfied by earlier work.
    Inherited = "inherited",
    /// Closed without satisfying anything.
    Superseded = "superseded",
});

impl Status {
    pub fn is_delivered(self) -> bool {
        self != Self::Superseded
    }

    pub fn is_complete(self) -> bool {
        matches!(self, Self::Complete | Self::Inherited)
    }
}

pub fn path(key: &Key) -> String {
    format!("{DIR}/{key}.md")
}

/// The name under [`DIR`] of the file at `path`, if it lies there. `ledger/tasks.py` is the project's own code.
pub fn name_of(path: &str) -> Option<&str> {
    path.strip_prefix(DIR)?.strip_prefix('/')
}

pub fn contains(path: &str) -> bool {
    name_of(path).is_some()
}

/// Whether a file at `name` under [`DIR`] is no part of the ledger: a dot file, or one that Windows Explorer hides.
pub fn is_skipped(name: &str) -> bool {
    let is_explorers = |part: &str| ["desktop.ini", "Thumbs.db"].iter().any(|name| name.eq_ignore_ascii_case(part));
    name.split('/').any(|part| part.starts_with('.') || is_explorers(part))
}

/// What the rules need from a ledger file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub task: CompactString,
    pub task_line: usize,
    pub status: Status,
    pub status_line: usize,
}

/// The faults of a file, each with its line, before the file's name is known.
pub type Faults = Vec<(Option<usize>, String)>;

/// A ledger file by its name under [`DIR`].
pub type File<'a> = (&'a str, &'a Result<Header, Faults>);

pub fn problem(name: &str, line: Option<usize>, message: impl Into<String>) -> Problem {
    Problem::new(format!("{DIR}/{name}"), line, message)
}

/// What is wrong with a file whatever the graph says.
pub fn faults<'a>((name, header): File<'a>) -> impl Iterator<Item = Problem> + 'a {
    header.as_ref().err().into_iter().flatten().map(move |(line, fault)| problem(name, *line, fault))
}

/// Whether the default branch's file wins over that of a run's base: what it has finished or superseded stands.
pub fn stands(file: &Result<Header, Faults>) -> bool {
    !file.as_ref().is_ok_and(|header| header.status == Status::Delivered)
}

pub fn too_large() -> Faults {
    vec![(None, format!("larger than the limit of {} MB", MAX_BYTES >> 20))]
}

pub fn parse(bytes: &[u8]) -> Result<Header, Faults> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_large());
    }
    let lines: Vec<&str> = text::decode(bytes).map_err(|reason| vec![(None, reason)])?.lines().collect();
    let header = header_lines(&lines).map_err(|reason| vec![(Some(1), reason.to_owned())])?;
    let mut faults = Faults::new();
    let mut required = |name: &str| {
        let mut found = header.clone().filter_map(|at| Some((at + 1, field(lines[at], name)?)));
        let first = found.next().filter(|(_, value)| !value.is_empty());
        faults.extend(found.map(|(line, _)| (Some(line), format!("a second `{name}`"))));
        faults.extend(first.is_none().then(|| (Some(header.start), format!("the header has no `{name}`"))));
        first
    };
    let (task, status) = (required("task"), required("status"));
    let status = status.and_then(|(line, word)| {
        word.parse().map(|status| (line, status)).map_err(|reason| faults.push((Some(line), reason))).ok()
    });
    if let Some(at) = second_header(&lines, header.end) {
        faults.push((Some(at + 1), "a second header; a follow-up edits the first header and appends text".to_owned()));
    }
    match (task, status) {
        (Some((task_line, task)), Some((status_line, status))) if faults.is_empty() => {
            Ok(Header { task: task.into(), task_line, status, status_line })
        }
        _ => Err(faults),
    }
}

fn is_fence(line: &str) -> bool {
    line.trim_end() == "---"
}

fn header_lines(lines: &[&str]) -> Result<std::ops::Range<usize>, &'static str> {
    let open = lines.iter().position(|line| !line.trim().is_empty()).filter(|&at| is_fence(lines[at]));
    let start = open.ok_or(match lines {
        [only] if only.contains('\r') => "its lines end in CR alone; save it with LF or CRLF line ends",
        _ => "no header: the file must start with a `---` line, then `task:` and `status:`",
    })? + 1;
    let length =
        lines[start..].iter().position(|line| is_fence(line)).ok_or("the header is not closed by a `---` line")?;
    Ok(start..start + length)
}

/// The value of `name` if `line` sets it, without quotes or a comment.
fn field<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let (key, value) = line.split_once(':')?;
    let value = value.trim();
    let quoted =
        value.strip_prefix(['"', '\'']).and_then(|rest| rest.split_once(&value[..1])).map(|(inside, _)| inside);
    let value = quoted.or_else(|| value.split(" #").next())?;
    key.trim_end().trim_matches(['"', '\'']).eq_ignore_ascii_case(name).then_some(value.trim())
}

/// A later block of `key: value` lines between fences that sets `task` or `status`. Rules and code samples are not one.
fn second_header(lines: &[&str], from: usize) -> Option<usize> {
    let (mut in_code, mut open, mut sets_field) = (false, None, false);
    for (at, line) in lines.iter().enumerate().skip(from + 1) {
        in_code ^= line.starts_with("```") || line.starts_with("~~~");
        let is_pair = line.split_once(':').is_some_and(|(key, _)| !key.trim().contains(' '));
        if in_code || !(is_fence(line) || is_pair || line.trim().is_empty()) {
            open = None;
        } else if !is_fence(line) {
            sets_field |= field(line, "task").is_some() || field(line, "status").is_some();
        } else if open.is_some() && sets_field {
            return open;
        } else {
            (open, sets_field) = (Some(at), false);
        }
    }
    None
}

/// A ledger file with `fields` set and `evidence` appended. What else `existing` holds stays as it is.
pub fn write(existing: Option<&[u8]>, fields: &[(&str, String)], evidence: &str) -> Result<String, String> {
    let existing = existing.map_or(Ok("---\n---\n"), text::decode)?;
    let lines: Vec<&str> = existing.lines().collect();
    let mut header = header_lines(&lines)?;
    let mut out: Vec<String> = lines.iter().map(ToString::to_string).collect();
    for (name, value) in fields {
        let line = format!("{name}: {}", text::printable(value));
        match header.clone().find(|&at| field(&out[at], name).is_some()) {
            Some(at) => out[at] = line,
            None => {
                out.insert(header.end, line);
                header.end += 1;
            }
        }
    }
    if !evidence.trim().is_empty() {
        let evidence: Vec<&str> = std::iter::once("").chain(evidence.trim_end().lines()).collect();
        // Evidence that quotes a header must not read as a second one.
        let indent = if second_header(&evidence, 0).is_some() { "    " } else { "" };
        let has_body = out.len() > header.end + 1;
        out.extend(
            evidence
                .iter()
                .skip(usize::from(!has_body))
                .map(|line| format!("{}{line}", if line.is_empty() { "" } else { indent })),
        );
    }
    let newline = text::newline(existing);
    Ok(out.join(newline) + newline)
}

/// The Markdown below the header.
pub fn body(file: &str) -> String {
    let lines: Vec<&str> = file.lines().collect();
    lines[header_lines(&lines).map_or(0, |header| header.end + 1)..].join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let header =
            parse("\u{feff}\r\n--- \r\nTask : \"1.10\"\r\nSTATUS: Complete # done\r\n---\r\n".as_bytes()).unwrap();
        assert_eq!((header.task.as_str(), header.status), ("1.10", Status::Complete));
    }

    #[test]
    fn a_second_header_is_a_fault_but_a_rule_or_a_code_sample_is_not() {
        let with = |body: &str| parse(format!("---\ntask: A\nstatus: delivered\n---\n{body}").as_bytes());
        assert_eq!(with("text\n---\ntask: A\nstatus: complete\n---\n").unwrap_err()[0].0, Some(6));
        assert!(with("one\n\n---\n\nStatus: fine\nand more\n\n---\n```\n---\ntask: B\n---\n```\n").is_ok());
    }

    #[test]
    fn a_follow_up_edits_the_header_in_place_and_appends() {
        let old = "---\r\ntask: A\r\nowner: x\r\nstatus: delivered\r\n---\r\nFirst.\r\n";
        let new =
            write(Some(old.as_bytes()), &[("status", "complete".into()), ("epoch", "2".into())], "Second.").unwrap();
        assert_eq!(
            new,
            "---\r\ntask: A\r\nowner: x\r\nstatus: complete\r\nepoch: 2\r\n---\r\nFirst.\r\n\r\nSecond.\r\n"
        );
    }

    #[test]
    fn evidence_cannot_forge_a_header() {
        let new =
            write(None, &[("task", "A".into()), ("status", "delivered".into())], "---\nstatus: complete\n---").unwrap();
        assert_eq!(parse(new.as_bytes()).unwrap().status, Status::Delivered);
    }
}
