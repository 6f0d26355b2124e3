//! IDs are never used again: a new task would inherit the old one's record, branch and journal entries.

use std::collections::HashSet;

use super::{PlanFiles, Tree};
use crate::base::{Error, Kind, Oid, Result};
use crate::model::Snapshot;
use crate::model::journal::fix::Fixes;
use crate::model::journal::grooming::Grooming;
use crate::model::journal::steering::Steering;
use crate::model::plan::{Graph, Id, Key};
use crate::ops::survey;
use crate::store::{Store, View};

/// How far back the graph's history is searched for tasks that were removed before anybody claimed them.
const COMMITS_SEARCHED: usize = 500;

/// The keys that a new task must not get by default.
pub(super) struct UsedIds {
    /// Those of [`recorded_keys`]. They cannot be asked for either.
    recorded: HashSet<Key>,
    /// Those of tasks that other versions of the graph have.
    elsewhere: HashSet<Key>,
}

impl UsedIds {
    /// An edit of the working tree asks the store too.
    pub fn find(store: &Store, files: &PlanFiles<'_>) -> Result<Self> {
        let recorded = match files.snapshot {
            Some(snapshot) => recorded_keys(store, snapshot)?,
            None => recorded_keys(store, &store.read(&View::Default)?)?,
        };
        let mut elsewhere = removed_tasks(files);
        elsewhere.extend(unpublished_tasks(store, files).into_iter().flatten());
        Ok(Self { recorded, elsewhere })
    }

    /// Adding a task to the working tree must work offline. Only the clone's history counts then.
    pub fn find_or_recall(store: &Store, files: &PlanFiles<'_>) -> Result<Self> {
        match Self::find(store, files) {
            Err(error) if error.kind == Kind::Remote => {
                store.warn(format!("the new ID is not checked against the store's claims: {}", error.message));
                Ok(Self { recorded: HashSet::new(), elsewhere: removed_tasks(files) })
            }
            result => result,
        }
    }

    pub fn all(&self) -> Vec<Key> {
        self.recorded.union(&self.elsewhere).cloned().collect()
    }

    pub fn is_recorded(&self, key: &Key) -> bool {
        self.recorded.contains(key)
    }

    pub fn check_is_new(&self, id: &Id) -> Result<()> {
        if self.is_recorded(&id.key()) {
            return Err(Error::usage(format!("the ID {id} is taken: a task of that name has been claimed or steered"))
                .hint("choose another, or leave out --id to get a free one"));
        }
        Ok(())
    }
}

/// Every key under which the store has something: a record, archived or not, or what people have said of a task.
pub fn recorded_keys(store: &Store, snapshot: &Snapshot) -> Result<HashSet<Key>> {
    let on_branches = snapshot.records.iter().map(|record| record.item.key.clone());
    // A broken policy hides the journal, and must not keep the plan from being mended.
    let in_journal = snapshot.journal().into_iter().flat_map(|journal| {
        journal.names::<Steering>().chain(journal.names::<Grooming>()).chain(journal.names::<Fixes>())
    });
    Ok(on_branches.chain(store.archived_keys(snapshot)?).chain(in_journal.map(Key::of)).collect())
}

/// For an edit of the default branch: the tasks of this checkout's graph, if that has edits that are still to be pushed.
fn unpublished_tasks(store: &Store, files: &PlanFiles<'_>) -> Option<Vec<Key>> {
    survey::unpublished_edits(store, files.snapshot?).ok().filter(|edits| edits.contains(&files.graph_path))?;
    let file = Tree::Worktree(files.graph_history().0).read(&files.graph_path).ok()??;
    Some(Graph::parse(&files.graph_path, &file).ok()?.tasks.into_iter().map(|task| task.key).collect())
}

/// The tasks of each recent version of the graph that was followed by a shorter one. Reading every version would take
/// seconds in a large plan.
fn removed_tasks(files: &PlanFiles<'_>) -> HashSet<Key> {
    let (repo, tip) = files.graph_history();
    let version = |commit: Oid| repo.entry(commit, &files.graph_path, |_| Ok(())).ok().flatten().map(|entry| entry.id);
    let commits = tip.into_iter().flat_map(|tip| repo.first_parents(tip)).take(COMMITS_SEARCHED);
    let mut versions: Vec<Oid> = commits.map_while(|commit| version(commit.id)).collect();
    versions.dedup();

    let mut later_size = files.original_graph_size();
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
