//! `run promote`: a person's merge of the base into the default branch.

use serde::{Deserialize, Serialize};

use super::branch::{check_range, move_branch};
use super::forge::issues::close_all_delivered;
use super::prove::Prover;
use super::repository::code_of;
use super::run::{bases, close_run, is_half_promoted, merge_into_default, require};
use super::standing::{Route, Standing};
use super::tidy::{clear_promoted, spent_base};
use super::{report, turn};
use crate::base::{Error, Heads, Kind, Oid, Result, text};
use crate::exec::{self, Watcher};
use crate::hygiene::Range;
use crate::model::journal::run::{Run, RunState};
use crate::model::plan::Id;
use crate::model::train::Code;
use crate::model::{BranchWrite, Caller, Snapshot, Transaction, gate, merge, run};
use crate::store::work::Work;
use crate::store::{Store, View, Write};

#[derive(Clone, Debug)]
pub struct PromoteRequest {
    pub run: Id,
    /// Commits on the base that no merge brought, and that the person has looked at. Each may be abbreviated.
    pub accepted: Vec<String>,
    /// The commit that the base must be at, which may be abbreviated.
    pub at: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Promoted {
    pub run: Id,
    pub base: String,
    pub target: String,
    /// The default branch's new tip.
    pub commit: Oid,
    /// The tasks of its scope that the ledger leaves open.
    pub unfinished: Vec<Id>,
    /// The policy has no `verify` command.
    pub unverified: bool,
}

/// How the default branch of one repository would move.
struct Move<'a> {
    work: Work<'a>,
    from: Oid,
    to: Oid,
}

impl Move<'_> {
    fn write(&self) -> BranchWrite {
        BranchWrite { first: true, ..BranchWrite::moving(&self.work.default, Some(self.from), Some(self.to)) }
    }
}

/// What must happen to the work repository's default branch before the run can end.
enum Pending<'a> {
    Verify(Move<'a>),
    /// It is a separate repository, and the work lands before the ledger that says so.
    Push(Move<'a>),
}

pub fn promote_run(store: &Store, caller: &Caller, request: &PromoteRequest, watcher: Watcher<'_>) -> Result<Promoted> {
    let _turn = turn::wait(store, &caller.person("run promote")?, None, watcher)?;
    let promotion = Promotion { store, caller, request, route: Route::Push };
    let promoted = promotion.while_closed(|_| Ok(()), || promotion.land(watcher))?;
    if let Ok(snapshot) = store.read(&View::Default) {
        close_all_delivered(store, &snapshot);
    }
    Ok(promoted)
}

/// Closes the run and makes every check of a promotion, for one that is to land by pull request.
/// `check` is asked about each repository before that.
pub fn prepare_promotion(
    store: &Store,
    caller: &Caller,
    request: &PromoteRequest,
    check: impl Fn(&Work<'_>) -> Result<()>,
    watcher: Watcher<'_>,
) -> Result<()> {
    let promotion = Promotion { store, caller, request, route: Route::PullRequest };
    promotion.while_closed(check, || {
        let snapshot = store.read(&promotion.view())?;
        let first = promotion.moves(&snapshot)?.swap_remove(0);
        if needs_verifying(&snapshot, &first) { promotion.verify(&snapshot, &first, watcher) } else { Ok(()) }
    })
}

struct Promotion<'a> {
    store: &'a Store,
    caller: &'a Caller,
    request: &'a PromoteRequest,
    route: Route,
}

impl<'a> Promotion<'a> {
    fn view(&self) -> View {
        View::Run(self.request.run.clone())
    }

    /// Closes the run first, so that nothing lands on the base after what `then` verifies. A refusal opens it again.
    fn while_closed<T>(&self, check: impl Fn(&Work<'_>) -> Result<()>, then: impl FnOnce() -> Result<T>) -> Result<T> {
        let (store, name) = (self.store, &self.request.run);
        let subject = format!("{} closes the run {name} to promote it", self.caller.name());
        close_run(store, name, RunState::Promoting, &subject, |snapshot, run| {
            gate::promote(snapshot, run, self.caller, &[], &[])?;
            bases(store, snapshot, &run.repository, &run.base)?.iter().try_for_each(&check)
        })?;
        let result = then();
        // After an outage, the push may have landed.
        if result.as_ref().is_err_and(|error| error.kind != Kind::Remote || error.is_denied()) {
            store.commit(Write::new(exec::nonce(), self.view()), |snapshot| {
                let run = require(snapshot, &[RunState::Promoting])?;
                let state = if is_half_promoted(store, snapshot, run)? { RunState::Promoting } else { RunState::Open };
                let subject = format!("the run {name} is open again, since its promotion was refused");
                Ok((run::change(snapshot, &Run { state, ..run.clone() }, subject)?, ()))
            })?;
        }
        result
    }

    fn land(&self, watcher: Watcher<'_>) -> Result<Promoted> {
        let mut verified: Option<Code> = None;
        loop {
            let mut next = None;
            let mut finished = None;
            let committed = self.store.commit(Write::new(("promote", &self.request.run), self.view()), |snapshot| {
                let mut moves = self.moves(snapshot)?;
                let first = &moves[0];
                if needs_verifying(snapshot, first) && verified != Some(code_of(first.work.repo(), snapshot, first.to)?)
                {
                    next = Some((snapshot.clone(), Pending::Verify(moves.swap_remove(0))));
                } else if first.work.separate.is_some() && first.from != first.to {
                    next = Some((snapshot.clone(), Pending::Push(moves.swap_remove(0))));
                } else {
                    let (transaction, promoted) = self.finish(snapshot, &moves)?;
                    finished = Some((snapshot.clone(), moves.swap_remove(0)));
                    return Ok((transaction, Some(promoted)));
                }
                Ok((Transaction::default(), None))
            })?;
            if let Some(promoted) = committed.value {
                if let Some((snapshot, Move { mut work, .. })) = finished
                    && let Some(run) = &snapshot.run
                {
                    // The plan repository's base has gone with the promotion's own push.
                    if work.separate.is_none() {
                        work.heads = Heads::default();
                    }
                    clear_promoted(self.store, &snapshot, run, &work);
                }
                return Ok(promoted);
            }
            match next.expect("a look that does not end the run names a step") {
                (snapshot, Pending::Verify(first)) => {
                    self.verify(&snapshot, &first, watcher)?;
                    verified = Some(code_of(first.work.repo(), &snapshot, first.to)?);
                }
                (snapshot, Pending::Push(first)) => {
                    move_branch(self.store, first.work.origin(), &snapshot, &first.write())?;
                }
            }
        }
    }

    /// One for each repository, the work repository's first.
    fn moves(&self, snapshot: &Snapshot) -> Result<Vec<Move<'a>>> {
        let run = require(snapshot, &[RunState::Promoting])?;
        let bases = Standing::of_bases(self.store, snapshot, run, self.route)?;
        self.check_tip(run, bases[0].work.tips()?.0)?;
        for base in &bases {
            check_range(self.store, snapshot, &base.work, &Range::new(base.work.tips()?.0, [base.upstream]))?;
            check_nothing_returns(run, base)?;
        }
        gate::promote(snapshot, run, self.caller, &Standing::all_strays(&bases), &self.request.accepted)?;

        let report = report::of_bases(self.store, snapshot, run, &bases)?.stored_text();
        let mut message = format!("Promote the run {}\n\n{}", run.name, report.trim_end());
        if snapshot.policy.verify.is_none() {
            message = format!("{message}\n\n{}", merge::UNVERIFIED);
        }
        let mut moves = Vec::new();
        for Standing { work, upstream, .. } in bases {
            let to = merge_into_default(self.store, snapshot, &work, upstream, &message)?;
            moves.push(Move { from: work.tips()?.1, to, work });
        }
        Ok(moves)
    }

    fn check_tip(&self, run: &Run, tip: Oid) -> Result<()> {
        let Some(at) = self.request.at.as_ref().filter(|at| !gate::is_name_of(at, tip)) else { return Ok(()) };
        Err(Error::refused(format!(
            "the run {} was not promoted: {} has moved from {at}, and is at {tip}",
            run.name, run.base
        ))
        .hint(format!("look at it again with `git delivery run promote {} --dry-run`", run.name)))
    }

    /// The run ends in the push that moves the plan repository's default branch.
    fn finish(&self, snapshot: &Snapshot, moves: &[Move<'_>]) -> Result<(Transaction, Promoted)> {
        let run = require(snapshot, &[RunState::Promoting])?;
        let plan = snapshot.plan()?;
        let claims = snapshot.records.iter().filter_map(|observed| observed.summary());
        let in_run = claims.filter(|claim| snapshot.run_of(claim) == Some(run));
        let held = text::list(in_run.filter(|claim| claim.state.is_held()).map(|claim| &claim.id));
        // A private run goes on with its unfinished tasks.
        if !held.is_empty() && self.store.settings.private.is_none() {
            self.store.warn(format!(
                "work on {held} is unfinished, and this run takes no more merges; the next fleet takes up a fleet's \
                 tasks, and `git delivery retry ID` frees any other"
            ));
        }
        let work = plan.graph.indexes().filter(|&task| snapshot.in_scope(task) && plan.graph[task].is_work());
        let promoted = Promoted {
            run: run.name.clone(),
            base: run.base.clone(),
            target: moves[0].work.default.clone(),
            commit: moves[0].to,
            unfinished: work.filter(|&task| plan.is_open(task)).map(|task| snapshot.id(task).clone()).collect(),
            unverified: snapshot.policy.verify.is_none(),
        };
        let mut transaction = run::promoted(snapshot, run, &self.caller.name())?;
        transaction.branches.extend(moves.iter().filter(|step| step.from != step.to).map(Move::write));
        let in_plan_repository = moves.iter().filter(|step| step.work.separate.is_none());
        transaction
            .branches
            .extend(in_plan_repository.filter_map(|step| spent_base(&snapshot.policy, run, &step.work)));
        Ok((transaction, promoted))
    }

    /// With no leftovers of earlier builds, since this is the last check before the default branch.
    fn verify(&self, snapshot: &Snapshot, step: &Move<'_>, watcher: Watcher<'_>) -> Result<()> {
        let (name, repo) = (&self.request.run, step.work.repo());
        let mut prover = Prover::from_scratch(self.store, self.caller.name(), "_promote");
        let what = format!("the promotion of {name}");
        let Some(failure) = prover.failure_of(snapshot, repo, step.to, &what, watcher)? else { return Ok(()) };
        Err(Error::refused(format!("the run {name} was not promoted: {} on the merged result", failure.summary))
            .hint(format!("its output is in {}", failure.log.display())))
    }
}

fn check_nothing_returns(run: &Run, base: &Standing<'_>) -> Result<()> {
    if base.taken_back.is_empty() {
        return Ok(());
    }
    let (name, default, paths) = (&run.name, &base.work.default, text::list(&base.taken_back));
    Err(Error::refused(format!(
        "the run {name} was not promoted: {default} has had its work in {paths}, and has taken that out"
    ))
    .hint(format!("run `git delivery run sync {name}`, which lets you choose whether it comes back")))
}

/// Not if the default branch already has the base, or the policy has nothing to run.
fn needs_verifying(snapshot: &Snapshot, step: &Move<'_>) -> bool {
    snapshot.policy.has_checks() && step.from != step.to
}
