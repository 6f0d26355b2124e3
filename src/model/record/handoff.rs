//! What one owner leaves for the next.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::attempts::{AgentNews, AttemptRecord, MAX_ATTEMPTS, MAX_FOLLOW_UPS};
use crate::base::Oid;
use crate::model::plan::Id;
use crate::model::usage::Usage;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handoff {
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    pub host: Option<String>,
    pub prs: Vec<String>,
    pub head: Option<String>,
    pub reviewed: Option<String>,
    pub merges: Vec<String>,
    pub done: Vec<String>,
    pub next: Vec<String>,
    pub validation: Vec<String>,
    pub blocker: Option<String>,
    pub note: Option<String>,
    /// The run in which the claim was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Id>,
    /// The newest commit that the branch is known to have from its target. If the target loses it, so must the branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Oid>,
    /// The host that has work which the remote lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unpushed: Option<String>,
    /// What a fleet's builder said of its work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// What the last agent asked, if it ended with a question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Work that agents came across, and that is not part of this task.
    #[serde(rename = "followUps", skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<String>,
    /// The latest runs of a fleet's agents, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<AttemptRecord>,
    /// What all attempts have consumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// A change to a handoff. Single values replace, lists append, and `next` replaces its list.
#[derive(Clone, Debug, Default, Serialize)]
pub struct HandoffEdit {
    pub branch: Option<String>,
    pub worktree: Option<String>,
    pub host: Option<String>,
    pub head: Option<Oid>,
    pub reviewed: Option<Oid>,
    pub blocker: Option<String>,
    pub note: Option<String>,
    pub prs: Vec<String>,
    pub merges: Vec<Oid>,
    pub done: Vec<String>,
    pub validation: Vec<String>,
    pub next: Vec<String>,
    pub agents: AgentNews,
}

impl Handoff {
    /// An empty text clears its field.
    pub fn apply(&mut self, edit: &HandoffEdit) {
        let hex = |id: &Option<Oid>| id.map(|id| id.to_string());
        let replacements = [
            (&mut self.branch, edit.branch.clone()),
            (&mut self.worktree, edit.worktree.clone()),
            (&mut self.host, edit.host.clone()),
            (&mut self.head, hex(&edit.head)),
            (&mut self.reviewed, hex(&edit.reviewed)),
            (&mut self.blocker, edit.blocker.clone()),
            (&mut self.note, edit.note.clone()),
        ];
        for (field, value) in replacements.into_iter().filter(|(_, value)| value.is_some()) {
            *field = value.filter(|value| !value.trim().is_empty());
        }
        let merges = edit.merges.iter().map(Oid::to_string).collect();
        for (list, entries) in [(&mut self.prs, edit.prs.clone()), (&mut self.merges, merges)] {
            for entry in entries {
                list.extend((!list.contains(&entry)).then_some(entry));
            }
        }
        self.done.extend_from_slice(&edit.done);
        self.validation.extend_from_slice(&edit.validation);
        if !edit.next.is_empty() {
            self.next = edit.next.iter().filter(|step| !step.trim().is_empty()).cloned().collect();
        }
        self.take_in(&edit.agents);
    }

    /// Taking in the same news twice changes nothing, since a write whose answer was lost is made again.
    pub fn take_in(&mut self, news: &AgentNews) {
        for attempt in &news.attempts {
            if self.attempts.iter().all(|known| known.id != attempt.id) {
                if let Some(usage) = attempt.usage {
                    *self.usage.get_or_insert_default() += usage;
                }
                self.attempts.push(attempt.clone());
                self.question.clone_from(&news.question);
            }
        }
        self.attempts.drain(..self.attempts.len().saturating_sub(MAX_ATTEMPTS));
        for follow_up in &news.follow_ups {
            if self.follow_ups.len() < MAX_FOLLOW_UPS && !self.follow_ups.contains(follow_up) {
                self.follow_ups.push(follow_up.clone());
            }
        }
        if news.summary.is_some() {
            self.summary.clone_from(&news.summary);
        }
    }

    /// What a reader needs, as `(label, text)`: one row for each value that is set.
    pub fn rows(&self) -> Vec<(&'static str, &str)> {
        let values = [
            ("blocker", self.blocker.as_slice()),
            ("note", self.note.as_slice()),
            ("summary", self.summary.as_slice()),
            ("done", &self.done),
            ("next", &self.next),
            ("follow-up", &self.follow_ups),
            ("validation", &self.validation),
            ("branch", self.branch.as_slice()),
            ("head", self.head.as_slice()),
            ("reviewed", self.reviewed.as_slice()),
            ("pull request", &self.prs),
            ("merge", &self.merges),
            ("worktree", self.worktree.as_slice()),
            ("unpushed work on", self.unpushed.as_slice()),
        ];
        values.into_iter().flat_map(|(label, values)| values.iter().map(move |value| (label, value.as_str()))).collect()
    }
}
