//! The store: whether it can be read and written, and how full it is.

use super::{Check, Diagnosis, Level, Repair};
use crate::base::{Error, Oid, Result, text};
use crate::exec;
use crate::forge::{Forge, Location};
use crate::git::url::Address;
use crate::git::{Payload, RefUpdate, Refusal, Remote, Sent};
use crate::land::forge::issues::has_imported_tasks;
use crate::model::record::{JOURNAL_BRANCH, Kind};
use crate::model::{Snapshot, archive};
use crate::store::{Origin, Pin, Store, Want};

/// What GitHub recommends at most.
const BRANCH_LIMIT: usize = 5000;

pub(super) fn reach(store: &Store, snapshot: &Snapshot) -> Result<Vec<Diagnosis>> {
    store.check_is_the_store(&snapshot.policy)?;
    let source = &snapshot.source;
    Ok(vec![match &store.origin.remote {
        _ if source.commit.is_none() => Check::Remote.finds(
            Level::Error,
            format!("the default branch {} does not exist", store.origin.describe(&source.branch)),
            "create it with `git delivery init --push`, or name another with `git config delivery.branch NAME`",
        ),
        None => Check::Remote.ok(format!("none, so this repository is its own store; {}", source.description)),
        Some(remote) => Check::Remote.ok(format!("{} answers; {}", remote.address, source.description)),
    }])
}

pub(super) fn plan(snapshot: &Snapshot) -> Vec<Diagnosis> {
    let plan = snapshot.plan().map_or_else(
        |error| Check::Plan.failed(error),
        |plan| Check::Plan.ok(format!("valid, with {}", text::count(plan.graph.tasks.len(), "task"))),
    );
    let invalid = snapshot.records.iter().filter(|observed| observed.content.is_err());
    let invalid = invalid
        .map(|observed| Diagnosis { level: Level::Warning, ..Check::Plan.failed(snapshot.unavailable(observed)) });
    [plan].into_iter().chain(invalid).collect()
}

pub(super) fn missing_verify(snapshot: &Snapshot) -> Option<Diagnosis> {
    let is_missing = snapshot.plan().is_ok() && snapshot.policy.verify.is_none();
    is_missing.then(|| {
        Check::Verify.finds(
            Level::Warning,
            "the policy has no `verify`, so every merge and promotion is unverified",
            "merge your test command into .delivery/policy.json, such as \"verify\": \"make test\"",
        )
    })
}

/// Tries a push that no server can apply: it creates both `x` and `x/y`, all or nothing, at a commit that is there already.
/// The login and the hooks come first, so the step at which it fails tells whether a real one would land.
pub(super) fn probe(origin: &Origin, snapshot: &Snapshot, tip: Oid) -> Result<Vec<Diagnosis>> {
    let Some(remote) = &origin.remote else { return probe_embedded(origin) };
    if !origin.fetch(&[Want::new(&snapshot.source.branch, tip, Some(Pin::Default))])? {
        return Err(remote.failure("fetch from", "its default branch was rewritten meanwhile"));
    }
    // With its dot the name is no key, so no reader could take it for a record.
    let (prefix, name) = (snapshot.policy.ref_prefix.as_str(), format!("doctor.{}", exec::nonce()));
    let folders = Kind::ALL.iter().map(|kind| kind.folder()).chain(JOURNAL_BRANCH.split('/').next());
    let folders: Vec<String> = folders.map(|folder| format!("{prefix}{folder}/")).collect();
    let branches = folders.iter().map(|folder| format!("{folder}{name}")).chain([format!("{}{name}/y", folders[0])]);
    let updates: Vec<RefUpdate> = branches.map(|branch| RefUpdate { branch, old: None, new: Some(tip) }).collect();
    let sent = remote.push(&origin.repo, &updates, Payload::Records, |_| false)?;

    let folders = text::list(&folders);
    let allow =
        format!("get write access, and let new branches be made under {folders}; or set the policy's `refPrefix`");
    let refused = |reason: &str| {
        Check::Write.finds(Level::Error, format!("the remote turns down record branches: {reason}"), &allow)
    };
    let unknown = |why: String| Check::Write.finds(Level::Note, why, "claim and release a task to be sure");
    let not_atomic = |what: &str| {
        let message = format!("{what}, so a claim of several items is refused and a merge takes several pushes");
        Check::Atomic.finds(Level::Warning, message, "on the server, run `git config receive.advertiseAtomic true`")
    };
    let may_write = Check::Write.ok(format!("branches can be made under {folders}"));
    let is_atomic = Check::Atomic.ok("the remote takes several branches in one push");
    Ok(match (&sent, clean_up(origin, remote, &updates)?) {
        (_, true) => vec![
            may_write,
            Check::Atomic.finds(
                Level::Error,
                "the remote applied part of an atomic push",
                "keep the plan on a server whose atomic pushes are all or nothing",
            ),
        ],
        (Sent::NotAtomic, _) => vec![
            unknown("the remote accepts this login, but its hooks cannot be tried without leaving a branch".to_owned()),
            not_atomic("the remote has no atomic push"),
        ],
        (Sent::Rejected(reason), _) if Refusal::is_by_rule(reason) => {
            vec![refused(reason), is_atomic]
        }
        (Sent::Rejected(reason), _) if Refusal::is_by_ref_update(reason) => {
            vec![may_write, is_atomic]
        }
        (Sent::Rejected(reason), _) => {
            vec![unknown(format!("the remote's answer to a probe is unfamiliar: {reason}")), is_atomic]
        }
        (Sent::Unclear(reason), _) => vec![refused(reason)],
        (Sent::Landed, _) => {
            vec![unknown("the remote acknowledged a probe, but does not list its branches".to_owned())]
        }
    })
}

/// Deletes what a server that is not atomic after all has kept of the probe. True if there was any.
fn clean_up(origin: &Origin, remote: &Remote, probe: &[RefUpdate]) -> Result<bool> {
    let heads = origin.list()?.heads;
    let left = probe.iter().filter(|update| heads.get(&update.branch).is_some());
    let deletions: Vec<RefUpdate> =
        left.map(|update| RefUpdate { branch: update.branch.clone(), old: update.new, new: None }).collect();
    if deletions.is_empty() || remote.push(&origin.repo, &deletions, Payload::Records, |_| false)? == Sent::Landed {
        return Ok(!deletions.is_empty());
    }
    let branches = deletions.iter().map(|update| update.branch.as_str()).collect::<Vec<_>>().join(" ");
    Err(Error::remote(format!("the remote applied part of an atomic push, and will not delete {branches}"))
        .hint(format!("have its administrator run `git branch -D {branches}`")))
}

fn probe_embedded(origin: &Origin) -> Result<Vec<Diagnosis>> {
    for folder in ["objects", "refs"].map(|name| origin.repo.common_dir().join(name)) {
        tempfile::tempfile_in(&folder).map_err(|error| {
            Error::io(format!("cannot write in {}: {error}", folder.display()))
                .hint("give this user write access there; for several users, see `core.sharedRepository`")
        })?;
    }
    Ok(vec![Check::Write.ok("this repository can be written to")])
}

/// Damage to the archive, or else the records that should have left their branches.
pub(super) fn archive(store: &Store, snapshot: &Snapshot) -> Option<Diagnosis> {
    if let Err(damage) = archive::check_whole(snapshot) {
        return Some(Check::Archive.failed(damage).repaired_by(Repair::Archive));
    }
    let due = archive::due(snapshot).len();
    if due == 0 {
        return None;
    }
    let waiting = format!("{} can be archived", text::count(due, "finished record"));
    let finding = match store.archive_refusal() {
        None => Check::Archive.finds(Level::Note, waiting, "run `git delivery doctor --fix`"),
        Some(reason) => Check::Archive.finds(
            Level::Warning,
            format!("{waiting}, but the branches stay: {reason}"),
            "let the host take atomic pushes and delete branches under claims/, then run `git delivery doctor --fix`",
        ),
    };
    Some(finding.repaired_by(Repair::Archive))
}

/// Each task that is still to be claimed adds a branch until it is archived, which a host may forbid.
pub(super) fn branches(origin: &Origin, snapshot: &Snapshot) -> Result<Vec<Diagnosis>> {
    let count = snapshot.heads.iter().len();
    let branches = format!("{count} on the store");
    let limit = match origin.repo.config("delivery.branchLimit") {
        Some(limit) => limit.parse().map_err(|_| {
            Error::usage(format!("`{limit}` is not a number of branches")).hint("correct `delivery.branchLimit`")
        })?,
        None if origin.remote.as_ref().is_some_and(|remote| !matches!(remote.address, Address::Path(_))) => {
            BRANCH_LIMIT
        }
        None => return Ok(vec![Check::Branches.ok(branches)]),
    };
    let to_come = snapshot.plan().map_or(0, |plan| {
        let is_unclaimed = |task: &_| {
            plan.graph[*task].is_work() && plan.status(*task).is_none() && snapshot.claim_of(*task).is_none()
        };
        plan.graph.indexes().filter(is_unclaimed).count()
    });
    let fix = "delete merged work branches and archive records with `git delivery doctor --fix`, or keep the next plan in a repository of its own; \
               if the host allows more, set `delivery.branchLimit`";
    Ok(vec![if count >= limit - limit / 5 || count + to_come > limit {
        Check::Branches.finds(
            Level::Warning,
            format!("{branches} and {to_come} to come, against a limit of {limit}"),
            fix,
        )
    } else {
        Check::Branches.ok(format!("{branches} and {to_come} to come, of at most {limit}"))
    }])
}

/// The forge is optional, so trouble with it is never an error.
pub(super) fn forge(origin: &Origin, snapshot: &Snapshot) -> Result<Vec<Diagnosis>> {
    let (repo, remote, branch) = (&origin.repo, origin.remote.as_ref(), &snapshot.source.branch);
    let Some(location) = Location::find(repo, remote)? else { return Ok(Vec::new()) };
    let forge = match Forge::open(repo, remote) {
        Ok(forge) => forge,
        Err(error) => return Ok(vec![Diagnosis { level: Level::Note, ..Check::Forge.failed(error) }]),
    };
    let Some(tip) = snapshot.heads.get(branch) else { return Ok(Vec::new()) };
    let examine = || -> Result<Diagnosis> {
        let has_issues = snapshot.policy.forge.import_issues || has_imported_tasks(snapshot);
        let access = forge.access(branch, tip, has_issues)?;
        if !access.missing.is_empty() {
            let message = format!("the token for {location} lacks {}", text::list(&access.missing));
            return Ok(Check::Forge.finds(Level::Warning, message, "grant that in the token's settings on the forge"));
        }
        let protection = forge.protection(branch)?;
        if protection.bars_us {
            let message = format!("the token's account may not merge into {branch} on {location}");
            return Ok(Check::Forge.finds(Level::Warning, message, "allow that in the branch's protection"));
        }
        forge.merge_method(snapshot.policy.merge_method, &protection)?;
        let state = if protection.is_protected { "takes pull requests only" } else { "takes pushes" };
        let message = format!("{location} accepts the token; {branch} {state}");
        if access.reads_check_runs {
            return Ok(Check::Forge.ok(message));
        }
        Ok(Check::Forge.finds(
            Level::Note,
            format!("{message}; the token cannot read check runs, so workflow jobs and commit statuses stand in"),
            "to see other apps' checks too, use a classic token or an app's",
        ))
    };
    Ok(vec![examine().unwrap_or_else(|error| Diagnosis { level: Level::Warning, ..Check::Forge.failed(error) })])
}
