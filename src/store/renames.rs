//! Finding a held task whose ID somebody has changed by hand. Only the graph's history can tell that from a removal.

use std::collections::{BTreeMap, HashMap, VecDeque};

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
            let successors = successors(&old, graph);
            for key in lost.extract_if(.., |key| old.find(key).is_some()) {
                renames.extend(successors.get(&key).map(|&new| (key.clone(), new.clone())));
            }
            if lost.is_empty() {
                break;
            }
        }
        Some(renames)
    }
}

/// For each task that has left `old`, the new one in `graph` with its title. Tasks with one title are paired in order.
fn successors<'a>(old: &'a Graph, graph: &'a Graph) -> HashMap<&'a Key, &'a Key> {
    let mut added: HashMap<&str, VecDeque<&Key>> = HashMap::new();
    for task in graph.indexes().filter(|&task| old.find(&graph[task].key).is_none()) {
        added.entry(graph.title(task)).or_default().push_back(&graph[task].key);
    }
    let removed = old.indexes().filter(|&task| graph.find(&old[task].key).is_none());
    removed.filter_map(|task| Some((&old[task].key, added.get_mut(old.title(task))?.pop_front()?))).collect()
}
