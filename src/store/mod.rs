//! Reads snapshots and commits transactions, on a remote or in the repository itself.

mod archive;
mod assemble;
mod build;
mod cache;
mod checkout;
mod commit;
mod folder;
mod history;
mod intent;
mod lookalikes;
mod origin;
mod plans;
mod push;
mod read;
mod record_cache;
mod record_commit;
mod records;
mod renames;
mod retries;
mod screen;
mod unpublished;
mod view;
pub mod work;
mod writer;

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

pub use build::VERCEL_FILE;
pub use commit::{Committed, FirstLook, Write};
pub use history::HistoryEntry;
pub use intent::Written;
pub use origin::{BeforePush, Origin, Pin, Want};
pub use record_commit::{has_had_entry, has_had_record};
pub use view::View;
pub use writer::Writer;

use self::cache::Cache;
use self::folder::Folder;
use self::plans::Plans;
use self::record_cache::RecordCache;
use self::unpublished::Unpublished;
use crate::base::{Error, Result};
use crate::exec;
use crate::git::url::Address;
use crate::git::{Remote, Repo};
use crate::local::{Binding, Overrides, Private, Receipts, Seen, Settings};
use crate::model::plan::{Key, Policy};

/// Whether an address is an earlier or later name of the remote's repository, which only its forge knows.
pub type RenameCheck = fn(&Repo, &Remote, &Address) -> bool;

/// The plan repository's shared state. Whatever it derives is kept by object ID, so it can be missing but never stale.
pub struct Store {
    pub settings: Settings,
    pub origin: Origin,
    /// Set where several threads share their pushes.
    writer: Option<Arc<Writer>>,
    /// Set where a forge may be asked.
    rename_check: Option<RenameCheck>,
    /// An address that differs from the remote's, and was found to lead there all the same.
    other_name: RefCell<Option<Address>>,
    cache: Cache,
    plans: RefCell<Plans>,
    journal: RefCell<Option<Folder<bytes::Bytes>>>,
    records: RefCell<Option<RecordCache>>,
    seen: RefCell<Seen>,
    /// As of the last read.
    unpublished: RefCell<Unpublished>,
    /// The tasks whose records every read has, archived or not.
    followed: RefCell<HashSet<Key>>,
    warnings: RefCell<Vec<String>>,
}

impl Store {
    /// `here` is the repository we stand in. It may have failed to open, as long as the plan repository is named.
    pub fn open(
        here: Result<Repo>,
        overrides: &Overrides,
        before_push: BeforePush,
        rename_check: RenameCheck,
    ) -> Result<Self> {
        let mut store = Self::with_settings(Settings::resolve(here, overrides)?)?;
        store.origin.before_push = Some(before_push);
        store.rename_check = Some(rename_check);
        Ok(store)
    }

    pub fn with_settings(settings: Settings) -> Result<Self> {
        let plan = settings.plan.clone();
        let origin = match settings.private {
            Some(_) => Origin::local(plan, Private::PLAN_BRANCH),
            None => Origin::open(plan, exec::env("GIT_DELIVERY_REMOTE"), exec::env("GIT_DELIVERY_BRANCH"))?,
        };
        Ok(Self {
            cache: Cache::new(settings.plan.state_dir().join("cache")),
            settings,
            origin,
            writer: None,
            rename_check: None,
            other_name: RefCell::default(),
            plans: RefCell::default(),
            journal: RefCell::default(),
            records: RefCell::default(),
            seen: RefCell::default(),
            unpublished: RefCell::default(),
            followed: RefCell::default(),
            warnings: RefCell::default(),
        })
    }

    #[must_use]
    pub fn with_writer(self, writer: Arc<Writer>) -> Self {
        Self { writer: Some(writer), ..self }
    }

    /// Where the branches of a work repository count, if it is not the plan repository.
    pub fn work_origin(&self, repo: Repo) -> Result<Origin> {
        let mut origin = match &self.settings.private {
            Some(private) => Origin::local(repo, &private.branch),
            None => Origin::open(repo, None, None)?,
        };
        origin.before_push = self.origin.before_push;
        Ok(origin)
    }

    /// What ties the worktree we stand in to a claim.
    pub fn binding(&self) -> Option<&Binding> {
        self.settings.binding.as_ref()
    }

    pub fn receipts(&self) -> Receipts<'_> {
        Receipts::of(&self.origin.repo)
    }

    /// Keeps something for the user to see, once.
    pub fn warn(&self, warning: String) {
        let mut warnings = self.warnings.borrow_mut();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    fn seen_path(&self) -> PathBuf {
        self.origin.state_dir().join("seen")
    }

    /// Whether `address` leads to `remote` by an ssh alias or a rename. Finding out is slow, so a yes is kept.
    fn is_other_name(&self, remote: &Remote, address: &Address) -> bool {
        if self.other_name.borrow().as_ref() == Some(address) {
            return true;
        }
        let repo = &self.origin.repo;
        let is_same = address.leads_to(&remote.address, repo)
            || self.rename_check.is_some_and(|check| check(repo, remote, address));
        self.other_name.replace(is_same.then(|| address.clone()));
        is_same
    }

    /// Refuses if the policy names another repository as the store. Claims in a fork would exclude nobody.
    pub fn check_is_the_store(&self, policy: &Policy) -> Result<()> {
        if self.settings.private.is_some() {
            return Ok(());
        }
        let repo = &self.origin.repo;
        let Some(url) = repo.config("delivery.store").or_else(|| policy.store.clone()) else { return Ok(()) };
        let store = Address::parse(&url, repo.primary());
        let is_store =
            |remote: &Remote| store.is_same_repository(&remote.address) || store.is_same_repository(&remote.declared);
        if self.origin.remote.as_ref().is_some_and(|remote| is_store(remote) || self.is_other_name(remote, &store)) {
            return Ok(());
        }
        let remotes =
            repo.config_subsections("remote").into_iter().filter_map(|name| Remote::choose(repo, Some(&name)).ok()?);
        let fix = match remotes.into_iter().find(is_store) {
            Some(remote) => format!("git config delivery.remote {}", remote.name),
            None => format!("git remote add upstream {store} && git config delivery.remote upstream"),
        };
        let here = self.origin.remote.as_ref().map_or_else(
            || "has no remote".to_owned(),
            |remote| format!("uses `{}` ({})", remote.name, remote.address),
        );
        Err(Error::refused(format!("the plan's store is {store}, but this clone {here}; nothing is written to a fork"))
            .hint(format!(
                "if that is the store under another name, set `delivery.store` to it; otherwise run `{fix}`"
            )))
    }
}
