//! How an operation writes shared state.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::{Cause, Error, Result, json};
use crate::land::settle::settle_merge;
use crate::model::plan::Key;
use crate::model::{Snapshot, Transaction};
use crate::store::{Committed, FirstLook, Store, Write};

/// Commits what `rule` decides. If that would change a claim whose merge is decided, the merge is finished or cancelled
/// first, and the rule is asked again.
pub fn commit<T: Serialize + DeserializeOwned>(
    store: &Store,
    mut write: Write<'_>,
    mut rule: impl FnMut(&Snapshot) -> Result<(Transaction, T)>,
) -> Result<Committed<T>> {
    loop {
        let again = write.again();
        match store.commit(std::mem::replace(&mut write, again), &mut rule) {
            Err(Error { cause: Some(Cause::MergePending { task }), .. }) => settle_merge(store, &Key::of(&task))?,
            result => return result,
        };
    }
}

/// As [`commit`], for a rule that needs slow work done first, or an effect outside the store: a fetch, a check of
/// commits, an upload, or a push to another repository.
///
/// `prepare` does that between writes, and gives the rule its facts. A lost race repeats only the rule. The rule returns
/// `None` where a later snapshot has outdated the facts, and only then does `prepare` run again. Neither runs if an
/// earlier process's push of the same request turns out to have landed.
pub fn prepare_and_commit<F, T: Serialize + DeserializeOwned>(
    store: &Store,
    mut write: Write<'_>,
    mut prepare: impl FnMut(&Snapshot) -> Result<F>,
    rule: impl Fn(&Snapshot, &F) -> Result<Option<(Transaction, T)>>,
) -> Result<Committed<T>> {
    let mut facts = None;
    loop {
        let again = write.again();
        let mut unprepared = None;
        let committed = commit(store, write, |snapshot| {
            if let Some(facts) = &facts
                && let Some((transaction, value)) = rule(snapshot, facts)?
            {
                return Ok((transaction, json::value(value)));
            }
            // An empty transaction ends the write at once.
            unprepared = Some(snapshot.clone());
            Ok((Transaction::default(), Value::Null))
        })?;
        let Some(snapshot) = unprepared else { return committed.typed() };
        facts = Some(prepare(&snapshot)?);
        write = again.starting(snapshot.into());
    }
}

impl Write<'_> {
    /// The same request, to begin with a fresh read.
    fn again(&self) -> Self {
        Self { request: self.request.clone(), view: self.view.clone(), start: FirstLook::Read, origin: self.origin }
    }
}
