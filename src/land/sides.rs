//! What git is given to merge, in place of a run's base and its default branch.
//!
//! Git compares two tips with the commit at which they parted, and looks at nothing in between. People do two things to a
//! default branch after which such a merge would bring back what they have taken out:
//!
//! - They rewrite it, as with `commit --amend` or `pull --rebase`. The old commits then look like work of the run.
//! - They copy the run's work to it, as with a squash, and later remove some of that. The removal then looks like nothing.
//!
//! In both cases one tip gets a stand-in: a commit that only this clone has, and that no branch ever gets.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::base::{Oid, Result};
use crate::git::Repo;
use crate::model::journal::run::Run;

#[derive(Clone, Copy, Debug)]
pub struct Sides {
    pub base: Oid,
    pub default: Oid,
    /// The base has commits that the default branch has dropped, so its history must not get there.
    pub is_rewritten: bool,
}

impl Sides {
    pub fn of(repo: &Repo, run: &Run, base: Oid, default: Oid) -> Result<Self> {
        let fork_point = run.fork_point;
        // After one rewrite, the base's history no longer says what its files hold, even if the old commits come back.
        let is_rewritten = (!run.rewrites.is_empty() || !repo.contains(default, fork_point))
            && repo.contains(base, fork_point)
            && !repo.contains(default, base);
        if !is_rewritten {
            return Ok(Self { base: without_copied_work(repo, base, default)?, default, is_rewritten });
        }
        if default == fork_point {
            return Ok(Self { base, default, is_rewritten });
        }
        Ok(Self { base, default: stand_in(repo, repo.commit(default)?.tree, fork_point)?, is_rewritten })
    }
}

/// The tips of the default branch that the base was made from or synced to, and that this repository has.
pub fn fork_points(repo: &Repo, run: &Run) -> Vec<Oid> {
    let earlier = run.rewrites.iter().map(|rewrite| rewrite.fork_point);
    earlier.chain([run.fork_point]).filter(|commit| repo.has(*commit)).collect()
}

/// `base`, but with the default branch's version of each file in which that once had all of the base's changes.
pub fn without_copied_work(repo: &Repo, base: Oid, default: Oid) -> Result<Oid> {
    let Some(fork) = repo.merge_base(base, default).filter(|fork| ![base, default].contains(fork)) else {
        return Ok(base);
    };
    let changed: HashSet<String> = repo.changed_paths(fork, base)?.into_iter().collect();
    let mut history = repo.first_parent_changes(fork, default)?;
    history.iter_mut().for_each(|(_, paths)| paths.retain(|path| changed.contains(path)));
    let last_change: HashMap<&String, Oid> =
        history.iter().flat_map(|(commit, paths)| paths.iter().map(|path| (path, *commit))).collect();

    let mut copied = BTreeSet::new();
    for (commit, paths) in &history {
        // Git itself does the right thing with a copy that has not changed since.
        let candidates: Vec<&String> =
            paths.iter().filter(|path| last_change[path] != *commit && !copied.contains(path.as_str())).collect();
        if candidates.is_empty() {
            continue;
        }
        let merged = repo.merge_trees(base, *commit)?;
        let lacking: HashSet<String> = repo.changed_paths(*commit, merged.tree)?.into_iter().collect();
        for path in candidates.into_iter().filter(|path| !lacking.contains(*path) && !merged.conflicts.contains(path)) {
            // If the commit renames the file, the base's changes have only moved to the new name.
            let has_it = |tip: Oid| repo.entry(tip, path, |_| Ok(())).map(|entry| entry.is_some());
            if has_it(base)? == has_it(*commit)? {
                copied.insert(path.as_str());
            }
        }
    }
    if copied.is_empty() {
        return Ok(base);
    }
    stand_in(repo, repo.tree_with_files_of(base, default, copied)?, base)
}

/// The same arguments give the same commit, so a conflict that was resolved against a stand-in stays resolved.
fn stand_in(repo: &Repo, tree: Oid, parent: Oid) -> Result<Oid> {
    repo.write_unsigned_commit(tree, &[parent], "Stand in for a branch in a merge\n", repo.commit(parent)?.time)
}
