//! `run promote`: a person's merge of the base into the default branch.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::commands::{Runner, Watcher};
use super::outcome::same_code;
use super::run::require;
use crate::base::{Error, Kind, Oid, Result, text};
use crate::flow::Session;
use crate::flow::work::Work;
use crate::git::Repo;
use crate::journal::run::{Run, RunState};
use crate::plan::Id;
use crate::record::Worker;
use crate::rules::life::merge::{self, Merger};
use crate::rules::life::run;
use crate::rules::{BranchWrite, Snapshot, Transaction};
use crate::store::{View, Write};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Promoted {
    pub run: Id,
    pub base: String,
    pub target: String,
    /// The default branch's new tip.
    pub commit: Oid,
}

#[derive(Serialize, Deserialize)]
enum Step {
    Promoted(Promoted),
    Verify { repo: PathBuf, commit: Oid },
}

impl Session {
    /// Closes the run first, so that nothing lands on the base after what was verified. A refusal opens it again.
    pub fn promote_run(&self, name: &Id, by: &Worker, watcher: Watcher<'_>) -> Result<Promoted> {
        let _turn = self.merge_turn(watcher)?;
        let merger = Merger { worker: by.clone(), is_person: true, approval: None };
        let subject = format!("{by} closes the run {name} to promote it");
        self.close_run(name, RunState::Promoting, &subject, |snapshot, run| {
            snapshot.plan().and_then(|_| merge::check_merger(snapshot, &run.repository, &merger))
        })?;
        let promoted = self.promote_closed(name, by, watcher);
        if promoted.as_ref().is_err_and(|error| error.kind != Kind::Remote) {
            self.commit(Write::new(("reopen", name), View::Run(name.clone())), |snapshot| {
                let run = require(snapshot, &[RunState::Promoting])?;
                let state = if self.is_half_promoted(snapshot, run)? { RunState::Promoting } else { RunState::Open };
                Ok((
                    run::change(
                        snapshot,
                        &Run { state, ..run.clone() },
                        format!("the run {name} is open again, since its promotion was refused"),
                    )?,
                    (),
                ))
            })?;
        }
        promoted
    }

    fn promote_closed(&self, name: &Id, by: &Worker, watcher: Watcher<'_>) -> Result<Promoted> {
        let mut verified = Vec::new();
        loop {
            let mut policy = None;
            let committed = self.commit(Write::new(("promote", name), View::Run(name.clone())), |snapshot| {
                policy = Some(snapshot.policy.clone());
                self.promote_step(snapshot, by, &verified)
            })?;
            let (repo, commit) = match committed.value {
                Step::Promoted(promoted) => return Ok(promoted),
                Step::Verify { repo, commit } => (Repo::open(&repo)?, commit),
            };
            watcher(Some(&format!("verifying the promotion of {name}")))?;
            let runner =
                Runner { repo: &repo, worker: Some(by), task: None, log_dir: repo.state_dir().join("logs/_promote") };
            if let Some(failure) = runner.check_commit("merge", commit, &policy.unwrap_or_default(), watcher)? {
                return Err(Error::refused(format!("the run {name} was not promoted: {failure} on the merged result"))
                    .hint(format!("its output is in {}", failure.log.display())));
            }
            verified.push(repo.commit(commit)?.tree);
        }
    }

    /// Somebody may have pushed to the base by hand.
    pub(in crate::flow) fn check_promotion(&self, snapshot: &Snapshot, work: &Work<'_>, base: Oid) -> Result<()> {
        self.check_hygiene(
            snapshot,
            &Work { target: work.default.clone(), ..self.work_at(snapshot, work.repo().clone())? },
            base,
        )
    }

    /// The work lands before the ledger that says so, and the run ends in the ledger's push.
    fn promote_step(&self, snapshot: &Snapshot, by: &Worker, verified: &[Oid]) -> Result<(Transaction, Step)> {
        let run = require(snapshot, &[RunState::Promoting])?;
        let (works, mut moves) = (self.bases(snapshot, &run.repository, &run.base)?, Vec::new());
        for work in &works {
            let (base, default) = work.tips()?;
            self.check_promotion(snapshot, work, base)?;
            let merged =
                self.merge_branches(snapshot, work, [default, base], &format!("Promote the run {}", run.name))?;
            moves.push(BranchWrite::moving(&work.default, Some(default), Some(merged)));
        }
        let (work, commit) = (&works[0], moves[0].base.expect("it moves to the merge"));
        let (repo, has_checks) = (work.repo(), snapshot.policy.setup.is_some() || snapshot.policy.verify.is_some());
        let tree = repo.commit(commit)?.tree;
        if has_checks
            && moves[0].expect != Some(commit)
            && !verified.iter().any(|verified| same_code(repo, *verified, tree).unwrap_or(false))
        {
            return Ok((Transaction::default(), Step::Verify { repo: repo.primary().to_owned(), commit }));
        }
        let held = snapshot
            .records
            .iter()
            .filter_map(|observed| observed.summary())
            .filter(|summary| summary.state.is_held() && summary.run.as_ref() == Some(&run.name));
        if let Some(held) = Some(text::list(held.map(|summary| &summary.id))).filter(|held| !held.is_empty()) {
            self.store.warn(format!(
                "work on {held} is unfinished; release each and start it again, since this run takes no more merges"
            ));
        }
        let promoted = Promoted { run: run.name.clone(), base: run.base.clone(), target: work.default.clone(), commit };
        let mut transaction = run::promoted(snapshot, run, by)?;
        works.iter().zip(moves).try_for_each(|(work, write)| self.move_in(snapshot, work, write, &mut transaction))?;
        Ok((transaction, Step::Promoted(promoted)))
    }
}
