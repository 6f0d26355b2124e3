//! A repository on GitHub or Gitea/Forgejo, over REST. The two APIs agree on most calls; a [`Dialect`] has the rest.

mod gitea;
mod github;
mod http;
pub mod issues;
mod locate;
mod model;
mod wire;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use serde_json::{Value, json};

use self::http::{Api, escape};
pub use self::locate::{Kind, Location};
pub use self::model::*;
use crate::base::{Oid, Result, Timestamp};
use crate::git::{Remote, Repo};

/// What the two APIs do differently.
trait Dialect {
    /// The query for the pull requests that were active last, latest first.
    fn recent_query(&self) -> &'static str;
    /// The comments on lines of the diff.
    fn line_comments(&self, api: &Api, number: u64, reviews: &[wire::Review]) -> Result<Vec<wire::Comment>>;
    /// The checks that are not commit statuses.
    fn other_checks(&self, api: &Api, commit: Oid) -> Result<Vec<Check>>;
    /// Who may write, for a token that is not allowed to ask about one account.
    fn writers(&self, api: &Api) -> Result<Option<Vec<String>>>;
    fn protection(&self, api: &Api, branch: &str, reply: wire::Branch) -> Result<Protection>;
    fn merge(&self, api: &Api, request: &MergeRequest) -> Result<Answer>;
    /// Where the issues that block `issue` are listed, unless it is known to have none.
    fn blockers_path(&self, issue: &Issue) -> Option<String>;
    fn add_label(&self, api: &Api, issue: u64, name: &str) -> Result<()>;
    /// How a path names a label.
    fn label_key(&self, label: &Label) -> String;
}

pub struct Forge {
    pub location: Location,
    api: Api,
    dialect: Box<dyn Dialect>,
    login: OnceCell<Option<String>>,
    may_write: RefCell<HashMap<String, bool>>,
}

impl Forge {
    /// Makes no request.
    pub fn open(repo: &Repo, remote: Option<&Remote>) -> Result<Self> {
        let location = Location::require(repo, remote)?;
        let dialect: Box<dyn Dialect> = match location.kind {
            Kind::GitHub => Box::new(github::GitHub),
            Kind::Gitea => Box::new(gitea::Gitea::default()),
        };
        let api = Api::new(&location, repo, remote.map(|remote| remote.patience))?;
        Ok(Self { location, api, dialect, login: OnceCell::new(), may_write: RefCell::default() })
    }

    /// Whether `account` is the token's own. An app's token has none.
    pub fn is_us(&self, account: &Account) -> Result<bool> {
        if self.login.get().is_none() {
            let user: Option<wire::User> = self.api.get("/user")?.unless(&[403, 404])?;
            self.login.get_or_init(|| user.map(|user| user.login));
        }
        Ok(self.login.get().into_iter().flatten().any(|login| account.is(login)))
    }

    pub fn pull(&self, number: u64) -> Result<Pull> {
        self.api.get(&format!("pulls/{number}"))?.json::<wire::Pull>().map(Into::into)
    }

    /// The open pull requests from `branch` of this repository. A fork may have a branch of the same name.
    pub fn open_pulls(&self, branch: &str) -> Result<Vec<Pull>> {
        let head = escape(&format!("{}:{branch}", self.location.owner));
        // Gitea has no `head` filter.
        let pulls: Vec<wire::Pull> = self.api.list(&format!("pulls?state=open&head={head}"))?;
        Ok(pulls.into_iter().filter(|pull| pull.is_from(branch)).map(Into::into).collect())
    }

    pub fn recent_pulls(&self, count: usize) -> Result<Vec<Pull>> {
        let path = self.api.sized(&format!("pulls?state=all&{}", self.dialect.recent_query()), count);
        Ok(self.api.get(&path)?.json::<Vec<wire::Pull>>()?.into_iter().map(Into::into).collect())
    }

    pub fn create_pull(&self, new: &NewPull) -> Result<Pull> {
        let NewPull { branch, base, title, body } = new;
        let reply =
            self.api.send("POST", "pulls", &json!({"head": branch, "base": base, "title": title, "body": body}))?;
        // Both statuses can mean that a rival, or our own earlier try, came first.
        if matches!(reply.status, 409 | 422)
            && let Some(pull) = self.open_pulls(branch)?.into_iter().find(|pull| pull.base == *base)
        {
            return Ok(pull);
        }
        reply.json::<wire::Pull>().map(Into::into)
    }

    /// Everything said on a pull request: its reviews in order, then comments on lines, then the conversation.
    pub fn remarks(&self, number: u64) -> Result<Vec<Remark>> {
        let mut reviews: Vec<wire::Review> = self.api.list(&format!("pulls/{number}/reviews"))?;
        reviews.retain(|review| review.stance().is_some());
        let on_lines = self.dialect.line_comments(&self.api, number, &reviews)?;
        let conversation: Vec<wire::Comment> = self.api.list(&format!("issues/{number}/comments"))?;
        let comments = on_lines.into_iter().chain(conversation).map(wire::Comment::into_remark);
        Ok(reviews.into_iter().filter_map(wire::Review::into_remark).chain(comments).collect())
    }

    /// Who made each commit of a pull request.
    pub fn makers(&self, number: u64) -> Result<HashMap<Oid, Vec<Account>>> {
        let commits: Vec<wire::Commit> = self.api.list(&format!("pulls/{number}/commits"))?;
        Ok(commits.into_iter().map(|commit| (commit.sha, commit.makers())).collect())
    }

    /// The latest result of each check on `commit`.
    pub fn checks(&self, commit: Oid) -> Result<Vec<Check>> {
        let statuses: Vec<wire::Status> = self.api.list_in(&format!("commits/{commit}/status"), "/statuses")?;
        Ok(statuses.into_iter().map(Into::into).chain(self.dialect.other_checks(&self.api, commit)?).collect())
    }

    pub fn may_write(&self, account: &Account) -> Result<bool> {
        if let Some(known) = self.may_write.borrow().get(&account.login) {
            return Ok(*known);
        }
        let reply = self.api.get(&format!("collaborators/{}/permission", escape(&account.login)))?;
        let writers = if reply.status == 403 { self.dialect.writers(&self.api)? } else { None };
        let may = match writers {
            Some(writers) => writers.iter().any(|login| account.is(login)),
            None => reply
                .unless::<Value>(&[404])?
                .is_some_and(|reply| matches!(reply["permission"].as_str(), Some("write" | "admin" | "owner"))),
        };
        self.may_write.borrow_mut().insert(account.login.clone(), may);
        Ok(may)
    }

    pub fn protection(&self, branch: &str) -> Result<Protection> {
        let name = branch.split('/').map(escape).collect::<Vec<_>>().join("/");
        self.dialect.protection(&self.api, &name, self.api.get(&format!("branches/{name}"))?.json()?)
    }

    /// Whether the repository's settings allow squashes or, with `squash` false, merge commits.
    pub fn allows(&self, squash: bool) -> Result<bool> {
        let settings: Value = self.api.get("")?.json()?;
        let keys = if squash { &["allow_squash_merge"][..] } else { &["allow_merge_commit", "allow_merge_commits"] };
        Ok(keys.iter().all(|key| settings[key] != false))
    }

    /// Asks for a merge of exactly `request.head`. Safe to repeat.
    pub fn merge(&self, request: &MergeRequest) -> Result<Answer> {
        self.dialect.merge(&self.api, request)
    }

    /// Open and closed issues that bear all of `labels`, oldest first.
    pub fn issues(&self, labels: &[String]) -> Result<Vec<Issue>> {
        let filter = if labels.is_empty() { String::new() } else { format!("&labels={}", escape(&labels.join(","))) };
        let kind = if self.location.kind == Kind::Gitea { "&type=issues" } else { "" };
        let issues: Vec<wire::Issue> = self.api.list(&format!("issues?state=all{kind}{filter}"))?;
        let mut issues: Vec<Issue> = issues.into_iter().filter_map(wire::Issue::into_issue).collect();
        // Gitea drops an unknown label from the filter, and an issue filed meanwhile shifts the pages.
        issues.retain(|issue| labels.iter().all(|label| issue.has_label(label)));
        issues.sort_by_key(|issue| issue.number);
        issues.dedup_by_key(|issue| issue.number);
        Ok(issues)
    }

    /// The issues, of any repository, that `issue` waits for.
    pub fn blockers(&self, issue: &Issue) -> Result<Vec<Issue>> {
        let Some(path) = self.dialect.blockers_path(issue) else { return Ok(Vec::new()) };
        // A repository can have dependencies switched off.
        let issues: Vec<wire::Issue> = self.api.list_if_offered(&path)?;
        Ok(issues.into_iter().map(Into::into).collect())
    }

    /// The comments made or edited since then, by issue, oldest first.
    pub fn comments_since(&self, since: Timestamp) -> Result<HashMap<u64, Vec<Remark>>> {
        let mut by_issue: HashMap<u64, Vec<Remark>> = HashMap::new();
        for comment in
            self.api.list::<wire::Comment>(&format!("issues/comments?since={}", escape(&since.to_string())))?
        {
            if let Some(issue) = comment.issue() {
                by_issue.entry(issue).or_default().push(comment.into_remark());
            }
        }
        Ok(by_issue)
    }

    /// Makes the label if the repository lacks it.
    pub fn add_label(&self, issue: u64, name: &str) -> Result<()> {
        self.dialect.add_label(&self.api, issue, name)
    }

    pub fn remove_label(&self, issue: u64, label: &Label) -> Result<()> {
        let path = format!("issues/{issue}/labels/{}", self.dialect.label_key(label));
        self.api.send("DELETE", &path, &Value::Null)?.unless::<Value>(&[404]).map(drop)
    }
}
