//! The secrets that a task's earlier agents could see.
//!
//! The next fleet may have another environment, and would not know them for secrets in the work that it inherits. So a
//! trace of each is noted in the git folder of the task's worktree, and passed on to its next. The values are not.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::environment;
use super::secrets::identify;
use crate::base::Result;
use crate::exec::files;
use crate::git::Repo;
use crate::local::Binding;

const NOTE: &str = "delivery-earlier-secrets.json";

pub struct EarlierSecrets(BTreeSet<Trace>);

/// Enough to recognise a value in a text.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Trace {
    length: usize,
    /// Of its bytes. It is quick to compare at every position, which the fingerprint is not.
    sum: usize,
    fingerprint: String,
}

impl EarlierSecrets {
    pub fn noted_in(git_dirs: &[PathBuf]) -> Self {
        let read = |git_dir: &PathBuf| files::read_json::<Vec<Trace>>(&git_dir.join(NOTE)).ok().flatten();
        Self(git_dirs.iter().filter_map(read).flatten().collect())
    }

    fn of(worktree: &Repo) -> Self {
        Self::noted_in(&[worktree.git_dir().to_owned()])
    }

    pub fn note(&self, worktree: &Repo) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { files::write_json(&worktree.git_dir().join(NOTE), &self.0) }
    }

    /// Adds the secrets that this process knows to those of `repo`. Does nothing unless that is a task's worktree.
    pub fn note_present(repo: &Repo) -> Result<()> {
        let mut secrets = Self::of(repo);
        let count = secrets.0.len();
        secrets.0.extend(environment::values_to_refuse().iter().map(|value| Trace::of(value)));
        if secrets.0.len() == count || Binding::read(repo)?.is_none() { Ok(()) } else { secrets.note(repo) }
    }

    /// Those of `repo` that are none of the `known` values, which is usually none at all.
    pub(super) fn other_than(repo: &Repo, known: &[String]) -> Self {
        let mut secrets = Self::of(repo);
        for value in known {
            secrets.0.remove(&Trace::of(value));
        }
        secrets
    }

    /// The values of those that `text` holds. From now on they are screened everywhere.
    pub(super) fn recall_from(&self, text: &[u8]) -> Vec<String> {
        let found = self.0.iter().filter_map(|trace| trace.find_in(text));
        let values: Vec<String> = found.map(|value| String::from_utf8_lossy(value).into_owned()).collect();
        environment::learn(values.iter().cloned());
        values
    }
}

impl Trace {
    fn of(value: &str) -> Self {
        Self { length: value.len(), sum: value.bytes().map(usize::from).sum(), fingerprint: identify(value.as_bytes()) }
    }

    fn find_in<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let last = self.length.checked_sub(1)?;
        let mut sum: usize = text.get(..last)?.iter().copied().map(usize::from).sum();
        text.windows(self.length).find(|window| {
            sum += usize::from(window[last]);
            let is_match = sum == self.sum && identify(window) == self.fingerprint;
            sum -= usize::from(window[0]);
            is_match
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_finds_its_value_anywhere_and_nothing_that_only_has_the_same_sum() {
        let trace = Trace::of("q7Lm29xPz");
        for text in ["q7Lm29xPz", "q7Lm29xPz\n", "key = 'zPx92mL7q' or 'q7Lm29xPz'", "é=q7Lm29xPz"] {
            assert_eq!(trace.find_in(text.as_bytes()), Some(&b"q7Lm29xPz"[..]), "{text}");
        }
        for text in ["", "q7Lm29xP", "zPx92mL7q"] {
            assert_eq!(trace.find_in(text.as_bytes()), None, "{text}");
        }
    }
}
