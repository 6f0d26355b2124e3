//! The plan's files while one edit is made to them, before anything is written.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::tree::Tree;
use crate::base::json::Sink;
use crate::base::{Error, Oid, Problem, Result, text};
use crate::exec::{Spool, Staged, both, files};
use crate::git::Repo;
use crate::model::plan::LedgerFiles;
use crate::model::plan::edit::Document;
use crate::model::plan::{Graph, POLICY_PATH, Plan, Policy, ledger};
use crate::model::{Snapshot, run};
use crate::ops::local_plan::{self, LocalPlan};
use crate::ops::views::generate::ViewFolder;
use crate::store::{Store, View};
use crate::views::GraphText;

/// By path. `None` removes the file.
pub(super) type Changes = BTreeMap<String, Option<Vec<u8>>>;

/// `None` if there is no graph.
type Validated = Result<Option<(Plan, Policy)>, Vec<Problem>>;

/// The graph and its views may be in another repository than the rest.
pub struct PlanFiles<'a> {
    pub graph_path: String,
    /// The subject of the commit, if there is one.
    pub message: String,
    /// The merged state, when that is what is being edited.
    pub snapshot: Option<&'a Snapshot>,
    /// Whether generated views follow the edit. They always do in a commit, where nobody could run `generate` first.
    pub updates_views: bool,
    /// As it is before the edit.
    pub ledger: Rc<LedgerFiles>,
    store: &'a Store,
    plan: Tree<'a>,
    design: Tree<'a>,
    pub(super) changed: Changes,
    /// `changed` has a graph that is known to differ from the original.
    is_graph_rewritten: bool,
}

impl<'a> PlanFiles<'a> {
    pub(super) fn new(
        store: &'a Store,
        graph_path: String,
        snapshot: Option<&'a Snapshot>,
        ledger: LedgerFiles,
        [plan, design]: [Tree<'a>; 2],
    ) -> Self {
        let (message, updates_views) = ("Edit the plan".to_owned(), snapshot.is_some());
        Self {
            graph_path,
            message,
            snapshot,
            updates_views,
            ledger: Rc::new(ledger),
            store,
            plan,
            design,
            changed: Changes::new(),
            is_graph_rewritten: false,
        }
    }

    pub(super) fn is_in_design(&self, path: &str) -> bool {
        path == self.graph_path || path.starts_with(&ViewFolder::beside(&self.graph_path))
    }

    /// The repository with the graph, and the commit that the edit starts from.
    pub(super) fn graph_history(&self) -> (&'a Repo, Option<Oid>) {
        self.design.history()
    }

    /// The same for the ledger.
    pub fn ledger_history(&self) -> (&'a Repo, Option<Oid>) {
        self.plan.history()
    }

    /// In bytes, and 0 if there is no graph.
    pub(super) fn original_graph_size(&self) -> u64 {
        self.design.size(&self.graph_path).unwrap_or(0)
    }

    fn tree_of(&self, path: &str) -> Tree<'a> {
        if self.is_in_design(path) { self.design } else { self.plan }
    }

    fn original(&self, path: &str) -> Result<Option<Cow<'_, [u8]>>> {
        Ok(self.tree_of(path).read(path)?.map(Cow::from))
    }

    pub fn read(&self, path: &str) -> Result<Option<Cow<'_, [u8]>>> {
        self.changed.get(path).map_or_else(|| self.original(path), |bytes| Ok(bytes.as_deref().map(Cow::from)))
    }

    /// See [`Tree::place_of`].
    pub fn place_of(&self, path: &str) -> Result<Result<String, &'static str>> {
        self.plan.place_of(path)
    }

    pub fn write(&mut self, path: &str, bytes: impl Into<Vec<u8>>) {
        self.changed.insert(path.to_owned(), Some(bytes.into()));
    }

    pub fn remove(&mut self, path: &str) {
        self.changed.insert(path.to_owned(), None);
    }

    pub fn graph(&self) -> Result<Cow<'_, [u8]>> {
        self.read(&self.graph_path)?.ok_or_else(|| self.no_graph())
    }

    fn no_graph(&self) -> Error {
        match self.snapshot.map(Snapshot::plan) {
            Some(Err(not_merged)) => not_merged,
            _ => Error::invalid(format!("there is no {} here", self.graph_path)).hint(local_plan::NO_GRAPH_HINT),
        }
    }

    pub fn edit_graph<T>(&mut self, edit: impl FnOnce(&mut Document<'_>) -> Result<T>) -> Result<T> {
        self.rewrite_graph(|mut document, out| edit(&mut document).inspect(|_| document.finish(out)))
    }

    /// `rewrite` writes the whole new file. That waits on disk, so that a large graph is not in memory twice.
    pub fn rewrite_graph<T>(&mut self, rewrite: impl FnOnce(Document<'_>, Sink<'_>) -> Result<T>) -> Result<T> {
        let old = self.graph()?;
        let mut new = Spool::default();
        // The rest of the old file, for as long as the new one is the same.
        let mut rest = Some(&*old);
        let value = rewrite(Document::parse(&self.graph_path, &old)?, &mut |part| {
            rest = rest.and_then(|rest| rest.strip_prefix(part));
            new.push(part);
        })?;
        if rest != Some(&[]) {
            drop(old);
            self.changed.insert(self.graph_path.clone(), Some(new.into_bytes()?));
            self.is_graph_rewritten = true;
        }
        Ok(value)
    }

    /// The plan as it would be, or with `edited` false as it is.
    fn validate(&self, edited: bool) -> Result<Validated> {
        let read = |path: &str| if edited { self.read(path) } else { self.original(path) };
        let Some(graph) = read(&self.graph_path)? else { return Ok(Ok(None)) };
        let mut ledger = LedgerFiles::clone(&self.ledger);
        let ledger_files = self.changed.iter().filter_map(|(path, bytes)| Some((ledger::name_of(path)?, bytes)));
        for (name, file) in ledger_files.filter(|_| edited) {
            match file {
                Some(bytes) => ledger.insert(name.to_owned(), ledger::parse(bytes)),
                None => ledger.remove(name),
            };
        }
        let policy = Policy::of_file(read(POLICY_PATH)?.as_deref());
        Ok(crate::model::plan::validate(policy, Graph::parse(&self.graph_path, &graph).map(Arc::new), &ledger)
            .map(Some))
    }

    /// The plan as the edit has left it so far, unless that has faults.
    pub fn valid_plan(&self) -> Result<(Plan, Policy)> {
        self.validate(true)?.map_err(local_plan::invalid_here)?.ok_or_else(|| self.no_graph())
    }

    /// The same with a copy of the graph's text.
    pub fn valid_plan_with_text(&self) -> Result<LocalPlan> {
        let (plan, policy) = self.valid_plan()?;
        let graph_text = text::decode_owned(self.graph()?.into_owned()).map_err(Error::invalid)?;
        Ok(LocalPlan { plan, policy, graph_text })
    }

    /// Drops the files that did not change. Returns the paths of those that did not exist.
    fn drop_unchanged(&mut self) -> Result<BTreeSet<String>> {
        let mut added = BTreeSet::new();
        for (path, bytes) in std::mem::take(&mut self.changed) {
            if self.is_graph_rewritten && path == self.graph_path {
                self.changed.insert(path, bytes);
                continue;
            }
            let original = self.tree_of(&path).read(&path)?;
            if original != bytes {
                added.extend(original.is_none().then(|| path.clone()));
                self.changed.insert(path, bytes);
            }
        }
        Ok(added)
    }

    /// Refuses a result that is invalid, and otherwise gives the views that change with it.
    /// In a working tree, faults that were already there may stay: mending them can take several edits.
    fn check(&self) -> Result<Changes> {
        let validated = if self.changed.is_empty() { Ok(None) } else { self.validate(true)? };
        let fits_runs = |valid: Option<(Plan, Policy)>| {
            let problems = valid.as_ref().map(|(plan, _)| self.unfit_for_runs(plan)).unwrap_or_default();
            if problems.is_empty() { Ok(valid) } else { Err(problems) }
        };
        let mut problems = match validated.and_then(fits_runs) {
            Ok(Some((plan, policy))) if self.updates_views => return self.views(&plan.graph, &policy),
            Ok(_) => return Ok(Changes::new()),
            Err(problems) => problems,
        };
        if self.snapshot.is_none() {
            let before = self.validate(false)?.err().into_iter().flatten();
            let before: HashSet<_> = before.map(|problem| (problem.file, problem.message)).collect();
            problems.retain(|problem| !before.contains(&(problem.file.clone(), problem.message.clone())));
        }
        if problems.is_empty() {
            return Ok(Changes::new());
        }
        Err(Error::invalid(format!(
            "nothing was changed, because the plan would have {}",
            text::count(problems.len(), "error")
        ))
        .problems(problems)
        .hint("correct that, and run the command again"))
    }

    /// An edit of the working tree asks the store only where that can matter, and works offline.
    fn unfit_for_runs(&self, plan: &Plan) -> Vec<Problem> {
        if plan.graph.indexes().all(|task| !plan.is_open(task) || plan.may_complete(task)) {
            return Vec::new();
        }
        match self.snapshot {
            Some(snapshot) => run::unfit_for_runs(snapshot, plan),
            None => self.store.read(&View::Default).map(|read| run::unfit_for_runs(&read, plan)).unwrap_or_default(),
        }
    }

    fn views(&self, graph: &Graph, policy: &Policy) -> Result<Changes> {
        let folder = ViewFolder::read(self.design, &self.graph_path)?;
        if !folder.has_views() {
            return Ok(Changes::new());
        }
        let file = self.graph()?;
        let changes =
            folder.changes(graph, GraphText(text::decode(&file).map_err(Error::invalid)?), policy).writable()?;
        Ok(changes.files.into_iter().map(|(path, view)| (path, view.map(String::into_bytes))).collect())
    }

    /// Leaves in `changed` exactly what is to be written, unless that would make the plan invalid.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.drop_unchanged()?;
        self.check().map(|views| self.changed.extend(views))
    }

    /// Settles, and makes the changes in the working trees `plan` and `design`.
    pub(super) fn save(&mut self, plan: &Path, design: &Path) -> Result<()> {
        let mut added = self.drop_unchanged()?;
        added.retain(|path| !self.is_in_design(path));
        // An import can bring thousands of ledger files, which take as long to write as the plan takes to check.
        let new: Vec<_> =
            added.iter().filter_map(|path| Some((path.as_str(), self.changed[path].as_deref()?))).collect();
        let (staged, views) = both(|| Staged::write(plan, &new), || self.check());
        self.changed.extend(views?);
        let staged = staged?;
        for (path, bytes) in self.changed.iter().filter(|(path, _)| !added.contains(*path)) {
            let file = if self.is_in_design(path) { design } else { plan }.join(path);
            bytes.as_ref().map_or_else(|| files::remove(&file), |bytes| files::write(&file, bytes))?;
        }
        staged.put_in_place()
    }
}
