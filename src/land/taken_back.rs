//! Work of a run that the default branch has had, as by a squash, and has taken out again.
//!
//! Git compares two tips with the commit at which they parted, and looks at nothing in between. So a merge brings such
//! work back without a word. That is right if somebody only tried it, and wrong if they removed it for good, and only a
//! person knows which.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::base::{Oid, Result};
use crate::git::Repo;
use crate::model::plan::ledger;

/// The files in which `default` once had all the changes of `base`, and which merging the two would now change there.
pub fn files(repo: &Repo, base: Oid, default: Oid) -> Result<Vec<String>> {
    let copied = copied_and_changed_since(repo, base, default)?;
    if copied.is_empty() {
        return Ok(Vec::new());
    }
    let merged = repo.merge_trees(default, base)?;
    let mut changed = repo.changed_paths(default, merged.tree)?;
    changed.retain(|path| copied.contains(path) && !merged.conflicts.contains(path));
    Ok(changed)
}

fn copied_and_changed_since(repo: &Repo, base: Oid, default: Oid) -> Result<BTreeSet<String>> {
    let mut copied = BTreeSet::new();
    let Some(fork) = repo.merge_base(base, default).filter(|fork| ![base, default].contains(fork)) else {
        return Ok(copied);
    };
    let own: HashSet<String> = repo.changed_paths(fork, base)?.into_iter().collect();
    let mut history = repo.first_parent_changes(fork, default)?;
    history.iter_mut().for_each(|(_, paths)| paths.retain(|path| own.contains(path) && !ledger::contains(path)));
    let last_change: HashMap<&String, Oid> =
        history.iter().flat_map(|(commit, paths)| paths.iter().map(|path| (path, *commit))).collect();

    for (commit, paths) in &history {
        let candidates: Vec<&String> =
            paths.iter().filter(|path| last_change[path] != *commit && !copied.contains(*path)).collect();
        if candidates.is_empty() {
            continue;
        }
        let merged = repo.merge_trees(base, *commit)?;
        let lacking: HashSet<String> = repo.changed_paths(*commit, merged.tree)?.into_iter().collect();
        for path in candidates.into_iter().filter(|path| !lacking.contains(*path) && !merged.conflicts.contains(path)) {
            // If the commit renames the file, the base's changes have only moved to the new name.
            let has_it = |tip: Oid| repo.entry(tip, path, |_| Ok(())).map(|entry| entry.is_some());
            if has_it(base)? == has_it(*commit)? {
                copied.insert(path.clone());
            }
        }
    }
    Ok(copied)
}
