//! Reading one task: first its own fields, then its edges once every ID is known.

use std::collections::HashSet;

use compact_str::CompactString;
use serde_json::Value;

use super::reader::{Declared, Object};
use super::{Edge, EdgeKind, Mode, Size, Stage, Task, TaskIx, TaskKind, WriteScope, fields};
use crate::base::json::{self, PathPart};
use crate::model::plan::{Id, Key, ledger};

pub(super) struct TaskDraft<'a> {
    /// Cut down to the fields that name other tasks, so that prose is not held for the whole graph.
    pub object: Object<'a>,
    pub task: Task,
    pub title: String,
    pub start: Vec<Edge>,
    pub complete: Vec<Edge>,
    pub labels: Vec<CompactString>,
    pub writes: Vec<WriteScope>,
    pub shared: Vec<(u32, Mode)>,
}

impl<'a> TaskDraft<'a> {
    /// Checks the fields even where the ID is unusable, so that one run lists every fault.
    pub fn read(mut object: Object<'a>, id: Option<Id>, declared: &Declared) -> Option<Self> {
        let is_slice = object.place.list == "adoptionSlices";
        let title =
            if is_slice { object.string("title").or(id.as_ref().map(Id::as_str)) } else { object.required("title") };
        if title.is_some_and(|title| title.trim().is_empty()) {
            object.report(&[PathPart::Key("title")], "must not be empty");
        }
        let title = title.unwrap_or_default().to_owned();
        let kind = match object.string("kind").map(|kind| kind.trim().to_ascii_lowercase()).as_deref() {
            _ if is_slice => TaskKind::Slice,
            Some("group") => TaskKind::Group,
            Some("adoption") => TaskKind::Adoption,
            _ => TaskKind::Work,
        };
        let priority = object.get("priority").and_then(|priority| {
            object.check(
                &[PathPart::Key("priority")],
                priority
                    .as_u64()
                    .filter(|n| *n <= 4)
                    .ok_or("must be one digit without quotes, from 0 (most urgent) to 4"),
            )
        });
        let inner = |key: &str| {
            object
                .get(key)
                .and_then(|value| object.check(&[PathPart::Key(key)], value.as_object().ok_or("must be an object")))
        };
        let baseline = inner("baseline").and_then(|baseline| baseline.get("state")?.as_str());
        let accepted = baseline.is_some_and(|state| state.trim().eq_ignore_ascii_case("accepted"));
        let out_of_scope = inner("outOfScope").is_some();
        let labels = object.list("labels", |label| string(label).map(Into::into));
        let bot = fields::is_from_bot(&title, object.get("author").and_then(Value::as_str), &labels);
        let (lane, repo) = (object.name("lane", &declared.lanes), object.name("repo", &declared.repositories));
        let (size, stage) = (object.word("size"), object.word("stage"));
        let writes = object.list("writes", |entry| write(string(entry)?, repo.unwrap_or(0), &object, declared));
        let shared = object.list("shared", |entry| shared(entry, &object, declared));
        let start = json::offset(object.reader.text, object.place.raw) as u32;
        let asked = checksum_of_request(&object);
        object.fields.retain(|key, value| fields::may_name_tasks(key, value));
        let id = id?;
        let task = Task {
            key: id.key(),
            id,
            kind,
            lane: lane.unwrap_or(0),
            repo: repo.unwrap_or(0),
            size: if is_slice { Size::S } else { size.unwrap_or(Size::M) },
            priority: priority.unwrap_or(2) as u8,
            stage: stage.unwrap_or(Stage::Ready),
            accepted,
            out_of_scope,
            bot,
            asked,
            span: start..start + object.place.raw.len() as u32,
        };
        Some(Self { object, task, title, start: Vec::new(), complete: Vec::new(), labels, writes, shared })
    }

    pub fn link(&mut self, declared: &Declared) {
        self.start = self.edges("start", declared);
        self.complete = self.edges("complete", declared);
        for (key, value) in &self.object.fields {
            let names_task = value.as_str().is_some_and(|name| declared.tasks.get(name).is_some());
            self.object.check(
                &[PathPart::Key(key)],
                fields::check_name(key, value.is_array() || value.get("task").is_some() || names_task),
            );
        }
    }

    fn edges(&self, list: &str, declared: &Declared) -> Vec<Edge> {
        use EdgeKind::{Artifact, Contract, Design, Integration, Release};
        let kinds: &[EdgeKind] = if list == "start" { &[Artifact, Contract, Design, Release] } else { &[Integration] };
        let mut seen = HashSet::new();
        self.object.list(list, |edge| {
            let name = edge
                .as_str()
                .or_else(|| edge.get("task")?.as_str())
                .ok_or("must be an ID, or an object with a `task`")?;
            let kind = match edge.get("type").filter(|kind| !kind.is_null()).map(string).transpose()? {
                None => kinds[0],
                Some(word) => word.parse().ok().filter(|kind| kinds.contains(kind)).ok_or_else(|| {
                    crate::base::text::unknown(
                        &format!("{list} edge type"),
                        word,
                        kinds.iter().map(|kind| kind.as_str()),
                    )
                })?,
            };
            let task = TaskIx(declared.tasks.resolve(name, self.object.reader)?);
            if Key::of(name.trim()) == self.task.key {
                return Err("a task cannot wait for itself".to_owned());
            }
            if seen.insert(task) { Ok(Edge { task, kind }) } else { Err(format!("repeated edge to `{name}`")) }
        })
    }
}

fn checksum_of_request(object: &Object<'_>) -> u32 {
    let mut checksum = crc32fast::Hasher::new();
    for field in super::REQUEST_FIELDS {
        match object.get(field) {
            Some(Value::String(text)) => checksum.update(text.trim().as_bytes()),
            Some(value) => checksum.update(value.to_string().as_bytes()),
            None => {}
        }
        checksum.update(&[0]);
    }
    checksum.finalize()
}

fn string(value: &Value) -> Result<&str, String> {
    value.as_str().ok_or_else(|| "must be a string".to_owned())
}

fn write(entry: &str, own_repo: u32, object: &Object<'_>, declared: &Declared) -> Result<WriteScope, String> {
    let entry = entry.trim();
    let entry = entry.split_once(" (").filter(|_| entry.ends_with(')')).map_or(entry, |(path, _remark)| path);
    let (repo, glob) = match entry.split_once(':').filter(|(repo, _)| !repo.contains('/')) {
        Some(("*", glob)) => (None, glob),
        Some((repo, glob)) => (Some(declared.repositories.resolve(repo, object.reader)?), glob),
        None => (Some(own_repo), entry),
    };
    let glob = glob.trim().replace('\\', "/");
    let write = WriteScope { repo, glob: glob.trim_start_matches("./").into() };
    if let Some(name) = ledger::name_of(&write.glob).filter(|_| write.is_literal()) {
        let stem =
            name.strip_suffix(".md").ok_or_else(|| format!("a ledger file is named `<key>.md`, not `{name}`"))?;
        stem.parse::<Key>().map_err(|reason| format!("a ledger file is named after its key: {reason}"))?;
    }
    Ok(write)
}

fn shared(entry: &Value, object: &Object<'_>, declared: &Declared) -> Result<(u32, Mode), String> {
    let field =
        |key: &str| entry.get(key).and_then(Value::as_str).ok_or("must be an object with a `resource` and a `mode`");
    Ok((declared.resources.resolve(field("resource")?, object.reader)?, field("mode")?.parse()?))
}
