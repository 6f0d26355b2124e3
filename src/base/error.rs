//! The one error type: a kind, a cause, and what to do next.

use std::fmt;

use serde::Serialize;

use super::{Problem, Span};

const NOTHING_WRITTEN: &str = "; nothing was written";

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The request itself is wrong.
    Usage,
    /// Stored state, such as the graph, cannot be trusted.
    Invalid,
    /// This machine failed: a file, a lock, a local git command.
    Io,
    /// Somebody else holds the item, or changed it first.
    Conflict,
    /// A rule says no.
    Refused,
    /// The remote or the forge failed.
    Remote,
}

/// What went wrong, where a caller acts on that. No decision reads an error's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The remote or the forge answered, and said no. Nothing was written, and unlike an outage, waiting will not help.
    Denied,
    /// As [`Cause::Denied`], but because of what the pushed commits hold. Other commits may be taken.
    ContentRejected,
    /// The write must land all at once, and the remote takes at most `limit` refs in one push. Nothing was written.
    TooManyRefs { limit: usize },
    /// The write lost race after race until it gave up, which says nothing against it. Nothing was written.
    Contention,
    /// The forge takes no more requests for this long.
    RateLimited { wait: Span },
    /// The graph, the ledger or the policy on the default branch has a fault, which a commit can repair.
    InvalidPlan,
    /// The write would change a claim whose merge is decided and unfinished.
    MergePending { task: String },
    /// The task was not started, because its branch is far behind and conflicts. That is now queued as a fix.
    StaleBranch,
    /// The task's branch has commits on the remote that its worktree has not taken in.
    BranchMoved,
}

#[derive(Clone, Debug, Serialize)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub hint: Option<String>,
    /// Every fault behind the message, each with its place.
    #[serde(skip_serializing_if = "<[Problem]>::is_empty")]
    pub problems: Box<[Problem]>,
    /// What the failed command left in shared state on its way.
    #[serde(skip)]
    pub written: Vec<String>,
    #[serde(skip)]
    pub cause: Option<Cause>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, problems: Box::default(), written: Vec::new(), cause: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Kind::Usage, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::Invalid, message)
    }

    pub fn io(message: impl Into<String>) -> Self {
        Self::new(Kind::Io, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(Kind::Conflict, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Kind::Refused, message)
    }

    pub fn remote(message: impl Into<String>) -> Self {
        Self::new(Kind::Remote, message)
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    #[must_use]
    pub fn problems(mut self, mut problems: Vec<Problem>) -> Self {
        Problem::keep_first(&mut problems);
        self.problems = problems.into();
        self
    }

    #[must_use]
    pub fn wrote(mut self, what: impl Into<String>) -> Self {
        self.written.push(what.into());
        self
    }

    #[must_use]
    pub fn cause(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// Ends the message by saying that the store is unchanged.
    #[must_use]
    pub fn with_nothing_written(mut self) -> Self {
        self.message += NOTHING_WRITTEN;
        self
    }

    /// The message without that assurance, for quoting where it no longer holds.
    pub fn reason(&self) -> &str {
        self.message.trim_end_matches(NOTHING_WRITTEN)
    }

    pub fn is(&self, cause: &Cause) -> bool {
        self.cause.as_ref() == Some(cause)
    }

    /// Whether the remote or the forge said no, so that the same request would fail again.
    pub fn is_denied(&self) -> bool {
        matches!(self.cause, Some(Cause::Denied | Cause::ContentRejected | Cause::TooManyRefs { .. }))
    }

    /// Whether a rule or a rival said no, as opposed to something being broken.
    pub fn is_refusal(&self) -> bool {
        matches!(self.kind, Kind::Conflict | Kind::Refused)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.problems.iter().try_for_each(|problem| write!(f, "\n  {problem}"))
    }
}

/// A plain failure of this machine, which no caller acts on. Its contexts make the message.
impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::io(format!("{error:#}"))
    }
}
