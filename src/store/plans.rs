//! Reading the policy, graph and ledger of a commit.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cache::Cache;
use super::folder::Folder;
use super::{Origin, Pin, Store};
use crate::base::{Error, Oid, Problem, Result, json, text};
use crate::git::{Listing, Repo};
use crate::model::Snapshot;
use crate::model::plan::ledger::{self, Faults, Header, Status};
use crate::model::plan::{Graph, Key, POLICY_PATH, Plan, Policy, TaskIx, graph};

type Ledger = Folder<Result<Header, Faults>>;

/// What this process has already read.
#[derive(Default)]
pub(super) struct Plans {
    graph: Option<(Oid, Compiled)>,
    ledger: Option<Ledger>,
    run_ledger: Option<Ledger>,
}

/// A graph's blob and a ledger's tree that make a valid plan, with what that ledger says of each task.
type Statuses = ((Oid, Option<Oid>), Vec<Option<Status>>);

#[derive(Serialize, Deserialize)]
struct Compiled {
    graph: Result<Arc<Graph>, Vec<Problem>>,
    /// Of each task's text, to check what is read back from the cached copy of the file.
    checksums: Vec<u32>,
}

pub(super) fn invalid_plan(source: &str, problems: Vec<Problem>) -> Error {
    Error::invalid(format!(
        "the plan on {source} is invalid, so it authorises no work ({})",
        text::count(problems.len(), "error")
    ))
    .problems(problems)
    .hint("merge a repair; test it first with `git delivery check`")
    .cause(crate::base::Cause::InvalidPlan)
}

/// The faults show only with the ledger of a run's base, so `check` would find none. `removed` are the tasks in that
/// ledger that the graph lacks.
fn unfit_for_run(source: &str, problems: Vec<Problem>, removed: &[&str]) -> Error {
    let message =
        format!("the plan on {source} is invalid with the ledger on the run's base, so it authorises no work there");
    let hint = match removed {
        [] => "take back the change to those tasks, as with `git delivery edit CHILD --unset parent --push`".to_owned(),
        [first, ..] => format!(
            "put {} back into the graph; to be rid of such a task and its work, then run `git delivery revert {first}` \
             and `git delivery cancel {first}`",
            text::list(removed)
        ),
    };
    Error { message, ..invalid_plan(source, problems) }.hint(hint)
}

impl Store {
    /// The policy as last fetched from the default branch, with no network call.
    pub fn last_policy(&self) -> Result<Policy> {
        let policy = self.policy_at(self.origin.last_default_tip())?;
        policy.map_err(|problems| invalid_plan("the default branch", problems))
    }

    pub(super) fn policy_at(&self, commit: Option<Oid>) -> Result<Result<Policy, Vec<Problem>>> {
        let Some(commit) = commit else { return Ok(Ok(Policy::default())) };
        let repo = self.origin.source();
        Ok(match self.origin.file(repo, commit, POLICY_PATH)? {
            Some(file) => Policy::parse(&file),
            None => self
                .origin
                .misnamed(repo, commit, POLICY_PATH)?
                .map_or_else(|| Ok(Policy::default()), |fault| Err(vec![fault])),
        })
    }

    /// The origin of the repository with the graph, if that is not the plan repository.
    pub fn design_origin(&self, policy: &Policy) -> Result<Option<Origin>> {
        self.settings.design(policy)?.map(|design| Origin::open(design, None, None)).transpose()
    }

    /// Loads from the cache what the next read will probably need.
    pub(super) fn warm_plan(&self) {
        let mut plans = self.plans.borrow_mut();
        if plans.graph.is_none() {
            plans.graph = self
                .cache
                .load("last-graph")
                .and_then(|blob: Oid| Some((blob, self.cache.load(&format!("graph-{blob}"))?)));
        }
    }

    /// The plan at the default branch's `tip`, with the ledger of a run's `base` on top, and the graph's blob.
    pub(super) fn plan_at(
        &self,
        branch: &str,
        tip: Option<Oid>,
        base: Option<Oid>,
        policy: &Policy,
    ) -> Result<(Plan, Oid)> {
        let graph = match &self.design_origin(policy)? {
            Some(design) => {
                let wants = |listing: &Listing| {
                    Origin::wants(&listing.heads, [(design.default_branch(listing).as_str(), Some(Pin::Default))])
                };
                let listing = if design.is_distant() { design.list_and_fetch(wants)? } else { design.list()? };
                let branch = design.default_branch(&listing);
                self.graph_at(design, &branch, listing.heads.get(&branch), policy)
            }
            None => self.graph_at(&self.origin, branch, tip, policy),
        };
        let tree = self.ledger_tree(self.origin.source(), tip)?;
        if let (Some(tip), None) = (tip, tree)
            && let Some(fault) = self.origin.misnamed(self.origin.source(), tip, ledger::DIR)?
        {
            return Err(invalid_plan(&self.origin.describe(branch), vec![fault]));
        }
        if let (Ok((graph, blob)), None) = (&graph, base)
            && let Some((_, statuses)) = self.cache.load::<Statuses>("statuses").filter(|(of, _)| *of == (*blob, tree))
        {
            return Ok((Plan::from_statuses(graph.clone(), statuses), *blob));
        }
        let Plans { ledger, run_ledger, .. } = &mut *self.plans.borrow_mut();
        let merged = self.ledger_at(ledger, "ledger", tree)?;
        let (graph, blob) = match graph {
            Err(error) if !error.problems.is_empty() => {
                let problems = error.problems.into_iter().chain(merged.flat_map(ledger::faults)).collect();
                return Err(invalid_plan(&self.origin.describe(branch), problems));
            }
            graph => graph?,
        };
        let plan = match base {
            None => Plan::new(graph, merged).inspect(|plan| {
                let statuses: Statuses = ((blob, tree), plan.graph.indexes().map(|task| plan.status(task)).collect());
                self.cache.save("statuses", &statuses);
            }),
            Some(_) => {
                let on_default: BTreeMap<&str, _> = merged.collect();
                let mut files = on_default.clone();
                for (name, on_base) in
                    self.ledger_at(run_ledger, "run-ledger", self.ledger_tree(self.origin.source(), base)?)?
                {
                    if !files.get(name).is_some_and(|file| ledger::stands(file)) {
                        files.insert(name, on_base);
                    }
                }
                match Plan::new(graph.clone(), files.iter().map(|(name, file)| (*name, *file))) {
                    Err(problems) if Plan::new(graph.clone(), on_default.clone()).is_ok() => {
                        let keys = files.keys().map(|name| name.trim_end_matches(".md"));
                        let removed: Vec<&str> = keys.filter(|key| graph.find(&Key::of(key)).is_none()).collect();
                        return Err(unfit_for_run(&self.origin.describe(branch), problems, &removed));
                    }
                    plan => plan.map(|plan| plan.with_default_ledger(on_default)),
                }
            }
        };
        Ok((plan.map_err(|problems| invalid_plan(&self.origin.describe(branch), problems))?, blob))
    }

    fn ledger_tree(&self, repo: &Repo, commit: Option<Oid>) -> Result<Option<Oid>> {
        let entry = commit.map(|commit| self.origin.lookup(repo, commit, ledger::DIR)).transpose()?.flatten();
        Ok(entry.filter(|entry| entry.is_tree).map(|entry| entry.id))
    }

    fn ledger_at<'a>(
        &self,
        memo: &'a mut Option<Ledger>,
        name: &str,
        tree: Option<Oid>,
    ) -> Result<impl Iterator<Item = ledger::File<'a>> + use<'a>> {
        let repo = self.origin.source();
        let folder = Folder::warm(memo, &self.cache, name);
        if folder.update(&self.origin, repo, tree, |blob| ledger_header(repo, blob))? {
            self.cache.save(name, folder);
        }
        Ok(folder.files().filter(|(name, _)| !ledger::is_skipped(name)))
    }

    fn graph_at(&self, origin: &Origin, branch: &str, tip: Option<Oid>, policy: &Policy) -> Result<(Arc<Graph>, Oid)> {
        let path = self.settings.graph_path(policy)?;
        let entry = tip
            .map(|tip| origin.lookup(origin.source(), tip, &path))
            .transpose()?
            .flatten()
            .filter(|entry| !entry.is_tree);
        let blob = entry.ok_or_else(|| not_merged(origin, branch, tip, &path))?.id;
        let memo = &mut self.plans.borrow_mut().graph;
        if memo.as_ref().is_none_or(|(known, _)| *known != blob) {
            let compile = || {
                origin.fill(origin.source(), &[blob]).and_then(|()| compile(&self.cache, origin.source(), blob, &path))
            };
            let compiled = self.cache.load(&format!("graph-{blob}")).map_or_else(compile, Ok)?;
            self.cache.save("last-graph", &blob);
            *memo = Some((blob, compiled));
        }
        let graph = memo.as_ref().expect("it was just set").1.graph.clone();
        let at_path = |problem: Problem| Problem { file: path.clone(), ..problem };
        Ok((
            graph.map_err(|problems| {
                invalid_plan(&origin.describe(branch), problems.into_iter().map(at_path).collect())
            })?,
            blob,
        ))
    }

    /// With a cold cache, the work of compiling a graph that the clone already has, to be done during a fetch.
    pub(super) fn compile_ahead(&self, tip: Oid) -> Option<impl FnOnce() + Send + use<'_>> {
        let repo = Some(&self.origin.repo)
            .filter(|repo| self.origin.is_distant() && self.plans.borrow().graph.is_none() && repo.has(tip))?;
        let path = self.settings.graph_path(&self.policy_at(Some(tip)).ok()?.ok()?).ok()?;
        let (blob, repo, cache) = (self.origin.lookup(repo, tip, &path).ok()??.id, repo.for_thread(), &self.cache);
        Some(move || drop(compile(cache, &repo(), blob, &path)))
    }

    /// The whole graph file that `snapshot` read, without a byte order mark. [`crate::model::plan::Task::span`] indexes it.
    pub fn graph_text(&self, snapshot: &Snapshot) -> Result<String> {
        snapshot.plan()?;
        let blob = snapshot.source.graph.expect("a valid plan has a graph");
        let design = self.design_origin(&snapshot.policy)?;
        let origin = design.as_ref().unwrap_or(&self.origin);
        origin.fill(origin.source(), &[blob])?;
        text::decode_owned(origin.source().blob(blob)?).map_err(Error::invalid)
    }

    /// A task as the graph file has it, prose and unknown fields included.
    pub fn task_json(&self, snapshot: &Snapshot, task: TaskIx) -> Result<Value> {
        let span = &snapshot.plan()?.graph[task].span;
        let cached = || {
            let plans = self.plans.borrow();
            let (blob, compiled) = plans.graph.as_ref().filter(|(blob, _)| Some(*blob) == snapshot.source.graph)?;
            let (mut file, mut bytes) =
                (std::fs::File::open(self.cache.path(&format!("prose-{blob}"))).ok()?, vec![0; span.len()]);
            file.seek(SeekFrom::Start(span.start.into())).and_then(|_| file.read_exact(&mut bytes)).ok()?;
            (crc32fast::hash(&bytes) == compiled.checksums[task.index()]).then(|| String::from_utf8(bytes).ok())?
        };
        let text = cached().map(Ok::<_, Error>).unwrap_or_else(|| {
            let text = self.graph_text(snapshot)?;
            snapshot.source.graph.inspect(|blob| self.cache.save_bytes(&format!("prose-{blob}"), text.as_bytes()));
            Ok(text[span.start as usize..span.end as usize].to_owned())
        })?;
        Ok(json::parse(&text).context("could not read a task of the graph")?)
    }

    /// The headers of the ledger in `commit`, a commit of the clone itself that need not be on any branch yet.
    pub fn ledger_of(&self, commit: Option<Oid>) -> Result<BTreeMap<String, Result<Header, Faults>>> {
        let repo = &self.origin.repo;
        let tree = self.ledger_tree(repo, commit)?;
        let mut folder = None;
        let folder: &mut Ledger = Folder::warm(&mut folder, &self.cache, "ledger");
        folder.update(&self.origin, repo, tree, |blob| ledger_header(repo, blob))?;
        Ok(folder
            .files()
            .filter(|(name, _)| !ledger::is_skipped(name))
            .map(|(name, header)| (name.to_owned(), header.clone()))
            .collect())
    }
}

fn compile(cache: &Cache, repo: &Repo, blob: Oid, path: &str) -> Result<Compiled> {
    if let Err(problems) = graph::check_size(path, repo.size(blob)?) {
        return Ok(Compiled { graph: Err(problems), checksums: Vec::new() });
    }
    let bytes = repo.blob(blob)?;
    let (graph, text) = (Graph::parse(path, &bytes).map(Arc::new), text::decode(&bytes).unwrap_or_default().as_bytes());
    let spans =
        graph.iter().flat_map(|graph| &graph.tasks).map(|task| task.span.start as usize..task.span.end as usize);
    let compiled = Compiled { checksums: spans.map(|span| crc32fast::hash(&text[span])).collect(), graph };
    // The text is kept too, so that one task's prose can be read without inflating the whole blob.
    cache.save_bytes(&format!("prose-{blob}"), text);
    cache.save(&format!("graph-{blob}"), &compiled);
    ["graph-", "prose-"].iter().for_each(|prefix| cache.prune(prefix, 2));
    Ok(compiled)
}

fn ledger_header(repo: &Repo, blob: Oid) -> Result<Result<Header, Faults>> {
    Ok(if repo.size(blob)? > ledger::MAX_BYTES { Err(ledger::too_large()) } else { ledger::parse(&repo.blob(blob)?) })
}

fn not_merged(origin: &Origin, branch: &str, tip: Option<Oid>, path: &str) -> Error {
    let place = origin.describe(branch);
    if let Some(fault) = tip.and_then(|tip| origin.misnamed(origin.source(), tip, path).ok()?) {
        return invalid_plan(&place, vec![fault]);
    }
    let missing = if tip.is_some() { format!("{place} has no {path}") } else { format!("there is no branch {place}") };
    let is_set = origin.repo.config("delivery.branch").is_some_and(|set| set.ends_with(branch));
    match origin.repo.workdir().filter(|workdir| workdir.join(path).exists()) {
        // `init` sets this, and a clone that has left the branch too has most likely renamed it.
        Some(_) if tip.is_none() && is_set && origin.repo.current_branch().as_deref() != Some(branch) => {
            Error::invalid(format!("{missing}, which the setting `delivery.branch` names as the default branch"))
                .hint("if it was renamed, run `git config delivery.branch NAME`; otherwise push it")
        }
        Some(_) => Error::invalid(format!("the plan is not merged yet: {missing}, and only merged work counts")).hint(
            format!("commit {path} and get it onto {place}; until then, preview it with `git delivery ready --local`"),
        ),
        None => Error::invalid(format!("there is no merged plan: {missing}"))
            .hint("start one with `git delivery init --push`"),
    }
}
