//! Random workers with skewed clocks, who decide by the real rules and whose pushes and replies go astray.

use std::collections::BTreeSet;

use fastrand::Rng;
use git_delivery::base::{Result, Timestamp};
use git_delivery::model::claim::{self, Claim};
use git_delivery::model::hold::{self, Holder, Update};
use git_delivery::model::journal::review::{Basis, Verdict};
use git_delivery::model::overtaken_merge;
use git_delivery::model::plan::Graph;
use git_delivery::model::record::{Epoch, HandoffEdit, Record, State, Worker};
use git_delivery::model::reopen::{self, Reopen, Salvage};
use git_delivery::model::review::{self, Judgement};
use git_delivery::model::submit;
use git_delivery::model::{BranchWrite, Content, NewCommit, Snapshot, Transaction, archive};

use super::store::{self, Flaw, Store};
use super::trains::{self, Running};
use crate::proof::checker::{Answer, Call, Evidence, GRACE, Verb};
use crate::support::graph;

const TASKS: [&str; 10] = ["a", "b", "c", "i", "j", "d:a", "e:a,b", "f:c", "g:d,e", "h:f"];
const RESOURCE: &str = "RES-staging";
const WORKERS: usize = 5;

/// An epoch that a worker was given. It never forgets one, so it keeps trying those that it has lost.
#[derive(Clone)]
struct Belief {
    holder: Holder,
    /// By the true clock, when the worker's own says that its last acknowledged lease ends.
    until: i64,
}

pub struct World {
    pub rng: Rng,
    pub store: Store,
    pub now: i64,
    skews: [i64; WORKERS],
    beliefs: Vec<Belief>,
    /// Pushes that got no answer and are still on their way.
    in_flight: Vec<Vec<store::Update>>,
    /// First claims that are on their way for so long that their task can be finished and archived meanwhile.
    stalled: Vec<Vec<store::Update>>,
    pub calls: Vec<Call>,
    pub violations: Vec<String>,
    pub trains: Vec<Running>,
    pub longest_train: usize,
    /// The code that has passed `verify`, and the code on which it has failed by chance.
    pub verified: BTreeSet<String>,
    pub has_flaked: BTreeSet<String>,
}

impl World {
    /// No two clocks are further apart than `spread` seconds.
    pub fn new(seed: u64, spread: i64, compares: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let store = Store::new(Graph::parse("graph", graph(&TASKS).to_string().as_bytes()).unwrap(), compares);
        // The extremes are where a wrong comparison shows.
        let skews = [0, spread, rng.i64(0..=spread), spread, 0];
        let (beliefs, in_flight, calls, violations) = Default::default();
        let (trains, longest_train, verified, has_flaked) = Default::default();
        Self {
            rng,
            store,
            now: 1_900_000_000,
            skews,
            beliefs,
            in_flight,
            stalled: Vec::new(),
            calls,
            violations,
            trains,
            longest_train,
            verified,
            has_flaked,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.store.finished().count() == TASKS.len()
    }

    pub fn verdict(self) -> (Evidence, Vec<String>) {
        let evidence = Evidence { calls: self.calls, verified: self.verified, ..self.store.evidence() };
        let violations = [evidence.violations(), self.violations].concat();
        (evidence, violations)
    }

    /// One worker asks for one thing.
    pub fn step(&mut self) {
        self.now += self.rng.i64(0..GRACE / 8);
        if !self.in_flight.is_empty() && self.rng.u8(..4) == 0 {
            let late = self.in_flight.swap_remove(self.rng.usize(..self.in_flight.len()));
            self.store.push_late(&late);
        }
        if self.rng.u8(..8) == 0 {
            self.archive();
        }
        let finished: Vec<String> = self.store.finished().collect();
        let open: Vec<&str> =
            TASKS.iter().map(|spec| &spec[..1]).filter(|id| !finished.iter().any(|done| done == id)).collect();
        let task = self.rng.choice(open.iter().copied().take(5).collect::<Vec<_>>()).unwrap_or("a");
        // Mostly a claim that is good, so that plans get to their end.
        let is_good = |belief: &&Belief| belief.until > self.now && !finished.contains(&belief.holder.id);
        let any_will_do = self.rng.u8(..3) == 0;
        let recent: Vec<&Belief> =
            self.beliefs.iter().rev().take(8).filter(|belief| any_will_do || is_good(belief)).collect();
        let held = self.rng.choice(recent).map(|belief| belief.holder.clone());
        let submissions = self.calls.iter().rev().filter(|call| call.verb == Verb::Submit && call.is_done());
        let submissions: Vec<&Call> = submissions.take(if any_will_do { 0 } else { 3 }).collect();
        let submitted = self.rng.choice(submissions).map_or(task, |call| &call.item).to_owned();
        let worker: Worker = format!("w{}", self.rng.usize(..WORKERS)).parse().unwrap();
        match (self.rng.u8(..100), held) {
            (..16, Some(holder)) => self.update(&holder, None),
            (16..24, Some(holder)) => self.update(&holder, Some(State::Released)),
            (24..36, Some(holder)) if holder.id != RESOURCE => self.submit(&holder),
            (36..38, Some(holder)) => self.reopen(&holder.id, Some(holder.epoch)),
            (38..40, _) => self.reopen(task, None),
            (40..64, _) => self.review(&submitted),
            (64..76, _) => self.drive_a_train(worker, &submitted),
            _ => self.claim(&worker, task),
        }
    }

    /// Archives what is due. The claims that have stalled then land, where their task's branch has gone.
    fn archive(&mut self) {
        let snapshot = self.store.read(Timestamp(self.now), &mut self.rng);
        let due = archive::due(&snapshot);
        if due.is_empty() {
            return;
        }
        let finished = due.iter().filter(|claim| !claim.is_void());
        let files = finished
            .map(|claim| (claim.branch.to_string(), Content::Bytes(claim.stored().unwrap().json.to_vec().into())));
        let commit = NewCommit { message: String::new(), files: files.collect() };
        let updates = self.store.build(archive::transaction(&snapshot, &due, commit));
        self.push(updates);
        let overtaken: Vec<_> = self.stalled.extract_if(.., |push| self.store.is_archived(&push[0].0)).collect();
        overtaken.iter().for_each(|late| self.store.push_late(late));
    }

    fn skew(&self, worker: &str) -> i64 {
        worker.strip_prefix('w').and_then(|index| index.parse().ok()).map_or(0, |index: usize| self.skews[index])
    }

    /// A call with a token of its own, and the edit that writes the token.
    fn writing(&self, worker: &Worker, verb: Verb, item: &str) -> (Call, HandoffEdit) {
        let token = self.calls.len().to_string();
        let edit = HandoffEdit { done: vec![token.clone()], ..HandoffEdit::default() };
        (Call { token: Some(token), ..Call::new(worker.as_str(), verb, item) }, edit)
    }

    /// Asks `rule` until it refuses or its push has an outcome. Gives the records if they were acknowledged.
    fn commit(
        &mut self,
        mut call: Call,
        mut rule: impl FnMut(&Snapshot, &mut Call) -> Result<Transaction>,
    ) -> Vec<Record> {
        let (mut answer, mut acknowledged) = (Answer::Refused, Vec::new());
        for _ in 0..4 {
            let snapshot = self.store.read(Timestamp(self.now + self.skew(&call.worker)), &mut self.rng);
            let Ok(transaction) = rule(&snapshot, &mut call) else { break };
            if let Some(task) = overtaken_merge(&snapshot, &transaction) {
                let updates = trains::settlement(&snapshot, &mut self.store, task.as_str())
                    .map(|step| self.store.build(trains::transaction_of(step)));
                self.store.push(&updates.unwrap_or_default());
                continue;
            }
            let records: Vec<Record> = transaction.records.iter().map(|write| write.record.clone()).collect();
            let updates = self.store.build(transaction);
            let commit = updates.first().and_then(|(.., new)| new.map(|commit| commit.to_string()));
            let Some(given) = self.push(updates) else { continue };
            answer = given;
            if answer == Answer::Done {
                call.commit = commit;
                call.epoch = records.first().map(|record| record.epoch.get());
                acknowledged = records;
            }
            break;
        }
        call.answers.push(answer);
        self.calls.push(call);
        acknowledged
    }

    /// A push that may be lost, be late or lose its reply. `None` if it was turned down.
    pub fn push(&mut self, updates: Vec<store::Update>) -> Option<Answer> {
        let updates = self.store.past_guards(updates)?;
        let is_first_claim = matches!(&updates[..], [(branch, None, _)] if branch.starts_with("claims/"));
        match self.rng.u8(..16) {
            0..4 if is_first_claim => self.stalled.push(updates),
            0 => {}
            1 => self.in_flight.push(updates),
            2 => drop(self.store.push(&updates)),
            _ => return self.store.push(&updates).then_some(Answer::Done),
        }
        Some(Answer::InDoubt)
    }

    /// Notes an acknowledged lease. Nobody else may still be working under one for the same item.
    fn believe(&mut self, record: &Record) {
        let holder = Holder { id: record.id.clone(), worker: record.claimant.clone(), epoch: record.epoch };
        let until = record.lease_until.map_or(0, |until| until.0 - self.skew(record.claimant.as_str()));
        self.beliefs.retain(|belief| belief.holder != holder);
        let is_rival = |belief: &&Belief| belief.holder.id == holder.id && belief.until.min(until) > self.now;
        let rivals = self.beliefs.iter().filter(is_rival);
        self.violations.extend(rivals.map(|rival| format!("two at work: {:?} and {holder:?}", rival.holder)));
        self.beliefs.push(Belief { holder, until });
    }

    /// A worker stops before it asks to let go, and a person stops it before an eviction.
    fn stop(&mut self, id: &str, epoch: Epoch) {
        let is_it = |belief: &&mut Belief| belief.holder.id == id && belief.holder.epoch == epoch;
        self.beliefs.iter_mut().filter(is_it).for_each(|belief| belief.until = 0);
    }

    /// As [`World::believe`], unless a request that may end the epoch is still on its way.
    fn renewed(&mut self, holder: &Holder, records: &[Record]) {
        let is_stopped = self.beliefs.iter().any(|belief| belief.holder == *holder && belief.until == 0);
        records.iter().filter(|_| !is_stopped).for_each(|record| self.believe(record));
    }

    fn claim(&mut self, worker: &Worker, task: &str) {
        let (call, handoff) = self.writing(worker, Verb::Claim, task);
        let request = Claim {
            names: [task].into_iter().chain((self.rng.u8(..4) == 0).then_some(RESOURCE)).map(str::to_owned).collect(),
            task: Some(task.to_owned()),
            takeover: self.rng.bool().then(|| "silent".to_owned()),
            handoff,
            ..Claim::new(task, worker)
        };
        for record in self.commit(call, |snapshot, _| claim::claim(snapshot, &request)) {
            self.believe(&record);
            let mut needs = TASKS
                .iter()
                .filter_map(|spec| spec.strip_prefix(task)?.strip_prefix(':'))
                .flat_map(|ids| ids.split(','));
            if !needs.all(|need| self.store.finished().any(|done| done == need)) {
                self.violations.push(format!("claimed before its prerequisites: {task}"));
            }
        }
    }

    fn update(&mut self, holder: &Holder, state: Option<State>) {
        let (call, handoff) =
            self.writing(&holder.worker, if state.is_some() { Verb::Release } else { Verb::Update }, &holder.id);
        let mut call = Call { epoch: Some(holder.epoch.get()), ..call };
        let mut request = Update { state, hours: None, handoff };
        if state.is_some() {
            self.stop(&holder.id, holder.epoch);
        } else if self.rng.bool() {
            // A plain renewal, which may pass a pending merge.
            (call.token, request.handoff) = (None, HandoffEdit::default());
        }
        let records = self.commit(call, |snapshot, _| hold::update(snapshot, holder, &request));
        self.renewed(holder, &records);
    }

    fn submit(&mut self, holder: &Holder) {
        let (call, handoff) = self.writing(&holder.worker, Verb::Submit, &holder.id);
        let head = self.store.work([Flaw::FailsVerify, Flaw::EditsHotFile].get(self.rng.usize(..6)).copied());
        let call = Call { epoch: Some(holder.epoch.get()), head: Some(head.to_string()), ..call };
        let branch = format!("task/{}", holder.id);
        let records = self.commit(call, |snapshot, _| {
            let mut transaction = submit::submit(snapshot, holder, head, &handoff)?;
            transaction.branches.push(BranchWrite::moving(&branch, snapshot.heads.get(&branch), Some(head)));
            Ok(transaction)
        });
        self.renewed(holder, &records);
    }

    fn reopen(&mut self, id: &str, evict: Option<Epoch>) {
        let request = Reopen { name: id.to_owned(), by: "person".parse().unwrap(), reason: "model".to_owned(), evict };
        // With no epoch named, it still turns out the holder of a parked task.
        let mut ended = Vec::new();
        self.commit(Call::new("person", Verb::Reopen, id), |snapshot, _| {
            reopen::reopen(snapshot, &request, &Salvage::default())
                .inspect(|transaction| ended.push(transaction.records[0].record.epoch))
        });
        ended.into_iter().for_each(|epoch| self.stop(id, epoch));
    }

    fn review(&mut self, id: &str) {
        let approves = self.rng.u8(..3) > 0;
        let (verb, verdict) =
            if approves { (Verb::Approve, Verdict::Approved) } else { (Verb::Other, Verdict::Changes) };
        let mut seen = None;
        self.commit(Call::new("reviewer", verb, id), |snapshot, call| {
            let task = snapshot.plan()?.graph.resolve(id)?;
            let head = *seen.get_or_insert(review::under_review(snapshot, task)?.1);
            call.head = Some(head.to_string());
            let findings = if approves { Vec::new() } else { vec![format!("a fault in {head}")] };
            let judgement = Judgement {
                reviewer: "reviewer".parse().unwrap(),
                verdict,
                basis: Basis::Independent,
                head,
                premise: review::Premise::of(snapshot.asked(task)),
                findings,
            };
            review::review(snapshot, task, &judgement).map(|(transaction, _)| transaction)
        });
    }
}
