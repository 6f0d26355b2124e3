//! Who holds what, and the branch where that is written.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::{Heads, text};
use crate::model::plan::policy::{Hours, LeasePolicy};
use crate::model::plan::{Id, Key, Policy};
use crate::{checked_name, words};

pub const JOURNAL_BRANCH: &str = "delivery/journal";
const ARCHIVE_BRANCH: &str = "delivery/archive";
pub const ROLE_PREFIX: &str = "integration:";

checked_name!(Worker, check_worker);

fn is_worker_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._@-".contains(c)
}

fn check_worker(name: &str) -> Result<(), String> {
    if (2..=64).contains(&name.len()) && name.chars().all(is_worker_char) {
        return Ok(());
    }
    Err(format!(
        "`{}` is not a worker's name: use 2-64 letters, digits, `.`, `_`, `@` and `-`",
        text::truncate(name, 80)
    ))
}

const FLEET_PREFIX: &str = "fleet-";

impl Worker {
    /// The nearest valid name to `text`, such as an e-mail address.
    pub fn like(text: &str) -> Self {
        let name: String = text.chars().take(64).map(|c| if is_worker_char(c) { c } else { '-' }).collect();
        Self(format!("{name:-<2}").into())
    }

    /// A new fleet's name. Its workers have this name with a number after it.
    pub fn of_fleet(nonce: &str) -> Self {
        Self::like(&format!("{FLEET_PREFIX}{}", &nonce[..8]))
    }

    pub fn is_in_fleet(&self, fleet: &Self) -> bool {
        self.as_str().strip_prefix(fleet.as_str()).is_some_and(|rest| rest.starts_with('-'))
    }

    pub fn is_in_any_fleet(&self) -> bool {
        self.as_str().starts_with(FLEET_PREFIX)
    }
}

/// Counts an item's owners. A write must name the current one, which fences all earlier owners.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u64")]
pub struct Epoch(u64);

impl Epoch {
    pub const FIRST: Self = Self(1);

    #[must_use]
    pub fn plus(self, steps: u64) -> Self {
        Self(self.0 + steps)
    }

    pub fn get(self) -> u64 {
        self.0
    }
}

impl TryFrom<u64> for Epoch {
    type Error = &'static str;

    fn try_from(number: u64) -> Result<Self, Self::Error> {
        // Beyond this, JSON readers that use floats would confuse neighbours.
        if (1..1 << 53).contains(&number) { Ok(Self(number)) } else { Err("an epoch is a whole number from 1") }
    }
}

impl FromStr for Epoch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<u64>().unwrap_or(0).try_into()
    }
}

impl fmt::Display for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

words!(Kind, "kind" { Task = "task", Lease = "lease", Role = "role" });

impl Kind {
    pub fn folder(self) -> &'static str {
        match self {
            Self::Task => "claims",
            Self::Lease => "leases",
            Self::Role => "roles",
        }
    }

    pub fn lease(self, leases: &LeasePolicy) -> Hours {
        match self {
            Self::Task => leases.task_hours,
            Self::Lease => leases.resource_hours,
            Self::Role => leases.role_hours,
        }
    }
}

/// Something that can have an owner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Item {
    pub kind: Kind,
    pub key: Key,
}

impl Item {
    /// The item whose record has this `kind` and `id`.
    pub fn new(kind: Kind, id: &str) -> Self {
        let key = if kind == Kind::Role { Key::of(&id.replacen(':', "-", 1)) } else { Key::of(id) };
        Self { kind, key }
    }

    pub fn task(key: &Key) -> Self {
        Self { kind: Kind::Task, key: key.clone() }
    }

    pub fn role(repository: &Id) -> Self {
        Self::new(Kind::Role, &format!("{ROLE_PREFIX}{repository}"))
    }

    /// What a user may mean by `name`, likeliest first. It takes the graph or the records to tell.
    pub fn candidates(name: &str) -> Vec<Self> {
        let kinds = if name.contains(':') { &[Kind::Role] } else { Kind::ALL };
        kinds.iter().map(|kind| Self::new(*kind, name)).collect()
    }

    pub fn branch(&self, policy: &Policy) -> String {
        format!("{}{}/{}", policy.ref_prefix.as_str(), self.kind.folder(), self.key)
    }
}

pub fn task_branch(policy: &Policy, key: &Key) -> String {
    format!("{}task/{key}", policy.ref_prefix.as_str())
}

/// For work that begins anew after `epoch`, so that no clone's copy of the old branch is taken for it.
pub fn spare_task_branch(policy: &Policy, key: &Key, epoch: Epoch) -> String {
    format!("{}retry-{epoch}/task/{key}", policy.ref_prefix.as_str())
}

/// An archive from before a change of `refPrefix` goes on, but a copy under another prefix does not displace ours.
pub fn archive_branch(policy: &Policy, heads: &Heads) -> String {
    let usual = format!("{}{ARCHIVE_BRANCH}", policy.ref_prefix.as_str());
    if heads.get(&usual).is_some() {
        return usual;
    }
    heads.iter().find(|(name, _)| Branch::is_archive(name)).map_or(usual, |(name, _)| name.to_owned())
}

/// Whether `branch` was made for the task, under any prefix. A handoff may also name a branch that has other uses.
pub fn is_task_branch(branch: &str, key: &Key) -> bool {
    let prefix = branch.strip_suffix(key.as_str()).and_then(|rest| rest.strip_suffix("task/"));
    prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(['/', '-', '_']))
}

/// A branch name that has the form of ours, under any prefix: a change of `refPrefix` must not hide live records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch<'a> {
    Record { prefix: &'a str, kind: Kind, name: &'a str },
    Journal { prefix: &'a str },
    Archive { prefix: &'a str },
}

impl<'a> Branch<'a> {
    /// `branch` is without `refs/heads/`.
    pub fn parse(branch: &'a str) -> Option<Self> {
        let before = |text: &'a str, end: &str| {
            text.strip_suffix(end).filter(|prefix| prefix.is_empty() || prefix.ends_with(['/', '-', '_']))
        };
        let (folder, name) = branch.rsplit_once('/')?;
        let record = Kind::ALL
            .iter()
            .find_map(|&kind| Some(Self::Record { prefix: before(folder, kind.folder())?, kind, name }));
        record
            .or_else(|| Some(Self::Journal { prefix: before(branch, JOURNAL_BRANCH)? }))
            .or_else(|| Some(Self::Archive { prefix: before(branch, ARCHIVE_BRANCH)? }))
    }

    pub fn is_archive(branch: &str) -> bool {
        branch.ends_with(ARCHIVE_BRANCH) && Branch::parse(branch).is_some()
    }

    pub fn prefix(self) -> &'a str {
        let (Self::Record { prefix, .. } | Self::Journal { prefix } | Self::Archive { prefix }) = self;
        prefix
    }

    /// `None` for the journal and the archive, and for a name that is not a key.
    pub fn item(self) -> Option<Item> {
        let Self::Record { kind, name, .. } = self else { return None };
        Some(Item { kind, key: Key::of(name) }).filter(|item| item.key.as_str() == name)
    }
}
