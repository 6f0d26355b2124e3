//! IDs are never used again: a new task would inherit the old one's record, branch and journal entries.

use std::collections::HashSet;

use super::PlanFiles;
use crate::base::{Error, Kind, Oid, Result};
use crate::model::Snapshot;
use crate::model::plan::{Graph, Id, Key};
use crate::store::{Store, View};

/// How far back the graph's history is searched for tasks that were removed before anybody claimed them.
const COMMITS_SEARCHED: usize = 500;

/// The keys that a new task must not get by default.
pub(super) struct UsedIds {
    /// Those of every record. They cannot be asked for either.
    recorded: HashSet<Key>,
    removed: HashSet<Key>,
}

impl UsedIds {
    /// An edit of the working tree asks the store too.
    pub fn find(store: &Store, files: &PlanFiles<'_>) -> Result<Self> {
        let recorded = match files.snapshot {
            Some(snapshot) => recorded_keys(store, snapshot)?,
            None => recorded_keys(store, &store.read(&View::Default)?)?,
        };
        Ok(Self { recorded, removed: removed_tasks(files) })
    }

    /// Adding a task to the working tree must work offline. Only the clone's history counts then.
    pub fn find_or_recall(store: &Store, files: &PlanFiles<'_>) -> Result<Self> {
        match Self::find(store, files) {
            Err(error) if error.kind == Kind::Remote => {
                store.warn(format!("the new ID is not checked against the store's claims: {}", error.message));
                Ok(Self { recorded: HashSet::new(), removed: removed_tasks(files) })
            }
            result => result,
        }
    }

    pub fn all(&self) -> Vec<Key> {
        self.recorded.union(&self.removed).cloned().collect()
    }

    pub fn is_recorded(&self, key: &Key) -> bool {
        self.recorded.contains(key)
    }

    pub fn check_is_new(&self, id: &Id) -> Result<()> {
        if self.is_recorded(&id.key()) {
            return Err(Error::usage(format!("the ID {id} is taken: a task of that name has been claimed"))
                .hint("choose another, or leave out --id to get a free one"));
        }
        Ok(())
    }
}

/// The key of every record, archived or not.
pub fn recorded_keys(store: &Store, snapshot: &Snapshot) -> Result<HashSet<Key>> {
    let on_branches = snapshot.records.iter().map(|record| record.item.key.clone());
    Ok(on_branches.chain(store.archived_keys(snapshot)?).collect())
}

/// The tasks of each recent version of the graph that was followed by a shorter one. Reading every version would take
/// seconds in a large plan.
fn removed_tasks(files: &PlanFiles<'_>) -> HashSet<Key> {
    let (repo, tip) = files.graph_history();
    let version = |commit: Oid| repo.entry(commit, &files.graph_path, |_| Ok(())).ok().flatten().map(|entry| entry.id);
    let commits = tip.into_iter().flat_map(|tip| repo.first_parents(tip)).take(COMMITS_SEARCHED);
    let mut versions: Vec<Oid> = commits.map_while(|commit| version(commit.id)).collect();
    versions.dedup();

    let mut later_size = files.graph().map_or(0, |graph| graph.len() as u64);
    let mut keys = HashSet::new();
    for blob in versions {
        let size = repo.size(blob).unwrap_or(0);
        if size > later_size
            && let Ok(file) = repo.blob(blob)
            && let Ok(graph) = Graph::parse(&files.graph_path, &file)
        {
            keys.extend(graph.tasks.iter().map(|task| task.key.clone()));
        }
        later_size = size;
    }
    keys
}
