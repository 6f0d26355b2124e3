//! From a transaction to commits in the clone, ready to send.

use std::borrow::Cow;

use super::intent::{Intent, RefStep, Written};
use super::record_commit::guard_lines;
use super::record_commit::{EVENT_PREFIX, SKIP_CI};
use super::{Origin, Pin, Want};
use crate::base::{Error, Oid, Result, text};
use crate::exec;
use crate::git::RefUpdate;
use crate::hygiene::without_home;
use crate::model::record::{self, Branch, Stored};
use crate::model::{BranchWrite, Content, Guard, JournalWrite, RecordWrite, Snapshot, Transaction};

/// Vercel builds every branch that is pushed, whatever the message says, unless the commit itself has this setting.
pub const VERCEL_FILE: &str = "vercel.json";
const NO_DEPLOYMENT: &[u8] = b"{\"git\": {\"deploymentEnabled\": false}}\n";

/// `None` if a tip that the transaction builds on is gone, so that it must be decided again.
pub(super) fn build(origin: &Origin, snapshot: &Snapshot, transaction: Transaction) -> Result<Option<Intent>> {
    let guards = transaction.guards();
    let Transaction { records, journal, branches, .. } = transaction;
    if let Some(taken) = records.iter().find(|write| write.expect.is_none() && is_foreign(snapshot, &write.branch)) {
        return Err(Error::refused(format!(
            "the record of {} belongs on {}, which is somebody's own branch",
            taken.record.id,
            origin.describe(&taken.branch)
        ))
        .hint("rename that branch, or give our branches a folder of their own with the policy's `refPrefix`"));
    }
    let pin = |branch: &str| match branch {
        _ if matches!(Branch::parse(branch), Some(Branch::Journal { .. })) => Some(Pin::Journal),
        _ if Branch::is_archive(branch) => Some(Pin::Archive),
        _ if branch == snapshot.source.branch => Some(Pin::Default),
        _ => snapshot.run.as_ref().filter(|run| run.base == branch).map(|_| Pin::Run),
    };
    let parents = records.iter().map(|write| (&write.branch, write.expect.filter(|tip| !origin.repo.has(*tip))));
    let parents = parents.chain(journal.iter().map(|write| (&write.branch, write.expect)));
    let parents = parents
        .chain(branches.iter().map(|write| (&write.branch, write.expect.filter(|_| write.base == write.expect))));
    // Git reads the commit that a guard names, though it sends nothing for it.
    let unknown = guards.iter().filter(|guard| !origin.repo.has(guard.tip));
    let parents = parents.chain(unknown.map(|guard| (&guard.branch, Some(guard.tip))));
    let wants: Vec<Want> = parents.filter_map(|(branch, tip)| Some(Want::new(branch, tip?, pin(branch)))).collect();
    if !origin.fetch(&wants)? {
        return Ok(None);
    }

    let carries_code = branches.iter().any(|write| write.base.is_some() && write.base != write.expect);
    let mut intent = Intent::new(carries_code, snapshot.now);
    let unmoved = |Guard { branch, tip }| RefUpdate { branch, old: Some(tip), new: Some(tip) };
    intent.guards = guards.into_iter().map(unmoved).collect();
    let mut step = |branch: &str, old, new, is_fresh| {
        intent.steps.push(RefStep {
            update: RefUpdate { branch: branch.to_owned(), old, new },
            is_fresh,
            pin: pin(branch),
        });
    };
    // The order matters only where refs are sent one at a time: the record is then the point of decision.
    let (first, rest): (Vec<_>, Vec<_>) = branches.into_iter().partition(|write| write.first);
    for write in &first {
        step(&write.branch, write.expect, branch_tip(origin, write)?, write.commit.is_some());
    }
    for write in records {
        let written = record_commit(origin, &write)?;
        step(&write.branch, write.expect, Some(written.commit), true);
        intent.records.push((written, write.grant));
    }
    if let Some(write) = &journal {
        step(&write.branch, write.expect, Some(journal_commit(origin, write)?), true);
    }
    for write in &rest {
        step(&write.branch, write.expect, branch_tip(origin, write)?, write.commit.is_some());
    }
    Ok(Some(intent))
}

/// Whether the listing has `branch` and no record was read from it, so that it is somebody's own.
fn is_foreign(snapshot: &Snapshot, branch: &str) -> bool {
    snapshot.heads.get(branch).is_some()
        && !snapshot.records.iter().any(|record| record.branch == branch && record.tip.is_some())
}

/// Racers that made byte-identical commits would all be told that they won, hence the nonce.
fn message(subject: &str, body: &str) -> String {
    format!("{}\n\n{}Nonce: {}\n", one_line(subject, 200), text::redact(body), exec::nonce())
}

fn one_line(text: &str, limit: usize) -> String {
    text::truncate(&text::printable(&text::fold(&text::redact(text))), limit).into_owned()
}

/// The message of a commit of a record or of the journal.
fn record_message(subject: &str, body: &str) -> String {
    message(&format!("{SKIP_CI}{}", without_home(subject)), &without_home(body))
}

fn record_commit(origin: &Origin, write: &RecordWrite) -> Result<Written> {
    let (repo, file) = (&origin.repo, without_home(&write.record.to_file()));
    let stored = Stored::parse(file.as_bytes()).map_err(|fault| {
        Error::usage(format!("the record of {} would be invalid: {fault}", write.record.id))
            .hint("shorten the text, and keep long evidence on the task's branch")
    })?;
    let tree = repo.write_tree(None, [(record::FILE, Some(file.as_bytes())), (VERCEL_FILE, Some(NO_DEPLOYMENT))])?;
    let guards = if write.expect.is_none() { guard_lines(&write.guards) } else { String::new() };
    let commit = repo.write_record_commit(tree, write.expect.as_slice(), &record_message(&write.subject, &guards))?;
    Ok(Written { id: write.record.id.clone(), branch: write.branch.clone(), commit, record: stored.record() })
}

fn journal_commit(origin: &Origin, write: &JournalWrite) -> Result<Oid> {
    let files: Vec<_> = write
        .files
        .iter()
        .map(|(path, file)| (path.as_str(), file.as_ref().map(|file| without_home(file).into_bytes())))
        .chain([(VERCEL_FILE, Some(NO_DEPLOYMENT.to_vec()))])
        .collect();
    if let Some((path, _)) =
        files.iter().find(|(_, file)| file.as_ref().is_some_and(|file| file.len() as u64 > record::MAX_BYTES))
    {
        return Err(Error::usage(format!("the journal's {path} would be larger than the limit of 1 MB"))
            .hint("shorten the text"));
    }
    let subject = match &write.events[..] {
        [(_, only)] => only.clone(),
        all => format!("{} (and {} more)", one_line(&all[0].1, 150), all.len() - 1),
    };
    let events = write.events.iter().map(|(task, event)| {
        format!("{EVENT_PREFIX}{} {}\n", task.as_ref().map_or("-", |task| task.as_str()), one_line(event, 1000))
    });
    let message = record_message(&subject, &events.collect::<String>());
    origin.repo.write_record_commit(tree_with(origin, write.expect, &files)?, write.expect.as_slice(), &message)
}

fn branch_tip(origin: &Origin, write: &BranchWrite) -> Result<Option<Oid>> {
    let Some(commit) = &write.commit else { return Ok(write.base) };
    let files = commit.files.iter().map(|(path, content)| {
        let bytes = match content {
            Content::Removed => return Ok((path.as_str(), None)),
            Content::Bytes(bytes) => Cow::from(bytes.as_slice()),
            Content::Ledger(entry) => {
                let existing = write.base.map(|base| origin.file(&origin.repo, base, path)).transpose()?.flatten();
                let mut entry = entry.clone();
                entry.evidence = without_home(&entry.evidence);
                entry.apply(path, existing.as_deref())?.into()
            }
        };
        Ok((path.as_str(), Some(bytes)))
    });
    let mut files = files.collect::<Result<Vec<_>>>()?;
    if Branch::is_archive(&write.branch) {
        files.push((VERCEL_FILE, Some(NO_DEPLOYMENT.into())));
        let tree = tree_with(origin, write.base, &files)?;
        let (subject, body) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
        return origin.repo.write_record_commit(tree, write.base.as_slice(), &record_message(subject, body)).map(Some);
    }
    let tree = tree_with(origin, write.base, &files)?;
    origin.repo.write_commit(tree, write.base.as_slice(), &message(&commit.message, "")).map(Some)
}

/// The tree of `parent` with `files` written or removed.
fn tree_with(origin: &Origin, parent: Option<Oid>, files: &[(&str, Option<impl AsRef<[u8]>>)]) -> Result<Oid> {
    let repo = &origin.repo;
    let mut base = None;
    if let Some(parent) = parent {
        // Looking into each folder makes a partial clone fetch the trees that are about to be edited.
        let one_per_folder: std::collections::BTreeMap<_, _> =
            files.iter().map(|(path, _)| (path.rsplit_once('/').map(|(folder, _)| folder), path)).collect();
        one_per_folder.values().try_for_each(|path| origin.lookup(repo, parent, path).map(drop))?;
        base = Some(repo.commit(parent)?.tree);
    }
    repo.write_tree(base, files.iter().map(|(path, file)| (*path, file.as_ref().map(AsRef::as_ref))))
}
