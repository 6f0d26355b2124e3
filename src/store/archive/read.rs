//! Looking records up in the archive. A snapshot has only those that its reader needs.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::file::{Archive, ArchiveFile, ArchivedVersion};
use crate::base::{Error, Heads, Oid, Result, Timestamp};
use crate::local::Sighting;
use crate::model::plan::{Key, Policy};
use crate::model::record::{Branch, Item, Kind, archive_branch};
use crate::model::{Observed, Snapshot, Transaction, archive};
use crate::store::record_commit::RECORD_PREFIX;
use crate::store::{HistoryEntry, Store, View};

/// The task whose claim a branch of this name would be.
fn task_key(branch: &str) -> Option<Key> {
    Branch::parse(branch)?.item().filter(|item| item.kind == Kind::Task).map(|item| item.key)
}

impl Store {
    pub(super) fn open_archive(&self, heads: &Heads, policy: &Policy) -> Result<Archive<'_>> {
        let branch = archive_branch(policy, heads);
        Archive::open(&self.origin, &branch, heads.get(&branch))
    }

    fn archived(&self, heads: &Heads, policy: &Policy, keys: Vec<Key>) -> Result<Vec<Observed>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        self.open_archive(heads, policy)?.records(keys, |item| item.branch(policy))
    }

    /// Adds to `snapshot` the records that the archive has of these tasks.
    pub fn add_archived(&self, snapshot: &mut Snapshot, keys: impl IntoIterator<Item = Key>) -> Result<()> {
        let archived = self.archived(&snapshot.heads, &snapshot.policy, keys.into_iter().collect())?;
        snapshot.add_archived(archived);
        Ok(())
    }

    /// Makes every later read have the records of these tasks, though somebody may archive them meanwhile.
    pub fn follow(&self, keys: impl IntoIterator<Item = Key>) {
        self.followed.borrow_mut().extend(keys);
    }

    /// Adds the archived records of the tasks that the ledger no longer closes. There are seldom any, and the names in
    /// the archive are compared with the ledger only when one of the two has moved.
    pub(in crate::store) fn add_taken_back(&self, snapshot: &mut Snapshot) -> Result<()> {
        const CACHE: &str = "taken-back";
        let tip = snapshot.heads.get(&snapshot.archive_branch());
        if tip.is_none() || snapshot.plan().is_err() {
            return Ok(());
        }
        let sources = [tip, snapshot.source.commit, snapshot.source.graph];
        let keys = match self.cache.load::<([Option<Oid>; 3], Vec<Key>)>(CACHE) {
            Some((known, keys)) if known == sources => keys,
            _ => {
                let keys = archive::taken_back(snapshot, self.archived_keys(snapshot)?)?;
                self.cache.save(CACHE, &(sources, &keys));
                keys
            }
        };
        self.add_archived(snapshot, keys)
    }

    /// Every task that has a record in the archive.
    pub fn archived_keys(&self, snapshot: &Snapshot) -> Result<Vec<Key>> {
        let files = self.open_archive(&snapshot.heads, &snapshot.policy)?.files()?;
        Ok(files.into_iter().map(|(key, _)| key).collect())
    }

    /// The `limit` archived tasks whose records changed last. The archive's messages tell, with no file read.
    pub fn last_archived(&self, snapshot: &Snapshot, limit: usize) -> Result<Vec<Key>> {
        let Some(tip) = snapshot.heads.get(&snapshot.archive_branch()) else { return Ok(Vec::new()) };
        self.open_archive(&snapshot.heads, &snapshot.policy)?;
        let mut newest: BTreeSet<(Reverse<Timestamp>, Key)> = BTreeSet::new();
        for commit in self.origin.source().first_parents(tip) {
            // No record has changed after it was archived.
            if newest.len() == limit && newest.last().is_none_or(|(Reverse(oldest), _)| *oldest > commit.time) {
                break;
            }
            for line in commit.message.lines().filter_map(|line| line.strip_prefix(RECORD_PREFIX)) {
                let Some((key, Ok(at))) = line.split_once(' ').map(|(key, at)| (key, at.parse())) else { continue };
                newest.insert((Reverse(at), Key::of(key)));
                if newest.len() > limit {
                    newest.pop_last();
                }
            }
        }
        Ok(newest.into_iter().map(|(_, key)| key).collect())
    }

    /// The archived records that a read needs: those that may make a branch void, and those that were asked for.
    /// On the way it forgets the branches that this clone saw and the archive has taken, so that they are no damage.
    pub(in crate::store) fn read_archive(&self, heads: &Heads, policy: &Policy, view: &View) -> Result<Vec<Observed>> {
        let Some(tip) = heads.get(&archive_branch(policy, heads)) else { return Ok(Vec::new()) };
        let mut needed: HashSet<Key> = heads.iter().filter_map(|(name, _)| task_key(name)).collect();
        needed.extend(self.followed.borrow().iter().cloned());
        if let View::RunOf(key) = view {
            needed.insert(key.clone());
        }
        let has_moved = |seen: &Sighting| heads.get(&seen.branch) != Some(seen.tip);
        let moved: Vec<Sighting> = self.seen.borrow().all().iter().filter(|seen| has_moved(seen)).cloned().collect();
        let keys = needed.iter().cloned().chain(moved.iter().filter_map(|seen| task_key(&seen.branch)));
        let archived = self.seldom_archived(heads, policy, tip, keys.collect())?;

        let mut explained = Vec::new();
        for seen in moved {
            let Some(key) = task_key(&seen.branch) else { continue };
            let Ok(at) = archived.binary_search_by(|record| record.item.key.cmp(&key)) else { continue };
            if archive::accounts_for(&archived[at], seen.epoch) {
                explained.push(seen);
            } else {
                // `reopen` must go on above the archived epoch too.
                needed.insert(key);
            }
        }
        self.forget(&explained);
        Ok(archived.into_iter().filter(|record| needed.contains(&record.item.key)).collect())
    }

    /// Like [`Self::archived`], and in the order of their keys. Every read asks about all live claims, which would open
    /// most folders of the archive to find nothing. So the keys that it lacks at `tip` are remembered.
    fn seldom_archived(&self, heads: &Heads, policy: &Policy, tip: Oid, keys: Vec<Key>) -> Result<Vec<Observed>> {
        const CACHE: &str = "not-archived";
        let known = self.cache.load::<(Oid, HashSet<Key>)>(CACHE).filter(|(at, _)| *at == tip);
        let known = known.map(|(_, keys)| keys).unwrap_or_default();
        let (mut absent, unknown): (Vec<Key>, Vec<Key>) = keys.into_iter().partition(|key| known.contains(key));
        let mut archived = self.archived(heads, policy, unknown.clone())?;
        archived.sort_by(|a, b| a.item.cmp(&b.item));

        let known_count = absent.len();
        let is_absent = |key: &Key| archived.binary_search_by(|record| record.item.key.cmp(key)).is_err();
        absent.extend(unknown.into_iter().filter(is_absent));
        if absent.len() > known_count {
            self.cache.save(CACHE, &(tip, absent));
        }
        Ok(archived)
    }

    /// A renewal builds on the tip that this clone last saw, with no read. Its guards stop it on a void claim, but only
    /// if the client that made the claim has named them.
    pub(in crate::store) fn forget_void(&self, snapshot: &Snapshot) {
        let void = snapshot.records.iter().filter(|record| record.is_void());
        let sighting =
            |record: &Observed| Some(Sighting { branch: record.branch.clone(), tip: record.tip?, epoch: None });
        self.forget(&void.filter_map(sighting).collect::<Vec<_>>());
    }

    pub(super) fn forget(&self, sightings: &[Sighting]) {
        // A clone that cannot write finds the same out at its next read.
        let _ = self.seen.borrow_mut().forget(&self.seen_path(), sightings);
    }

    /// Adds the archived records of the tasks for which `transaction` would start a branch.
    /// True if there are any, so that it must be decided again.
    pub(in crate::store) fn add_overlooked(&self, snapshot: &mut Snapshot, transaction: &Transaction) -> Result<bool> {
        let starting = transaction.records.iter().filter(|write| write.expect.is_none());
        let is_unknown = |key: &Key| snapshot.records.get(&Item::task(key)).is_none_or(|it| it.archived.is_none());
        let keys = starting.filter_map(|write| task_key(&write.branch)).filter(is_unknown).collect();
        let archived = self.archived(&snapshot.heads, &snapshot.policy, keys)?;
        let is_found = !archived.is_empty();
        snapshot.add_archived(archived);
        Ok(is_found)
    }

    /// The versions of a record that are in the archive, newest first.
    pub(in crate::store) fn archived_versions(&self, observed: &Observed) -> Result<Vec<ArchivedVersion>> {
        let Some(archived) = &observed.archived else { return Ok(Vec::new()) };
        let file = ArchiveFile::parse(&self.origin.source().blob(archived.file)?).map_err(|fault| {
            Error::invalid(format!("the history of {} cannot be read: {fault}", observed.name()))
                .hint("push a commit to the archive's branch that restores the file")
        })?;
        Ok(file.history)
    }

    /// The newest `limit` archived commits of a record, apart from those that its branch is `known` to have.
    pub fn archived_history(&self, observed: &Observed, known: &[Oid], limit: usize) -> Result<Vec<HistoryEntry>> {
        // An unreadable file is reported as the record's error.
        let versions = match self.archived_versions(observed) {
            Err(_) if observed.content.is_err() => Vec::new(),
            versions => versions?,
        };
        let entry = |version: ArchivedVersion| {
            let subject = version.message.lines().next().unwrap_or_default();
            HistoryEntry::new(version.commit, version.at, subject, version.stored())
        };
        Ok(versions.into_iter().filter(|version| !known.contains(&version.commit)).take(limit).map(entry).collect())
    }
}
