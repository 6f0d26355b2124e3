//! Moving records into the archive.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write as _;
use std::path::PathBuf;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use super::file::{self, ArchiveFile, ArchivedVersion};
use crate::base::{Cause, Error, Result, Span, Timestamp, text};
use crate::exec::{self, files};
use crate::git::RefUpdate;
use crate::model::plan::Key;
use crate::model::{Content, NewCommit, Observed, Snapshot, Transaction, archive};
use crate::store::record_commit::RECORD_PREFIX;
use crate::store::record_commit::parse_commit;
use crate::store::{FirstLook, Store, View, Write};

/// How many records one push takes. Each branch is named twice on a command line, which is short on Windows.
const BATCH: usize = if cfg!(windows) { 75 } else { 500 };

/// The host's last refusal to archive.
#[derive(Serialize, Deserialize)]
struct Refused {
    at: Timestamp,
    reason: String,
}

impl Store {
    /// Archives all that is due, in as many pushes as it takes, and says how many branches went.
    pub fn archive_all(&self) -> Result<usize> {
        let mut total = 0;
        loop {
            match self.archive_batch(FirstLook::Read)? {
                0 => return Ok(total),
                count => total += count,
            }
        }
    }

    /// Puts back what the archive has lost, from this clone's copy. With no copy the clone accepts the loss.
    pub fn restore_archive(&self) -> Result<()> {
        let committed = self.commit(Write::new(exec::nonce(), View::Default), |snapshot| {
            let Some(seen) = snapshot.lost_archive else { return Ok((Transaction::default(), true)) };
            let archive = self.open_archive(&snapshot.heads, &snapshot.policy)?;
            let lost = self.lost_files(seen, &archive).unwrap_or_default();
            Ok((archive::transaction(snapshot, &[], commit_of("Restore", &lost)?), !lost.is_empty()))
        })?;
        if !committed.value {
            self.forget_archive();
            self.warn("this clone has no copy of what the archive lost; another may, so run `git delivery doctor --fix` in each".to_owned());
        }
        Ok(())
    }

    /// Archives what one push takes. It follows a command whose work is done, so it never fails: what is left stays due.
    pub fn archive_in_passing(&self, snapshot: Snapshot) {
        // A host that forbids it would cost every merge several pushes.
        if self.refusal().is_none_or(|refused| exec::now() - refused.at > Span::hours(24.0)) {
            let _ = self.archive_batch(snapshot.into());
        }
    }

    /// Why the host last refused to archive, unless it has agreed since.
    pub fn archive_refusal(&self) -> Option<String> {
        self.refusal().map(|refused| refused.reason)
    }

    fn refusal(&self) -> Option<Refused> {
        files::read_json(&self.refusal_path()).ok().flatten()
    }

    fn refusal_path(&self) -> PathBuf {
        self.origin.state_dir().join("archive-refused.json")
    }

    fn archive_batch(&self, start: FirstLook) -> Result<usize> {
        // The key is random, since no caller repeats this push and so there is no saved intent to resume.
        let write = Write::new(exec::nonce(), View::Default).starting(start);
        let committed = self.commit(write, |snapshot| Ok((self.batch(snapshot)?, ())));
        let updates = match committed {
            Ok(committed) => committed.updates,
            Err(error) if error.is_denied() => {
                let reason = error.reason().to_owned();
                files::write_json(&self.refusal_path(), &Refused { at: exec::now(), reason })?;
                return Err(
                    error.hint("let the host delete the branches under claims/, then run `git delivery doctor --fix`")
                );
            }
            Err(error) => return Err(error),
        };
        let gone: Vec<RefUpdate> = updates.into_iter().filter(|update| update.new.is_none()).collect();
        if !gone.is_empty() {
            files::remove(&self.refusal_path())?;
            // They only slow the user's git down, so one that stays is no failure.
            let _ = self.origin.delete_tracking_refs(gone.iter().map(|update| update.branch.as_str()));
        }
        Ok(gone.len())
    }

    fn batch(&self, snapshot: &Snapshot) -> Result<Transaction> {
        archive::check_whole(snapshot)?;
        let due = archive::due(snapshot);
        if !due.is_empty() && self.origin.max_refs() == 1 {
            let message = "the remote has no atomic push, so a record cannot move to the archive in one step";
            return Err(Error::remote(message).cause(Cause::TooManyRefs { limit: 1 }));
        }
        let room = BATCH.min(self.origin.max_refs() - 1);
        let mut leaving = Vec::new();
        let mut files = Vec::new();
        for claim in due {
            if leaving.len() == room {
                break;
            }
            if !claim.is_void() {
                let Some(file) = self.file_of(claim)? else { continue };
                files.push((claim.item.key.clone(), file));
            }
            leaving.push(claim);
        }
        Ok(archive::transaction(snapshot, &leaving, commit_of("Archive", &files)?))
    }

    /// `None` if some of the record's history would be lost, as from a shallow clone.
    fn file_of(&self, claim: &Observed) -> Result<Option<ArchiveFile>> {
        let commits = self.commits(claim, usize::MAX, parse_commit)?;
        let is_whole = commits.last().is_some_and(|(oldest, _)| oldest.parents.is_empty());
        let (true, Ok(earlier)) = (is_whole, self.archived_versions(claim)) else { return Ok(None) };
        let on_branch: HashSet<_> = commits.iter().map(|(commit, _)| commit.id).collect();
        let mut history = Vec::new();
        for (commit, parsed) in commits {
            let record = parsed.ok().map(|stored| to_raw_value(&stored)).transpose();
            history.push(ArchivedVersion {
                commit: commit.id,
                at: commit.time,
                author: self.origin.source().author(commit.id)?.to_string(),
                message: commit.message,
                record: record.context("could not encode a record")?,
            });
        }
        history.extend(earlier.into_iter().filter(|version| !on_branch.contains(&version.commit)));
        Ok(Some(ArchiveFile::new(&claim.branch, history)))
    }
}

/// The commit that writes `files`, and lists them in its message.
fn commit_of(verb: &str, files: &[(Key, ArchiveFile)]) -> Result<NewCommit> {
    let message = format!("{verb} {}\n", text::count(files.len(), "record"));
    let mut commit = NewCommit { message, files: BTreeMap::new() };
    for (key, file) in files {
        let bytes = serde_json::to_vec_pretty(file).context("could not encode a record's history")?;
        commit.files.insert(file::path(key), Content::Bytes(bytes.into()));
        let _ = writeln!(commit.message, "{RECORD_PREFIX}{key} {}", file.history[0].at);
    }
    Ok(commit)
}
