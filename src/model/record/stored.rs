//! A record as read from a commit: validated once, then kept as text beside the few facts that rules scan.

use bytes::Bytes;
use compact_str::CompactString;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Availability, Epoch, Item, Kind, ROLE_PREFIX, Record, State, Worker};
use crate::base::{Span, Timestamp, json, text};
use crate::model::plan::{Id, Key};
use crate::model::usage::Usage;

pub const FILE: &str = "claim.json";
pub const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub item: Item,
    pub id: CompactString,
    pub claimant: Worker,
    pub epoch: Epoch,
    pub state: State,
    pub lease_until: Option<Timestamp>,
    pub run: Option<Id>,
    pub reopened_at: Option<Epoch>,
    pub parked: bool,
    /// This epoch has submitted a head, or has a pull request.
    pub in_review: bool,
    pub merging: bool,
    pub has_blocker: bool,
    pub has_follow_ups: bool,
    /// The host that has work which the store lacks.
    pub unpushed: Option<Box<str>>,
    /// What its agents have consumed.
    pub usage: Option<Usage>,
}

impl Summary {
    pub fn availability(&self, now: Timestamp, grace: Span) -> Availability {
        match self.state {
            State::Claimed | State::Blocked if self.lease_until.is_some_and(|until| now > until + grace) => {
                Availability::Expired
            }
            State::Claimed | State::Blocked => Availability::Live,
            State::Released => Availability::Released,
            State::Delivered => Availability::Delivered,
            State::Complete => Availability::Complete,
        }
    }
}

/// Why a commit holds no usable record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unreadable {
    MissingFile,
    /// Written by a later version, which must not be overwritten.
    NewerSchema(u64),
    Fault(String),
    /// Somebody's own branch has the name that a task's claim needs.
    ForeignBranch,
    /// The graph does not have `id`. `renamed_to` is the task that has taken its place while the record was held.
    NotInGraph {
        id: String,
        lease_until: Option<Timestamp>,
        renamed_to: Option<Key>,
    },
    /// Only this clone has it. `command` pushes it, and all that goes with it.
    Unpublished {
        command: String,
    },
}

impl Unreadable {
    pub fn too_large() -> Self {
        Self::Fault(format!("{FILE} is larger than the limit of {} MB", MAX_BYTES >> 20))
    }
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::MissingFile => write!(f, "the commit has no {FILE}"),
            Self::NewerSchema(schema) => write!(f, "schema {schema} is newer than this git-delivery reads"),
            Self::Fault(fault) => f.write_str(fault),
            Self::ForeignBranch => f.write_str("it is somebody's own branch; rename it, or set `refPrefix`"),
            Self::NotInGraph { id, .. } => write!(f, "unknown ID `{id}`: the graph does not have it"),
            Self::Unpublished { .. } => f.write_str("this clone made it before it had a remote"),
        }
    }
}

/// A valid record. It serializes as the JSON it was read from.
#[derive(Clone, Debug)]
pub struct Stored {
    pub summary: Summary,
    /// On one line.
    pub json: Bytes,
}

impl Stored {
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Unreadable::too_large());
        }
        let fault = |reason: String| Unreadable::Fault(format!("{FILE}: {}", text::truncate(&reason, 300)));
        let value = json::parse(text::decode(bytes).map_err(fault)?).map_err(|error| fault(error.to_string()))?;
        if let Some(schema) = value["schema"].as_u64().filter(|schema| *schema > 1) {
            return Err(Unreadable::NewerSchema(schema));
        }
        let record = Record::deserialize(&value).map_err(|error| fault(error.to_string()))?;
        validate(&record).map_err(fault)?;
        let summary = Summary {
            item: Item::new(record.kind, &record.id),
            in_review: record.submitted_head().is_some()
                || (!record.handoff.prs.is_empty() && record.submitted.is_none() && record.handoff.merges.is_empty()),
            id: record.id.into(),
            claimant: record.claimant,
            epoch: record.epoch,
            state: record.state,
            lease_until: record.lease_until,
            run: record.handoff.run,
            reopened_at: record.reopened.map(|reopened| reopened.epoch),
            parked: record.parked.is_some(),
            merging: record.merging.is_some(),
            usage: record.handoff.usage,
            has_blocker: record.handoff.blocker.is_some(),
            has_follow_ups: !record.handoff.follow_ups.is_empty(),
            unpushed: record.handoff.unpushed.map(Into::into),
        };
        Ok(Self { summary, json: value.to_string().into() })
    }

    pub fn record(&self) -> Record {
        let mut text = serde_json::Deserializer::from_str(str::from_utf8(&self.json).expect("`parse` wrote this text"));
        text.disable_recursion_limit();
        Record::deserialize(&mut text).expect("`parse` accepted this record")
    }
}

impl Serialize for Stored {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_slice::<&RawValue>(&self.json).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

/// A record in a long report. It serializes as bytes, which the report's writer copies without parsing them again.
#[derive(Clone, Copy)]
pub struct Verbatim<'a>(pub &'a Stored);

impl Serialize for Verbatim<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0.json)
    }
}

impl Record {
    /// The text of its file. Records are permanent, so a URL's credentials are dropped here.
    pub fn to_file(&self) -> String {
        text::redact(&json::pretty(self))
    }
}

fn validate(record: &Record) -> Result<(), String> {
    let name = match record.kind {
        Kind::Role => {
            record.id.strip_prefix(ROLE_PREFIX).ok_or(format!("a role's `id` starts with `{ROLE_PREFIX}`"))?
        }
        Kind::Task | Kind::Lease => &record.id,
    };
    name.parse::<Id>()?;
    let (kind, state) = (record.kind, record.state);
    if record.schema != 1 {
        Err(format!("unknown schema {}", record.schema))
    } else if kind != Kind::Task && !matches!(state, State::Claimed | State::Released) {
        Err(format!("a {kind} cannot be `{state}`"))
    } else if state.is_held() != record.lease_until.is_some() {
        Err(format!("`leaseUntil` must be {} while `{state}`", if state.is_held() { "set" } else { "null" }))
    } else if kind == Kind::Lease && record.task.is_none() {
        Err("a lease must name its `task`".to_owned())
    } else {
        Ok(())
    }
}
