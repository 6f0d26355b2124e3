//! What the columns of a table mean.

use crate::base::text;
use crate::import::words::plain;

/// The name of an unknown column is stored with each of its cells.
const MAX_NAME: usize = 100;

#[derive(Clone, PartialEq)]
pub enum TableColumn {
    Id,
    /// A tracker's internal ID, which other rows may call this one by.
    Alias,
    Title,
    Status,
    /// Jira's `To Do`, `In Progress` or `Done`, which says what a status of the team's own means.
    StatusCategory,
    /// How a Jira issue ended.
    Resolution,
    /// A tick, or the day on which it was done.
    Done,
    /// A tick, or the day on which it was cancelled.
    Cancelled,
    /// A tick, or the day on which it was put away.
    Archived,
    /// A status or a percentage, which counts in a row with no status.
    Progress,
    Ledger,
    /// See [`crate::import::checksums`].
    Checksums,
    Priority,
    Size,
    Kind,
    Labels,
    Author,
    /// The assignee, in a row with no other.
    Holder,
    Start,
    Blocks,
    Complete,
    Parent,
    /// Copied to the field of this name.
    Text(&'static str),
    /// Kept under `columns`.
    Other(String),
}

/// Names for the columns that a table has once, best first.
const SINGLE: [(TableColumn, &[&str]); 3] = [
    (
        TableColumn::Title,
        &["title", "summary", "taskname", "tasktitle", "name", "task", "subject", "item", "issue", "description"],
    ),
    (TableColumn::Id, &["issuekey", "workitemkey", "id", "taskid", "key", "issueid", "number", "no", "ref", "#"]),
    (TableColumn::Status, &["status", "state", "stage"]),
];

impl TableColumn {
    pub fn of_header<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Self> {
        let names: Vec<&str> = names.map(|name| name.trim().trim_matches('"')).collect();
        let words: Vec<String> = names
            .iter()
            .map(|name| if *name == "#" { "#".to_owned() } else { plain(&name.replace('%', "percent")) })
            .collect();
        let mut columns: Vec<Self> = words.iter().zip(&names).map(|(word, name)| Self::named(word, name)).collect();
        for (column, aliases) in SINGLE {
            if let Some(at) = aliases.iter().find_map(|alias| words.iter().position(|word| word == alias)) {
                columns[at] = column;
            }
        }
        columns
    }

    fn named(word: &str, name: &str) -> Self {
        match word {
            "issueid" | "workitemid" | "uuid" => Self::Alias,
            "statuscategory" => Self::StatusCategory,
            "resolution" => Self::Resolution,
            "done" | "completed" | "finished" | "resolved" | "completedat" => Self::Done,
            "canceled" | "cancelled" | "canceledat" => Self::Cancelled,
            "archived" | "archivedat" => Self::Archived,
            "progress" => Self::Progress,
            _ if word.contains("percent") && ["done", "complet", "progress"].iter().any(|stem| word.contains(stem)) => {
                Self::Progress
            }
            "ledger" => Self::Ledger,
            "checksums" => Self::Checksums,
            "priority" | "prio" => Self::Priority,
            "size" => Self::Size,
            "kind" | "type" | "issuetype" | "worktype" => Self::Kind,
            "labels" | "label" | "tags" | "tag" => Self::Labels,
            "author" | "reporter" | "creator" | "createdby" => Self::Author,
            "blocks" | "blocking" | "successors" | "dependents" | "outwardissuelinkblocks" => Self::Blocks,
            "completeafter" | "completesafter" | "children" => Self::Complete,
            "parent"
            | "parentid"
            | "parenttask"
            | "parentkey"
            | "parentissue"
            | "epic"
            | "epiclink"
            | "customfieldepiclink"
            | "customfieldparentlink" => Self::Parent,
            "description" | "outcome" | "body" | "details" => Self::Text("outcome"),
            "acceptancecriteria" | "acceptance" | "validation" | "definitionofdone" => Self::Text("validation"),
            "notes" | "note" => Self::Text("notes"),
            "assignee" | "assignees" | "assignedto" | "owner" => Self::Text("assignee"),
            "holder" => Self::Holder,
            "lane" => Self::Text("lane"),
            "repo" | "repository" => Self::Text("repo"),
            "start"
            | "after"
            | "startafter"
            | "startsafter"
            | "deps"
            | "needs"
            | "requires"
            | "waitsfor"
            | "inwardissuelinkblocks" => Self::Start,
            _ if ["depend", "prereq", "predecessor", "blockedby", "blockedon", "blocker"]
                .iter()
                .any(|stem| word.contains(stem)) =>
            {
                Self::Start
            }
            _ => Self::Other(text::truncate(name, MAX_NAME).into_owned()),
        }
    }
}
