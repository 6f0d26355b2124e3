//! A base that fails `verify` by itself. No new task is taken meanwhile, and approved ones wait.
//!
//! A base can be mended without moving, as when a service that its tests need comes back. So the tasks that wait are
//! tried again at growing intervals, and the first to land moves the base.

use std::collections::BTreeSet;

use super::retry::NextTry;
use crate::base::Oid;
use crate::model::plan::Id;

pub(super) struct RedBase {
    pub tip: Option<Oid>,
    pub reason: String,
    /// The run's entry in the journal has been told of the last failure.
    pub is_recorded: bool,
    waiting: BTreeSet<Id>,
    retry: NextTry,
}

impl RedBase {
    /// `earlier` is what was known before the train of `task` found the base red at `tip`.
    pub fn note(earlier: Option<Self>, task: Id, tip: Option<Oid>, reason: String) -> Self {
        let (retry, mut waiting) =
            earlier.map_or((NextTry::at_once(), BTreeSet::new()), |red| (red.retry, red.waiting));
        waiting.insert(task);
        Self { tip, reason, is_recorded: false, waiting, retry: retry.later() }
    }

    pub fn holds_back(&self, task: &Id) -> bool {
        self.waiting.contains(task) && !self.retry.is_due()
    }

    /// Whether the base has moved on to `tip`, or no task that `can_move` is left to try it with.
    pub fn is_over(&self, tip: Option<Oid>, can_move: impl Fn(&Id) -> bool) -> bool {
        tip != self.tip || !self.waiting.iter().any(can_move)
    }
}
