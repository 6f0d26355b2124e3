//! Asking git what a run's base would bring to the default branch.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::contribution::Contribution;
use super::run::{merge_settling_ledger, require};
use super::standing::{Route, Standing};
use crate::base::{Oid, Result};
use crate::git::Repo;
use crate::model::journal::run::{Run, RunState};
use crate::model::plan::{POLICY_PATH, PROMPTS_DIR, TaskIx, ledger};
use crate::model::{Snapshot, merge};
use crate::store::Store;
use crate::views::promotion::{BaseFacts, MergeFacts, PromotionReport};
use crate::workspace::test_command;

/// Where forges keep the definitions of their checks.
const CI_PATHS: [&str; 4] = [".github/workflows", ".gitea/workflows", ".forgejo/workflows", ".gitlab-ci.yml"];

/// The report on the run that `snapshot` is a view of. It writes no ref.
pub fn of(store: &Store, snapshot: &Snapshot, route: Route) -> Result<PromotionReport> {
    let run = require(snapshot, &[RunState::Open, RunState::Promoting])?;
    of_bases(store, snapshot, run, &Standing::of_bases(store, snapshot, run, route)?)
}

pub(super) fn of_bases(
    store: &Store,
    snapshot: &Snapshot,
    run: &Run,
    bases: &[Standing<'_>],
) -> Result<PromotionReport> {
    let Standing { work, upstream, taken_back, .. } = &bases[0];
    let (repo, (tip, default)) = (work.repo(), work.tips()?);
    let graph_path = store.settings.graph_path(&snapshot.policy)?;
    let rules: Vec<&str> = [POLICY_PATH, PROMPTS_DIR, &graph_path].into_iter().chain(CI_PATHS).collect();
    let merged = merge_settling_ledger(work, [*upstream, tip])?;
    let changes = repo.changed_paths(default, merged.tree)?;
    let mut rule_changes = changes.clone();
    let scripts = snapshot.policy.verify.iter().flat_map(test_command::defining_files).collect::<Vec<_>>();
    rule_changes.retain(|path| {
        rules.iter().any(|place| Path::new(path).starts_with(place)) || scripts.contains(&path.as_str())
    });
    let facts = BaseFacts {
        default: work.default.clone(),
        tip,
        merges: merges(snapshot, run, repo, tip)?,
        strays: Standing::all_strays(bases),
        behind: work.ahead(default, tip)?,
        is_rewritten: *upstream != default,
        taken_back: taken_back.clone(),
        conflicts: merged.conflicts,
        changes: changes.into_iter().collect(),
        rule_changes,
    };
    PromotionReport::new(snapshot, run, facts)
}

fn merges(snapshot: &Snapshot, run: &Run, repo: &Repo, tip: Oid) -> Result<HashMap<TaskIx, MergeFacts>> {
    let on_base: HashSet<Oid> = repo.line_between(run.fork_point, tip)?.iter().map(|commit| commit.id).collect();
    let mut contributions = Vec::new();
    for (task, record) in snapshot.records_in(run) {
        let own = Contribution::among(repo, &record, |commit| on_base.contains(&commit))?;
        contributions.extend(own.into_iter().map(|contribution| (task, contribution)));
    }

    let pairs: Vec<(Oid, Oid)> = contributions.iter().map(|(_, it)| (it.before, it.commit.id)).collect();
    let mut merges: HashMap<TaskIx, MergeFacts> = HashMap::new();
    for ((task, contribution), paths) in contributions.iter().zip(repo.changed_paths_of_each(&pairs)?) {
        let facts = merges.entry(*task).or_default();
        facts.files.extend(paths.into_iter().filter(|path| !ledger::contains(path)));
        facts.files.sort();
        facts.files.dedup();
        // A forge words its own merge commits, so those count as the policy stands.
        facts.is_unverified |=
            snapshot.policy.verify.is_none() || contribution.commit.message.contains(merge::UNVERIFIED);
    }
    Ok(merges)
}
