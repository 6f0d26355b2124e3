//! `run promote --pr`: the run stays closed while people look at its pull request, and ends when that is merged.

use std::fmt::Write as _;

use serde::Serialize;

use crate::base::Result;
use crate::forge::{Forge, NewPull, PullState};
use crate::land;
use crate::land::forge::case::Forges;
use crate::land::forge::issues::close_all_delivered;
use crate::land::promote::{PromoteRequest, prepare_promotion};
use crate::land::run::bases;
use crate::land::tidy;
use crate::model::Caller;
use crate::model::journal::forge::{Link, Promotion};
use crate::model::journal::run::{Run, RunState};
use crate::model::plan::Id;
use crate::model::run;
use crate::model::{Snapshot, Transaction};
use crate::ops;
use crate::ops::forge::open::closing_line;
use crate::ops::run::promote::after_promotion;
use crate::store::Store;
use crate::store::work::Work;
use crate::store::{View, Write};
use crate::workspace::commands::Watcher;

crate::words!(PromotionState, "state" {
    Waiting = "waiting",
    Promoted = "promoted",
    /// The pull request was closed, which opens the run again.
    Closed = "closed",
    /// The run was ended in some other way.
    Ended = "ended",
});

#[derive(Debug, Serialize)]
pub struct Proposed {
    pub run: Id,
    pub state: PromotionState,
    #[serde(flatten)]
    pub link: Option<Link>,
}

pub fn run(store: &Store, caller: &Caller, request: &PromoteRequest, watcher: Watcher<'_>) -> Result<Proposed> {
    let (name, by) = (&request.run, caller.person("run promote")?);
    let (snapshot, forges) = (store.read(&View::Default)?, Forges::default());
    if let Some(begun) = snapshot.journal()?.get::<Promotion>(name.key().as_str())? {
        return advance_promotion(store, &snapshot, begun, &forges);
    }
    prepare_promotion(store, caller, request, |work| forges.of(work.origin()).map(drop), watcher)?;
    let begun = Promotion { run: name.clone(), by, work: None, plan: None, other: Default::default() };
    advance_promotion(store, &store.read(&View::Default)?, begun, &forges)
}

/// The work lands before the ledger that says so. The view is the default one, since a forge may delete a merged base.
pub(super) fn advance_promotion(
    store: &Store,
    snapshot: &Snapshot,
    mut promotion: Promotion,
    forges: &Forges,
) -> Result<Proposed> {
    let name = promotion.run.clone();
    let report = |state, link| Ok(Proposed { run: name.clone(), state, link });
    let Some(run) = snapshot.runs.iter().find(|run| run.name.key() == name.key() && run.state == RunState::Promoting)
    else {
        end_promotion(store, &name, |_, _| Ok(Transaction::default()))?;
        return report(PromotionState::Ended, None);
    };
    let works = bases(store, snapshot, &run.repository, &run.base)?;
    for (at, work) in works.iter().enumerate() {
        let (forge, known) =
            (forges.of(work.origin())?, if at == 0 { &mut promotion.work } else { &mut promotion.plan });
        let state = known.as_ref().map(|link| forge.pull(link.number)).transpose()?;
        let state = state.map(|pull| {
            if pull.base == work.default || pull.state == PullState::Open { pull.state } else { PullState::Closed }
        });
        match state {
            Some(PullState::Merged(_)) if work.heads.get(&run.base).is_none() => continue,
            Some(PullState::Open) => return report(PromotionState::Waiting, known.clone()),
            _ if base_has_landed(store, snapshot, work)? => continue,
            // Half of a promotion cannot be taken back, so a closed pull request for the ledger is opened again.
            Some(PullState::Closed) if at == 0 => {
                let subject = format!("the run {name} is open again, since its pull request was closed");
                end_promotion(store, &name, |snapshot, run| {
                    run::change(snapshot, &Run { state: RunState::Open, ..run.clone() }, subject.clone())
                })?;
                return report(PromotionState::Closed, known.clone());
            }
            _ => {}
        }
        let open = forge.open_pulls(&run.base)?.into_iter().find(|pull| pull.base == work.default);
        let create = || forge.create_pull(&promotion_pull(store, run, work, &forge)?);
        let link = known.insert(Link::from(&open.map_or_else(create, Ok)?)).clone();
        ops::commit(store, Write::new(("promotion", &link), View::Default), |snapshot| {
            let (mut transaction, subject) = (Transaction::default(), format!("{} promotes the run {name}", link.url));
            transaction.event(snapshot.journal()?, None, subject).put(name.key().as_str(), &promotion);
            Ok((transaction, ()))
        })?;
        return report(PromotionState::Waiting, Some(link));
    }
    end_promotion(store, &name, |snapshot, run| run::promoted(snapshot, run, &promotion.by))?;
    close_all_delivered(store, snapshot);
    for work in &works {
        tidy::clear_promoted(store, snapshot, run, work);
    }
    after_promotion(store, &Caller::acting_as(promotion.by.clone(), None));
    report(PromotionState::Promoted, None)
}

/// On a listing of its own, which is later than what the forge has just said.
fn base_has_landed(store: &Store, snapshot: &Snapshot, work: &Work<'_>) -> Result<bool> {
    let work = Work {
        target: work.target.clone(),
        heads: work.origin().list()?.heads,
        ..Work::in_clone(store, snapshot, work.repo().clone())?
    };
    let (base, default) = work.tips()?;
    work.has_landed(base, default)
}

/// Takes the promotion out of the journal, with what `rule` does to the run if that is still being promoted.
fn end_promotion(store: &Store, name: &Id, rule: impl Fn(&Snapshot, &Run) -> Result<Transaction>) -> Result<()> {
    let committed = ops::commit(store, Write::new(("end promotion", name), View::Default), |snapshot| {
        let run = snapshot.runs.iter().find(|run| run.name.key() == name.key() && run.state == RunState::Promoting);
        let mut transaction = run.map(|run| rule(snapshot, run)).transpose()?.unwrap_or_default();
        let subject = format!("the pull request of the run {name} is no longer followed");
        transaction.event(snapshot.journal()?, None, subject).remove::<Promotion>(name.key().as_str());
        Ok((transaction, ()))
    });
    committed.map(drop)
}

/// The report stands in a code block, where a forge reads no mention or keyword into it.
fn promotion_pull(store: &Store, run: &Run, work: &Work<'_>, forge: &Forge) -> Result<NewPull> {
    const MAX_ISSUES: usize = 200;
    let snapshot = store.read(&View::Run(run.name.clone()))?;
    let report = land::report::of(store, &snapshot, land::Route::PullRequest)?;
    let mut body = format!(
        "The run `{}` of `{}`, started by `{}` on {}.\n\n",
        run.name,
        run.repository,
        run.coordinator,
        run.started_at.date()
    );
    for line in report.stored_text().lines() {
        let _ = writeln!(body, "    {line}");
    }
    // A pull request closes issues only when it is merged into the default branch.
    let is_finished = |id: &&Id| report.left_out.iter().all(|left| left.id != **id);
    let merged = report.tasks.iter().filter(|task| task.verified.is_some()).map(|task| &task.id);
    for id in merged.filter(is_finished).take(MAX_ISSUES) {
        let line = closing_line(store, &snapshot, snapshot.plan()?.graph.resolve(id.as_str())?, forge)?;
        body.extend(line.map(|line| format!("\n{line}\n")));
    }
    Ok(NewPull {
        branch: run.base.clone(),
        base: work.default.clone(),
        title: format!("Promote the run {}", run.name),
        body,
    })
}
