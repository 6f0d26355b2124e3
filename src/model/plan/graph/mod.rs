//! The graph, validated and compiled: names are resolved to indexes, and prose stays in the file.

mod adoption;
mod column;
mod context;
mod events;
mod fields;
mod read;
mod reader;
mod task;

use std::ops::{Index, Range};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

pub use events::Milestone;
pub use read::{MAX_BYTES, MAX_TASKS, check_size};

use self::column::Column;
use self::context::Context;
use super::{Id, Key};
use crate::base::{Error, Result, text};
use crate::words;

/// The fields that say what a task asks for. An approval ends when one of them changes.
pub const REQUEST_FIELDS: [&str; 4] = ["title", "outcome", "design", "validation"];

/// A task's position in [`Graph::tasks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskIx(pub u32);

impl TaskIx {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

words!(Size, "size" { S = "S", M = "M", L = "L", Xl = "XL" });

impl Size {
    pub fn units(self) -> u32 {
        1 << self as u32
    }
}

words!(Stage, "stage" { Ready = "ready", Backlog = "backlog" });

words!(
    /// How a task uses a shared resource.
    Mode, "shared mode" { Exclusive = "exclusive", Append = "append", Regenerate = "regenerate", Read = "read" }
);

words!(EdgeKind, "edge type" {
    Contract = "contract",
    Artifact = "artifact",
    Design = "design",
    Release = "release",
    Integration = "integration",
    /// Implied, never written: the wait for a repository or lane to be adopted.
    Adoption = "adoption",
});

impl EdgeKind {
    /// Whether the other task must be complete, and not only delivered.
    pub fn needs_complete(self) -> bool {
        matches!(self, Self::Release | Self::Integration | Self::Adoption)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub task: TaskIx,
    pub kind: EdgeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskKind {
    Work,
    /// An epic: no work of its own, and complete once its edges are satisfied.
    Group,
    Adoption,
    Slice,
}

/// An entry of `writes`, without its remark.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteScope {
    /// An index into [`Graph::repositories`]; `None` stands for all of them.
    pub repo: Option<u32>,
    pub glob: CompactString,
}

impl WriteScope {
    /// The part before the first wildcard.
    pub fn stem(&self) -> &str {
        self.glob.split(['*', '?', '[', '{', '<']).next().unwrap_or_default()
    }

    pub fn is_literal(&self) -> bool {
        self.stem().len() == self.glob.len() && !self.glob.ends_with('/')
    }
}

/// A task's fields of fixed size. [`Graph`] has its title and its lists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: Id,
    pub key: Key,
    pub kind: TaskKind,
    /// An index into [`Graph::lanes`].
    pub lane: u32,
    /// An index into [`Graph::repositories`].
    pub repo: u32,
    pub size: Size,
    /// 0 is the most urgent, 4 the least.
    pub priority: u8,
    pub stage: Stage,
    /// Its baseline says that earlier work covers it.
    pub accepted: bool,
    pub out_of_scope: bool,
    /// Filed by a dependency bot.
    pub bot: bool,
    /// A checksum of what it asks for: its title, outcome, design and validation.
    pub asked: u32,
    /// Where its JSON object stands in the file, after any byte order mark.
    pub span: Range<u32>,
}

impl Task {
    /// Whether anybody will ever work on it.
    pub fn is_work(&self) -> bool {
        self.kind != TaskKind::Group && !self.accepted && !self.out_of_scope
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Graph {
    pub repositories: Vec<Id>,
    pub lanes: Vec<Id>,
    pub resources: Vec<Id>,
    /// Tasks in the file's order, then adoption slices.
    pub tasks: Vec<Task>,
    /// Every event, after all that it needs.
    pub order: Vec<Milestone>,
    context: Vec<Context>,
    by_key: Vec<TaskIx>,
    titles: Column<String>,
    starts: Column<Vec<Edge>>,
    completes: Column<Vec<Edge>>,
    labels: Column<Vec<CompactString>>,
    writes: Column<Vec<WriteScope>>,
    shared: Column<Vec<(u32, Mode)>>,
}

impl Graph {
    pub fn indexes(&self) -> impl DoubleEndedIterator<Item = TaskIx> + Clone + use<> {
        (0..self.tasks.len() as u32).map(TaskIx)
    }

    pub fn find(&self, key: &Key) -> Option<TaskIx> {
        self.by_key.binary_search_by(|&task| self[task].key.cmp(key)).ok().map(|at| self.by_key[at])
    }

    /// Every task, in the order of their keys.
    pub fn by_key(&self) -> &[TaskIx] {
        &self.by_key
    }

    /// The task that a user named, by its ID in any letter case or by its key.
    pub fn resolve(&self, name: &str) -> Result<TaskIx> {
        self.find(&Key::of(name)).ok_or_else(|| {
            Error::usage(text::unknown("task", name, self.tasks.iter().map(|task| task.id.as_str())))
                .hint("see the tasks with `git delivery list`; an edit to the graph counts once it is merged")
        })
    }

    pub fn resolve_lane(&self, name: &str) -> Result<u32> {
        position("lane", &self.lanes, name).map_err(|message| Error::usage(message).hint("see the graph's `lanes`"))
    }

    pub fn resolve_repo(&self, name: &str) -> Result<u32> {
        position("repository", &self.repositories, name)
            .map_err(|message| Error::usage(message).hint("see the graph's `repositories`"))
    }

    pub fn lane(&self, task: TaskIx) -> &Id {
        &self.lanes[self[task].lane as usize]
    }

    pub fn repo(&self, task: TaskIx) -> &Id {
        &self.repositories[self[task].repo as usize]
    }

    pub fn title(&self, task: TaskIx) -> &str {
        &self.titles[task]
    }

    /// What holds for the whole plan, and for all that was imported with the task whose JSON object is `task`.
    pub fn context<'a>(&'a self, task: &'a serde_json::Value) -> impl Iterator<Item = &'a str> {
        self.context.iter().filter_map(|context| context.text_for(task))
    }

    /// Only the second part of [`Self::context`].
    pub fn imported_context<'a>(&'a self, task: &'a serde_json::Value) -> impl Iterator<Item = &'a str> {
        self.context.iter().filter(|context| context.from.is_some()).filter_map(|context| context.text_for(task))
    }

    /// Its start edges, written and implied.
    pub fn starts(&self, task: TaskIx) -> &[Edge] {
        &self.starts[task]
    }

    /// Its complete edges.
    pub fn completes(&self, task: TaskIx) -> &[Edge] {
        &self.completes[task]
    }

    /// Its start edges, then its complete edges.
    pub fn edges(&self, task: TaskIx) -> impl Iterator<Item = &Edge> + Clone {
        self.starts(task).iter().chain(self.completes(task))
    }

    pub fn labels(&self, task: TaskIx) -> &[CompactString] {
        &self.labels[task]
    }

    pub fn writes(&self, task: TaskIx) -> &[WriteScope] {
        &self.writes[task]
    }

    /// The files that its `writes` names exactly. They are its work even if they look generated or large.
    pub fn named_files(&self, task: TaskIx) -> Vec<String> {
        self.writes(task).iter().filter(|write| write.is_literal()).map(|write| write.glob.to_string()).collect()
    }

    /// The resources that it declares, as indexes into [`Graph::resources`].
    pub fn shared(&self, task: TaskIx) -> &[(u32, Mode)] {
        &self.shared[task]
    }

    /// The resources that a task must lease while it works.
    pub fn exclusive_resources(&self, task: TaskIx) -> impl Iterator<Item = &Id> {
        let exclusive = self.shared(task).iter().filter(|(_, mode)| *mode == Mode::Exclusive);
        exclusive.map(|(resource, _)| &self.resources[*resource as usize])
    }
}

impl Index<TaskIx> for Graph {
    type Output = Task;

    fn index(&self, task: TaskIx) -> &Task {
        &self.tasks[task.index()]
    }
}

fn position(what: &str, known: &[Id], name: &str) -> Result<u32, String> {
    let key = Key::of(name);
    let found = known.iter().position(|id| id.key() == key);
    found.map(|at| at as u32).ok_or_else(|| text::unknown(what, name, known.iter().map(Id::as_str)))
}
