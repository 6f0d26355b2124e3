//! Finding a held task whose ID somebody has changed by hand. Only the graph's history can tell that from a removal.

use std::collections::{BTreeMap, HashMap};

use super::Store;
use crate::base::{Oid, Span};
use crate::model::Snapshot;
use crate::model::plan::{Graph, Key};

/// How far back the graph's history is searched.
const COMMITS_SEARCHED: usize = 500;

/// The new key of each task that was renamed, by its old one.
type Renames = BTreeMap<Key, Key>;

impl Store {
    /// It costs nothing unless a live claim names a task that the graph lacks.
    pub(super) fn follow_renames(&self, snapshot: &mut Snapshot) {
        let (Ok(graph), Some(blob)) = (snapshot.plan().map(|plan| plan.graph.clone()), snapshot.source.graph) else {
            return;
        };
        let lost = snapshot.records.held_outside_graph(snapshot.now + Span(-snapshot.policy.leases.grace().0));
        if lost.is_empty() {
            return;
        }
        // Every command would otherwise parse old graphs for as long as those leases last.
        let question = (blob, lost);
        let cached = self.cache.load::<((Oid, Vec<Key>), Renames)>("renames").filter(|(asked, _)| *asked == question);
        let renames = cached.map(|(_, renames)| renames).or_else(|| {
            let renames = self.search_history(snapshot, &graph, question.1.clone())?;
            self.cache.save("renames", &(&question, &renames));
            Some(renames)
        });
        snapshot.records.follow_renames(&graph, &renames.unwrap_or_default());
    }

    /// Looks for each of `lost` in the newest version of the graph that has it. `None` if that history cannot be read.
    fn search_history(&self, snapshot: &Snapshot, graph: &Graph, mut lost: Vec<Key>) -> Option<Renames> {
        let design = self.design_origin(&snapshot.policy).ok()?;
        let tip = design.as_ref().map_or(snapshot.source.commit, |design| design.last_default_tip())?;
        let repo = design.as_ref().unwrap_or(&self.origin).source();
        let path = self.settings.graph_path(&snapshot.policy).ok()?;
        let version = |commit: Oid| Some(repo.entry(commit, &path, |_| Ok(())).ok()??.id);
        let commits = repo.first_parents(tip).take(COMMITS_SEARCHED);
        let mut versions: Vec<Oid> = commits.map_while(|commit| version(commit.id)).collect();
        versions.dedup();

        let mut renames = Renames::new();
        for old in versions.into_iter().filter_map(|blob| Graph::parse(&path, &repo.blob(blob).ok()?).ok()) {
            let added = added_by_title(&old, graph);
            lost.retain(|key| {
                let Some(task) = old.find(key) else { return true };
                renames.extend(added.get(old.title(task)).map(|&new| (key.clone(), new.clone())));
                false
            });
            if lost.is_empty() {
                break;
            }
        }
        Some(renames)
    }
}

/// The tasks that `graph` has and `old` lacks. Of two with one title, the first counts.
fn added_by_title<'a>(old: &Graph, graph: &'a Graph) -> HashMap<&'a str, &'a Key> {
    let mut added = HashMap::new();
    for task in graph.indexes().filter(|&task| old.find(&graph[task].key).is_none()) {
        added.entry(graph.title(task)).or_insert(&graph[task].key);
    }
    added
}
