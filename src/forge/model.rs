//! What a forge knows, in terms that both back ends share.

use serde::Deserialize;

use crate::base::{Oid, Timestamp};
use crate::words;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Account {
    pub login: String,
    /// The forge says that it is an app or a system account.
    pub is_app: bool,
}

impl Account {
    /// An app's login is written both with and without `[bot]`.
    pub fn is(&self, login: &str) -> bool {
        let bare = self.login.strip_suffix("[bot]").filter(|_| self.is_app);
        [Some(self.login.as_str()), bare].into_iter().flatten().any(|own| own.eq_ignore_ascii_case(login.trim()))
    }

    /// Gitea has no accounts for apps, so there a bot is known by the word in its name.
    pub fn looks_like_bot(&self) -> bool {
        let mut words = self.login.split(|c: char| !c.is_ascii_alphabetic());
        self.is_app || words.any(|word| word.eq_ignore_ascii_case("bot") || word.ends_with("Bot"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullState {
    Open,
    Closed,
    /// With the commit that it put on its base, if the forge says.
    Merged(Option<Oid>),
}

#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub author: Account,
    pub base: String,
    pub head: Option<Oid>,
    pub is_draft: bool,
    /// False does not prove a conflict: either forge may not have looked yet, and Gitea says it of every draft.
    pub merges_cleanly: bool,
}

#[derive(Clone, Debug)]
pub struct NewPull {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    Approves,
    WantsChanges,
    /// A verdict that was withdrawn.
    Dismissed,
    Comments,
}

/// A review or a comment.
#[derive(Clone, Debug)]
pub struct Remark {
    /// Unique in the repository, as `review-7`.
    pub id: String,
    /// The review that a comment on a line belongs to.
    pub part_of: Option<String>,
    pub author: Account,
    pub stance: Stance,
    /// The commit that it is about, which the conversation does not say.
    pub commit: Option<Oid>,
    /// `path` or `path:line`.
    pub place: Option<String>,
    pub text: String,
    pub url: String,
    pub at: Option<Timestamp>,
}

words!(CheckState, "check state" { Passed = "passed", Pending = "pending", Failed = "failed" });

#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    /// What it said, and where to read more.
    pub detail: String,
}

/// What a branch asks of those who would change it.
#[derive(Clone, Debug, Default)]
pub struct Protection {
    /// Changes should go through a pull request.
    pub is_protected: bool,
    pub approvals: usize,
    /// The token's account is not among those who may merge.
    pub bars_us: bool,
}

#[derive(Clone, Debug)]
pub struct MergeRequest {
    pub number: u64,
    pub head: Oid,
    pub squash: bool,
    pub subject: String,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Merged,
    /// The forge will merge it later, or drop it.
    Queued,
    /// Nothing is under way, for this reason.
    Declined(String),
}

#[derive(Clone, Debug, Deserialize)]
pub struct Label {
    pub(super) id: u64,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IssueState {
    Open,
    Done,
    /// Closed as not planned, or as a duplicate.
    Dropped,
}

#[derive(Clone, Debug)]
pub struct Issue {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub state: IssueState,
    pub author: Account,
    pub labels: Vec<Label>,
    /// How many issues block it, where the listing says.
    pub(super) blockers: Option<u64>,
}

impl Issue {
    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| label.name.eq_ignore_ascii_case(name.trim()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bot_is_known_by_a_whole_word_of_its_name() {
        let looks = |login: &str| Account { login: login.to_owned(), is_app: false }.looks_like_bot();
        assert!(["review-bot", "bot_2", "LintBot", "helper[bot]"].into_iter().all(looks));
        assert!(!["talbot", "abbott", "botanist"].into_iter().any(looks));
    }
}
