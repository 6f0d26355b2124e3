//! Merging a source into the plan.

use std::cell::LazyCell;
use std::collections::HashSet;

use crate::base::{Kind, Oid, Result, text};
use crate::exec;
use crate::git::Repo;
use crate::import::{self, ImportSource, ItemOutcome, Known};
use crate::model::plan::{Key, ledger};
use crate::model::record::{Availability, Item, State};
use crate::model::{Caller, Snapshot};
use crate::ops::edit::{Destination, Edited, PlanFiles, edit_plan, recorded_keys};
use crate::store::{Store, View};

pub fn run(
    store: &Store,
    caller: &Caller,
    source: &ImportSource,
    destination: Destination,
) -> Result<Edited<ItemOutcome>> {
    destination.check_may_change(caller, "import")?;
    // A repeat is harmless, and the source may have changed since, so no request counts as an earlier one.
    edit_plan(store, destination, &format!("import {}", exec::nonce()), |files| match files.snapshot {
        Some(snapshot) => merge(store, files, source, Some(snapshot)),
        None => merge(store, files, source, read_claims(store)?.as_ref()),
    })
}

/// An edit of the working tree is merged later, so it must respect the store's claims too. It also works offline.
fn read_claims(store: &Store) -> Result<Option<Snapshot>> {
    match store.read(&View::Default) {
        Err(error) if error.kind == Kind::Remote => {
            store.warn(format!("any task may be held, so none changes its title or its text: {}", error.message));
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// Where the history cannot be read, none is known, and the source then has its way.
fn former_ledger_files((repo, tip): (&Repo, Option<Oid>)) -> HashSet<String> {
    let log = ["log", "--format=", "--name-only", "--no-renames", "--no-show-signature", "-z"];
    let list = |tip: Oid| repo.git().args(log).args([&tip.to_string(), "--", ledger::DIR]).fields().ok();
    tip.and_then(list).into_iter().flatten().collect()
}

fn merge(
    store: &Store,
    files: &mut PlanFiles<'_>,
    source: &ImportSource,
    snapshot: Option<&Snapshot>,
) -> Result<ItemOutcome> {
    files.updates_views = true;
    let records = files.ledger.clone();
    let recorded = |key: &Key| records.get(&format!("{key}.md"));
    let claim = |key: &Key| snapshot?.records.get(&Item::task(key));
    let in_store = snapshot.map(|snapshot| recorded_keys(store, snapshot)).transpose()?.unwrap_or_default();
    let claim_state = |key: &Key| Some(claim(key)?.summary()?.state);
    let is_claimed = |key: &Key| claim(key).is_some() && claim_state(key) != Some(State::Released);
    let is_merged_in_run = |key: &Key| {
        let availability = snapshot.map(|snapshot| snapshot.availability(claim(key)));
        matches!(availability, Some(Availability::Delivered | Availability::Complete)) && recorded(key).is_none()
    };
    let history = files.ledger_history();
    let former_files = LazyCell::new(|| former_ledger_files(history));
    let known = Known {
        had_ledger_file: &|key| former_files.contains(&ledger::path(key)),
        ledger: &|key| Some(recorded(key)?.as_ref().ok()?.status),
        is_held: &|key| claim_state(key).is_some_and(State::is_held) || is_merged_in_run(key),
        is_started: &|key| snapshot.is_none() || is_claimed(key) || recorded(key).is_some(),
        has_record: &|key| in_store.contains(key) || recorded(key).is_some(),
        has_file: &|path| store.settings.plan.workdir().is_some_and(|workdir| workdir.join(path).exists()),
        now: exec::now(),
    };
    let merged = files.rewrite_graph(|document, out| import::merge(document, source, &known, out))?;
    for (path, record) in merged.ledger {
        // A record that cannot be read may still hold somebody's evidence.
        if !records.get(&path[ledger::DIR.len() + 1..]).is_some_and(Result::is_err) {
            files.write(&path, record);
        }
    }
    merged.outcome.reopened.iter().for_each(|id| files.remove(&ledger::path(&Key::of(id))));
    files.message = format!("Import tasks from {}", text::printable(&source.origin));
    Ok(merged.outcome)
}
