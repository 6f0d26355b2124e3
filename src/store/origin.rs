//! A clone together with the repository whose branches count: its remote, or with none the clone itself.

use std::cell::Cell;
use std::path::PathBuf;

use super::checkout;
use crate::base::{Error, Heads, Oid, Problem, Result, fingerprint};
use crate::git::url::Address;
use crate::git::{Listing, Payload, RefUpdate, Remote, Repo, Sent, TreeEntry};
use crate::process::Lock;
use crate::record::Branch;
use crate::{plan, words};

words!(
    /// The few private refs that keep fetched objects from `git gc`. A ref for each record would slow every fetch.
    Pin, "pin" { Default = "default", Journal = "journal", Run = "run", Records = "records" }
);

/// A branch's tip, to be fetched.
#[derive(Clone, Debug)]
pub struct Want {
    pub branch: String,
    pub tip: Oid,
    pub pin: Option<Pin>,
    /// An earlier tip, so that only what came after it is sent.
    pub known: Option<Oid>,
}

impl Want {
    pub fn new(branch: &str, tip: Oid, pin: Option<Pin>) -> Self {
        Self { branch: branch.to_owned(), tip, pin, known: None }
    }
}

pub struct Origin {
    pub repo: Repo,
    pub remote: Option<Remote>,
    /// A remote on this machine, which is read in place.
    peer: Option<Repo>,
    configured_branch: Option<String>,
    /// Tells this remote's local files and refs from another's.
    name: String,
    is_atomic: Cell<bool>,
}

pub(super) const EMBEDDED: &str = "embedded";

impl Origin {
    /// `remote` and `branch` override the repository's config.
    pub fn open(repo: Repo, remote: Option<String>, branch: Option<String>) -> Result<Self> {
        let remote = Remote::choose(&repo, remote.or_else(|| repo.config("delivery.remote")).as_deref())?;
        let configured_branch = branch
            .or_else(|| repo.config("delivery.branch"))
            .map(|name| name.trim_start_matches("refs/heads/").to_owned());
        configured_branch.as_deref().map(Repo::check_branch_name).transpose()?;
        let (name, peer) = match remote.as_ref().map(|remote| &remote.address) {
            None => (EMBEDDED.to_owned(), None),
            Some(Address::Hosted { host, path, .. }) => (fingerprint(format!("{host}/{}", path.to_lowercase())), None),
            Some(address @ Address::Path(path)) => (fingerprint(address.to_string()), Repo::open(path).ok()),
            Some(Address::Other(url)) => (fingerprint(url), None),
        };
        Ok(Self { repo, remote, peer, configured_branch, name, is_atomic: Cell::new(true) })
    }

    pub fn state_dir(&self) -> PathBuf {
        self.repo.state_dir().join("stores").join(&self.name)
    }

    /// Where listed objects are read: a remote on this machine, else the clone.
    pub fn source(&self) -> &Repo {
        self.peer.as_ref().unwrap_or(&self.repo)
    }

    /// Whether listed objects must be fetched before they can be read.
    pub fn is_distant(&self) -> bool {
        self.remote.is_some() && self.peer.is_none()
    }

    /// False once the remote has said that it cannot move several refs at once.
    pub fn is_atomic(&self) -> bool {
        self.is_atomic.get()
    }

    /// `origin/main`, or with no remote `main`.
    pub fn describe(&self, branch: &str) -> String {
        self.remote.as_ref().map_or_else(|| branch.to_owned(), |remote| format!("{}/{branch}", remote.name))
    }

    pub fn list(&self) -> Result<Listing> {
        match self.distant_remote() {
            Some(remote) => remote.list(&self.repo, self.configured_branch.is_none()),
            None => self.list_in_place()(),
        }
    }

    /// Asks a distant remote for its branches, and returns what waits for the answer.
    pub(super) fn start_listing(&self) -> Option<impl FnOnce() -> Result<Vec<u8>> + '_> {
        Some(self.distant_remote()?.start_listing(&self.repo, self.configured_branch.is_none()))
    }

    fn distant_remote(&self) -> Option<&Remote> {
        self.remote.as_ref().filter(|_| self.is_distant())
    }

    pub(super) fn list_in_place(&self) -> impl FnOnce() -> Result<Listing> + Send + use<> {
        let source = self.source().clone();
        // A checkout's `HEAD` is whatever somebody has checked out; only a bare repository's means anything.
        let asks_head = self.peer.is_some() && self.configured_branch.is_none() && source.workdir().is_none();
        let remote = self.remote.clone();
        move || {
            let heads = source.heads();
            // A folder that is gone, as on a disk that was unmounted, would read as one with no branches.
            if let Some(remote) = remote.filter(|_| !source.git_dir().join("HEAD").exists()) {
                return Err(remote.failure("list the branches of", "its folder is gone"));
            }
            Ok(Listing { heads: heads?, head: asks_head.then(|| source.current_branch()).flatten() })
        }
    }

    /// `delivery.branch`, else the remote's `HEAD`, else `main`, else `master`. It may not exist yet.
    pub fn default_branch(&self, listing: &Listing) -> String {
        let usual = listing.head.as_deref().into_iter().chain(["main", "master"]);
        let found = || usual.into_iter().find(|name| listing.heads.get(name).is_some()).unwrap_or("main").to_owned();
        self.configured_branch.clone().unwrap_or_else(found)
    }

    /// The default branch's tip as this clone last fetched it, with no network call.
    pub fn last_default_tip(&self) -> Option<Oid> {
        let fetched = self.distant_remote();
        let prefix = fetched.map_or_else(|| "refs/heads".to_owned(), |remote| format!("refs/remotes/{}", remote.name));
        let head =
            (fetched.is_some() || self.peer.as_ref().is_some_and(|peer| peer.workdir().is_none())).then_some("HEAD");
        let full =
            |name: &str| if name == "HEAD" && fetched.is_none() { name.to_owned() } else { format!("{prefix}/{name}") };
        let tip = match &self.configured_branch {
            Some(name) => self.source().ref_target(&full(name)),
            None => head.into_iter().chain(["main", "master"]).find_map(|name| self.source().ref_target(&full(name))),
        };
        match (tip, fetched.and_then(|_| self.pinned(Pin::Default))) {
            (Some(tracked), Some(pinned)) => Some(if self.repo.contains(tracked, pinned) { tracked } else { pinned }),
            (tracked, pinned) => tracked.or(pinned),
        }
    }

    fn pin_ref(&self, pin: Pin) -> String {
        format!("refs/delivery/{}/{pin}", self.name)
    }

    pub(super) fn pinned(&self, pin: Pin) -> Option<Oid> {
        self.repo.ref_target(&self.pin_ref(pin))
    }

    /// `tip` must be here with all its history, or the user's own `git fetch` and `git gc` break. A failure only costs a later fetch.
    pub(super) fn pin(&self, pin: Pin, tip: Oid) {
        if self.remote.is_some() {
            let _ = self.repo.set_private_ref(&self.pin_ref(pin), tip);
        }
    }

    pub(super) fn is_pinned(&self, want: &Want) -> bool {
        want.pin.is_some_and(|pin| self.pinned(pin) == Some(want.tip))
    }

    /// Whether a ref proves that all of `want` is here. The commit alone does not: a fetch may have been cut short.
    fn holds(&self, remote: &Remote, want: &Want) -> bool {
        if self.is_pinned(want) {
            return true;
        }
        let is_held = self.own_tips(remote, &want.branch).any(|tip| tip == want.tip);
        want.pin.filter(|_| is_held).inspect(|pin| self.pin(*pin, want.tip));
        is_held
    }

    fn own_tips<'a>(&'a self, remote: &Remote, branch: &str) -> impl Iterator<Item = Oid> + 'a {
        let names = [format!("refs/remotes/{}/{branch}", remote.name), format!("refs/heads/{branch}")];
        names.into_iter().filter_map(|name| self.repo.ref_target(&name))
    }

    /// Brings `wants` into the clone, in one fetch. False if a branch has meanwhile lost the tip that was listed.
    pub fn fetch(&self, wants: &[Want]) -> Result<bool> {
        /// Git matches each name against every ref that the remote has.
        const MAX_BY_NAME: usize = 200;
        let Some(remote) = &self.remote else { return Ok(true) };
        let is_record = |want: &Want| want.pin.is_none() && Branch::parse(&want.branch).is_some();
        let mut wants: Vec<&Want> = wants.iter().filter(|want| is_record(want) || !self.holds(remote, want)).collect();
        if wants.is_empty() {
            return Ok(true);
        }
        // Workers in one clone take turns, and most then find that the one before fetched what they want.
        let path = self.state_dir().join("fetch.lock");
        let _lock = match Lock::try_acquire(&path)? {
            Some(lock) => lock,
            None => Lock::acquire(&path).inspect(|_| {
                let is_under_its_pin = |want: &Want| {
                    want.pin.and_then(|pin| self.pinned(pin)).is_some_and(|pinned| self.repo.contains(pinned, want.tip))
                };
                let is_whole = |want: &Want| super::records::is_whole(&self.repo, want.tip, want.known);
                wants.retain(|want| {
                    !(self.repo.has(want.tip) && (is_under_its_pin(want) || is_record(want) && is_whole(want)))
                });
            })?,
        };
        if wants.is_empty() {
            return Ok(true);
        }
        let mut known: Vec<Oid> = Vec::new();
        for want in wants.iter().filter(|want| !is_record(want)) {
            known.extend(self.own_tips(remote, &want.branch).chain(want.pin.and_then(|pin| self.pinned(pin))));
            known.extend(
                (want.pin != Some(Pin::Journal))
                    .then(|| [self.pinned(Pin::Default), self.repo.ref_target("HEAD")])
                    .into_iter()
                    .flatten()
                    .flatten(),
            );
        }
        known.extend(wants.iter().filter_map(|want| want.known).filter(|tip| self.repo.has(*tip)));

        let by_id: Vec<String> = wants.iter().map(|want| want.tip.to_string()).collect();
        let by_name: Vec<String> = wants.iter().map(|want| format!("refs/heads/{}", want.branch)).collect();
        // Protocol v0 refuses an ID that is no longer a tip. A name brings the newer tip, and with it the listed one.
        let may_name = wants.len() <= MAX_BY_NAME;
        let asks_by_name = may_name && self.repo.config("protocol.version").as_deref() == Some("0");
        // Git checks the history of what it was asked for. A tip that was here before may be left from a fetch cut short.
        let mut is_proven = !asks_by_name || wants.iter().all(|want| want.pin.is_none() || !self.repo.has(want.tip));
        if let Err(failure) = remote.fetch(&self.repo, if asks_by_name { &by_name } else { &by_id }, &known) {
            is_proven = false;
            let heads = self.list()?.heads;
            let (kept, moved): (Vec<&Want>, Vec<&Want>) =
                wants.iter().partition(|want| heads.get(&want.branch) == Some(want.tip));
            let again = kept.iter().map(|want| want.tip.to_string());
            let moved = moved
                .iter()
                .filter(|want| heads.get(&want.branch).is_some())
                .map(|want| format!("refs/heads/{}", want.branch));
            let again: Vec<String> = again.chain(moved).collect();
            // With no hints this time, in case one of them was itself incomplete.
            if !again.is_empty() && remote.fetch(&self.repo, &again, &[]).is_err() {
                return if kept.len() == wants.len() { Err(failure) } else { Ok(false) };
            }
        }
        let is_here = |want: &&&Want| {
            if is_proven || is_record(want) { self.repo.has(want.tip) } else { self.repo.is_connected(want.tip, None) }
        };
        let arrived: Vec<&&Want> = wants.iter().filter(is_here).collect();
        arrived.iter().filter_map(|want| want.pin.zip(Some(want.tip))).for_each(|(pin, tip)| self.pin(pin, tip));
        Ok(arrived.len() == wants.len())
    }

    /// Lists again until the tips that `choose` wants from a listing are in the clone.
    pub fn list_and_fetch(&self, choose: impl Fn(&Listing) -> Vec<Want>) -> Result<Listing> {
        for _ in 0..5 {
            let listing = self.list()?;
            if self.fetch(&choose(&listing))? {
                return Ok(listing);
            }
        }
        Err(self.too_restless())
    }

    pub(super) fn too_restless(&self) -> Error {
        Error::remote("could not read the remote: what it lists cannot be fetched; nothing was written")
            .hint("run the command again, then try `git delivery doctor`")
    }

    /// Makes sure that `repo` has these trees and blobs, which a partial clone may have left out.
    pub(super) fn fill(&self, repo: &Repo, objects: &[Oid]) -> Result<()> {
        let is_partial = |remote: &&Remote| {
            repo.is_same_clone(&self.repo)
                && repo.config_bool(&format!("remote.{}.promisor", remote.name)) == Some(true)
        };
        let Some(remote) = self.remote.as_ref().filter(is_partial) else { return Ok(()) };
        let missing: Vec<Oid> = objects.iter().copied().filter(|id| !repo.has(*id)).collect();
        if missing.is_empty() { Ok(()) } else { remote.fill(repo, &missing) }
    }

    /// What `commit` has at `path`, without fetching that object itself.
    pub(super) fn lookup(&self, repo: &Repo, commit: Oid, path: &str) -> Result<Option<TreeEntry>> {
        repo.entry(commit, path, |tree| self.fill(repo, &[tree]))
    }

    /// The file at `path` in `commit`, which `repo` holds: the clone, or [`Origin::source`].
    pub fn file(&self, repo: &Repo, commit: Oid, path: &str) -> Result<Option<Vec<u8>>> {
        let entry = self.lookup(repo, commit, path)?.filter(|entry| !entry.is_tree);
        entry.map(|entry| self.fill(repo, &[entry.id]).and_then(|()| repo.blob(entry.id))).transpose()
    }

    /// The entries of the folder at `path` in a commit of the clone; none if it is not there.
    pub fn folder(&self, commit: Oid, path: &str) -> Result<Vec<TreeEntry>> {
        self.entries(&self.repo, commit, path)
    }

    fn entries(&self, repo: &Repo, commit: Oid, path: &str) -> Result<Vec<TreeEntry>> {
        let tree = match path {
            "" => Some(repo.commit(commit)?.tree),
            _ => self.lookup(repo, commit, path)?.filter(|entry| entry.is_tree).map(|folder| folder.id),
        };
        tree.map_or(Ok(Vec::new()), |tree| self.fill(repo, &[tree]).and_then(|()| repo.tree(tree)))
    }

    /// The fault of a file in `commit` that was probably meant to be at `path`.
    pub fn misnamed(&self, repo: &Repo, commit: Oid, path: &str) -> Result<Option<Problem>> {
        plan::misnamed(path, |folder| {
            Ok(self.entries(repo, commit, folder)?.into_iter().map(|entry| entry.name).collect())
        })
    }

    /// One attempt at a compare-and-swap of several branches.
    pub(super) fn send(&self, updates: &[RefUpdate], payload: Payload) -> Result<Sent> {
        let sent = match &self.remote {
            Some(remote) => {
                let push = |updates: &[RefUpdate], payload| {
                    remote.push(&self.repo, updates, payload, |branch| Branch::parse(branch).is_none())
                };
                super::pacer::send(self.repo.common_dir(), updates, payload, self.is_atomic(), push)?
            }
            None => checkout::move_branches(&self.repo, updates)?,
        };
        self.is_atomic.set(self.is_atomic() && sent != Sent::NotAtomic);
        Ok(sent)
    }

    /// Brings the clone's own copy of a branch, and any checkout of it, up to a `tip` that was just pushed.
    /// Fails, with nothing changed, where something would be lost.
    pub fn bring_along(&self, branch: &str, tip: Oid) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        let tracking = format!("refs/remotes/{}/{branch}", remote.name);
        if self.repo.ref_target(&tracking).is_none_or(|old| self.repo.contains(tip, old)) {
            self.repo.git_as_committer().args(["update-ref", &tracking, &tip.to_string()]).run()?;
        }
        let old = self.repo.ref_target(&format!("refs/heads/{branch}"));
        match old {
            None if self.repo.current_branch().as_deref() != Some(branch) => return Ok(()),
            Some(old) if self.repo.contains(old, tip) => return Ok(()),
            Some(old) if !self.repo.contains(tip, old) => return Err(Error::refused("it has commits of its own")),
            _ => {}
        }
        match checkout::move_branches(&self.repo, &[RefUpdate { branch: branch.to_owned(), old, new: Some(tip) }])? {
            Sent::Rejected(reason) | Sent::Unclear(reason) => Err(Error::io(reason)),
            Sent::Landed | Sent::NotAtomic => Ok(()),
        }
    }

    /// The tips of the branches that a listing must have for [`Want`]s of them.
    pub fn wants<'a>(heads: &Heads, branches: impl IntoIterator<Item = (&'a str, Option<Pin>)>) -> Vec<Want> {
        branches.into_iter().filter_map(|(branch, pin)| Some(Want::new(branch, heads.get(branch)?, pin))).collect()
    }
}
