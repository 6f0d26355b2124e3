//! Everything that is checked before anything is claimed.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;

use super::base::Base;
use super::choose;
use super::choose::Coverage;
use super::station::Station;
use super::{Agents, Event, Fleet, Options, Role, Triage, outage, restart, tidy};
use crate::base::{Error, Result};
use crate::exec::{self, Lock, files};
use crate::forge::{Forge, Location};
use crate::hygiene;
use crate::land::preflight;
use crate::local::Fleets;
use crate::model::Caller;
use crate::model::Snapshot;
use crate::model::journal::run::{Run, RunState};
use crate::model::plan::Id;
use crate::model::record::Worker;
use crate::model::run;
use crate::ops;
use crate::ops::run::start::NewRun;
use crate::store::Store;
use crate::store::View;
use crate::store::Writer;
use crate::store::work::Work;
use crate::workspace::commands;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DryRun {
    /// `None` if a new one would be opened.
    pub run: Option<Id>,
    pub repository: Id,
    pub would_start: Vec<WouldStart>,
    /// How many tasks in scope would come after those.
    pub later: usize,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct WouldStart {
    pub task: Id,
    pub title: String,
    pub command: Vec<String>,
}

struct Checked {
    agents: Agents,
    repository: Id,
    /// The run that is already open for this fleet.
    run: Option<Run>,
    snapshot: Snapshot,
    warnings: Vec<String>,
}

fn check(store: &Store, options: &Options) -> Result<Checked> {
    let agents = Agents::resolve(&store.settings.here, options)?;
    let snapshot = store.read(&View::Default)?;
    let policy = &snapshot.policy;
    snapshot.plan()?;
    store.check_is_the_store(policy)?;
    if !options.review && policy.verify.is_none() {
        return Err(Error::refused("--no-review relies on `verify`, and the policy has none")
            .hint("merge a `verify` command into .delivery/policy.json"));
    }
    if !options.review && options.merge && !policy.review.allow_self {
        return Err(Error::refused("the policy asks for a reviewer (review.allowSelf is false)")
            .hint("leave out --no-review, or add --no-merge"));
    }
    let find = |name: &Id| snapshot.runs.iter().find(|run| run.name.key() == name.key());
    let named = options.run.as_ref().and_then(find);
    let scope = run::Scope {
        repo: options.scope.repo.clone().or(named.map(|run| run.repository.to_string())),
        ..options.scope.clone()
    };
    let repository = scope.resolve(&snapshot)?.0;
    let current_run_file = Fleets(&store.settings.plan).current_run_file(&repository);
    let current = files::read_json::<Id>(&current_run_file)?.filter(|_| options.run.is_none());
    let run = named.or(current.as_ref().and_then(find).filter(|run| run.state != RunState::Aborted));
    if let Some(run) = run.filter(|run| run.state != RunState::Open || run.repository != repository) {
        return Err(Error::refused(format!("the run {} is {}, in {}", run.name, run.state, run.repository))
            .hint(format!("see `git delivery run status {}`, or name another with --run", run.name)));
    }
    let run = run.cloned();
    let mut snapshot = run.as_ref().map_or(Ok(snapshot), |run| store.read(&View::Run(run.name.clone())))?;
    // The run that is or will be open satisfies the policy.
    Arc::make_mut(&mut snapshot.policy).require_run = false;
    if run.is_none() && options.run.is_none() && options.wait.is_none() {
        refuse_idle_second_run(&snapshot, options, &repository)?;
    }
    commands::require_program(&snapshot.policy)?;
    let work = Work::in_repository(store, &snapshot, &repository)?;
    hygiene::maintainer(work.repo(), &snapshot.policy)?;
    if options.pr {
        Forge::open(work.repo(), work.origin().remote.as_ref())?.protection(&work.default)?;
    }
    work.fetch(&[&work.default])?;
    preflight::check_run(&snapshot, &work)?;
    let mut warnings = Vec::new();
    if options.merge && snapshot.policy.verify.is_none() && store.settings.private.is_some() {
        warnings.push("no test command was found, so merges are not checked; name one with --verify".to_owned());
    } else if options.merge && snapshot.policy.verify.is_none() {
        let place = store.origin.describe(&snapshot.source.branch);
        let is_only_here =
            ops::local_plan::local_policy(store).is_ok_and(|policy| policy.is_ok_and(|policy| policy.verify.is_some()));
        let remark = if is_only_here { "; the one in this checkout counts once it is there" } else { "" };
        warnings.push(format!("the policy on {place} has no `verify`, so merges are not checked{remark}"));
    }
    Ok(Checked { agents, repository, run, snapshot, warnings })
}

/// Whoever steers another clone's run from here wants that one to go on. A second would only make `diff` and
/// `run promote` ask which is meant.
fn refuse_idle_second_run(snapshot: &Snapshot, options: &Options, repository: &Id) -> Result<()> {
    let open = snapshot.runs.iter().find(|run| run.state == RunState::Open && run.repository == *repository);
    match open {
        Some(Run { name, .. }) if Coverage::new(snapshot, options, repository)?.moves(None)?.is_empty() => {
            Err(Error::refused(format!("no task is ready outside the run {name}, which a fleet joins only by name"))
                .hint(format!("to work on that run, add `--run {name}`")))
        }
        _ => Ok(()),
    }
}

/// The fleet, and the lock that keeps a second one of this clone out of its run.
pub(super) fn open(options: Options, stop: Arc<AtomicBool>, mut tell: impl FnMut(Event)) -> Result<(Fleet, Lock)> {
    let store = options.store()?;
    let writer = Arc::new(Writer::new(options.push_rate.or(hosts_push_rate(&store)), stop.clone()));
    let store = store.with_writer(writer.clone());
    let fleets = Fleets(&store.settings.plan);
    let turn = Lock::acquire(&fleets.turn_path())?;
    // A remote that has never answered is more likely set up wrongly than down.
    let first = store.read(&View::Default)?;
    tidy::after_killed_fleets(&store, &first, &turn, &mut tell)?;
    let is_stopping = || stop.load(Ordering::Relaxed);
    let Checked { agents, repository, run, snapshot, warnings } =
        outage::ride_out(is_stopping, &mut tell, || check(&store, &options))?;
    warnings.into_iter().for_each(|message| tell(Event::Warning { message }));
    let new_name = || format!("fleet-{}-{}", snapshot.now.date(), &exec::nonce()[..4]).parse().expect("it is an ID");
    let name: Id = run.as_ref().map(|run| run.name.clone()).or(options.run.clone()).unwrap_or_else(new_name);
    let dir = fleets.folder(&name);
    let lock = Lock::try_acquire(&Fleets::lock_path(&dir))?.ok_or_else(|| {
        Error::conflict(format!("another fleet of this clone is at work on the run {name}"))
            .hint("give that one more --jobs, or start this one from another clone")
    })?;
    let worker = fleets.name(&dir)?.unwrap_or_else(|| Worker::of_fleet(&exec::nonce()));
    fleets.keep_name(&dir, &worker)?;
    fleets.keep_command(&dir, &restart::command(&name, &options))?;
    if options.run.is_none() {
        files::write_json(&fleets.current_run_file(&repository), &name)?;
    }
    // The run covers its whole repository, so that a later fleet with other lanes builds on this one's work.
    let scope = run::Scope { repo: Some(repository.to_string()), ..run::Scope::default() };
    let new = NewRun { name, base: None, scope };
    let coordinator = Caller::acting_as(worker.clone(), None);
    let run = match run {
        Some(run) => run,
        None => outage::ride_out(is_stopping, tell, || ops::run::start::run(&store, &coordinator, &new))?,
    };
    hygiene::find_env_files(&store.settings.here, &[])?;
    let triage = Triage::new(options.budget, stop.clone());
    let base = Base::default();
    Ok((
        Fleet { options, agents, triage, base, run, name: worker, dir, stop, writer, station: Station::default() },
        lock,
    ))
}

/// GitHub asks for at most six pushes a minute to one repository.
fn hosts_push_rate(store: &Store) -> Option<NonZeroU32> {
    let origin = &store.origin;
    let location = Location::find(&origin.repo, origin.remote.as_ref()).ok()??;
    NonZeroU32::new(6).filter(|_| location.host == "github.com")
}

/// Makes every check, and writes nothing.
pub fn dry_run(options: &Options) -> Result<DryRun> {
    let store = options.store()?;
    let Checked { agents, repository, run, snapshot, warnings } = check(&store, options)?;
    let (scope, plan) = (Coverage::new(&snapshot, options, &repository)?, snapshot.plan()?);
    let fleets = Fleets(&store.settings.plan);
    let name = match &run {
        Some(run) => fleets.name(&fleets.folder(&run.name))?,
        None => None,
    };
    let mut moves = scope.moves(name.as_ref())?;
    moves.retain(|next| choose::resources_are_free(name.as_ref(), &snapshot, next.task));
    let would_start =
        moves.iter().take(options.jobs.get().min(options.max_tasks.unwrap_or(usize::MAX))).map(|next| WouldStart {
            task: snapshot.id(next.task).clone(),
            title: plan.graph.title(next.task).to_owned(),
            command: agents.get(snapshot.lane(next.task), Role::Builder).command().to_vec(),
        });
    let would_start: Vec<WouldStart> = would_start.collect();
    Ok(DryRun {
        run: run.map(|run| run.name),
        repository: repository.clone(),
        later: scope.unfinished().count().saturating_sub(would_start.len()),
        would_start,
        warnings,
    })
}
