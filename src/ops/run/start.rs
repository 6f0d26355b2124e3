//! `run start`: an integration base, and the journal's entry for it.

use serde::Serialize;

use crate::base::{Error, Result};
use crate::land::preflight;
use crate::land::run::bases;
use crate::model::journal::run::{Run, RunState};
use crate::model::plan::Id;
use crate::model::run::{self, Scope};
use crate::model::{BranchWrite, Caller, Snapshot};
use crate::ops;
use crate::ops::publish::Moves;
use crate::store::work::Work;
use crate::store::{Store, View, Write};

#[derive(Clone, Debug, Serialize)]
pub struct NewRun {
    pub name: Id,
    pub base: Option<String>,
    pub scope: Scope,
}

/// Starting a run that is open already changes nothing.
pub fn run(store: &Store, caller: &Caller, request: &NewRun) -> Result<Run> {
    caller.refuse_agent("run start")?;
    let write = Write::new((request, caller.name()), View::Default);
    let prepare = |snapshot: &Snapshot| make_bases(store, snapshot, caller, request);
    let committed = ops::prepare_and_commit(store, write, prepare, |snapshot, (run, moves)| {
        let transaction = run::open(snapshot, run)?;
        if let Some(open) = snapshot.runs.iter().find(|open| open.name.key() == run.name.key()) {
            return Ok(Some((transaction, open.clone())));
        }
        Ok(moves.added_to(snapshot, transaction).map(|transaction| (transaction, run.clone())))
    })?;
    Ok(committed.value)
}

/// The run that `request` asks for, with its base begun in each repository that needs one.
fn make_bases(store: &Store, snapshot: &Snapshot, caller: &Caller, request: &NewRun) -> Result<(Run, Moves)> {
    let (repository, lanes, tasks) = request.scope.resolve(snapshot)?;
    let usual = run::usual_base(&snapshot.policy, &request.name);
    let spelling = request.base.as_ref().unwrap_or(&usual);
    let works = bases(store, snapshot, &repository, &snapshot.source.branch)?;
    let base = preflight::base_name(&works[0], spelling)?;
    let mut forks = Vec::new();
    for work in works {
        preflight::base_name(&work, spelling)?;
        let work = Work { target: work.default.clone(), ..work };
        forks.push((work.fetch(&[&base])?, work));
    }
    let (fork_point, _) = forks[0];
    let run = Run {
        name: request.name.clone(),
        state: RunState::Open,
        repository,
        base,
        keeps_base: request.base.is_some(),
        fork_point,
        coordinator: caller.name(),
        started_at: snapshot.now,
        lanes,
        tasks,
        resolutions: Vec::new(),
        other_usage: None,
        stalled: None,
        other: Default::default(),
    };
    let mut moves = Moves::default();
    if run::open(snapshot, &run)?.is_empty() {
        return Ok((run, moves));
    }
    for (tip, work) in &forks {
        if work.heads.get(&run.base).is_some_and(|old| !work.repo().contains(*tip, old)) {
            return Err(Error::refused(format!(
                "{} exists and has commits of its own; it may be a stale base from an earlier run",
                work.origin().describe(&run.base)
            ))
            .hint("choose another name or --base"));
        }
    }
    for (tip, work) in &forks {
        let write = BranchWrite::moving(&run.base, work.heads.get(&run.base), Some(*tip));
        if !moves.begin(store, snapshot, work, write)? {
            return Err(Error::conflict(format!("{} moved meanwhile", work.origin().describe(&run.base)))
                .hint("run the command again"));
        }
    }
    Ok((run, moves))
}
