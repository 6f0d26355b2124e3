//! What an import needs to know of the tasks that the graph already has. Their prose stays in the file.

use compact_str::CompactString;
use rayon::prelude::*;
use serde_json::Value;

use super::entry_text;
use super::mark::{ImportMark, StoredMark, title_checksum};
use crate::model::plan::edit::{Document, id_of};

pub struct ExistingTask {
    pub id: CompactString,
    pub title: String,
    pub parent: Option<CompactString>,
    pub is_group: bool,
    pub start: Vec<ExistingEdge>,
    pub complete: Vec<ExistingEdge>,
    stored_mark: StoredMark,
}

pub struct ExistingEdge {
    pub task: CompactString,
    pub is_release: bool,
}

impl ExistingTask {
    pub fn all(document: &Document<'_>) -> Vec<Self> {
        (0..document.task_count()).into_par_iter().map(|node| Self::of(&document.read_task(node))).collect()
    }

    fn of(task: &Value) -> Self {
        let is = |value: &Value, word: &str| value.as_str().is_some_and(|it| it.trim().eq_ignore_ascii_case(word));
        let edge =
            |edge: &Value| ExistingEdge { task: entry_text(edge).into(), is_release: is(&edge["type"], "release") };
        let edges = |list: &str| task[list].as_array().map_or_else(Vec::new, |edges| edges.iter().map(edge).collect());
        Self {
            id: id_of(task).into(),
            title: task["title"].as_str().unwrap_or_default().to_owned(),
            parent: task["parent"].as_str().map(Into::into),
            is_group: is(&task["kind"], "group"),
            start: edges("start"),
            complete: edges("complete"),
            stored_mark: StoredMark::of(task),
        }
    }

    /// The origin of an imported task, and its ID there.
    pub fn provenance(&self) -> Option<(&str, &str)> {
        self.stored_mark.from.as_deref().zip(self.stored_mark.id.as_deref())
    }

    /// Empty if it was written here.
    pub fn origin(&self) -> &str {
        self.stored_mark.from.as_deref().unwrap_or_default()
    }

    /// What its origin last said of it.
    pub fn mark(&self) -> ImportMark {
        ImportMark::parse(&self.stored_mark.seen)
    }

    /// The checksum of the title that its origin last gave it, which may have been edited here since.
    pub fn given_title(&self) -> u32 {
        self.mark().checksums("title").first().copied().unwrap_or_else(|| title_checksum(&self.title))
    }
}
