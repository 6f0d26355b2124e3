//! `run sync`: bringing the default branch into a run's base, with a worktree for whatever a person must resolve.

use crate::base::{Error, Oid, Result, text};
use crate::exec::Watcher;
use crate::land::run::require;
use crate::land::sync::{self, Clash, SyncOutcome, SyncRequest, Trouble};
use crate::model::Caller;
use crate::model::journal::run::{Run, RunState};
use crate::model::plan::Id;
use crate::store::work::Work;
use crate::store::{Store, View};
use crate::workspace::sync_worktree::{Resolver, SyncPlace, SyncWorktree};

pub fn run(store: &Store, caller: &Caller, name: &Id, watcher: Watcher<'_>) -> Result<Run> {
    caller.refuse_agent("run sync")?;
    let snapshot = store.read(&View::Run(name.clone()))?;
    let (run, policy) = (require(&snapshot, &[RunState::Open])?, &snapshot.policy);
    let work = Work::in_repository(store, &snapshot, &run.repository)?;
    let (repo, (_, default)) = (work.repo(), work.tips()?);
    let place = SyncPlace { store, repo, run, resolver: Resolver::Person };
    let mut worktree = place.find()?;
    // It stays if it cannot be removed, as when the command is run in it. Until it goes there can be no other.
    let mut not_removed = None;
    if let Some(spent) = worktree.take_if(|worktree| worktree.is_spent(run, default)) {
        not_removed = spent.retire_and_tell(store, policy).err();
    }

    let in_use = worktree.as_ref().map(SyncWorktree::lock).transpose()?;
    let (mut resolved, mut unfinished): (Option<Oid>, Option<Error>) = (None, None);
    if let Some(worktree) = &worktree {
        match worktree.commit(Resolver::Person, policy) {
            Ok(head) => resolved = Some(head),
            // The sync is still tried, since the cause may have been removed on either branch.
            Err(error) if error.is_refusal() => unfinished = Some(error),
            Err(error) => return Err(error),
        }
    }
    let request = SyncRequest { run: name.clone(), resolved, check_default_first: false, timeout: None };
    let clash = match sync::sync(store, caller, &request, watcher)? {
        SyncOutcome::Synced(run) => {
            drop(in_use);
            if let Some(error) = worktree.and_then(|worktree| worktree.retire_and_tell(store, policy).err()) {
                store.warn(format!("{}; a later `git delivery run sync` removes it", error.message));
            }
            return Ok(run);
        }
        SyncOutcome::RedDefault(red) => {
            return Err(Error::refused(format!("{} is left as it is, since {red}", run.base))
                .hint(format!("mend {}, then run `git delivery run sync {name}`", red.branch)));
        }
        SyncOutcome::Clash(clash) => clash,
    };

    let mut worktree = match (worktree, not_removed) {
        (Some(worktree), _) => worktree,
        (None, None) => place.add(&clash.tips, policy, None, watcher)?,
        (None, Some(error)) => {
            return Err(Error::refused(format!(
                "{clash}, and the last sync's worktree is in the way: {}",
                error.message
            ))
            .hint(format!("run `git delivery run sync {name}` in {}", repo.primary().display())));
        }
    };
    if let Some(error) = unfinished {
        let message = format!("the sync of {name} is not finished: {}", error.message);
        return Err(Error { message, ..error }.hint(how_to_finish(&worktree, name, "resolve that")?));
    }
    worktree.merge(store, &clash.tips)?;
    worktree.note_handing_over()?;
    hand_over(&worktree, name, &clash)
}

fn hand_over(worktree: &SyncWorktree, name: &Id, clash: &Clash) -> Result<Run> {
    Err(match clash.trouble {
        Trouble::Conflict(_) => Error::conflict(clash.to_string()).hint(how_to_finish(worktree, name, "resolve it")?),
        Trouble::TakenBack(_) => {
            let choice = how_to_finish(worktree, name, "it is back in the merge, so keep it or take it out again")?;
            Error::refused(clash.to_string()).hint(format!("{choice}; `git delivery revert ID` takes out a whole task"))
        }
        _ => Error::refused(clash.to_string()).hint(how_to_finish(worktree, name, "mend the merge")?),
    })
}

fn how_to_finish(worktree: &SyncWorktree, name: &Id, action: &str) -> Result<String> {
    let mut hint = format!("{action} in {}, then run `git delivery run sync {name}`", worktree.path().display());
    let untracked = worktree.untracked()?;
    if !untracked.is_empty() {
        hint += &format!("; a new file counts only after `git add`: {}", text::list(untracked));
    }
    Ok(hint)
}
