//! The plan as it stands in working trees. It is for review, and never a basis for a claim.

use std::path::Path;
use std::sync::Arc;

use crate::base::{Error, Heads, Problem, Result, text};
use crate::exec::{self, files};
use crate::model::journal::Journal;
use crate::model::plan::ledger;
use crate::model::plan::{self, Graph, LedgerFiles, OPTIONAL_PATHS, POLICY_PATH, Plan, Policy, graph, validate};
use crate::model::{Parts, Records, Snapshot, Source};
use crate::store::Store;

pub const LOCAL_SOURCE: &str = "UNREVIEWED LOCAL STATE";

pub(super) const NO_GRAPH_HINT: &str =
    "if the default branch has the plan, run `git pull`; otherwise start one with `git delivery init`";

pub struct LocalPlan {
    pub plan: Plan,
    pub policy: Policy,
    /// The graph file, without a byte order mark. [`crate::model::plan::Task::span`] indexes it.
    pub graph_text: String,
}

impl LocalPlan {
    pub fn snapshot(&self) -> Snapshot {
        snapshot_of(self.plan.clone(), self.policy.clone())
    }
}

/// A snapshot with no records and an empty journal.
pub fn snapshot_of(plan: Plan, policy: Policy) -> Snapshot {
    Snapshot::new(Parts {
        now: exec::now(),
        source: Source { description: LOCAL_SOURCE.to_owned(), ..Source::default() },
        heads: Heads::default(),
        policy: Arc::new(policy),
        plan: Ok(plan),
        records: Records::default(),
        journal: Ok(Journal::new(String::new(), None, Vec::new())),
        run: None,
    })
}

pub fn invalid_here(problems: Vec<Problem>) -> Error {
    Error::invalid(format!("the plan in this worktree has {}", text::count(problems.len(), "error")))
        .problems(problems)
        .hint("correct them, then run `git delivery check`")
}

pub fn local_policy(store: &Store) -> Result<Result<Policy, Vec<Problem>>> {
    let file = files::read(&store.settings.plan.require_workdir()?.join(POLICY_PATH))?;
    Ok(Policy::of_file(file.as_deref()))
}

pub fn local_plan(store: &Store) -> Result<LocalPlan> {
    let (settings, policy) = (&store.settings, local_policy(store)?);
    let usable = policy.clone().unwrap_or_default();
    let (design, path) = (settings.design(&usable)?, settings.graph_path(&usable)?);
    let workdir = design.as_ref().unwrap_or(&settings.plan).require_workdir()?;
    let plan_dir = settings.plan.require_workdir()?;
    let paths = OPTIONAL_PATHS.map(|path| (plan_dir, path));
    check_names(paths.into_iter().chain([(workdir, path.as_str())]))?;
    let Some(bytes) = read_within_limit(workdir, &path)? else {
        let missing =
            Error::invalid(format!("there is no graph at {}", workdir.join(&path).display())).hint(NO_GRAPH_HINT);
        return Err(missing.problems(policy.err().unwrap_or_default()));
    };
    let graph = Graph::parse(&path, &bytes).map(Arc::new);
    let (plan, policy) = validate(policy, graph, &local_ledger(plan_dir)?).map_err(invalid_here)?;
    Ok(LocalPlan { plan, policy, graph_text: text::decode_owned(bytes).map_err(Error::invalid)? })
}

/// Goes by listings, since a file system that ignores letter case would open what git cannot find.
fn check_names<'a>(paths: impl Iterator<Item = (&'a Path, &'a str)>) -> Result<()> {
    let mut faults = Vec::new();
    for (workdir, path) in paths {
        faults.extend(plan::misnamed(path, |folder| {
            let entries = std::fs::read_dir(workdir.join(folder)).into_iter().flatten().flatten();
            Ok(entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
        })?);
    }
    if faults.is_empty() { Ok(()) } else { Err(invalid_here(faults)) }
}

/// A file of the plan, unless it is larger than even the graph may be.
pub(super) fn read_within_limit(workdir: &Path, path: &str) -> Result<Option<Vec<u8>>> {
    let file = workdir.join(path);
    graph::check_size(path, file.metadata().map_or(0, |file| file.len())).map_err(invalid_here)?;
    files::read(&file)
}

pub fn local_ledger(workdir: &Path) -> Result<LedgerFiles> {
    let (root, mut found) = (workdir.join(ledger::DIR), LedgerFiles::new());
    let mut paths = files::list(&root)?;
    while let Some(path) = paths.pop() {
        let name = path.strip_prefix(&root).unwrap_or(&path).to_string_lossy().replace('\\', "/");
        match path.symlink_metadata() {
            _ if ledger::is_skipped(&name) => {}
            Ok(folder) if folder.is_dir() => paths.extend(files::list(&path)?),
            Ok(link) if link.is_symlink() => {
                drop(found.insert(name, Err(vec![(None, "a link is not a ledger file".to_owned())])))
            }
            Ok(file) if file.len() > ledger::MAX_BYTES => drop(found.insert(name, Err(ledger::too_large()))),
            _ => found.extend(files::read(&path)?.map(|bytes| (name, ledger::parse(&bytes)))),
        }
    }
    Ok(found)
}
