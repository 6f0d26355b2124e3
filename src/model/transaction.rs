//! What a rule decides: new commits, each with the tip that it expects.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Observed, Snapshot};
use crate::base::{Error, Oid, Result};
use crate::model::journal::{Entry, Journal};
use crate::model::plan::Id;
use crate::model::plan::ledger::{self, Status};
use crate::model::record::{Item, Kind, Record};

#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Transaction {
    pub records: Vec<RecordWrite>,
    pub journal: Option<JournalWrite>,
    pub branches: Vec<BranchWrite>,
    /// On a remote with no atomic push it is refused, rather than sent one ref at a time.
    pub indivisible: bool,
}

#[derive(Clone, Debug)]
pub struct RecordWrite {
    pub branch: String,
    pub expect: Option<Oid>,
    pub record: Record,
    pub subject: String,
    /// It starts an epoch for the worker who asked, so this clone keeps a receipt.
    pub grant: bool,
    /// It is a step of a merge, or leaves a pending one exactly as it is.
    pub respects_merge: bool,
    pub guards: Vec<Guard>,
}

/// A branch that a write leaves alone, and that must still have this tip when the write is sent.
///
/// A remote compares it only at the start of the push. [`super::archive`] says what covers the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guard {
    pub branch: String,
    pub tip: Oid,
}

#[derive(Clone, Debug)]
pub struct JournalWrite {
    pub branch: String,
    pub expect: Option<Oid>,
    /// One readable line each, with the task that it is about.
    pub events: Vec<(Option<Id>, String)>,
    /// `None` removes the file.
    pub files: BTreeMap<String, Option<String>>,
}

/// Moves any other branch: to `base`, or to `commit` on top of it. With neither, the branch is deleted.
#[derive(Clone, Debug)]
pub struct BranchWrite {
    pub branch: String,
    pub expect: Option<Oid>,
    pub base: Option<Oid>,
    pub commit: Option<NewCommit>,
    /// Records refer to it, so it goes first where refs are sent one at a time.
    pub first: bool,
}

#[derive(Clone, Debug)]
pub struct NewCommit {
    pub message: String,
    pub files: BTreeMap<String, Content>,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// Shared, since a transaction is cloned on its way and a graph can be large.
    Bytes(Arc<Vec<u8>>),
    Removed,
    /// Applied to whatever the file holds in the parent commit.
    Ledger(LedgerEntry),
}

#[derive(Clone, Debug)]
pub struct LedgerEntry {
    fields: Vec<(&'static str, String)>,
    pub evidence: String,
}

const VERIFICATION: &str = "verification";

impl LedgerEntry {
    /// An entry whose evidence is `text`, then what the claim's handoff says.
    pub fn new(snapshot: &Snapshot, task: &Id, status: Status, record: Option<&Record>, text: &str) -> Self {
        const KEPT: [&str; 7] = ["summary", "note", "done", "validation", "reviewed", "pull request", "merge"];
        let mut fields = vec![("task", task.to_string()), ("status", status.to_string())];
        if snapshot.policy.verify.is_none() && status != Status::Superseded {
            fields.push((VERIFICATION, "unverified".to_owned()));
        }
        fields.push(("recorded", snapshot.now.date()));
        fields.extend(
            record
                .into_iter()
                .flat_map(|record| [("claimant", record.claimant.to_string()), ("epoch", record.epoch.to_string())]),
        );
        let rows =
            record.into_iter().flat_map(|record| record.handoff.rows()).filter(|(label, _)| KEPT.contains(label));
        let rows: Vec<String> =
            rows.map(|(label, value)| format!("- {label}: {}", crate::base::text::fold(value))).collect();
        let evidence = format!("{}\n\n{}", text.trim_end(), rows.join("\n"));
        Self { fields, evidence: crate::base::text::redact(evidence.trim_matches('\n')) }
    }

    /// A person's own word for a task, which says nothing of how its work was checked.
    pub fn by_hand(mut self) -> Self {
        self.fields.retain(|(name, _)| *name != VERIFICATION);
        self
    }

    /// The file after this entry. A follow-up does not repeat the rows that its first delivery wrote.
    pub fn apply(&self, path: &str, existing: Option<&[u8]>) -> Result<Vec<u8>> {
        let old = String::from_utf8_lossy(existing.unwrap_or_default());
        let old: std::collections::HashSet<&str> = old.lines().filter(|line| line.starts_with("- ")).collect();
        let evidence: Vec<&str> = self.evidence.lines().filter(|line| !old.contains(line)).collect();
        let cannot = |reason: String| {
            Error::invalid(format!("cannot write {path}: {reason}")).hint("see every fault with `git delivery check`")
        };
        let file = ledger::write(existing, &self.fields, &evidence.join("\n")).map_err(cannot)?;
        ledger::parse(file.as_bytes()).map_err(|mut faults| cannot(faults.swap_remove(0).1))?;
        Ok(file.into_bytes())
    }
}

impl From<Option<Vec<u8>>> for Content {
    fn from(file: Option<Vec<u8>>) -> Self {
        file.map_or(Self::Removed, |bytes| Self::Bytes(bytes.into()))
    }
}

impl BranchWrite {
    pub fn moving(branch: &str, expect: Option<Oid>, to: Option<Oid>) -> Self {
        Self { branch: branch.to_owned(), expect, base: to, commit: None, first: false }
    }

    pub fn appending(branch: &str, tip: Option<Oid>, commit: NewCommit) -> Self {
        Self { commit: Some(commit), ..Self::moving(branch, tip, tip) }
    }
}

impl NewCommit {
    pub fn ledger(task: &Id, status: Status, entry: LedgerEntry) -> Self {
        Self {
            message: format!("Record {task} as {status}"),
            files: [(ledger::path(&task.key()), Content::Ledger(entry))].into(),
        }
    }
}

impl Transaction {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.journal.is_none() && self.branches.is_empty()
    }

    /// What it logs in the journal, in words.
    pub fn subjects(&self) -> Vec<String> {
        self.journal.iter().flat_map(|write| &write.events).map(|(_, subject)| subject.clone()).collect()
    }

    /// Appends `record` to its branch as `snapshot` saw it.
    pub fn record(&mut self, snapshot: &Snapshot, record: Record, subject: String) -> &mut RecordWrite {
        let item = Item::new(record.kind, &record.id);
        let observed = snapshot.records.get(&item);
        let branch = observed.map_or_else(|| item.branch(&snapshot.policy), |observed| observed.branch.to_string());
        let expect = observed.and_then(|observed| observed.tip);
        let guards = if item.kind == Kind::Task { guards(snapshot, observed) } else { Vec::new() };
        let write = RecordWrite { branch, expect, record, subject, grant: false, respects_merge: false, guards };
        self.records.push_mut(write)
    }

    /// Each branch that it moves, with the tip that it expects there.
    fn moves(&self) -> impl Iterator<Item = (&str, Option<Oid>)> {
        let records = self.records.iter().map(|write| (write.branch.as_str(), write.expect));
        records.chain(self.branches.iter().map(|write| (write.branch.as_str(), write.expect)))
    }

    /// The guards of its records, each once. A branch that it moves needs none.
    pub fn guards(&self) -> Vec<Guard> {
        let mut guards = Vec::new();
        for guard in self.records.iter().flat_map(|write| &write.guards) {
            if !guards.contains(guard) && self.moves().all(|(branch, _)| branch != guard.branch) {
                guards.push(guard.clone());
            }
        }
        guards
    }

    /// Whether it expects another tip on a branch that `other` guards. One of the two was then decided too early.
    fn breaks_guard_of(&self, other: &Self) -> bool {
        let guards = self.guards();
        let expected = || self.moves().chain(guards.iter().map(|guard| (guard.branch.as_str(), Some(guard.tip))));
        other
            .guards()
            .iter()
            .any(|guard| expected().any(|(branch, tip)| branch == guard.branch && tip != Some(guard.tip)))
    }

    /// Adds an event to the journal; what it changes is then put or removed on the result.
    pub fn event(&mut self, journal: &Journal, task: Option<&Id>, subject: String) -> &mut JournalWrite {
        let empty = || JournalWrite {
            branch: journal.branch.clone(),
            expect: journal.tip,
            events: Vec::new(),
            files: BTreeMap::new(),
        };
        let write = self.journal.get_or_insert_with(empty);
        write.events.push((task.cloned(), subject));
        write
    }

    /// Lets `other` share this push. False, with nothing added, if they change the same thing or saw different tips.
    pub fn join(&mut self, other: Self) -> bool {
        let same_branch = other.moves().any(|(theirs, _)| self.moves().any(|(ours, _)| ours == theirs));
        let journals = self.journal.as_ref().zip(other.journal.as_ref());
        if same_branch
            || self.breaks_guard_of(&other)
            || other.breaks_guard_of(self)
            || journals.is_some_and(|(ours, theirs)| {
                ours.expect != theirs.expect || theirs.files.keys().any(|path| ours.files.contains_key(path))
            })
        {
            return false;
        }
        match (&mut self.journal, other.journal) {
            (Some(ours), Some(theirs)) => {
                ours.events.extend(theirs.events);
                ours.files.extend(theirs.files);
            }
            (ours, theirs) => *ours = ours.take().or(theirs),
        }
        self.records.extend(other.records);
        self.branches.extend(other.branches);
        self.indivisible |= other.indivisible;
        true
    }
}

/// What must not have moved for a write to a task's record to be what its snapshot takes it for.
fn guards(snapshot: &Snapshot, claim: Option<&Observed>) -> Vec<Guard> {
    if snapshot.source.is_recalled {
        return snapshot.heads.iter().map(|(branch, tip)| Guard { branch: branch.to_owned(), tip }).collect();
    }
    let guard = |branch: String| Some(Guard { tip: snapshot.heads.get(&branch)?, branch });
    let archive = guard(snapshot.archive_branch());
    // Git can guard an absent branch only by deleting it, which a host may refuse or even do. But no task is archived
    // before the default branch has moved to close it.
    let is_first = archive.is_none() && claim.is_none_or(|claim| claim.tip.is_none());
    // A torn listing can have the archived record and an older ledger, in which its task is still open.
    let is_reopened = claim.is_some_and(Observed::is_archived);
    let ledger = if is_first || is_reopened { guard(snapshot.source.branch.clone()) } else { None };
    archive.into_iter().chain(ledger).collect()
}

impl JournalWrite {
    pub fn put<T: Entry>(&mut self, name: &str, entry: &T) -> &mut Self {
        self.files.insert(T::path(name), Some(entry.to_file()));
        self
    }

    pub fn remove<T: Entry>(&mut self, name: &str) -> &mut Self {
        self.files.insert(T::path(name), None);
        self
    }
}
