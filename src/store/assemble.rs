//! From one listing to a snapshot, with one fetch of whatever changed.

use std::sync::Arc;

use super::folder::Folder;
use super::plans::invalid_plan;
use super::{Origin, Pin, Store, View, Want};
use crate::base::{Error, Oid, Result, text};
use crate::exec::{self, both};
use crate::git::Listing;
use crate::model::journal::run::{Run, RunState};
use crate::model::journal::{Entry, Journal};
use crate::model::plan::Policy;
use crate::model::record::{Branch, Item, JOURNAL_BRANCH};
use crate::model::{Observed, Parts, Records, Snapshot, Source, archive};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    First,
    /// After a contradiction.
    Confirming,
}

pub(super) enum Assembled {
    Whole(Box<Snapshot>),
    /// Listings tear, so a contradiction counts only if a second one agrees.
    Contradictory,
    /// A listed tip could no longer be fetched.
    Outdated,
}

impl Store {
    pub(super) fn assemble(
        &self,
        listing: Listing,
        expected: Vec<Observed>,
        view: &View,
        pass: Reading,
    ) -> Result<Assembled> {
        let (origin, branch, confirming) =
            (&self.origin, self.origin.default_branch(&listing), pass == Reading::Confirming);
        let (tip, mut heads) = (listing.heads.get(&branch), listing.heads);
        if !self.drop_lookalikes(&mut heads)? {
            return Ok(Assembled::Outdated);
        }
        let fetch = |wants: &[Want]| if origin.is_distant() { origin.fetch(wants) } else { Ok(true) };
        let is_journal = |name: &&str| name.ends_with(JOURNAL_BRANCH) && Branch::parse(name).is_some();
        let journals: Vec<&str> = heads.iter().map(|(name, _)| name).filter(is_journal).collect();
        let only_journal = journals.first().copied().filter(|_| journals.len() == 1);

        let (listed, mut wants) = self.list_records(&heads, expected, confirming);
        let likely_base = self.last_known_base(view);
        let archive = heads.iter().map(|(name, _)| name).find(|name| Branch::is_archive(name));
        let branches = [
            (Some(branch.as_str()), Pin::Default),
            (only_journal, Pin::Journal),
            (archive, Pin::Archive),
            (likely_base.as_deref(), Pin::Run),
        ];
        wants
            .extend(Origin::wants(&heads, branches.into_iter().filter_map(|(branch, pin)| Some((branch?, Some(pin))))));
        let fetched = match tip.filter(|_| !wants.is_empty()).and_then(|tip| self.compile_ahead(tip)) {
            Some(compile) => both(compile, || fetch(&wants)).1,
            None => fetch(&wants),
        };
        if !fetched? {
            return Ok(Assembled::Outdated);
        }

        let (policy, mut policy_faults) = match self.policy_at(tip)? {
            Ok(policy) => (policy, Vec::new()),
            Err(problems) => (Policy::default(), problems),
        };
        if !self.has_no_lookalike(&heads, policy_faults.is_empty().then_some(&policy), tip)? {
            return Ok(Assembled::Outdated);
        }
        let lost_archive = self.find_lost_archive(&heads, &policy)?;
        let archived = self.read_archive(&heads, &policy, view)?;
        let (records, contradicted) = self.read_records(listed, &heads, &policy)?;
        // A journal from before a change of `refPrefix` goes on, but a copy under another prefix does not displace ours.
        let usual = format!("{}{JOURNAL_BRANCH}", policy.ref_prefix.as_str());
        let journal_branch =
            journals.first().filter(|_| heads.get(&usual).is_none()).map_or(usual, |&name| name.to_owned());
        if journals.len() > 1 && !fetch(&Origin::wants(&heads, [(journal_branch.as_str(), Some(Pin::Journal))]))? {
            return Ok(Assembled::Outdated);
        }
        let journal = self.journal_at(journal_branch.clone(), heads.get(&journal_branch));
        let run = journal.as_ref().map_or(Ok(None), |journal| run_in_view(view, journal, &records))?;
        let base = run.as_ref().and_then(|run| heads.get(&run.base));
        if !confirming && (contradicted || lost_archive.is_some() || (run.is_some() && base.is_none())) {
            return Ok(Assembled::Contradictory);
        }
        if !fetch(&Origin::wants(&heads, run.iter().map(|run| (run.base.as_str(), Some(Pin::Run)))))? {
            return Ok(Assembled::Outdated);
        }

        let lost_base = run.as_ref().filter(|run| base.is_none() && run.state != RunState::Aborted).map(|run| {
            Error::invalid(format!("the base {} of the run {} is gone", origin.describe(&run.base), run.name)).hint(
                format!(
                    "push it from a clone that has it, which may be this one, or run `git delivery run abort {}`",
                    run.name
                ),
            )
        });
        let mut plan = lost_base.map_or_else(|| self.plan_at(&branch, tip, base, &policy), Err);
        if !policy_faults.is_empty() {
            policy_faults.extend(plan.err().into_iter().flat_map(|error| error.problems));
            plan = Err(invalid_plan(&origin.describe(&branch), policy_faults));
        }
        let mut description = format!(
            "{} at {}",
            origin.describe(&branch),
            tip.map_or_else(|| "no commit".to_owned(), |tip| tip.short())
        );
        description.extend(run.as_ref().map(|run| format!(", in the run {}", run.name)));
        let remote = self.origin.remote.as_ref().map(|remote| remote.name.clone());
        let source = Source {
            description,
            remote,
            branch,
            commit: tip,
            graph: plan.as_ref().ok().map(|(_, blob)| *blob),
            is_recalled: false,
        };
        let plan = plan.map(|(plan, _)| plan);
        let mut snapshot = Snapshot::new(Parts {
            now: exec::now(),
            source,
            heads,
            policy: Arc::new(policy),
            plan,
            records,
            journal,
            run,
        });
        snapshot.lost_archive = lost_archive;
        snapshot.add_archived(archived);
        self.forget_void(&snapshot);
        self.add_taken_back(&mut snapshot)?;
        if let Err(damage) = archive::check_whole(&snapshot) {
            self.warn(format!("{}; run `git delivery doctor`", damage.message));
        }
        Ok(Assembled::Whole(Box::new(snapshot)))
    }

    fn journal_at(&self, branch: String, tip: Option<Oid>) -> Result<Journal> {
        let (repo, mut memo) = (self.origin.source(), self.journal.borrow_mut());
        let folder = Folder::warm(&mut memo, &self.cache, "journal");
        let tree = tip.map(|tip| repo.commit(tip)).transpose()?.map(|commit| commit.tree);
        if folder.update(&self.origin, repo, tree, |blob| repo.blob(blob).map(Into::into))? {
            self.cache.save("journal", folder);
        }
        Ok(Journal::new(branch, tip, folder.files().map(|(path, bytes)| (path.to_owned(), bytes.clone())).collect()))
    }

    /// A guess from the cached journal, so that a run's base can share the one fetch.
    fn last_known_base(&self, view: &View) -> Option<String> {
        let memo = self.journal.borrow();
        let entries = memo.as_ref()?.files().filter(|(path, _)| path.starts_with(Run::FOLDER));
        let mut runs = entries.filter_map(|(_, file)| serde_json::from_slice::<Run>(file).ok());
        let run = match view {
            View::Run(name) => runs.find(|run| run.name.key() == name.key()),
            View::OpenRun => only_open(runs.collect()),
            View::Default | View::RunOf(_) => None,
        };
        run.map(|run| run.base)
    }
}

fn run_in_view(view: &View, journal: &Journal, records: &Records) -> Result<Option<Run>> {
    match view {
        View::Default => Ok(None),
        View::Run(name) => journal.get::<Run>(name.key().as_str())?.map(Some).ok_or_else(|| {
            let runs = journal.all::<Run>().unwrap_or_default();
            Error::refused(format!(
                "{}; a promoted run is over",
                text::unknown("run", name.as_str(), runs.iter().map(|run| run.name.as_str()))
            ))
            .hint(format!("start it with `git delivery run start {name}`"))
        }),
        View::OpenRun => Ok(only_open(journal.all::<Run>().unwrap_or_default())),
        View::RunOf(key) => {
            let name =
                records.get(&Item::task(key)).and_then(Observed::summary).and_then(|summary| summary.run.as_ref());
            Ok(name.map(|name| journal.get::<Run>(name.key().as_str())).transpose()?.flatten())
        }
    }
}

fn only_open(mut runs: Vec<Run>) -> Option<Run> {
    runs.retain(|run| run.state == RunState::Open);
    runs.pop().filter(|_| runs.is_empty())
}
