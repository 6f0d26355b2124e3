//! Finished records leave their branches, and nothing that they stood for is lost.

use serde_json::{Value, json};

use super::{append, before_the_write, column, project, ready, stored, words, write_ledger};
use crate::support::{Dir, TRANSPORTS, Transport, World};
use crate::task::{approve, plain, start, submitted};

const FINISH_A: &str =
    "git delivery claim A --worker alice && git delivery close A --worker alice --epoch 1 --reason Done";

fn finish(dir: &Dir, id: &str) {
    let epoch = dir.json(&["claim", id, "--worker", "alice"])["record"]["epoch"].to_string();
    dir.json(&["close", id, "--worker", "alice", "--epoch", &epoch, "--reason", "Done"]);
}

fn take_back(app: &Dir, key: &str) {
    if app.remote_url().is_some() {
        app.git(&["pull", "-q", "origin", "main"]);
    }
    app.git(&["rm", "-q", &format!("ledger/tasks/{key}.md")]);
    app.publish("Take it back");
}

fn epochs(dir: &Dir, id: &str) -> Value {
    dir.json(&["show", id])["history"].as_array().unwrap().iter().map(|entry| entry["epoch"].clone()).collect()
}

#[test]
fn a_record_reads_the_same_from_the_archive_in_any_clone() {
    for transport in TRANSPORTS {
        let (world, app) = project(transport, &["A", "B:A"]);
        let witness = world.peer(&app, "witness");
        app.json(&words("claim A --worker alice"));
        app.json(&words("release A --worker alice --epoch 1 --note Paused"));
        write_ledger(&app, "A", "complete").publish("Finish A by hand");
        let read = |dir: &Dir| [dir.json(&["show", "A"]), dir.json(&["log", "A"]), dir.json(&["log"])];
        let before = read(&witness);

        app.run(&["doctor"]).says("1 finished record can be archived");
        app.run(&["doctor", "--fix"]).code(0);
        assert_eq!(world.branches(), "delivery/archive main");
        for dir in [&app, &witness, &world.peer(&app, "newcomer")] {
            assert_eq!(read(dir), before, "{transport:?}");
            assert_eq!(dir.json(&["status"])["records"], json!([]));
        }
        witness.run(&words("renew A --worker alice --epoch 1")).code(2).says("does not hold A");
        assert_eq!(witness.json(&words("claim B --worker bob"))["record"]["epoch"], 1);
    }
}

#[test]
fn a_held_record_stays_though_the_ledger_has_closed_its_task() {
    let (world, app) = project(Transport::Path, &["A"]);
    app.json(&words("claim A --worker alice"));
    write_ledger(&app, "A", "complete").publish("Finish A by hand");
    app.json(&["heartbeat"]);
    assert_eq!(stored(&world, "claims/a")["state"], "claimed");
    app.json(&words("update A --worker alice --epoch 1 --state complete"));
    app.json(&["heartbeat"]);
    assert_eq!(world.branches(), "delivery/archive delivery/journal main");
}

#[test]
fn a_reopened_task_goes_on_above_its_archived_epoch() {
    for transport in [Transport::Embedded, Transport::Daemon] {
        let (world, app) = project(transport, &["A"]);
        finish(&app, "A");
        take_back(&app, "a");
        let second = world.peer(&app, "second");
        for dir in [&app, &second] {
            assert_eq!(ready(dir), "");
            dir.run(&words("claim A --worker bob")).code(2);
            assert_eq!(column(&dir.json(&["status"])["records"], "stage"), ["unrecorded"]);
        }
        second.json(&words("reopen A --reason Again"));
        finish(&second, "A");
        assert_eq!(world.store().rev("claims/a"), None);
        take_back(&app, "a");
        app.json(&words("reopen A --reason Again"));
        assert_eq!(app.json(&words("claim A --worker bob"))["record"]["epoch"], 3);
        assert_eq!(epochs(&app, "A"), json!([3, 2, 2, 2, 1, 1, 1]));

        // The archive explains the loss of the first two epochs, and not of the third.
        world.store().git(&["update-ref", "-d", "refs/heads/claims/a"]);
        app.run(&words("claim A --worker carol")).says("was deleted");
        assert_eq!(app.json(&words("reopen A --reason Deleted"))["record"]["epoch"], 4);
    }
}

#[test]
fn a_first_claim_that_is_overtaken_by_the_archive_is_refused() {
    for (transport, has_archive) in [(Transport::Embedded, true), (Transport::Path, false), (Transport::Daemon, true)] {
        let (world, app) = project(transport, &["A", "B"]);
        if has_archive {
            finish(&app, "B");
        }
        let late = world.peer(&app, "late");
        let script = format!("cd '{}' && {FINISH_A}", app.path.display());
        before_the_write(&world, &late, &script).run(&words("claim A --worker bob")).code(2);
        assert_eq!(world.branches(), "delivery/archive main", "{transport:?}");
    }
}

#[test]
fn a_first_claim_that_lands_all_the_same_is_void() {
    for has_archive in [false, true] {
        land_a_void_claim(has_archive);
    }
}

fn land_a_void_claim(has_archive: bool) {
    let world = World::new();
    let app = plain(&world, Transport::Daemon, &["A", "B"]);
    if has_archive {
        finish(&app, "B");
    }
    let (late, store) = (world.peer(&app, "late"), world.store());
    let worktree = start(&late, &["A", "--worker", "bob"]);
    worktree.write("work.txt", "work\n").commit("Do the work");
    // The claim is taken off the store, and put back as if its push had stalled until the task was archived.
    let stalled = store.rev("claims/a").unwrap();
    store.git(&["update-ref", "-d", "refs/heads/claims/a"]);
    finish(&app, "A");
    store.git(&["update-ref", "refs/heads/claims/a", &stalled]);
    // Its clone has not read since, and a renewal reads nothing.
    worktree.run(&["renew"]).code(2).says("does not hold A");
    take_back(&app, "a");

    for dir in [&app, &late, &world.peer(&app, "newcomer")] {
        let shown = dir.json(&["show", "A"]);
        assert_eq!((&shown["record"]["claimant"], &shown["availability"]), (&json!("alice"), &json!("complete")));
        assert_eq!(column(&shown["history"], "claimant"), ["alice", "alice"]);
    }
    worktree.run(&["submit"]).code(2);
    worktree.run(&["renew"]).code(2);
    late.run(&["merge", "A"]).code(2);
    assert_eq!(store.rev("claims/a"), Some(stalled));
    app.json(&["heartbeat"]);
    assert_eq!(store.rev("claims/a"), None);
    late.json(&words("reopen A --reason Again"));
    assert_eq!(late.json(&words("claim A --worker bob"))["record"]["epoch"], 2);
}

#[test]
fn where_the_host_will_not_archive_the_branch_stays_and_doctor_says_why() {
    for (setting, value, why) in
        [("receive.denyDeletes", "true", "deletion prohibited"), ("receive.advertiseAtomic", "false", "no atomic push")]
    {
        let (world, app) = project(Transport::Path, &["A", "B"]);
        world.store().git(&["config", setting, value]);
        finish(&app, "A");
        app.json(&words("claim B --worker bob"));
        assert_eq!(world.branches(), "claims/a claims/b main");
        app.run(&["doctor"]).says("the branches stay").says(why);
        world.store().git(&["config", "--unset", setting]);
        app.run(&["doctor", "--fix"]).code(0);
        assert_eq!(world.branches(), "claims/b delivery/archive main");
    }
}

#[test]
fn the_id_of_an_archived_task_is_not_used_again() {
    let (_world, app) = project(Transport::Embedded, &["A", "B"]);
    finish(&app, "A");
    app.write_json(super::GRAPH, &crate::support::graph(&["B"]));
    take_back(&app, "a");
    app.run(&words("add Another --id A")).code(1).says("the ID A is taken");
}

#[test]
fn a_promotion_leaves_the_default_branch_the_journal_and_the_archive() {
    let world = World::new();
    let app = crate::task::project(&world, Transport::Path, &["A"], &json!({"verify": "true"}));
    app.json(&words("run start spring"));
    submitted(&app.with_env("GIT_DELIVERY_RUN", "spring"), "A");
    approve(&app, "A");
    app.json(&["merge", "A"]);
    app.json(&["heartbeat"]);
    assert_eq!(world.branches(), "claims/a delivery/journal integration/spring main");

    app.json(&words("run promote spring"));
    assert_eq!(world.branches(), "delivery/archive delivery/journal main");
    assert_eq!(app.git(&["worktree", "list"]).lines().count(), 1);
    assert!(app.run(&["diff", "A"]).code(0).stdout.contains("+work"));

    app.json(&["revert", "A"]);
    assert_eq!(world.store().rev("main:A.txt"), None);
    app.json(&["retry", "A"]);
    assert_eq!(app.json(&words("claim A --worker bob"))["record"]["epoch"], 3);
}

#[test]
fn old_logs_go_unless_their_task_is_open() {
    let (_world, app) = project(Transport::Embedded, &["A", "B", "C"]);
    for (key, is_old) in [("a", true), ("b", true), ("c", false), ("_promote/1", true), ("_promote/2", false)] {
        let path = format!(".git/delivery/logs/{key}/agent.log");
        let log = std::fs::File::create(app.write(&path, "").path.join(&path)).unwrap();
        if is_old {
            log.set_modified(std::time::UNIX_EPOCH).unwrap();
        }
    }
    finish(&app, "A");
    finish(&app, "C");
    let is_kept = |key| app.exists(&format!(".git/delivery/logs/{key}"));
    assert_eq!(["a", "b", "c", "_promote/1", "_promote/2"].map(is_kept), [false, true, true, false, true]);
}

#[test]
fn an_archive_that_is_deleted_or_rewound_stops_first_claims_until_it_is_restored() {
    for (transport, is_deleted) in [(Transport::Path, true), (Transport::Daemon, false)] {
        let (world, app) = project(transport, &["A", "B", "C", "D"]);
        let (witness, store) = (world.peer(&app, "witness"), world.store());
        finish(&app, "A");
        finish(&app, "B");
        witness.json(&["status"]);
        if is_deleted {
            store.git(&["update-ref", "-d", "refs/heads/delivery/archive"]);
        } else {
            store.git(&["update-ref", "refs/heads/delivery/archive", "delivery/archive~"]);
        }
        let fate = if is_deleted { "was deleted" } else { "was rewound" };
        app.run(&["ready"]).code(0).says(fate);
        witness.run(&words("claim D --worker bob")).code(1).says(fate).says("doctor --fix");

        // A new clone cannot know, and goes on from what is there.
        let newcomer = world.peer(&app, "newcomer");
        finish(&newcomer, "C");
        app.run(&["doctor"]).code(1).says("was rewound or rewritten");
        app.run(&["doctor", "--fix"]).code(0);
        for dir in [&app, &witness, &newcomer] {
            dir.run(&["ready"]).code(0).never_says("archive");
            assert_eq!(["A", "B", "C"].map(|id| epochs(dir, id)), [(); 3].map(|()| json!([1, 1])));
        }
        witness.json(&words("claim D --worker bob"));
    }
}

#[test]
fn ordinary_reads_open_no_archived_record() {
    let (world, app) = project(Transport::Path, &["A", "B"]);
    finish(&app, "A");
    let store = world.store();
    let file = store.git(&["ls-tree", "-r", "--format=%(objectname)", "delivery/archive", "claims"]);
    std::fs::remove_file(store.path.join(format!("objects/{}/{}", &file[..2], &file[2..]))).unwrap();

    assert_eq!(ready(&app), "B");
    assert_eq!(app.json(&["status"])["stages"], json!({"done": 1, "ready": 1}));
    app.json(&words("next --worker bob"));
    assert_ne!(app.run(&["show", "A"]).status, Some(0));
}

#[test]
fn a_live_claim_is_looked_for_in_the_archive_only_once() {
    let (world, app) = project(Transport::Path, &["A", "B", "C"]);
    finish(&app, "A");
    app.json(&words("claim B --worker bob"));
    assert_eq!(ready(&app), "C");

    let store = world.store();
    let folder = store.git(&["rev-parse", "delivery/archive:claims"]);
    std::fs::remove_file(store.path.join(format!("objects/{}/{}", &folder[..2], &folder[2..]))).unwrap();
    assert_eq!(ready(&app), "C");
}

#[test]
fn the_archive_starts_no_deployment_and_goes_with_uninstall() {
    let (world, app) = project(Transport::Path, &["A"]);
    finish(&app, "A");
    let store = world.store();
    assert!(store.git(&["log", "-1", "--format=%s", "delivery/archive"]).starts_with("[skip ci] Archive 1 record"));
    let vercel: Value = serde_json::from_str(&store.git(&["show", "delivery/archive:vercel.json"])).unwrap();
    assert_eq!(vercel["git"]["deploymentEnabled"], false);

    app.run(&["uninstall", "--remote"]).code(0).never_says("was deleted");
    assert_eq!(world.branches(), "main");
}

#[test]
fn a_dropped_task_leaves_no_branch_and_no_journal_entry_but_its_work_is_kept() {
    for command in ["cancel A", "close A --as superseded --reason Unwanted --worker alice --epoch 1"] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        let head = submitted(&app, "A").rev("HEAD").unwrap();
        approve(&app, "A");
        app.json(&words(command));
        assert_eq!(world.branches(), "delivery/archive delivery/journal main");
        assert_eq!(world.store().git(&["ls-tree", "-r", "--name-only", "delivery/journal"]), "vercel.json");
        assert_ne!(app.git(&["for-each-ref", "--contains", &head, "refs/delivery-archive"]), "");
    }
}

#[test]
fn a_record_keeps_its_branch_until_its_follow_ups_are_in_the_plan() {
    let (world, app) = project(Transport::Path, &["A"]);
    app.json(&words("claim A --worker alice"));
    let mut record = stored(&world, "claims/a");
    record["handoff"]["followUps"] = json!(["Cache the lookups"]);
    append(&world, "claims/a", "claim.json", &record.to_string());
    app.json(&words("close A --worker alice --epoch 1 --reason Done"));
    assert_eq!(world.branches(), "claims/a main");
    app.json(&words("add --follow-ups --push"));
    app.json(&["heartbeat"]);
    assert_eq!(world.branches(), "delivery/archive delivery/journal main");
}

#[test]
fn a_squashed_task_is_shown_and_reverted_alone_from_a_clone_that_never_saw_its_branch() {
    for depth in ["--no-local", "--depth=1"] {
        let world = World::new();
        let app = crate::task::project(&world, Transport::Daemon, &["A", "B"], &json!({"mergeMethod": "squash"}));
        for id in ["A", "B"] {
            crate::task::approved(&app, id);
        }
        app.json(&["merge", "--queue"]);
        app.git(&["clone", "-q", depth, &app.remote_url().unwrap(), "../late"]);
        let late = world.folder("late");
        late.run(&["diff", "A"]).code(0).says("A.txt").never_says("B.txt");
        late.json(&["revert", "A"]);
        assert_eq!(["A.txt", "B.txt"].map(|file| world.store().rev(&format!("main:{file}")).is_some()), [false, true]);
    }
}

#[test]
fn a_void_claim_that_names_no_guard_is_not_renewed_by_a_clone_that_has_read_it() {
    for transport in TRANSPORTS {
        let (world, app) = project(transport, &["A"]);
        let store = world.store();
        app.json(&words("claim A --worker bob"));
        let unguarded = store.git(&["commit-tree", "-m", "bob claims A", "claims/a^{tree}"]);
        app.json(&words("release A --worker bob --epoch 1 --note Paused"));
        finish(&app, "A");
        store.git(&["update-ref", "refs/heads/claims/a", &unguarded]);
        assert_eq!(app.json(&["show", "A"])["record"]["claimant"], "alice");
        app.run(&words("renew A --worker bob --epoch 1")).code(2);
        assert_eq!(store.rev("claims/a"), Some(unguarded), "{transport:?}");
    }
}
