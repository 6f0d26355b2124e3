//! Listing, fetching and pushing: the only code that talks to a remote.

use std::time::Duration;

use gix::bstr::ByteSlice;

use super::refs::{Sent, parse_refs};
use super::remote::BARE_REMOTE;
use super::{Git, RefUpdate, Refusal, Remote, Repo};
use crate::base::{Error, Heads, Oid, Result};
use crate::exec::child::Captured;
use crate::exec::{Backoff, prompt};

/// Set while we push code that our own rules have passed, so that our `pre-push` shim does not judge it again.
pub const OWN_PUSH_MARK: &str = "GIT_DELIVERY_OWN_PUSH";

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub heads: Heads,
    /// The branch that the remote's `HEAD` names, if it was asked for.
    pub head: Option<String>,
}

impl Listing {
    pub fn parse(text: &[u8]) -> Self {
        let first = text.lines().next().and_then(|line| line.to_str().ok()).unwrap_or_default();
        let head = first.strip_prefix("ref: refs/heads/").and_then(|rest| rest.strip_suffix("\tHEAD"));
        Self { heads: parse_refs(text, "refs/heads/").collect(), head: head.map(str::to_owned) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    /// Only our own commits; the user's hooks and push settings stay out of it.
    Records,
    /// The user's commits too; their push settings apply. The caller has run their `pre-push` hook.
    Code,
}

impl Remote {
    pub fn failure(&self, operation: &str, reason: &str) -> Error {
        Error::remote(format!("could not {operation} `{}` ({}): {reason}", self.name, self.address))
            .with_nothing_written()
            .hint(format!("check the connection with `git ls-remote {}`, then run the command again", self.name))
    }

    /// The command that lists branches, and with `with_head` the remote's `HEAD`, which costs its other refs too.
    pub fn list_command(&self, repo: &Repo, with_head: bool) -> Git {
        let scope = if with_head { "--symref" } else { "--heads" };
        connecting(repo).args(["ls-remote", scope, "--", &self.source()]).silence(self.timeout)
    }

    /// Does `meanwhile` during the wait. Tries again if the server was too busy.
    pub fn list(&self, repo: &Repo, with_head: bool, meanwhile: impl FnOnce()) -> Result<Listing> {
        let mut finished = self.list_command(repo, with_head).finish_during(meanwhile)?;
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(1), self.timeout);
        let mut tries_left = 3;
        while !finished.succeeded() {
            tries_left -= 1;
            if tries_left < 0 || !was_turned_away(&finished) || !backoff.wait() {
                return Err(self.failure("list the branches of", &Git::complaint(&finished)));
            }
            finished = self.list_command(repo, with_head).finish()?;
        }
        Ok(Listing::parse(&finished.stdout))
    }

    /// Fetches the objects of `wanted`, each an ID or a full ref, and writes no ref. `known` are commits to build on.
    pub fn fetch(&self, repo: &Repo, wanted: &[String], known: &[Oid]) -> Result<()> {
        // A command line is short on Windows, and a missing hint only costs bytes.
        const MAX_HINTS: usize = 400;
        let mut git = connecting(repo);
        if known.is_empty() {
            git = git.config("fetch.negotiationAlgorithm", "noop");
        }
        let hints = known.iter().take(MAX_HINTS).map(|tip| format!("--negotiation-tip={tip}"));
        self.run_fetch(git.args(["fetch", "--no-filter"]).args(hints), wanted)
    }

    /// Fetches trees and blobs that a partial clone left out, as git itself does on demand.
    pub fn fill(&self, repo: &Repo, missing: &[Oid]) -> Result<()> {
        let git = connecting(repo).config("fetch.negotiationAlgorithm", "noop").args(["fetch", "--filter=blob:none"]);
        self.run_fetch(git, &missing.iter().map(Oid::to_string).collect::<Vec<_>>())
    }

    /// Fetches the whole history of `wanted` into a shallow clone.
    pub fn unshallow(&self, repo: &Repo, wanted: &[String]) -> Result<()> {
        self.run_fetch(connecting(repo).args(["fetch", "--unshallow"]), wanted)
    }

    fn run_fetch(&self, git: Git, wanted: &[String]) -> Result<()> {
        const ONLY_OBJECTS: [&str; 7] = [
            "--no-tags",
            "--no-prune",
            "--refmap=",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--no-write-commit-graph",
            "--recurse-submodules=no",
        ];
        // A few large objects arrive with no progress shown, so a fetch may stay silent for longer.
        let git =
            git.args(ONLY_OBJECTS).args(["--progress", "--stdin", "--", &self.source()]).silence(self.timeout * 4);
        let finished = git.input(wanted.join("\n") + "\n").finish()?;
        if finished.succeeded() { Ok(()) } else { Err(self.failure("fetch from", &Git::complaint(&finished))) }
    }

    /// Applies all of `updates` or none, each only if the branch still has its old tip.
    /// Only a branch that `is_code` may get a remote-tracking ref.
    pub fn push(
        &self,
        repo: &Repo,
        updates: &[RefUpdate],
        payload: Payload,
        is_code: fn(&str) -> bool,
    ) -> Result<Sent> {
        let (url, by_name) = self.push_url(repo)?;
        // `git status` in a task's worktree expects its tracking ref.
        let by_name = by_name && payload == Payload::Code;
        let mut git = repo.lift_push_ban(connecting(repo)).env("LC_ALL", "C").config("push.negotiate", "false");
        // We may have a record's tip without all its history, and a ref to that would break `git gc`.
        // After a push, git heeds a negative refspec only for a ref that a positive one names exactly.
        for update in updates.iter().filter(|update| by_name && !is_code(&update.branch)) {
            for sign in ["", "^"] {
                git = git.config(&format!("remote.{}.fetch", self.name), format!("{sign}refs/heads/{}", update.branch));
            }
        }
        if !by_name {
            for key in ["url", "pushurl"] {
                git = git.config(&format!("remote.{BARE_REMOTE}.{key}"), &url);
            }
            for key in ["proxy", "proxyAuthMethod", "receivepack", "vcs"] {
                if let Some(value) = repo.config(&format!("remote.{}.{key}", self.name)) {
                    git = git.config(&format!("remote.{BARE_REMOTE}.{key}"), value);
                }
            }
        }
        git = match payload {
            Payload::Records => {
                git.config("push.pushOption", "").args(["push", "--no-verify", "--no-signed"]).silence(self.timeout)
            }
            // A host may check new code for minutes before it answers.
            Payload::Code => git.args(["push", "--no-verify", "--progress"]).silence(self.timeout * 30),
        };
        let hex = |id: Option<Oid>| id.map(|id| id.to_string()).unwrap_or_default();
        let finished = git
            .args(["--porcelain", "--no-follow-tags", "--no-force-if-includes", "--recurse-submodules=no"])
            .args((updates.len() > 1).then_some("--atomic"))
            .args(
                updates
                    .iter()
                    .map(|update| format!("--force-with-lease=refs/heads/{}:{}", update.branch, hex(update.old))),
            )
            .args(["--", if by_name { &self.name } else { BARE_REMOTE }])
            .args(updates.iter().map(|update| format!("{}:refs/heads/{}", hex(update.new), update.branch)))
            .finish()?;
        Ok(read_push(&finished, updates))
    }
}

/// A git that may have to ask for a credential, which its timeout must then allow for.
fn connecting(repo: &Repo) -> Git {
    match prompt::announcing_helper() {
        Some(helper) => repo.git().config("credential.helper", helper),
        None => repo.git(),
    }
}

/// Whether the server dropped the connection, as `git daemon` and sshd do when many workers connect at once.
fn was_turned_away(finished: &Captured) -> bool {
    ["Connection reset", "kex_exchange_identification"].iter().any(|words| finished.stderr.contains_str(words))
}

/// Decides on porcelain's fixed summaries only. The reasons after them differ between versions and hosts.
fn read_push(finished: &Captured, updates: &[RefUpdate]) -> Sent {
    if finished.succeeded() {
        return Sent::Landed;
    }
    let complaint = Git::complaint(finished);
    let stdout = String::from_utf8_lossy(&finished.stdout);
    let summaries =
        stdout.lines().filter_map(|line| line.strip_prefix("!\t")?.split_once('\t')).map(|(_, summary)| summary);
    let mut rejections: Vec<&str> = summaries
        .filter(|summary| summary.starts_with("[rejected]") || summary.starts_with("[remote rejected]"))
        .collect();
    // A guard that holds is reported as up to date, whatever becomes of the rest.
    let up_to_date =
        stdout.lines().filter_map(|line| line.strip_prefix("=\t")?.split_once(":refs/heads/")?.1.split_once('\t'));
    let held =
        up_to_date.filter(|(branch, _)| updates.iter().any(|update| update.is_guard() && update.branch == *branch));
    if !rejections.is_empty() && rejections.len() + held.count() == updates.len() {
        rejections.dedup();
        Sent::Rejected(format!("{} {complaint}", rejections.join(" ")).trim().to_owned())
    } else if complaint.contains("does not support --atomic") {
        Sent::NotAtomic
    } else if finished.status.is_some() && Refusal::came_first(&String::from_utf8_lossy(&finished.stderr)) {
        Sent::Rejected(complaint)
    } else {
        Sent::Unclear(complaint)
    }
}
