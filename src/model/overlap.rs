//! Whether a task may write where others are writing.

use std::collections::BTreeSet;

use crate::model::plan::graph::WriteScope;
use crate::model::plan::ledger;

/// Write scopes, sorted by the part before their first wildcard, so that a question costs a few searches.
pub struct Scopes<'a> {
    by_stem: Vec<(&'a str, &'a WriteScope)>,
    stem_lengths: BTreeSet<usize>,
}

impl<'a> Scopes<'a> {
    pub fn new(writes: impl Iterator<Item = &'a WriteScope>) -> Self {
        // Every task has a ledger file of its own, however loosely its scope names it.
        let writes = writes.filter(|write| !ledger::contains(&write.glob));
        let mut by_stem: Vec<_> = writes.map(|write| (write.stem(), write)).collect();
        by_stem.sort_unstable_by_key(|&(stem, write)| (stem, &write.glob, write.repo));
        by_stem.dedup();
        Self { stem_lengths: by_stem.iter().map(|(stem, _)| stem.len()).collect(), by_stem }
    }

    pub fn overlap(&self, write: &WriteScope) -> bool {
        let stem = write.stem();
        let from = |start: &str| &self.by_stem[self.by_stem.partition_point(|(other, _)| *other < start)..];
        let inside = from(stem).iter().take_while(|(other, _)| other.starts_with(stem));
        let starts = self.stem_lengths.range(..stem.len()).filter_map(|&length| stem.get(..length));
        let around = starts.flat_map(|start| from(start).iter().take_while(move |(other, _)| *other == start));
        inside.chain(around).any(|(_, other)| may_meet(write, other))
    }
}

/// For two scopes, one of whose stems starts the other. Wildcards are taken to match anything.
fn may_meet(a: &WriteScope, b: &WriteScope) -> bool {
    let (outer, inner) = if a.stem().len() <= b.stem().len() { (a, b) } else { (b, a) };
    if a.repo.zip(b.repo).is_some_and(|(a, b)| a != b) {
        return false;
    }
    if outer.is_literal() {
        // It is that very file, or a folder above it.
        return outer.stem() == inner.stem() || inner.stem()[outer.stem().len()..].starts_with('/');
    }
    let (outer, inner) = (ending(outer), ending(inner));
    outer.ends_with(inner) || inner.ends_with(outer)
}

/// The part after the last wildcard. A folder has none.
fn ending(write: &WriteScope) -> &str {
    write.glob.rsplit(['*', '?', ']', '}', '>']).next().filter(|end| !end.ends_with('/')).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overlap(a: &str, b: &str) -> bool {
        let [a, b] = [a, b].map(|glob| WriteScope { repo: Some(0), glob: glob.into() });
        let both = [(&a, &b), (&b, &a)].map(|(held, asked)| Scopes::new([held].into_iter()).overlap(asked));
        assert_eq!(both[0], both[1]);
        both[0]
    }

    #[test]
    fn scopes_overlap_where_one_path_can_be_in_both() {
        for (a, b) in [("a.rs", "a.rs"), ("src/**", "src/a/b.rs"), ("src", "src/*.rs"), ("src/", "**/*.md")] {
            assert!(overlap(a, b), "{a} {b}");
        }
        for (a, b) in [("a.rs", "a.rs.bak"), ("src/a/**", "src/ab/**"), ("src/*.rs", "src/*.md"), ("*.rs", "é.md")] {
            assert!(!overlap(a, b), "{a} {b}");
        }
        assert!(!overlap("ledger/tasks/<key>.md", "ledger/tasks/a.md"));
    }

    #[test]
    fn only_a_scope_for_every_repository_crosses_repositories() {
        let [first, second, every] = [Some(0), Some(1), None].map(|repo| WriteScope { repo, glob: "a".into() });
        let held = Scopes::new([&first].into_iter());
        assert_eq!([held.overlap(&second), held.overlap(&every)], [false, true]);
    }
}
