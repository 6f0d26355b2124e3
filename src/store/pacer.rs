//! Keeps a process within a forge's limit on pushes, by sending what its threads have ready as one.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::base::Result;
use crate::git::{Payload, RefUpdate, Sent};

/// The limit is the remote's and so holds for the whole process, whichever thread or repository writes.
static PACER: OnceLock<Pacer> = OnceLock::new();

struct Pacer {
    interval: Duration,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    next_push: Instant,
    is_pushing: bool,
    waiting: Vec<Waiter>,
    results: HashMap<u64, Result<Sent>>,
    /// What the latest pushes moved. A writer that still expects an old tip can be told so without a push.
    moved: Vec<(PathBuf, RefUpdate)>,
    tickets: u64,
}

struct Waiter {
    ticket: u64,
    clone: PathBuf,
    updates: Vec<RefUpdate>,
    payload: Payload,
}

pub fn limit(per_minute: NonZeroU32) {
    let state = State {
        next_push: Instant::now(),
        is_pushing: false,
        waiting: Vec::new(),
        results: HashMap::new(),
        moved: Vec::new(),
        tickets: 0,
    };
    let _ = PACER.set(Pacer {
        interval: Duration::from_secs(60) / per_minute.get(),
        state: Mutex::new(state),
        changed: Condvar::new(),
    });
}

/// Calls `push` at once, or under a limit when the turn comes, with the updates of other threads in the same `clone` too.
pub(super) fn send(
    clone: &Path,
    updates: &[RefUpdate],
    payload: Payload,
    may_share: bool,
    push: impl Fn(&[RefUpdate], Payload) -> Result<Sent>,
) -> Result<Sent> {
    let Some(pacer) = PACER.get() else { return push(updates, payload) };
    let mut state = pacer.lock();
    state.tickets += 1;
    let ticket = state.tickets;
    state.waiting.push(Waiter { ticket, clone: clone.to_owned(), updates: updates.to_vec(), payload });
    loop {
        if let Some(result) = state.results.remove(&ticket) {
            return result;
        }
        let place = state.waiting.iter().position(|waiter| waiter.ticket == ticket);
        let is_outdated = |update: &RefUpdate| {
            state.moved.iter().any(|(at, moved)| {
                at == clone && moved.branch == update.branch && moved.old == update.old && moved.old.is_some()
            })
        };
        if let Some(place) = place.filter(|_| updates.iter().any(is_outdated)) {
            state.waiting.remove(place);
            pacer.changed.notify_all();
            return Ok(Sent::Rejected("another change came first".to_owned()));
        }
        let early = state.next_push.saturating_duration_since(Instant::now());
        if place != Some(0) || state.is_pushing || !early.is_zero() {
            state = pacer
                .changed
                .wait_timeout(state, if early.is_zero() { pacer.interval } else { early })
                .unwrap_or_else(PoisonError::into_inner)
                .0;
            continue;
        }
        let (tickets, batch, payload) = state.take_batch(may_share);
        state.is_pushing = true;
        drop(state);
        let result = push(&batch, payload);
        state = pacer.lock();
        (state.is_pushing, state.next_push) = (false, Instant::now() + pacer.interval);
        state.moved = batch
            .into_iter()
            .filter(|_| matches!(result, Ok(Sent::Landed)))
            .map(|update| (clone.to_owned(), update))
            .collect();
        state.results.extend(tickets.into_iter().map(|ticket| (ticket, result.clone())));
        pacer.changed.notify_all();
    }
}

impl Pacer {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// The first waiter, with each later one of its clone that moves other branches than those before it.
    fn take_batch(&mut self, may_share: bool) -> (Vec<u64>, Vec<RefUpdate>, Payload) {
        let first = self.waiting.remove(0);
        let (mut tickets, mut batch, mut payload) = (vec![first.ticket], first.updates, first.payload);
        self.waiting.retain(|waiter| {
            let is_apart = waiter.updates.iter().all(|update| batch.iter().all(|other| other.branch != update.branch));
            let joins = may_share && waiter.clone == first.clone && is_apart;
            if joins {
                tickets.push(waiter.ticket);
                batch.extend_from_slice(&waiter.updates);
                payload = if waiter.payload == Payload::Code { Payload::Code } else { payload };
            }
            !joins
        });
        (tickets, batch, payload)
    }
}
