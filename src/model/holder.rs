//! Who holds an item, in words.

use super::{Observed, Snapshot};
use crate::base::text::shell_quote;
use crate::base::{Error, Oid, Span};
use crate::model::plan::Id;
use crate::model::record::{Availability, Item, State, Summary, Unreadable, Worker};

impl Snapshot {
    /// The live holder of the repository's integration role, who alone merges there.
    pub fn integrator(&self, repository: &Id) -> Option<&Worker> {
        let role = self.records.get(&Item::role(repository))?;
        role.summary().filter(|_| self.availability(Some(role)) == Availability::Live).map(|role| &role.claimant)
    }

    /// The refusal for an item that is held, expired or invalid.
    pub fn unavailable(&self, observed: &Observed) -> Error {
        let name = observed.name();
        match observed.summary() {
            None => {
                Error::refused(format!("the record {} is invalid: {}", observed.branch, observed.errors().join("; ")))
                    .hint(match &observed.content {
                        Err(Unreadable::ForeignBranch) => format!("rename it with `{}`", self.repair_command(observed)),
                        Err(Unreadable::NotInGraph { renamed_to: Some(_), .. }) => {
                            format!("give it back its ID with `{}`", self.repair_command(observed))
                        }
                        Err(Unreadable::NotInGraph { id, .. }) => {
                            format!(
                                "put {id} back into the graph; to be rid of it, then run `git delivery cancel {id}`"
                            )
                        }
                        Err(Unreadable::Unpublished { command }) => {
                            format!("publish it with `{command}`, or drop it with `git branch -D {}`", observed.branch)
                        }
                        _ => format!("after a look at `git delivery show {name}`, run `{}`", reopen_command(name)),
                    })
            }
            Some(summary) if self.availability(Some(observed)) == Availability::Expired => {
                Error::conflict(format!("{name} is {}", self.describe_holder(summary)))
                    .hint(format!("take it over with `{}`", takeover_command(name)))
            }
            Some(summary) => Error::conflict(format!("{name} is {}", self.describe_holder(summary)))
                .hint("take other work with `git delivery next --claim`"),
        }
    }

    /// The command that deals with a record that is invalid, or whose lease has expired.
    pub(super) fn repair_command(&self, observed: &Observed) -> String {
        let (name, branch) = (observed.name(), &observed.branch);
        match &observed.content {
            Ok(stored) => eviction_command(&stored.summary),
            Err(Unreadable::ForeignBranch) => rename_branch_command(self.source.remote.as_deref(), branch),
            Err(Unreadable::NotInGraph { id, renamed_to: Some(key), .. }) => {
                format!("git delivery edit {key} --id {id} --push")
            }
            Err(Unreadable::NotInGraph { .. }) => format!("git delivery show {}", shell_quote(name)),
            Err(Unreadable::Unpublished { command }) => command.clone(),
            Err(_) => reopen_command(name),
        }
    }

    /// `held by alice-1 (epoch 3) for another 5 h 12 min`, and the like for other states.
    pub fn describe_holder(&self, summary: &Summary) -> String {
        let owner = format!("{} (epoch {})", summary.claimant, summary.epoch);
        let Some(left) = summary.lease_until.map(|until| until - self.now) else {
            return format!("{} by {owner}", summary.state);
        };
        let blocked = if summary.parked {
            "parked and "
        } else if summary.state == State::Blocked {
            "blocked and "
        } else {
            ""
        };
        match Span(left.0 + self.policy.leases.grace().0) {
            _ if left >= Span(0) => format!("{blocked}held by {owner} for another {left}"),
            grace if grace >= Span(0) => format!("{blocked}held by {owner}, in its grace period for another {grace}"),
            _ => format!("{blocked}held by {owner}, whose lease expired {left} ago"),
        }
    }
}

pub fn takeover_command(id: &str) -> String {
    format!("git delivery claim {id} --takeover --reason TEXT")
}

pub fn reopen_command(name: &str) -> String {
    format!("git delivery reopen {} --reason TEXT", shell_quote(name))
}

pub fn eviction_command(Summary { id, epoch, .. }: &Summary) -> String {
    format!("git delivery reopen {id} --evict --epoch {epoch} --reason TEXT")
}

/// Moves somebody's branch out of the way of ours: on `remote`, or with none in this repository.
pub fn rename_branch_command(remote: Option<&str>, branch: &str) -> String {
    match remote {
        Some(remote) => format!("git push {remote} {remote}/{branch}:refs/heads/old-{branch} :{branch}"),
        None => format!("git branch -m {branch} old-{branch}"),
    }
}

/// Makes the store's `branch` again at `tip`.
pub fn restore_branch_command(remote: Option<&str>, branch: &str, tip: Oid) -> String {
    match remote {
        Some(remote) => format!("git push {remote} {}", shell_quote(&format!("{tip}:refs/heads/{branch}"))),
        None => format!("git branch {} {tip}", shell_quote(branch)),
    }
}
