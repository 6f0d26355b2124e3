//! Servers and clients that die, hang or refuse in the middle of a write.

use std::net::TcpListener;
use std::time::Duration;

use serde_json::json;

use super::*;
use crate::support::Outcome;

/// Ends the server's process as soon as a ref has moved, so that the client hears nothing.
const DIE_AFTER_WRITING: &str = "[ \"$1\" = committed ] && kill -9 $PPID; exit 0";

fn hook(world: &World, name: &str, script: &str) {
    world.store().script(&format!("hooks/{name}"), script);
}

fn unhook(world: &World) {
    std::fs::remove_dir_all(world.store().path.join("hooks")).unwrap();
}

fn wait_until(is_done: impl Fn() -> bool) {
    let mut pauses = std::iter::repeat_n(Duration::from_millis(10), 12_000);
    while !is_done() {
        std::thread::sleep(pauses.next().expect("it did not happen"));
    }
}

/// Runs a command whose push lands while the remote goes away, so that it cannot find out.
fn lands_unheard(world: &World, app: &Dir, line: &str) {
    hook(world, "reference-transaction", &format!("[ \"$1\" = committed ] && mv HEAD AWAY; {DIE_AFTER_WRITING}"));
    app.run(&words(line)).code(3).says("may have been written");
    unhook(world);
    std::fs::rename(world.store().path.join("AWAY"), world.store().path.join("HEAD")).unwrap();
}

#[test]
fn a_push_that_lands_with_no_reply_is_a_win() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    hook(&world, "reference-transaction", DIE_AFTER_WRITING);
    assert_eq!(app.json(&words("claim A --worker alice"))["record"]["epoch"], 1);
    assert_eq!(column(&app.json(&words("renew --all --worker alice"))["renewed"], "id"), ["A"]);
    assert_eq!(commits(&world, "claims/a"), 2);
}

#[test]
fn a_push_with_no_answer_is_resent_unchanged_and_may_have_been_written() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    hook(&world, "pre-receive", "cat >>received; kill -9 $PPID");
    app.run(&words("claim A --worker alice")).code(3).says("claims/a may have been written");
    let received = world.store().read("received");
    let sent: Vec<&str> = received.lines().collect();
    assert!(sent.len() > 1 && sent.iter().all(|line| *line == sent[0]), "{received}");

    unhook(&world);
    assert_eq!(app.json(&words("claim A --worker alice"))["record"]["epoch"], 1);
    app.run(&words("claim A --worker alice")).code(2);
}

#[test]
fn a_rerun_adopts_the_push_of_a_killed_client_and_nobody_else_does() {
    let (world, app) = project(Transport::Path, &["A"]);
    let wait = "for _ in $(seq 6000); do [ -e go ] && break; sleep 0.02; done";
    hook(&world, "pre-receive", &format!("touch arrived; {wait}"));
    let mut client = app.spawn(&words("claim A --worker alice"));
    wait_until(|| world.store().exists("arrived"));
    client.kill().unwrap();
    assert_eq!(Outcome::wait(client).status, None);
    world.store().write("go", "");
    wait_until(|| world.store().rev("claims/a").is_some());

    app.run(&words("claim A --worker bob")).code(2);
    assert_eq!(app.json(&words("claim A --worker alice"))["commit"], world.store().rev("claims/a").unwrap());
    app.run(&words("claim A --worker alice")).code(2);
    assert_eq!(column(&app.json(&words("renew --all --worker alice"))["renewed"], "id"), ["A"]);
}

#[test]
fn a_rerun_never_writes_twice() {
    let (world, app) = project(Transport::Daemon, &["T-1"]);
    let alice = app.worker("alice");
    alice.json(&["claim", "T-1"]);
    lands_unheard(&world, &alice, "update T-1 --epoch 1 --done once");
    alice.json(&words("renew T-1 --epoch 1"));
    alice.json(&words("update T-1 --epoch 1 --done once"));
    assert_eq!(stored(&world, "claims/t-1")["handoff"]["done"], json!(["once"]));

    lands_unheard(&world, &alice, "add Once --push");
    assert_eq!(alice.json(&words("add Once --push"))["id"], "T-2");
    assert_eq!(ready(&app), "T-2");
}

#[test]
fn a_rerun_writes_again_what_a_later_update_has_undone() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    let (alice, block) = (app.worker("alice"), "update A --epoch 1 --state blocked --blocker keys");
    alice.json(&["claim", "A"]);
    lands_unheard(&world, &alice, block);
    alice.json(&words("update A --epoch 1 --state claimed"));
    alice.json(&words(block));
    assert_eq!(stored(&world, "claims/a")["state"], "blocked");
}

#[test]
fn a_rerun_does_not_adopt_a_claim_that_was_taken_away() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    lands_unheard(&world, &app, "claim A --worker alice");
    app.json(&words("reopen A --evict --epoch 1 --reason gone"));
    app.json(&words("claim A --worker bob"));
    app.run(&words("claim A --worker alice")).code(2).says("held by bob");
}

#[test]
fn an_atomic_push_that_lands_by_half_is_finished() {
    let (world, app) = project(Transport::Daemon, &["A", "B:A"]);
    app.json(&words("claim A --worker alice"));
    let main = world.store().rev("main").unwrap();
    let undo_main = format!("[ \"$1\" = committed ] && rm \"$0\" && echo {main} >refs/heads/main");
    hook(&world, "reference-transaction", &format!("{undo_main}; {DIE_AFTER_WRITING}"));
    app.json(&words("close A --epoch 1 --worker alice"));
    assert_eq!((ready(&app).as_str(), world.archived("claims/a").len()), ("B", 2));
}

#[test]
fn an_explicit_rejection_says_that_nothing_was_written() {
    let (world, app) = project(Transport::Path, &["A"]);
    hook(&world, "pre-receive", "echo closed for the night >&2; exit 1");
    app.run(&words("claim A --worker alice")).code(3).says("closed for the night").says("nothing was written");
    assert_eq!(app.json(&words("renew --all --worker alice"))["renewed"], json!([]));
}

#[test]
fn a_protected_branch_is_answered_with_the_way_through_a_pull_request() {
    let (world, app) = project(Transport::Path, &["A"]);
    hook(&world, "pre-receive", "echo; echo error:; echo Not allowed to push to protected branch main; exit 1");
    app.run(&words("add More --push")).code(3).says("pass --pr").never_says("remote:;").never_says("error:;");
}

#[test]
fn without_atomic_pushes_several_ids_are_refused_and_a_close_still_works() {
    let (world, app) = project(Transport::Path, &["A", "B"]);
    world.store().git(&["config", "receive.advertiseAtomic", "false"]);
    app.run(&words("claim A B --worker alice")).code(3).says("no atomic push");
    assert_eq!(ready(&app), "A B");
    app.json(&["close", "A"]);
    assert_eq!((ready(&app).as_str(), &stored(&world, "claims/a")["state"]), ("B", &json!("complete")));
}

#[test]
fn a_remote_that_hangs_or_is_gone_is_exit_3_and_never_a_cached_answer() {
    let (world, app) = project(Transport::Daemon, &["A", "B"]);
    app.json(&words("claim A --worker alice"));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    app.git(&["remote", "set-url", "origin", &format!("git://{}/origin.git", silent.local_addr().unwrap())]);
    let impatient = app.with_env("GIT_DELIVERY_TIMEOUT", "1s").worker("alice");
    let waiting = ["ready", "claim B", "renew A --epoch 1"].map(|line| impatient.spawn(&words(line)));
    for (child, outcome) in waiting.into_iter().zip(["nothing was", "nothing was", "may have been"]) {
        Outcome::wait(child).code(3).says("timed out").says(&format!("{outcome} written"));
    }
    app.with_env("GIT_DELIVERY_TIMEOUT", "0").run(&["ready"]).code(1).says("delivery.timeout");

    app.git(&["remote", "set-url", "origin", world.path().join("nowhere.git").to_str().unwrap()]);
    assert_eq!(app.run(&["ready", "--json"]).code(3).json()["error"]["kind"], "remote");
}

#[test]
fn a_checkout_left_behind_by_a_crash_follows_at_the_next_command() {
    let (world, app) = project(Transport::Embedded, &["A"]);
    app.script(".git/hooks/reference-transaction", "[ \"$1\" = committed ] && touch .git/index.lock; exit 0");
    app.run(&["close", "A"]).code(0);
    assert!(world.store().rev("main:ledger/tasks/a.md").is_some() && !app.exists("ledger"));
    std::fs::remove_file(app.path.join(".git/index.lock")).unwrap();
    app.json(&["status"]);
    assert!(app.exists("ledger/tasks/a.md") && app.git(&["status", "--porcelain"]).is_empty());
}

#[test]
fn a_listing_that_a_busy_server_drops_is_asked_for_again() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    // Turns away as many connections as the file `busy` has lines, in the words of a real ssh.
    let ssh = "[ -s $HOME/busy ] || { shift; exec sh -c \"$*\"; }; rest=$(tail -n +2 $HOME/busy); printf %s \"$rest\" > $HOME/busy
               echo 'kex_exchange_identification: read: Connection reset by peer' >&2; exit 255";
    let home = world.folder("home");
    app.git(&["remote", "set-url", "origin", &format!("ssh://server{}", world.store().path.display())]);
    app.git(&["config", "core.sshCommand", home.script("ssh", ssh).path.join("ssh").to_str().unwrap()]);
    app.git(&["config", "ssh.variant", "simple"]);
    home.write("busy", "1\n2\n");
    assert_eq!(ready(&app), "A");
    home.write("busy", "1\n2\n3\n4\n5\n");
    app.run(&["ready"]).code(3).says("Connection reset");
}

#[test]
fn a_rerun_puts_no_ref_on_commits_that_were_pruned_meanwhile() {
    let (world, app) = project(Transport::Path, &["A"]);
    lands_unheard(&world, &app, "groom A promote");
    app.git(&words("gc -q --prune=now"));
    app.json(&words("groom A promote"));
    assert_eq!(commits(&world, "delivery/journal"), 1);
    app.git(&words("gc -q"));
}

#[test]
fn nothing_is_fetched_on_the_word_of_a_remembered_listing() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    app.json(&words("claim A --worker alice"));
    app.json(&["status"]);
    app.git(&words("gc -q --prune=now"));
    let gone = intercept(&world, &app, "*fetch*", "touch \"$HOME/fetched\"");
    std::fs::rename(world.store().path.join("HEAD"), world.store().path.join("AWAY")).unwrap();
    gone.run(&["show", "A"]).code(3).says("list the branches");
    assert!(!world.folder("home").exists("fetched"));
}

/// Over HTTP, git sends a push again when a connection dies, and reports only the answer to the second.
#[test]
fn a_push_that_was_reported_as_rejected_and_lands_later_is_a_win() {
    let world = World::new();
    let app = world.project(Transport::Path, &graph(&["A"])).worker("alice");
    let script = format!(
        r#"read old new ref
        if [ ! -e first ]; then echo $new > first; echo 'cannot lock'; exit 1; fi
        [ -e landing ] && exit 0
        touch landing
        env -i PATH="$PATH" git -C '{}' push -q origin $(cat first):$ref"#,
        app.path.display()
    );
    hook(&world, "pre-receive", &script);
    for (line, versions) in
        [("claim A", 1), ("update A --epoch 1 --note one", 2), ("release A --epoch 1 --note over", 3)]
    {
        assert_eq!(app.json(&words(line))["commit"], world.store().read("first").trim(), "{line}");
        assert_eq!(commits(&world, "claims/a"), versions, "{line}");
        ["first", "landing"].iter().for_each(|file| std::fs::remove_file(world.store().path.join(file)).unwrap());
    }
}
