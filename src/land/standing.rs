//! How a run's bases stand to their default branches. A promotion is judged by this, and its report tells it.

use super::run::bases;
use super::{rewritten, strays, taken_back};
use crate::base::{Oid, Result};
use crate::model::Snapshot;
use crate::model::gate::Stray;
use crate::model::journal::run::Run;
use crate::store::Store;
use crate::store::work::Work;

/// How a promotion reaches the default branch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Push,
    /// The forge merges the base as it is, with any commits that the default branch has dropped.
    PullRequest,
}

/// The base of one repository.
pub(super) struct Standing<'a> {
    pub work: Work<'a>,
    /// What it is compared and merged with: see [`rewritten::upstream`].
    pub upstream: Oid,
    pub strays: Vec<Stray>,
    /// See [`taken_back::files`].
    pub taken_back: Vec<String>,
}

impl<'a> Standing<'a> {
    /// One for each repository, the work repository's first.
    pub fn of_bases(store: &'a Store, snapshot: &Snapshot, run: &Run, route: Route) -> Result<Vec<Self>> {
        let works = bases(store, snapshot, &run.repository, &run.base)?;
        works.into_iter().map(|work| Self::of(snapshot, run, work, route)).collect()
    }

    fn of(snapshot: &Snapshot, run: &Run, work: Work<'a>, route: Route) -> Result<Self> {
        let (base, default) = work.tips()?;
        let upstream = match route {
            Route::Push => rewritten::upstream(snapshot, run, &work)?,
            Route::PullRequest => default,
        };
        let strays = strays::find(snapshot, run, &work, upstream)?;
        Ok(Self { taken_back: taken_back::files(work.repo(), base, upstream)?, work, upstream, strays })
    }

    pub fn all_strays(bases: &[Self]) -> Vec<Stray> {
        bases.iter().flat_map(|base| base.strays.iter().cloned()).collect()
    }
}
