//! Checking commits that exist.

use std::collections::HashMap;

use anyhow::Context;
use gix::bstr::ByteSlice;

use super::files::FileRules;
use super::message::{author_finding, message_findings};
use super::objects::{Link, Objects};
use super::report::HygieneReport;
use crate::base::{Error, Oid, Result};
use crate::git::{Person, Repo};
use crate::model::plan::Policy;

/// The commits that `tips` reach and `known` do not. A known commit that this clone lacks is passed over.
#[derive(Clone, Debug, Default)]
pub struct Range {
    pub tips: Vec<Oid>,
    pub known: Vec<Oid>,
}

impl Range {
    pub fn new(tip: Oid, known: impl IntoIterator<Item = Oid>) -> Self {
        Self { tips: vec![tip], known: known.into_iter().collect() }
    }

    /// Reads a range as `git log` does.
    pub fn parse(repo: &Repo, revisions: &str) -> Result<Self> {
        let unknown = || {
            Error::usage(format!("`{revisions}` is not a range of commits here"))
                .hint("give one like `origin/main..HEAD`; a shallow clone may need `git fetch --unshallow`")
        };
        if revisions.starts_with('-') {
            return Err(unknown());
        }
        let listing = repo.git().args(["rev-parse", revisions, "--"]).text().map_err(|_| unknown())?;
        let mut range = Self::default();
        for line in listing.lines().filter(|line| *line != "--") {
            let (side, id) = line.strip_prefix('^').map_or((&mut range.tips, line), |id| (&mut range.known, id));
            side.push(id.parse().ok().and_then(|id| Self::peel(repo, id)).ok_or_else(unknown)?);
        }
        Ok(range)
    }

    /// The commit that `id` is or tags, if this clone has one.
    pub fn peel(repo: &Repo, id: Oid) -> Option<Oid> {
        Some(Oid(repo.gix().find_object(id.0).ok()?.peel_to_commit().ok()?.id))
    }

    /// Its commits, each after its parents.
    pub(super) fn commits(&self, objects: &Objects<'_>) -> Result<Vec<Link>> {
        let action = || "list the new commits";
        let known = self.known.iter().filter(|id| objects.repo.has(**id)).map(|id| id.0);
        let walk =
            objects.gix.rev_walk(self.tips.iter().map(|id| id.0)).with_hidden(known).all().with_context(action)?;
        let link = |info: gix::revision::walk::Info<'_>| (Oid(info.id), info.parent_ids.into_iter().map(Oid).collect());
        let mut left: HashMap<Oid, Vec<Oid>> =
            walk.map(|info| info.map(link)).collect::<Result<_, _>>().with_context(action)?;
        let (mut ordered, mut stack) = (Vec::new(), self.tips.clone());
        while let Some(&id) = stack.last() {
            match left.get(&id).and_then(|parents| parents.iter().find(|parent| left.contains_key(parent))) {
                Some(parent) => stack.push(*parent),
                None => ordered.extend(stack.pop().and_then(|id| left.remove_entry(&id))),
            }
        }
        Ok(ordered)
    }
}

pub(super) fn person(signature: gix::actor::SignatureRef<'_>) -> Person {
    Person { name: signature.name.to_str_lossy().into_owned(), email: signature.email.to_str_lossy().into_owned() }
}

/// Checks each commit of `range` against the built-in rules. Only a suspected secret starts a process.
pub fn check_commits(repo: &Repo, range: &Range, policy: &Policy) -> Result<HygieneReport> {
    let objects = Objects::new(repo);
    check_each(&objects, &range.commits(&objects)?, policy)
}

/// As [`check_commits`], and with gitleaks as the policy asks: for commits that are about to leave this machine.
pub fn check_outgoing(repo: &Repo, range: &Range, policy: &Policy) -> Result<HygieneReport> {
    let objects = Objects::new(repo);
    let commits = range.commits(&objects)?;
    let mut report = check_each(&objects, &commits, policy)?;
    super::gitleaks::scan(repo, &range.tips, &commits, &policy.hygiene, &mut report)?;
    Ok(report)
}

fn check_each(objects: &Objects<'_>, commits: &[Link], policy: &Policy) -> Result<HygieneReport> {
    let (rules, history) = (&policy.hygiene, &objects.gix);
    let files = FileRules::new(objects, rules);
    let mut report = HygieneReport { commits: commits.len(), ..HygieneReport::default() };
    for (id, _) in commits {
        let action = || format!("could not read commit {id}");
        let object = history.find_commit(id.0).with_context(action)?;
        let commit = object.decode().with_context(action)?;
        report.add(rules, Some(*id), author_finding(&person(commit.author().with_context(action)?), policy));
        files.recall_secrets_in(commit.message);
        report.add(rules, Some(*id), message_findings(commit.message, rules));
        report.add(rules, Some(*id), files.check(Oid(commit.tree()), commit.parents().map(Oid))?);
    }
    Ok(report)
}
