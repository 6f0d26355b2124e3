//! What a clone wrote while it was its own store, and has not pushed to the remote that it has been given since.

use std::collections::BTreeSet;

use super::Store;
use super::archive::is_archived;
use super::origin::EMBEDDED;
use super::record_commit::{descends, parse_commit};
use crate::base::{Error, Heads, Oid, Result, text};
use crate::model::journal::Entry;
use crate::model::journal::run::{Run, RunState};
use crate::model::record::{Branch, Unreadable};
use crate::model::{Observed, Transaction};

#[derive(Default)]
pub(super) struct Unpublished {
    /// Of records, the journal and the archive.
    branches: BTreeSet<String>,
    /// It pushes them all, with the code that they name.
    command: String,
}

impl Store {
    /// Those records still have owners. Until they are published, their items are not free.
    pub(super) fn mark_unpublished(&self, observed: &mut Vec<Observed>, heads: &Heads) -> Result<()> {
        let repo = &self.origin.repo;
        let was_embedded = || repo.state_dir().join("stores").join(EMBEDDED).join("seen").exists();
        let Some(remote) = self.origin.remote.as_ref().filter(|_| was_embedded()) else { return Ok(()) };
        let published: Heads =
            observed.iter().filter_map(|record| Some((record.branch.clone(), record.tip?))).collect();
        let local = repo.heads()?;
        let is_only_here = |branch: &str| local.get(branch).is_some() && heads.get(branch).is_none();
        let (mut branches, mut records) = (BTreeSet::new(), Vec::new());
        let (mut patterns, mut code) = (BTreeSet::new(), BTreeSet::new());
        for (name, tip, branch) in local.iter().filter_map(|(name, tip)| Some((name, tip, Branch::parse(name)?))) {
            if matches!(branch, Branch::Journal { .. } | Branch::Archive { .. }) && is_only_here(name) {
                branches.insert(name.to_owned());
                patterns.insert(name.to_owned());
                code.extend(self.bases_of_runs(tip)?);
            }
            let Some(item) = branch.item() else { continue };
            let is_published = published.get(name).is_some_and(|theirs| descends(self.origin.source(), theirs, tip))
                || is_archived(&self.origin, heads, name, tip)?;
            if let Some(stored) = (!is_published).then(|| parse_commit(repo, tip).ok()?.ok()).flatten() {
                let folder = name.rsplit_once('/').map_or(name, |(folder, _)| folder);
                branches.insert(name.to_owned());
                patterns.insert(format!("'refs/heads/{folder}/*'"));
                // A record is of little use without the code that it names.
                code.extend(stored.record().handoff.branch);
                records.push((item, name, stored.summary.epoch));
            }
        }
        code.retain(|branch| is_only_here(branch));
        patterns.extend(code.iter().map(|branch| text::shell_quote(branch).into_owned()));
        let command = format!("git push {} {}", remote.name, Vec::from_iter(patterns).join(" "));
        if !branches.is_empty() {
            self.warn(format!(
                "records made before this clone had a remote are not on it; publish them with `{command}`"
            ));
        }
        for (item, name, epoch) in records {
            let fault = Err(Unreadable::Unpublished { command: command.clone() });
            observed
                .push(Observed { lost_epoch: Some(epoch), ..Observed::new(item, name, published.get(name), fault) });
        }
        self.unpublished.replace(Unpublished { branches, command });
        Ok(())
    }

    /// The bases of the runs in the journal at `tip`. That of an aborted run may hold what must not go out.
    fn bases_of_runs(&self, tip: Oid) -> Result<Vec<String>> {
        let repo = &self.origin.repo;
        let shards = self.origin.folder(tip, Run::FOLDER)?;
        let files = shards.iter().map(|shard| repo.tree(shard.id)).collect::<Result<Vec<_>>>()?.concat();
        let runs = files.iter().filter_map(|file| serde_json::from_slice::<Run>(&repo.blob(file.id).ok()?).ok());
        Ok(runs.filter(|run| run.state != RunState::Aborted).map(|run| run.base).collect())
    }

    /// A second history of one of those branches on the remote would make it impossible to publish the first.
    pub(super) fn check_is_published(&self, transaction: &Transaction) -> Result<()> {
        let Unpublished { branches, command } = &*self.unpublished.borrow();
        let records = transaction.records.iter().map(|write| &write.branch);
        let others = transaction.branches.iter().map(|write| &write.branch);
        let mut written = records.chain(transaction.journal.iter().map(|write| &write.branch)).chain(others);
        let Some(branch) = written.find(|branch| branches.contains(*branch)) else { return Ok(()) };
        Err(Error::refused(format!("this clone made {branch} before it had a remote, and has not pushed it"))
            .with_nothing_written()
            .hint(format!("publish it with `{command}`, or drop it with `git branch -D {branch}`")))
    }
}
