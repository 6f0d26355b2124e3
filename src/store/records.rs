//! From the listed record branches to [`Records`], noticing any that were deleted or rewound.

use std::cell::LazyCell;

use super::record_cache::{Parsed, RecordCache};
use super::record_commit::{descends, has_had_record, parse_commit};
use super::{Pin, Store, Want};
use crate::base::{Heads, Oid, Result, Timestamp};
use crate::local::{Seen, Sighting};
use crate::model::plan::{Key, Policy};
use crate::model::record::{self, Branch, Epoch, Item, Kind, Unreadable};
use crate::model::{Observed, Records};

/// The record branches of a listing, with what is known of each so far.
pub(super) struct Listed<'a> {
    /// Those that are as this clone last saw them.
    unchanged: Vec<Observed>,
    /// The others.
    branches: Vec<(&'a str, Branch<'a>, Oid)>,
    /// Read from objects, and not yet in the cache.
    new: Vec<(Oid, Parsed)>,
    missing: Vec<(&'a str, Oid)>,
}

/// The records, if no branch has moved since this clone last looked. They are made ready while the remote answers.
pub(super) fn as_last_seen(seen: &Seen, cache: &RecordCache) -> Vec<Observed> {
    let mut expected = Vec::with_capacity(seen.all().len());
    expected.extend(seen.all().iter().filter_map(|Sighting { branch, tip, epoch }| {
        // A branch that never had a readable record is judged again, since it may be somebody's own.
        let content = cache.get(*tip).filter(|_| epoch.is_some())?;
        Some(Observed::new(Branch::parse(branch)?.item()?, branch, Some(*tip), content))
    }));
    expected
}

impl Store {
    /// Finds out which tips are neither cached nor in the clone. With `recheck`, those that moved are fetched again
    /// if their history looks cut, since `git gc` may only have pruned it here.
    pub(super) fn list_records<'a>(
        &self,
        heads: &'a Heads,
        mut unchanged: Vec<Observed>,
        recheck: bool,
    ) -> (Listed<'a>, Vec<Want>) {
        let (cache, seen) = (self.records.borrow(), self.seen.borrow());
        let cache = cache.as_ref().expect("every read warms it");
        let is_record = |branch: &Branch<'_>| matches!(branch, Branch::Record { .. });
        // Both are in the order of their names.
        let (mut listing, mut others) = (heads.iter().peekable(), Vec::new());
        unchanged.retain(|record| {
            others.extend(std::iter::from_fn(|| listing.next_if(|(name, _)| *name < record.branch.as_str())));
            listing.next_if(|(name, tip)| Some(*tip) == record.tip && record.branch == *name).is_some()
        });
        let others = others.into_iter().chain(listing);
        let branches: Vec<_> =
            others.filter_map(|(name, tip)| Some((name, Branch::parse(name).filter(is_record)?, tip))).collect();
        let repo = LazyCell::new(|| self.origin.source().without_refresh());
        let (mut new, mut missing) = (Vec::new(), Vec::new());
        for &(name, _, tip) in &branches {
            match (!cache.has(tip)).then(|| parse_commit(&repo, tip)).transpose() {
                Ok(_) if recheck && seen.get(name).is_some_and(|seen| !descends(&repo, tip, seen.tip)) => {
                    missing.push((name, tip))
                }
                Ok(parsed) => new.extend(parsed.map(|parsed| (tip, parsed))),
                Err(_) => missing.push((name, tip)),
            }
        }
        let want = |&(name, tip): &(&str, Oid)| Want {
            known: seen.get(name).map(|seen| seen.tip),
            ..Want::new(name, tip, None)
        };
        let wants = missing.iter().map(want).collect();
        (Listed { unchanged, branches, new, missing }, wants)
    }

    /// The records, and whether any branch contradicts what this clone saw before.
    pub(super) fn read_records(
        &self,
        mut listed: Listed<'_>,
        heads: &Heads,
        policy: &Policy,
    ) -> Result<(Records, bool)> {
        let repo = self.origin.source();
        for &(_, tip) in &listed.missing {
            // A partial clone can have the commit without its file.
            let parsed = parse_commit(repo, tip)
                .or_else(|_| self.origin.file(repo, tip, record::FILE).and_then(|_| parse_commit(repo, tip)))?;
            listed.new.push((tip, parsed));
        }
        let mut cache = self.records.borrow_mut();
        let cache = cache.as_mut().expect("every read warms it");
        let tips =
            listed.unchanged.iter().filter_map(|record| record.tip).chain(listed.branches.iter().map(|(.., tip)| *tip));
        if cache.extend(&self.cache, listed.new, tips.clone()) && self.origin.is_distant() {
            self.anchor(tips.collect());
        }

        let (mut observed, mut misnamed) = (Vec::with_capacity(listed.branches.len()), Vec::new());
        let mut foreign = Vec::new();
        for (name, branch, tip) in listed.branches {
            let content = cache.get(tip).map_or_else(|| parse_commit(repo, tip), Ok)?;
            // It may be somebody's ordinary branch, such as `claims/intake-form` or `feature/roles/admin`.
            let is_ours = || {
                self.seen.borrow().get(name).is_some_and(|seen| seen.epoch.is_some())
                    || branch.prefix() == policy.ref_prefix.as_str() && has_had_record(repo, tip)
            };
            if content.as_ref().is_err_and(|fault| *fault == Unreadable::MissingFile && !is_ours()) {
                let claim = branch.item().filter(|item| item.kind == Kind::Task && item.branch(policy) == name);

                foreign.extend(claim.map(|item| Observed::new(item, name, None, Err(Unreadable::ForeignBranch))));
                continue;
            }
            match (branch.item(), branch) {
                (Some(item), _) => observed.push(Observed::new(item, name, Some(tip), content)),
                (None, Branch::Record { kind, name: last, .. }) => {
                    let fault = Unreadable::Fault(format!("`{last}` is not a key, so this branch stands for nothing"));
                    misnamed.push(Observed::new(Item { kind, key: Key::of(last) }, name, Some(tip), Err(fault)));
                }
                (None, Branch::Journal { .. } | Branch::Archive { .. }) => {}
            }
        }
        let was_rewound = self.compare_with_seen(&mut observed);
        let deleted = self.deleted(&listed.unchanged, heads);
        let contradicted = was_rewound || !deleted.is_empty();
        let mut all = listed.unchanged;
        all.extend(observed.into_iter().chain(deleted));
        self.mark_unpublished(&mut all, heads)?;
        let mut records = Records::new(all, misnamed);
        records.foreign = foreign;
        Ok((records, contradicted))
    }

    /// Notes the branches that are new or have moved on, and marks those that were rewound. True if there are any such.
    fn compare_with_seen(&self, changed: &mut [Observed]) -> bool {
        let (seen, mut sightings, mut rewound) = (self.seen.borrow(), Vec::new(), false);
        for record in changed {
            let (before, tip) = (seen.get(&record.branch), record.tip.expect("it was listed"));
            let reopened_at = record.summary().and_then(|summary| summary.reopened_at);
            match before {
                Some(before) if before.tip == tip => {}
                Some(before) if reopened_at <= before.epoch && !descends(self.origin.source(), tip, before.tip) => {
                    rewound = true;
                    record.invalidate(format!(
                        "the branch was rewound or rewritten: this clone saw {}, which it no longer holds",
                        before.tip
                    ));
                    record.lost_epoch = record.lost_epoch.max(before.epoch);
                }
                _ => {
                    sightings.push(sighting(before, &record.branch, tip, record.summary().map(|summary| summary.epoch)))
                }
            }
        }
        self.note_seen(&sightings);
        rewound
    }

    /// The branches that this clone has seen and `heads` lacks. `unchanged`, in their order, are known to be there.
    fn deleted(&self, unchanged: &[Observed], heads: &Heads) -> Vec<Observed> {
        let (seen, mut unchanged) = (self.seen.borrow(), unchanged.iter().peekable());
        let others =
            seen.all().iter().filter(|seen| unchanged.next_if(|record| record.branch == seen.branch).is_none());
        let invalid = |gone: &Sighting| {
            let fault = Unreadable::Fault(format!("the branch was deleted: this clone saw it at {}", gone.tip));
            let item = Branch::parse(&gone.branch)?.item()?;
            Some(Observed { lost_epoch: gone.epoch, ..Observed::new(item, &gone.branch, None, Err(fault)) })
        };
        let was_record = |seen: &&Sighting| seen.epoch.is_some() || has_had_record(self.origin.source(), seen.tip);
        others.filter(|seen| heads.get(&seen.branch).is_none()).filter(was_record).filter_map(invalid).collect()
    }

    pub(super) fn note_seen(&self, sightings: &[Sighting]) {
        let is_newer = |ours: &Sighting, theirs: &Sighting| {
            ours.epoch > theirs.epoch || descends(self.origin.source(), ours.tip, theirs.tip)
        };
        // A read-only clone or a full disk can still read, and has only a shorter memory.
        let _ = self.seen.borrow().record(&self.seen_path(), sightings, is_newer);
    }

    /// Keeps every record's objects reachable from one ref. Unreachable ones would be pruned or, by git 2.39, exploded
    /// into loose files. The date puts these commits, and so the records, at the far end of `git log --all`.
    fn anchor(&self, mut tips: Vec<Oid>) {
        let repo = &self.origin.repo;
        tips.retain(|tip| repo.has(*tip));
        // A chain, because git's walk takes time that grows with the square of one commit's parents.
        let link = |earlier: Option<Oid>, tips: &[Oid]| {
            let (tree, parents) = (repo.write_tree(None, [])?, [earlier.as_slice(), tips].concat());
            repo.write_unsigned_commit(tree, &parents, "Keep fetched records\n", Timestamp(1)).map(Some)
        };
        let anchor = tips.chunks(500).try_fold(None, link).ok().flatten();
        if let Some(anchor) = anchor.filter(|anchor| repo.is_connected(*anchor, None)) {
            let had_one = self.origin.pinned(Pin::Records).is_some();
            self.origin.pin(Pin::Records, anchor);
            // Our fetches skip this to save a process, and a worker's clone may see no other git command.
            let _ = had_one.then(|| repo.git().args(["maintenance", "run", "--auto", "--quiet"]).run());
        }
    }
}

pub(super) fn sighting(before: Option<&Sighting>, branch: &str, tip: Oid, epoch: Option<Epoch>) -> Sighting {
    Sighting { branch: branch.into(), tip, epoch: epoch.max(before.and_then(|before| before.epoch)) }
}
