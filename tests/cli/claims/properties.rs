//! Seeded checks on random input.

use std::sync::Arc;

use fastrand::Rng;
use git_delivery::LocalPlan;
use git_delivery::base::json;
use git_delivery::model::offer::{Wanted, offer};
use git_delivery::model::plan::edit::{Document, TaskEdit};
use git_delivery::model::plan::{Graph, Plan, Policy, ledger};
use git_delivery::model::record::Stored;
use serde_json::{Value, json};

fn seeds(count: u64) -> impl Iterator<Item = (u64, Rng)> {
    (0..count).map(|seed| (seed, Rng::with_seed(seed)))
}

/// A task as the contract words it.
struct Model {
    /// Each with whether it is a `release` edge.
    start: Vec<(usize, bool)>,
    complete: Vec<usize>,
    sort: &'static str,
    status: Option<&'static str>,
}

impl Model {
    fn random(random: &mut Rng, own: usize, count: usize) -> Self {
        let mut some = |earlier: u32, later: u32| -> Vec<usize> {
            (0..count)
                .filter(|&other| other != own && random.u32(..100) < if other < own { earlier } else { later })
                .collect()
        };
        let (start, complete) = (some(25, 1), some(4, 6));
        let statuses = [
            None,
            None,
            None,
            None,
            Some("delivered"),
            Some("delivered"),
            Some("complete"),
            Some("inherited"),
            Some("superseded"),
        ];
        let sort =
            random.choice(["work", "work", "work", "work", "work", "group", "accepted", "out", "backlog"]).unwrap();
        Self {
            start: start.into_iter().map(|other| (other, random.u8(..4) == 0)).collect(),
            complete,
            sort,
            status: random.choice(statuses).unwrap().filter(|_| sort != "group"),
        }
    }

    fn to_json(&self, own: usize) -> Value {
        let edge = |&(other, release): &(usize, bool)| json!({"task": format!("T{other}"), "type": if release { "release" } else { "design" }});
        json!({
            "id": format!("T{own}"),
            "title": "A task",
            "start": self.start.iter().map(edge).collect::<Vec<_>>(),
            "complete": self.complete.iter().map(|other| format!("t{other}")).collect::<Vec<_>>(),
            "kind": self.sort,
            "baseline": {"state": self.sort},
            "outOfScope": (self.sort == "out").then(|| json!({})),
            "stage": (self.sort == "backlog").then_some("backlog"),
        })
    }

    fn may_start(&self, reached: impl Fn(usize, bool) -> bool) -> bool {
        self.start.iter().all(|&(other, complete)| reached(other, complete))
    }

    fn may_complete(&self, reached: impl Fn(usize, bool) -> bool) -> bool {
        self.complete.iter().all(|&other| reached(other, true))
    }
}

/// Whether the ledger makes `task` complete, or with `complete` false delivered.
fn has_reached(tasks: &[Model], task: usize, complete: bool) -> bool {
    let (task, reached) = (&tasks[task], |other, complete| has_reached(tasks, other, complete));
    match task.status {
        Some("complete" | "inherited") => true,
        Some("delivered") => !complete,
        _ => task.sort == "group" && task.may_start(reached) && task.may_complete(reached),
    }
}

/// Does whatever can be done, round after round, and sees whether everything gets done.
fn can_be_finished(tasks: &[Model]) -> bool {
    let mut done = vec![[false; 2]; tasks.len()];
    for index in (0..tasks.len()).cycle().take(2 * tasks.len() * tasks.len()) {
        let (task, reached) = (&tasks[index], |other: usize, complete| done[other][usize::from(complete)]);
        let (starts, completes) = (task.may_start(reached), task.may_complete(reached));
        done[index] = [starts && (completes || task.sort != "group"), starts && completes];
    }
    done.iter().all(|[_, complete]| *complete)
}

#[test]
fn readiness_agrees_with_a_naive_model() {
    let (mut deadlocks, mut bad_ledgers, mut starts, mut follow_ups) = (0, 0, 0, 0);
    for (seed, mut random) in seeds(1500) {
        let count = random.usize(1..10);
        let tasks: Vec<Model> = (0..count).map(|own| Model::random(&mut random, own, count)).collect();
        let text = json!({"tasks": (0..count).map(|own| tasks[own].to_json(own)).collect::<Vec<_>>()}).to_string();
        let graph = Graph::parse("graph", text.as_bytes());
        assert_eq!(graph.is_ok(), can_be_finished(&tasks), "seed {seed}");
        let Ok(graph) = graph.inspect_err(|_| deadlocks += 1) else { continue };

        let file = |own: usize| {
            let text = format!("---\ntask: T{own}\nstatus: {}\n---\n", tasks[own].status?);
            Some((format!("t{own}.md"), ledger::parse(text.as_bytes())))
        };
        let files: Vec<_> = (0..count).filter_map(file).collect();
        let plan = Plan::new(Arc::new(graph), files.iter().map(|(name, header)| (name.as_str(), header)));
        let reached = |other, complete| has_reached(&tasks, other, complete);
        let is_valid = tasks.iter().all(|task| task.status != Some("complete") || task.may_complete(reached));
        assert_eq!(plan.is_ok(), is_valid, "seed {seed}");
        let Ok(plan) = plan.inspect_err(|_| bad_ledgers += 1) else { continue };

        let opening = |own: usize| match (&tasks[own], tasks[own].status, tasks[own].sort) {
            (task, None, "work") if task.may_start(reached) => Some((own, false)),
            (task, Some("delivered"), "work" | "backlog") if task.may_complete(reached) => Some((own, true)),
            _ => None,
        };
        let snapshot = LocalPlan { plan, policy: Policy::default(), graph_text: text }.snapshot();
        let openings = offer(&snapshot, &Wanted::default()).unwrap();
        let mut found: Vec<_> = openings.iter().map(|opening| (opening.task.index(), opening.is_follow_up())).collect();
        found.sort_unstable();
        assert_eq!(found, (0..count).filter_map(opening).collect::<Vec<_>>(), "seed {seed}");
        found.iter().for_each(|(_, follow_up)| *if *follow_up { &mut follow_ups } else { &mut starts } += 1);
    }
    assert!([deadlocks, bad_ledgers, starts, follow_ups].iter().all(|cases| *cases > 30), "too few of a kind of case");
}

fn random_text(random: &mut Rng) -> String {
    let parts =
        ["a", "B", " ", "\"", "\\", ",", ": ", "é", "🦀", "\n", "\r\n", "---", "status: x", "```", "{", "]", "#"];
    (0..random.usize(..8)).map(|_| random.choice(parts).unwrap()).collect()
}

fn random_value(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => json!(random.choice([Some(true), Some(false), None]).unwrap()),
        1 => json!(random.i64(..)),
        2 => json!(f64::from(random.i16(..)) / 4.0),
        3 => json!(random_text(random)),
        4 | 5 => (0..random.usize(..4)).map(|_| random_value(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (random_text(random), random_value(random, depth - 1))).collect(),
    }
}

/// Replaces, removes or adds one part, at any depth.
fn change(random: &mut Rng, value: &mut Value) {
    let (fresh, choice) = (random_value(random, 2), random.u8(..8));
    match value {
        Value::Array(items) if !items.is_empty() && choice > 0 => match (random.usize(..items.len()), choice) {
            (at, 1) => drop(items.remove(at)),
            (at, 2) => items.insert(at, fresh),
            (at, _) => change(random, &mut items[at]),
        },
        Value::Object(fields) if !fields.is_empty() && choice > 0 => {
            match (random.choice(fields.keys()).unwrap().clone(), choice) {
                (key, 1) => drop(fields.shift_remove(&key)),
                (key, 2) => drop(fields.insert(key + "+", fresh)),
                (key, _) => change(random, &mut fields[&key]),
            }
        }
        _ => *value = fresh,
    }
}

fn random_layout(random: &mut Rng, value: &Value) -> String {
    match random.u8(..4) {
        0 => value.to_string(),
        1 => format!("{value:#}\n"),
        2 => format!("{value:#}\n").replace("\n  ", "\r\n\t"),
        _ => format!("\n {value:#} ").replace(",\n", "\n\n ,"),
    }
}

/// Cuts, repeats or overwrites a few bytes.
fn damaged(random: &mut Rng, text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let range = start..bytes.len().min(start + random.usize(..12));
        let choices =
            [Vec::new(), bytes[range.clone()].repeat(2), vec![random.u8(..)], random_text(random).into_bytes()];
        bytes.splice(range, random.choice(choices).unwrap());
    }
    bytes
}

/// `value` with one part changed, and `value` with damaged text.
fn broken_forms(random: &mut Rng, value: &Value) -> [Vec<u8>; 2] {
    let mut changed = value.clone();
    change(random, &mut changed);
    [changed.to_string().into_bytes(), damaged(random, &format!("{value:#}"))]
}

#[test]
fn a_patched_text_holds_the_new_value() {
    for (seed, mut random) in seeds(3000) {
        let old = random_value(&mut random, 4);
        let (text, mut new) = (random_layout(&mut random, &old), old.clone());
        assert_eq!(String::from_utf8(json::patch(&text, &old)).unwrap(), text, "seed {seed}");
        (0..random.usize(1..4)).for_each(|_| change(&mut random, &mut new));
        assert_eq!(json::parse(&String::from_utf8(json::patch(&text, &new)).unwrap()).ok(), Some(new), "seed {seed}");
    }
}

fn finished(document: &Document<'_>) -> Vec<u8> {
    let mut file = Vec::new();
    document.finish(&mut |part| file.extend_from_slice(part));
    file
}

#[test]
fn a_graph_keeps_unknown_fields_through_an_edit_and_no_damage_panics() {
    for (seed, mut random) in seeds(400) {
        let mut graph = json!({
            "x": random_value(&mut random, 3),
            "repositories": [{"id": "App", "adoptionTask": "ADOPT.01"}],
            "lanes": [{"id": "normal", "prefix": "N"}],
            "sharedResources": [{"id": "RES-db"}],
            "tasks": [
                {"id": "ADOPT.01", "title": "t", "kind": "adoption", "x": random_value(&mut random, 3)},
                {"id": "B", "title": "t", "start": [{"type": "design", "task": "ADOPT.01"}], "writes": ["App:a (b)"],
                 "shared": [{"resource": "RES-db", "mode": "read"}]},
            ],
            "adoptionSlices": [{"id": "S", "repo": "App", "lane": "normal", "adoptionTask": "ADOPT.01"}],
        });
        let edit = TaskEdit { append: vec![("labels", "new".to_owned())], ..TaskEdit::default() };
        for bytes in broken_forms(&mut random, &graph) {
            assert!(Graph::parse("graph", &bytes).err().is_none_or(|problems| !problems.is_empty()), "seed {seed}");
            if let Ok(mut document) = Document::parse("graph", &bytes) {
                let rename = TaskEdit { id: "NEW".parse().ok(), parent: Some(Some("B".to_owned())), ..edit.clone() };
                let _ = (document.add(&edit, &[]), document.edit("ADOPT.01", &rename));
                assert!(Document::parse("graph", &finished(&document)).is_ok(), "seed {seed}");
            }
        }
        let text = random_layout(&mut random, &graph);
        let mut document = Document::parse("graph", text.as_bytes()).unwrap();
        document.edit("ADOPT.01", &edit).unwrap();
        let edited = finished(&document);
        graph["tasks"][0]["labels"] = json!(["new"]);
        assert!(Graph::parse("graph", &edited).is_ok(), "seed {seed}");
        assert_eq!(serde_json::from_slice::<Value>(&edited).unwrap(), graph, "seed {seed}");
    }
}

#[test]
fn a_ledger_file_keeps_its_text_through_a_follow_up_and_no_damage_panics() {
    for (seed, mut random) in seeds(3000) {
        let first = ledger::write(
            None,
            &[("task", "A".into()), ("x", random_text(&mut random)), ("status", "delivered".into())],
            &random_text(&mut random),
        );
        let first = first.unwrap();
        assert_eq!(ledger::parse(first.as_bytes()).unwrap().status, ledger::Status::Delivered, "seed {seed}");
        let complete = [("status", "complete".to_owned())];
        let second = ledger::write(Some(first.as_bytes()), &complete, &random_text(&mut random)).unwrap();
        assert!(second.starts_with(&first.replacen("delivered", "complete", 1)), "seed {seed}");
        assert_eq!(ledger::parse(second.as_bytes()).unwrap().status, ledger::Status::Complete, "seed {seed}");

        let bytes = damaged(&mut random, &second);
        assert!(ledger::parse(&bytes).is_err() || ledger::write(Some(&bytes), &complete, "").is_ok(), "seed {seed}");
    }
}

#[test]
fn a_record_keeps_unknown_keys_through_a_write_and_no_damage_panics() {
    for (seed, mut random) in seeds(1500) {
        let record = json!({
            "schema": 1, "kind": "task", "id": "A", "claimant": "alice", "epoch": 3, "state": "claimed",
            "claimedAt": super::NOON, "updatedAt": super::NOON, "leaseUntil": super::NOON,
            "x": random_value(&mut random, 3),
            "handoff": {"note": random_text(&mut random), "x": random_value(&mut random, 3)},
        });
        let rewrite = |stored: Stored| Stored::parse(stored.record().to_file().as_bytes()).unwrap();
        let written = json::value(rewrite(Stored::parse(random_layout(&mut random, &record).as_bytes()).unwrap()));
        for pointer in ["/x", "/handoff/x", "/handoff/note", "/epoch", "/leaseUntil"] {
            assert_eq!(written.pointer(pointer), record.pointer(pointer), "seed {seed}");
        }
        for stored in broken_forms(&mut random, &record).iter().filter_map(|bytes| Stored::parse(bytes).ok()) {
            assert_eq!(rewrite(stored.clone()).record(), stored.record(), "seed {seed}");
        }
    }
}
