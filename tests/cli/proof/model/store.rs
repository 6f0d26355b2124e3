//! A store in memory, with real compare-and-swap and no git. Every state that it has had can still be read.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use git_delivery::base::{Oid, Timestamp};
use git_delivery::model::journal::Journal;
use git_delivery::model::plan::{Graph, Plan, Policy, ledger};
use git_delivery::model::record::{Branch, JOURNAL_BRANCH, Stored};
use git_delivery::model::{Archived, Content, Observed, Parts, Records, Snapshot, Source, Transaction};

use crate::proof::POLICY;
use crate::proof::checker::{Evidence, Version};

pub const MAIN: &str = "main";
const ARCHIVE: &str = "delivery/archive";

#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    FailsVerify,
    /// It conflicts with any other head that does.
    EditsHotFile,
}

#[derive(Clone, Default)]
struct Commit {
    parent: Option<Oid>,
    flaw: Option<Flaw>,
    record: Option<Stored>,
    /// The journal's files, the ledger's, or by branch the archive's records.
    files: BTreeMap<String, Bytes>,
    /// The task and head of each merge in its history.
    merges: Vec<(String, Oid)>,
    /// The journal's lines in its history.
    events: Vec<Rc<str>>,
}

type Tips = BTreeMap<String, Oid>;

/// One branch, the tip that it must have, and the tip that it gets. A guard gets the tip that it has.
pub type Update = (String, Option<Oid>, Option<Oid>);

pub struct Store {
    graph: Arc<Graph>,
    policy: Arc<Policy>,
    commits: BTreeMap<Oid, Commit>,
    states: Vec<Rc<Tips>>,
    /// False breaks it, to show that the checker notices.
    compares: bool,
    histories: BTreeMap<String, Vec<Version>>,
    /// How many first claims have landed after their task was archived.
    pub void_claims: usize,
}

impl Store {
    pub fn new(graph: Graph, compares: bool) -> Self {
        let (graph, commits, histories) = (Arc::new(graph), BTreeMap::new(), BTreeMap::new());
        let policy = Arc::new(Policy::parse(POLICY.as_bytes()).unwrap());
        let mut store = Self { graph, policy, commits, states: Vec::new(), compares, histories, void_claims: 0 };
        let root = store.write(Commit::default());
        store.states.push(Rc::new([(MAIN.to_owned(), root)].into()));
        store
    }

    fn write(&mut self, commit: Commit) -> Oid {
        let id = format!("{:010x}{:030}", self.commits.len() + 1, 0).parse().unwrap();
        self.commits.insert(id, commit);
        id
    }

    fn child_of(&self, parent: Option<Oid>) -> Commit {
        Commit { parent, ..parent.map(|parent| self.commits[&parent].clone()).unwrap_or_default() }
    }

    pub fn work(&mut self, flaw: Option<Flaw>) -> Oid {
        self.write(Commit { flaw, ..Commit::default() })
    }

    pub fn flaw(&self, head: Oid) -> Option<Flaw> {
        self.commits[&head].flaw
    }

    /// `None` if it conflicts.
    pub fn merge_commit(&mut self, task: &str, onto: Oid, head: Oid) -> Option<Oid> {
        let edits_hot_file = |head: Oid| self.flaw(head) == Some(Flaw::EditsHotFile);
        if edits_hot_file(head) && self.heads_in(onto).into_iter().any(edits_hot_file) {
            return None;
        }
        let mut commit = self.child_of(Some(onto));
        commit.merges.push((task.to_owned(), head));
        Some(self.write(commit))
    }

    pub fn heads_in(&self, commit: Oid) -> Vec<Oid> {
        self.commits[&commit].merges.iter().map(|(_, head)| *head).collect()
    }

    pub fn code_of(&self, commit: Oid) -> String {
        self.heads_in(commit).iter().map(Oid::to_string).collect::<Vec<_>>().join(" ")
    }

    pub fn parent_of(&self, commit: Oid) -> Option<Oid> {
        self.commits[&commit].parent
    }

    pub fn descends(&self, tip: Oid, commit: Oid) -> bool {
        std::iter::successors(Some(tip), |child| self.commits[child].parent).any(|ancestor| ancestor == commit)
    }

    pub fn tips(&self) -> &Tips {
        self.states.last().unwrap()
    }

    /// Mostly the present. Else a state that is long gone, or a torn listing that mixes two.
    pub fn read(&self, now: Timestamp, rng: &mut Rng) -> Snapshot {
        let earlier = &self.states[self.states.len().saturating_sub(rng.usize(1..12))];
        let tips: Tips = match rng.u8(..10) {
            0 | 1 => Tips::clone(earlier),
            2 => {
                let either = |(branch, tip): (&String, &Oid)| {
                    Some((branch.clone(), if rng.bool() { *tip } else { *earlier.get(branch)? }))
                };
                self.tips().iter().filter_map(either).collect()
            }
            _ => self.tips().clone(),
        };
        let files = |branch: &str| tips.get(branch).map(|tip| self.commits[tip].files.clone()).unwrap_or_default();
        let ledger: Vec<_> = files(MAIN).into_iter().map(|(path, file)| (path, ledger::parse(&file))).collect();
        let ledger = ledger.iter().map(|(path, header)| (&path[ledger::DIR.len() + 1..], header));
        let observed = tips.iter().filter_map(|(branch, tip)| {
            Some(Observed::new(
                Branch::parse(branch)?.item()?,
                branch,
                Some(*tip),
                Ok(self.commits[tip].record.clone()?),
            ))
        });
        let journal = files(JOURNAL_BRANCH).into_iter().collect();
        let mut snapshot = Snapshot::new(Parts {
            now,
            source: Source {
                description: MAIN.into(),
                branch: MAIN.into(),
                commit: Some(tips[MAIN]),
                ..Source::default()
            },
            heads: tips.iter().map(|(branch, tip)| (branch.as_str(), *tip)).collect(),
            policy: self.policy.clone(),
            plan: Ok(Plan::new(self.graph.clone(), ledger).expect("the rules keep the ledger valid")),
            records: Records::new(observed.collect(), Vec::new()),
            journal: Ok(Journal::new(JOURNAL_BRANCH.into(), tips.get(JOURNAL_BRANCH).copied(), journal)),
            run: None,
        });
        let archived = files(ARCHIVE).into_iter().map(|(branch, file)| {
            let item = Branch::parse(&branch).and_then(Branch::item).unwrap();
            let archived = Some(Box::new(Archived { file: tips[ARCHIVE], commit: None, is_continued: false }));
            Observed { archived, ..Observed::new(item, &branch, None, Stored::parse(&file)) }
        });
        snapshot.add_archived(archived.collect());
        snapshot
    }

    /// Makes the commits of a transaction. Its records come first, and its guards last.
    pub fn build(&mut self, transaction: Transaction) -> Vec<Update> {
        let guards = transaction.guards();
        let mut updates = Vec::new();
        for write in transaction.records {
            let record = Stored::parse(write.record.to_file().as_bytes()).expect("the rules write valid records");
            let commit = self.write(Commit { record: Some(record), ..Commit::default() });
            updates.push((write.branch, write.expect, Some(commit)));
        }
        if let Some(write) = transaction.journal {
            let mut commit = self.child_of(write.expect);
            commit.events.extend(write.events.into_iter().map(|(_, line)| line.into()));
            for (path, file) in write.files {
                commit.files.remove(&path);
                commit.files.extend(file.map(|file| (path, file.into())));
            }
            updates.push((write.branch, write.expect, Some(self.write(commit))));
        }
        for write in transaction.branches {
            let on_top = write.commit.map(|new| {
                let mut commit = self.child_of(write.base);
                for (path, content) in new.files {
                    let file = match content {
                        Content::Ledger(entry) => {
                            entry.apply(&path, commit.files.get(&path).map(|file| &file[..])).unwrap()
                        }
                        Content::Bytes(record) => record.to_vec(),
                        Content::Removed => unreachable!("the rules remove no file"),
                    };
                    commit.files.insert(path, file.into());
                }
                self.write(commit)
            });
            updates.push((write.branch, write.expect, on_top.or(write.base)));
        }
        updates.extend(guards.into_iter().map(|guard| (guard.branch, Some(guard.tip), Some(guard.tip))));
        updates
    }

    /// What is left of a push once git has compared its guards, which it does only at the start. `None` if one fails.
    pub fn past_guards(&self, mut updates: Vec<Update>) -> Option<Vec<Update>> {
        let guards: Vec<Update> = updates.extract_if(.., |(_, old, new)| old == new).collect();
        let hold = guards.iter().all(|(branch, tip, _)| self.tips().get(branch) == tip.as_ref());
        (hold || !self.compares).then_some(updates)
    }

    pub fn is_archived(&self, branch: &str) -> bool {
        self.tips().get(ARCHIVE).is_some_and(|tip| self.commits[tip].files.contains_key(branch))
    }

    /// [`Store::push`] for one that has stalled past its guards. A claim that it starts on an archived task is void, and
    /// no part of that task's history. Whatever is written on top of it would be, and the checker would object.
    pub fn push_late(&mut self, updates: &[Update]) {
        let is_void = |(branch, old, _): &&Update| old.is_none() && self.is_archived(branch);
        let void: Vec<Oid> = updates.iter().filter(is_void).filter_map(|(.., new)| *new).collect();
        if self.push(updates) {
            self.void_claims += void.len();
            for history in self.histories.values_mut() {
                history.retain(|version| void.iter().all(|commit| commit.to_string() != version.commit));
            }
        }
    }

    /// All of `updates`, or none.
    pub fn push(&mut self, updates: &[Update]) -> bool {
        let mut tips = self.tips().clone();
        if self.compares && updates.iter().any(|(branch, old, _)| tips.get(branch) != old.as_ref()) {
            return false;
        }
        for (branch, _, new) in updates {
            tips.remove(branch);
            tips.extend(new.map(|new| (branch.clone(), new)));
            if let Some((commit, stored)) = new.and_then(|new| Some((new, self.commits[&new].record.as_ref()?))) {
                let record = serde_json::from_slice(&stored.json).unwrap();
                let version = Version { commit: commit.to_string(), record, follows_cut: false };
                self.histories.entry(stored.summary.id.to_string()).or_default().push(version);
            }
        }
        self.states.push(Rc::new(tips));
        true
    }

    /// The tasks that are in the ledger.
    pub fn finished(&self) -> impl Iterator<Item = String> + '_ {
        let task = |path: &String| path[ledger::DIR.len() + 1..].trim_end_matches(".md").to_owned();
        self.commits[&self.tips()[MAIN]].files.keys().map(task)
    }

    /// Without the workers' calls.
    pub fn evidence(&self) -> Evidence {
        let merges =
            self.commits[&self.tips()[MAIN]].merges.iter().map(|(task, head)| (task.clone(), head.to_string()));
        let (histories, ledger) = (self.histories.clone(), self.finished().collect());
        let events = self.child_of(self.tips().get(JOURNAL_BRANCH).copied()).events.iter().map(Rc::to_string).collect();
        let landed = self.states.iter().map(|tips| self.code_of(tips[MAIN])).filter(|code| !code.is_empty()).collect();
        Evidence { histories, merges: merges.collect(), ledger, events, landed, ..Evidence::default() }
    }
}
