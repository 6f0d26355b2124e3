//! Where things stand when a fleet ends.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::Fleet;
use super::choose::{self, Coverage};
use crate::base::Result;
use crate::model::Snapshot;
use crate::model::offer::Queue;
use crate::model::plan::{Id, TaskIx};
use crate::model::state::Stage;
use crate::model::state::TaskState;
use crate::model::usage::Usage;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetSummary {
    pub run: Id,
    pub base: String,
    /// The tasks in scope that the run has finished, by this fleet or another.
    pub merged: Vec<Id>,
    pub parked: Vec<Left>,
    pub waiting: Vec<Left>,
    /// Why the fleet ended before it had run out of work.
    pub stopped: Option<String>,
    /// What agents have consumed for the run's tasks, under this fleet or another.
    pub usage: Usage,
    pub usage_by_task: BTreeMap<Id, Usage>,
    /// What a person runs next.
    pub promote: String,
}

#[derive(Debug, Serialize)]
pub struct Left {
    pub task: Id,
    pub stage: Stage,
    pub reason: String,
    pub command: Option<String>,
}

impl FleetSummary {
    pub(super) fn new(
        fleet: &Fleet,
        snapshot: &Snapshot,
        set_aside: impl Fn(&Id) -> Option<String>,
        stopped: Option<String>,
    ) -> Result<Self> {
        let scope = Coverage::new(snapshot, &fleet.options, &fleet.run.repository)?;
        let (mut parked, mut waiting, unfinished) =
            (Vec::new(), Vec::new(), scope.unfinished().collect::<Vec<TaskIx>>());
        let queue = Queue::new(snapshot, &fleet.options.wanted)?;
        for state in unfinished.iter().map(|&task| TaskState::of(snapshot, task)) {
            let is_parked = matches!(state.stage, Stage::Parked | Stage::Blocked);
            let reason = match set_aside(state.id()) {
                _ if is_parked => state.blocker().unwrap_or_else(|| state.reason()),
                Some(reason) => reason,
                None if queue.may_take(&state)
                    && !choose::resources_are_free(Some(&fleet.name), snapshot, state.task) =>
                {
                    "somebody else has leased a resource that it needs".to_owned()
                }
                None => queue.reason(&state),
            };
            let left = Left { task: state.id().clone(), stage: state.stage, reason, command: state.command() };
            if is_parked { parked.push(left) } else { waiting.push(left) }
        }
        let merged = choose::claims_in_run(fleet, snapshot)
            .filter(|(task, _)| scope.covers(*task) && unfinished.binary_search(task).is_err());
        let usage_by_task: BTreeMap<Id, Usage> = choose::claims_in_run(fleet, snapshot)
            .filter_map(|(task, claim)| Some((snapshot.id(task).clone(), claim.usage?)))
            .collect();
        // A budget that ran out with the last task has stopped nothing.
        let stopped = stopped.filter(|_| fleet.is_stopping() || !unfinished.is_empty());
        let (run, base) = (fleet.run.name.clone(), fleet.run.base.clone());
        Ok(Self {
            promote: format!("git delivery run promote {run}{}", if fleet.options.pr { " --pr" } else { "" }),
            run,
            base,
            merged: merged.map(|(task, _)| snapshot.id(task).clone()).collect(),
            parked,
            waiting,
            stopped,
            usage: snapshot.run.as_ref().unwrap_or(&fleet.run).usage_with(usage_by_task.values().copied()),
            usage_by_task,
        })
    }

    /// As the last of the fleet's events.
    pub fn as_event(&self) -> Value {
        let mut event = json!({ "event": "summary" });
        if let (Value::Object(event), Value::Object(fields)) = (&mut event, crate::base::json::value(self)) {
            event.extend(fields);
        }
        event
    }

    pub fn is_complete(&self) -> bool {
        self.parked.is_empty() && self.waiting.is_empty()
    }
}
