//! One writer for all threads of a process: whatever they have decided goes out in one push.
//!
//! Each thread reads and decides by itself, then queues its change. The first in the queue pushes its own and every
//! other that fits beside it. So a rule's refusal never reaches the queue, and if the remote refuses the push, its
//! changes are tried one by one: a refusal of one does not fail the rest.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Origin;
use super::push::{Decided, Delivery, Pushed, push};
use crate::base::{Kind, Oid, Result};
use crate::model::{Snapshot, Transaction};

/// How long a push waits for threads that are about to queue a change.
const GATHER: Duration = Duration::from_millis(150);
/// The least time from one push to the next while several threads write. A quick remote would else get each change alone.
const BUSY_SPACING: Duration = Duration::from_millis(100);
/// Keeps a push within what hosts and command lines allow.
const MAX_CHANGES: usize = 50;
/// How many of its own journal commits the writer remembers.
const REMEMBERED: usize = 32;

pub struct Writer {
    /// The least time between two pushes.
    interval: Duration,
    /// Set once the process has been told to wind down.
    stop: Arc<AtomicBool>,
    queue: Mutex<Queue>,
    changed: Condvar,
}

struct Queue {
    next_push: Instant,
    is_pushing: bool,
    /// False once the remote has said that it does not take any number of branches in one push.
    is_atomic: bool,
    /// How many threads are reading and deciding.
    deciding: usize,
    waiting: VecDeque<Queued>,
    results: HashMap<u64, Result<PushResult>>,
    tickets: u64,
    /// Our latest pushes to the journal, oldest first.
    journal: VecDeque<JournalPush>,
}

struct Queued {
    ticket: u64,
    change: Decided,
    may_share: bool,
}

struct JournalPush {
    old: Option<Oid>,
    new: Option<Oid>,
    files: Vec<String>,
}

/// What became of a change.
pub(super) enum PushResult {
    Pushed(Box<Pushed>),
    /// What it was decided on has moved, so nothing was sent.
    Outdated,
    /// It shared a push that could not be made. Only a push of its own can tell whether it is the cause.
    MustGoAlone,
}

/// A thread that is reading and deciding, which a push waits for briefly.
pub(super) struct Deciding<'a>(&'a Writer);

impl Drop for Deciding<'_> {
    fn drop(&mut self) {
        self.0.lock().deciding -= 1;
        self.0.changed.notify_all();
    }
}

/// Sends one change by itself, as a store with no writer does.
pub(super) fn push_alone(origin: &Origin, snapshot: &Snapshot, change: Decided) -> Result<PushResult> {
    let pushed = push(origin, snapshot, change.transaction.clone(), &[change])?.and_then(|mut shares| shares.pop());
    Ok(pushed.map_or(PushResult::Outdated, |pushed| PushResult::Pushed(Box::new(pushed))))
}

impl Writer {
    pub fn new(pushes_per_minute: Option<NonZeroU32>, stop: Arc<AtomicBool>) -> Self {
        let queue = Queue {
            next_push: Instant::now(),
            is_pushing: false,
            is_atomic: true,
            deciding: 0,
            waiting: VecDeque::new(),
            results: HashMap::new(),
            tickets: 0,
            journal: VecDeque::new(),
        };
        Self {
            interval: pushes_per_minute.map_or(Duration::ZERO, |rate| Duration::from_secs(60) / rate.get()),
            stop,
            queue: Mutex::new(queue),
            changed: Condvar::new(),
        }
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn begin_deciding(&self) -> Deciding<'_> {
        self.lock().deciding += 1;
        Deciding(self)
    }

    /// Queues `change` and waits until this thread or another has pushed it.
    /// Only changes to the plan's own repository `may_share`.
    pub(super) fn send(
        &self,
        deciding: Deciding<'_>,
        origin: &Origin,
        snapshot: &Snapshot,
        change: Decided,
        may_share: bool,
    ) -> Result<PushResult> {
        let gather_until = Instant::now() + GATHER;
        let ticket = self.lock().join(change, may_share);
        drop(deciding);
        let mut queue = self.lock();
        loop {
            if let Some(result) = queue.results.remove(&ticket) {
                return result;
            }
            let is_turn = !queue.is_pushing && queue.waiting.front().is_some_and(|first| first.ticket == ticket);
            let earliest = if queue.deciding > 0 { queue.next_push.max(gather_until) } else { queue.next_push };
            let pause = earliest.saturating_duration_since(Instant::now());
            queue = if !is_turn {
                self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner)
            } else if !pause.is_zero() {
                self.changed.wait_timeout(queue, pause).unwrap_or_else(PoisonError::into_inner).0
            } else {
                self.push_waiting(queue, origin, snapshot)
            };
        }
    }

    /// Pushes the first change with all that fit beside it, and leaves each its result.
    fn push_waiting<'a>(
        &'a self,
        mut queue: MutexGuard<'a, Queue>,
        origin: &Origin,
        snapshot: &Snapshot,
    ) -> MutexGuard<'a, Queue> {
        let (joined, batch) = queue.take_batch();
        let (tickets, changes): (Vec<u64>, Vec<Decided>) = batch.into_iter().map(|it| (it.ticket, it.change)).unzip();
        queue.is_pushing = true;
        drop(queue);
        let began = Instant::now();
        let result = push(origin, snapshot, joined.clone(), &changes);
        let mut queue = self.lock();
        queue.is_pushing = false;
        queue.is_atomic &= origin.is_atomic();
        queue.next_push = Instant::now() + self.interval;
        if tickets.len() + queue.waiting.len() + queue.deciding > 1 {
            queue.next_push = queue.next_push.max(began + BUSY_SPACING);
        }
        match result {
            Ok(Some(shares)) => {
                if matches!(shares[0].delivery, Delivery::Landed) {
                    queue.note_landed(&joined, &shares[0]);
                }
                let attempts = shares.into_iter().map(|share| Ok(PushResult::Pushed(Box::new(share))));
                queue.results.extend(tickets.into_iter().zip(attempts));
            }
            Ok(None) => queue.results.extend(tickets.into_iter().map(|ticket| (ticket, Ok(PushResult::Outdated)))),
            Err(error) if error.kind != Kind::Remote && tickets.len() > 1 => {
                queue.results.extend(tickets.into_iter().map(|ticket| (ticket, Ok(PushResult::MustGoAlone))));
            }
            Err(error) => queue.results.extend(tickets.into_iter().map(|ticket| (ticket, Err(error.clone())))),
        }
        self.changed.notify_all();
        queue
    }
}

impl Queue {
    fn join(&mut self, change: Decided, may_share: bool) -> u64 {
        self.tickets += 1;
        self.waiting.push_back(Queued { ticket: self.tickets, change, may_share });
        self.follow_journal();
        self.tickets
    }

    fn take_batch(&mut self) -> (Transaction, Vec<Queued>) {
        let first = self.waiting.pop_front().expect("the thread that pushes is the first in the queue");
        let mut joined = first.change.transaction.clone();
        let mut batch = vec![first];
        for next in std::mem::take(&mut self.waiting) {
            let may_join = self.is_atomic && batch[0].may_share && next.may_share && batch.len() < MAX_CHANGES;
            if may_join && joined.join(next.change.transaction.clone()) {
                batch.push(next);
            } else {
                self.waiting.push_back(next);
            }
        }
        (joined, batch)
    }

    /// Spares the waiting changes a push that they would lose to the one that has just landed.
    fn note_landed(&mut self, landed: &Transaction, pushed: &Pushed) {
        let updates = pushed.saved.intent.updates();
        if let Some(write) = &landed.journal {
            let new = updates.iter().find(|update| update.branch == write.branch).and_then(|update| update.new);
            self.journal.push_back(JournalPush {
                old: write.expect,
                new,
                files: write.files.keys().cloned().collect(),
            });
            self.journal.drain(..self.journal.len().saturating_sub(REMEMBERED));
        }
        self.follow_journal();
        self.turn_back(|transaction| {
            let records = transaction.records.iter().map(|write| (&write.branch, write.expect));
            let branches = transaction.branches.iter().map(|write| (&write.branch, write.expect));
            let mut expected = records.chain(branches);
            expected.any(|(branch, tip)| updates.iter().any(|update| update.branch == *branch && update.old == tip))
        });
    }

    /// Moves each waiting journal write past our own later pushes, where they changed other entries. That is the same
    /// as if it had shared them. One that they overtook is decided again.
    fn follow_journal(&mut self) {
        let writes = self.waiting.iter_mut().filter_map(|waiting| waiting.change.transaction.journal.as_mut());
        for write in writes {
            for pushed in &self.journal {
                if pushed.old == write.expect && pushed.files.iter().all(|file| !write.files.contains_key(file)) {
                    write.expect = pushed.new;
                }
            }
        }
        let replaced: Vec<Option<Oid>> = self.journal.iter().map(|pushed| pushed.old).collect();
        self.turn_back(|transaction| {
            transaction.journal.as_ref().is_some_and(|write| replaced.contains(&write.expect))
        });
    }

    fn turn_back(&mut self, is_outdated: impl Fn(&Transaction) -> bool) {
        self.waiting.retain(|waiting| {
            let is_outdated = is_outdated(&waiting.change.transaction);
            if is_outdated {
                self.results.insert(waiting.ticket, Ok(PushResult::Outdated));
            }
            !is_outdated
        });
    }
}
