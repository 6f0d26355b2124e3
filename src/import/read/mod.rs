//! Finds out which tool wrote a path, and reads it.

mod backlog;
mod beads;
mod markdown;
mod ralph;
mod row_state;
mod rows;
mod table;
mod task_master;
mod yaml;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::table::cell_text;
use super::ImportSource;
use crate::base::{Error, Problem, Result, Timestamp, fingerprint, json, text};
use crate::exec::files;
use crate::model::plan::graph::MAX_BYTES;
use crate::words;

words!(Format, "format" {
    Beads = "beads",
    TaskMaster = "task-master",
    Backlog = "backlog",
    SpecKit = "spec-kit",
    Kiro = "kiro",
    OpenSpec = "openspec",
    Ralph = "ralph",
    Checklist = "checklist",
    Csv = "csv",
    /// The JSON Lines that `export` writes.
    Export = "export",
});

impl Format {
    fn is_spec(self) -> bool {
        matches!(self, Self::SpecKit | Self::Kiro | Self::OpenSpec)
    }
}

/// Where each tool keeps its plan, seen from a project's root or from the tool's own folder.
const USUAL_PLACES: [(Format, &[&str]); 4] = [
    (Format::Beads, &[".beads/issues.jsonl", "issues.jsonl"]),
    (Format::TaskMaster, &[".taskmaster/tasks/tasks.json", "tasks/tasks.json", "tasks.json"]),
    (Format::Backlog, &["backlog", ".backlog"]),
    (Format::Ralph, &["prd.json", "scripts/ralph/prd.json"]),
];

/// What the tools that write a `tasks.md` keep beside it.
const SPEC_FILES: [&str; 7] =
    ["spec.md", "plan.md", "data-model.md", "requirements.md", "proposal.md", "design.md", "bugfix.md"];
/// Each prompt repeats the context, so only this many characters of it are kept.
const MAX_CONTEXT: usize = 6000;
/// Beads keeps its issues in a database, and writes the file only when asked.
const BEADS_EXPORT: &str = "bd export -o .beads/issues.jsonl";

/// Reads the file or folder at `path` for the project in `workdir`. `now` decides what is still deferred.
pub fn read(
    path: &Path,
    format: Option<Format>,
    workdir: Option<&Path>,
    now: Timestamp,
) -> Result<(Format, ImportSource)> {
    let (path, format) = if path.is_dir() { search(path, format)? } else { (path.to_owned(), format) };
    let (format, mut source) =
        if path.is_dir() { (Format::Backlog, backlog::read(&path)?) } else { read_file(&path, format, now)? };
    // A project can hold several files of one name. A path outside it means nothing in another clone.
    let real = files::canonical(&path);
    let inside = workdir.and_then(|workdir| real.strip_prefix(files::canonical(workdir)).ok());
    let origin = inside.filter(|inside| !inside.as_os_str().is_empty()).map(Path::as_os_str).or(real.file_name());
    source.origin = origin.unwrap_or_default().to_string_lossy().replace('\\', "/");
    source.is_in_project = inside.is_some();
    describe_context(&mut source, &real, format);
    if format.is_spec() {
        source.id_prefix = real.parent().and_then(Path::file_name).map(|folder| slug(&folder.to_string_lossy()));
    }
    if format == Format::Beads && ["dolt", "embeddeddolt"].iter().any(|database| real.with_file_name(database).is_dir())
    {
        let message = format!("Beads does not keep this file up to date; refresh it with `{BEADS_EXPORT}`");
        source.notes.push(Problem::new(path.display().to_string(), None, message));
    }
    if source.items.is_empty() && source.deleted.is_empty() {
        let error = Error::usage(format!("{} has no tasks when read as {format}", path.display()));
        return Err(error.problems(source.notes).hint("see the formats with `git delivery help import`"));
    }
    Ok((format, source))
}

/// Cuts the source's context to size, and puts in front of it where in the project a worker can read more.
fn describe_context(source: &mut ImportSource, path: &Path, format: Format) {
    let Some(preamble) = &source.context else { return };
    let mut context = String::new();
    if source.is_in_project {
        context = format!("This task is one of those in `{}`. Leave that list as it is.", source.origin);
        let beside: Vec<_> =
            SPEC_FILES.iter().filter(|name| format.is_spec() && path.with_file_name(name).is_file()).collect();
        if !beside.is_empty() {
            context += &format!(" The spec is in the same folder: {}.", text::list(beside));
        }
    }
    context.extend(["\n\n", &text::truncate(preamble, MAX_CONTEXT)]);
    source.context = Some(context.trim().to_owned());
}

/// The one plan in `folder`.
fn search(folder: &Path, format: Option<Format>) -> Result<(PathBuf, Option<Format>)> {
    let backlog = backlog::locate(folder);
    let found = USUAL_PLACES.iter().filter(|(known, _)| format.is_none_or(|format| format == *known));
    let found = found.filter_map(|(format, places)| {
        let mut paths = places.iter().map(|place| folder.join(place));
        let path = match format {
            Format::Backlog => backlog.clone().or_else(|| paths.find_map(|path| backlog::locate(&path))),
            _ => paths.find(|path| path.is_file()),
        };
        Some((*format, path?))
    });
    match &found.collect::<Vec<_>>()[..] {
        [(format, path)] => Ok((path.clone(), Some(*format))),
        [] if folder.join("tasks.md").is_file() => Ok((folder.join("tasks.md"), format)),
        [] if folder.join(".beads").is_dir() || files::canonical(folder).ends_with(".beads") => {
            Err(no_beads_file(folder))
        }
        [] => Err(Error::usage(format!("{} holds no Beads, Task Master, Backlog.md or ralph plan", folder.display()))
            .hint("name the file itself: `git delivery import FILE`")),
        several => {
            let paths = text::list(several.iter().map(|(_, path)| path.display()));
            Err(Error::usage(format!("{} holds several plans: {paths}", folder.display()))
                .hint("name one of them: `git delivery import PATH`"))
        }
    }
}

fn no_beads_file(path: &Path) -> Error {
    Error::usage(format!("{}: Beads keeps its issues in a database, and has written no issues.jsonl", path.display()))
        .hint(format!("in the project's root, run `{BEADS_EXPORT} && git delivery import .beads`"))
}

fn read_file(path: &Path, format: Option<Format>, now: Timestamp) -> Result<(Format, ImportSource)> {
    let file = path.display().to_string();
    if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_BYTES) {
        return Err(Error::usage(format!("{file} is larger than the limit of {} MB", MAX_BYTES >> 20)));
    }
    let bytes = files::read(path)?.ok_or_else(|| {
        if path.ends_with(".beads/issues.jsonl") {
            return no_beads_file(path);
        }
        Error::usage(format!("{file} does not exist")).hint("see what can be imported with `git delivery help import`")
    })?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if [".xlsx", ".xls", ".ods", ".numbers"].iter().any(|extension| name.ends_with(extension)) {
        return Err(unreadable(&file, None, "a workbook").hint("save the sheet as CSV UTF-8, and import that"));
    }
    let text = text_of(&file, &bytes)?;
    let text = &*unfenced(&text);
    match format.unwrap_or_else(|| guess(&name, text)) {
        Format::Checklist | Format::SpecKit | Format::Kiro | Format::OpenSpec => {
            markdown::read(&files::canonical(path), &file, text, format)
        }
        Format::Csv => Ok((Format::Csv, table::read_csv(&file, text)?)),
        Format::TaskMaster | Format::Ralph => read_json(&file, text, format),
        Format::Beads | Format::Export if text.trim_start().starts_with('[') => Err(json_list(&file)),
        Format::Beads => Ok((Format::Beads, beads::read(&file, text, now)?)),
        Format::Export => Ok((Format::Export, table::read_json_lines(&file, text)?)),
        Format::Backlog => {
            Err(Error::usage("Backlog.md keeps a folder, not a file").hint("run `git delivery import backlog`"))
        }
    }
}

fn read_json(file: &str, text: &str, format: Option<Format>) -> Result<(Format, ImportSource)> {
    let root =
        json::parse(text).map_err(|error| unreadable(file, Some(error.line()), json::syntax_fault(text, &error)))?;
    if format.map_or(ralph::stories(&root).is_some(), |format| format == Format::Ralph) {
        Ok((Format::Ralph, ralph::read(file, &root)?))
    } else if root.is_array() {
        Err(json_list(file))
    } else {
        Ok((Format::TaskMaster, task_master::read(file, &root)?))
    }
}

/// Listings such as `bd list --json` can leave dependencies out.
fn json_list(file: &str) -> Error {
    unreadable(file, None, "a JSON list, which no supported tool keeps its plan in")
        .hint("import the tool's own file, or what `bd export` writes")
}

/// `text` without the Markdown fence that a chat puts around a whole file. Its lines keep their numbers.
fn unfenced(text: &str) -> Cow<'_, str> {
    let body = text.trim_start();
    let Some((opening, rest)) = body.split_once('\n').filter(|_| body.starts_with("```")) else { return text.into() };
    let fence = &opening[..opening.len() - opening.trim_start_matches('`').len()];
    let is_markdown = ["markdown", "md"].contains(&opening[fence.len()..].trim());
    match rest.trim_end().strip_suffix(fence).filter(|inner| is_markdown || !inner.contains(&format!("\n{fence}"))) {
        Some(inner) => [&text[..text.len() - body.len()], "\n", inner].concat().into(),
        None => text.into(),
    }
}

/// With every kind of line end as LF.
fn text_of<'a>(file: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>> {
    let text = text::decode(bytes).map_err(|reason| unreadable(file, None, reason))?;
    let has_cr = memchr::memchr(b'\r', bytes).is_some();
    Ok(if has_cr { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() })
}

fn guess(name: &str, text: &str) -> Format {
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
        "csv" | "tsv" => Format::Csv,
        "md" | "markdown" => Format::Checklist,
        extension if first_line.starts_with('{') || extension.starts_with("json") => match json::parse(first_line) {
            Ok(line) if line.get("userStories").is_some() => Format::Ralph,
            Ok(line) if line.get("start").is_some() => Format::Export,
            Ok(line) if line.get("id").or(line.get("_type")).is_some() => Format::Beads,
            _ if extension == "jsonl" => Format::Beads,
            _ => Format::TaskMaster,
        },
        _ if text.lines().any(markdown::is_entry) => Format::Checklist,
        _ => Format::Csv,
    }
}

fn unreadable(file: &str, line: Option<usize>, reason: impl Into<String>) -> Error {
    Error::usage(Problem::new(file, line, reason).to_string())
        .hint("nothing was imported; mend the file and run `git delivery import` again")
}

/// Each line that is not blank, with its number. A broken line may hide a prerequisite, so it stops the import.
fn json_lines<'a>(file: &'a str, text: &'a str) -> impl Iterator<Item = Result<(usize, Value)>> + 'a {
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).map(move |(number, line)| {
        let value = json::parse_at_depth(line, 1).map_err(|error| match line.starts_with("<<<<<<<") {
            true => unreadable(file, Some(number), "an unresolved merge conflict"),
            false => unreadable(file, Some(number), format!("not valid JSON: {}", json::reason(&error))),
        });
        value.map(|value| (number, value))
    })
}

/// A JSON value as text, where tools write strings and numbers alike.
fn scalar(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}

/// The elements of a list, where a lone value stands for a list of one.
fn elements(value: &Value) -> &[Value] {
    match value {
        Value::Array(all) => all,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn non_empty(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// An ID of at most 24 characters for an item that has none. It depends on the title alone, and ends in a checksum if
/// it cannot spell all of it.
pub(super) fn slug(title: &str) -> String {
    const LENGTH: usize = 24;
    const CHECKSUM: usize = 6;
    let title = text::fold(title).to_lowercase();
    let words: Vec<&str> = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let whole = words.join("-");
    if (1..=LENGTH).contains(&whole.len()) && title.chars().all(|c| c.is_ascii() || !c.is_alphanumeric()) {
        return whole;
    }
    let mut slug = String::new();
    for word in words {
        if slug.len() + word.len() >= LENGTH - CHECKSUM {
            break;
        }
        slug.extend([word, "-"]);
    }
    slug + &fingerprint(title)[..CHECKSUM]
}
