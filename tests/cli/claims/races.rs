//! Nothing ever has two owners, and nothing acknowledged is lost.

use serde_json::json;

use super::*;
use crate::support::{Outcome, TRANSPORTS};

/// Starts every command before waiting for any.
fn race(racers: impl Iterator<Item = (Dir, String)>) -> Vec<Outcome> {
    let children: Vec<_> = racers.map(|(dir, line)| dir.spawn(&words(&line))).collect();
    children.into_iter().map(Outcome::wait).collect()
}

#[track_caller]
fn the_one_winner(outcomes: Vec<Outcome>) -> Value {
    let (mut won, lost): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(|outcome| outcome.status == Some(0));
    assert_eq!(won.len(), 1, "{won:?}");
    lost.into_iter().for_each(|outcome| drop(outcome.code(2).says("is held by")));
    won.remove(0).json()
}

fn thirty_two_racers_give_one_winner(transport: Transport) {
    let (world, app) = project(transport, &["A", "B"]);
    let places = [world.peer(&app, "one"), world.peer(&app, "two"), world.peer(&app, "three"), app];
    let everyone = || (0..32).map(|racer| (racer, places[racer % places.len()].at(NOON)));

    let winner = the_one_winner(race(everyone().map(|(n, dir)| (dir, format!("claim A --json --worker w-{n}")))));
    assert_eq!((&stored(&world, "claims/a"), commits(&world, "claims/a")), (&winner["record"], 1));

    // With one name and one clock, only the nonce tells the commits apart.
    let winner = the_one_winner(race(everyone().map(|(_, dir)| (dir, "claim B --json --worker twin".to_owned()))));
    assert_eq!(world.store().rev("claims/b").unwrap(), winner["commit"]);
}

#[test]
fn thirty_two_racers_give_one_winner_on_the_embedded_store() {
    thirty_two_racers_give_one_winner(Transport::Embedded);
}

#[test]
fn thirty_two_racers_give_one_winner_on_a_path() {
    thirty_two_racers_give_one_winner(Transport::Path);
}

#[test]
fn thirty_two_racers_give_one_winner_over_the_daemon() {
    thirty_two_racers_give_one_winner(Transport::Daemon);
}

#[test]
fn a_stale_observation_writes_nothing() {
    for transport in TRANSPORTS {
        let (world, app) = project(transport, &["A", "B"]);
        world.peer(&app, "rival");
        let slow = before_the_write(&world, &app, "cd ../rival && git delivery claim B --worker rival");
        slow.run(&words("claim A B --worker slow")).code(2).says("B is held by rival");
        assert_eq!((world.store().rev("claims/a"), commits(&world, "claims/b")), (None, 1));
        assert_eq!(app.json(&words("renew --all --worker slow"))["renewed"], json!([]));
    }
}

#[test]
fn a_renewal_that_lands_first_defeats_the_takeover() {
    for transport in TRANSPORTS {
        let (world, app) = project(transport, &["A"]);
        world.peer(&app, "holder").at(NOON).json(&words("claim A --worker alice"));
        let renew = "cd ../holder && git delivery renew A --epoch 1 --worker alice";
        let taker = before_the_write(&world, &app.at("2026-10-05T00:00:00Z"), renew);
        taker.run(&words("claim A --takeover --reason silent --worker bob")).code(2).says("held by alice");
        assert_eq!(stored(&world, "claims/a")["leaseUntil"], "2026-10-06T00:00:00Z");
    }
}

#[test]
fn a_takeover_that_lands_first_fences_the_old_holder() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    world.peer(&app, "taker");
    app.at(NOON).json(&words("claim A --worker alice"));
    let take = "cd ../taker && git delivery claim A --takeover --reason silent --worker bob";
    let late = before_the_write(&world, &app.at("2026-10-05T00:00:00Z"), take);
    late.run(&words("update A --epoch 1 --worker alice --note late")).code(2).says("held by bob (epoch 2)");
    assert_eq!(commits(&world, "claims/a"), 2);
}

#[test]
fn racing_updates_all_keep_their_entries() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    app.json(&words("claim A --worker alice"));
    let places = [world.peer(&app, "other"), app];
    let updates = (0..6).map(|n| (places[n % 2].worker("alice"), format!("update A --epoch 1 --done step-{n}")));
    race(updates).into_iter().for_each(|outcome| drop(outcome.code(0)));
    let mut done: Vec<String> = serde_json::from_value(stored(&world, "claims/a")["handoff"]["done"].take()).unwrap();
    done.sort();
    assert_eq!(done, (0..6).map(|n| format!("step-{n}")).collect::<Vec<_>>());
}

#[test]
fn racing_pushed_additions_get_different_ids() {
    for transport in [Transport::Embedded, Transport::Daemon] {
        let (world, app) = project(transport, &["T-1"]);
        let places = [world.peer(&app, "other"), app.clone()];
        let added = race((0..4).map(|n| (places[n % 2].clone(), "add Same --push --json".to_owned())));
        let mut ids: Vec<String> = added.into_iter().map(|added| added.code(0).json()["id"].to_string()).collect();
        ids.sort();
        assert_eq!(ids.join(" ").replace('"', ""), "T-2 T-3 T-4 T-5");
        assert_eq!(ready(&app), "T-1 T-2 T-3 T-4 T-5");
        assert_eq!((commits(&world, "main"), app.git(&["status", "--porcelain"])), (6, String::new()));
    }
}

#[test]
fn racing_edits_of_one_working_tree_are_all_kept() {
    let (_world, app) = project(Transport::Embedded, &[]);
    race((0..6).map(|n| (app.clone(), format!("add Task-{n}")))).into_iter().for_each(|added| drop(added.code(0)));
    assert_eq!(app.json(&["check"])["tasks"], 6);
}

#[test]
fn a_claim_that_lands_first_defeats_closing_an_unheld_task() {
    let (world, app) = project(Transport::Path, &["A"]);
    let main = world.store().rev("main");
    before_the_write(&world, &app, "git delivery claim A --worker bob").run(&["close", "A"]).code(2).says("bob");
    assert_eq!(world.store().rev("main"), main);
}

#[test]
fn a_tip_that_moves_between_the_listing_and_the_fetch_is_still_read() {
    for version in ["0", "2"] {
        let (world, app) = project(Transport::Daemon, &["A", "B"]);
        app.git(&["config", "--global", "protocol.version", version]);
        world.peer(&app, "holder").json(&words("claim A --worker alice"));
        let renew = "cd ../holder && git delivery renew A --epoch 1 --worker alice";
        assert_eq!(ready(&intercept(&world, &app, "*--refmap*", renew)), "B");
        assert_eq!(commits(&world, "claims/a"), 2);
    }
}
