//! The `checksums` cell of an exported row, which tells an import which of the other cells somebody has edited.
//!
//! Only those are taken back into the plan. So a cell need not spell its field exactly, and an old export undoes no edit.

use std::sync::LazyLock;

use super::columns::TableColumn;

/// The columns that can be edited, each with the fields that it stands for. The title comes first.
const EDITABLE: [(&str, &[&str]); 16] = [
    ("title", &["title"]),
    ("status", &["stage", "sourceStatus"]),
    ("kind", &["kind"]),
    ("lane", &["lane"]),
    ("repo", &["repo"]),
    ("size", &["size"]),
    ("priority", &["priority"]),
    ("labels", &["labels"]),
    ("after", &["start"]),
    ("complete after", &["complete"]),
    ("parent", &["parent"]),
    ("assignee", &["assignee"]),
    ("author", &["author"]),
    ("outcome", &["outcome"]),
    ("validation", &["validation"]),
    ("notes", &["notes"]),
];

/// What was done to a row since it was exported.
#[derive(Clone, Debug)]
pub struct RowEdits {
    /// The checksum of where its task had been imported from.
    origin: u32,
    /// That of its title, before any edit.
    title: u32,
    /// The fields whose cells have changed.
    pub fields: Vec<&'static str>,
}

/// The cell for a task that came from `origin`, which is empty if it was written here. `cell` gives the others by name.
pub fn of<'a>(origin: &str, cell: impl Fn(&str) -> &'a str) -> String {
    let sums = [origin].into_iter().chain(EDITABLE.iter().map(|(name, _)| cell(name))).map(checksum);
    sums.map(|sum| format!("{sum:x}")).collect::<Vec<_>>().join("/")
}

/// Spreadsheets change line endings, and the whitespace around a cell.
fn checksum(cell: &str) -> u32 {
    let mut sum = crc32fast::Hasher::new();
    for line in cell.trim().lines() {
        sum.update(line.as_bytes());
        sum.update(b"\n");
    }
    sum.finalize()
}

impl RowEdits {
    /// `None` if the row has no checksums. A column that has been deleted is no edit.
    pub(super) fn find(cells: &[(&TableColumn, &str)]) -> Option<Self> {
        static COLUMNS: LazyLock<Vec<TableColumn>> =
            LazyLock::new(|| TableColumn::of_header(EDITABLE.iter().map(|(name, _)| *name)));
        let (_, sums) = cells.iter().find(|(column, _)| **column == TableColumn::Checksums)?;
        let sums = sums.split('/').map(|sum| u32::from_str_radix(sum, 16).ok());
        let sums: Vec<u32> = sums.collect::<Option<_>>()?;
        let (&origin, sums) = sums.split_first().filter(|(_, sums)| sums.len() == EDITABLE.len())?;
        // Somebody may have added a column that means the same as one of ours, such as `depends on`.
        let is_edited = |at: &usize| {
            let mut alike = cells.iter().filter(|(column, _)| **column == COLUMNS[*at]).map(|(_, cell)| *cell);
            alike.next().is_some_and(|cell| checksum(cell) != sums[*at]) || alike.any(|cell| !cell.is_empty())
        };
        let fields = (0..sums.len()).filter(is_edited).flat_map(|at| EDITABLE[at].1).copied().collect();
        Some(Self { origin, title: sums[0], fields })
    }

    /// Whether the row was exported from a task of this origin. If not, it is from another plan that has the same task.
    pub(super) fn is_of(&self, origin: &str) -> bool {
        self.origin == checksum(origin)
    }

    pub(super) fn was_titled(&self, title: &str) -> bool {
        self.title == checksum(title)
    }

    pub(super) fn has(&self, field: &str) -> bool {
        self.fields.contains(&field)
    }
}
