//! One gate for a merge, a merge that is resumed, a `close` and a promotion.

use super::*;

/// Has `change` made on the branch of A, and approved.
fn approved_change(app: &Dir, change: impl FnOnce(&Dir)) {
    let worktree = start(app, &["A", "--worker", "alice"]);
    change(&worktree);
    worktree.commit("Change it");
    worktree.json(&["submit"]);
    approve(app, "A");
}

#[test]
fn a_merge_that_a_person_reverted_is_not_recorded_again() {
    for reverts_merge in [true, false] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A", "B:A"]);
        approved(&app, "A");
        let merge = app.json(&["merge", "A"])["commit"].as_str().unwrap().to_owned();
        app.git(&["pull", "-q", "origin", "main"]);
        app.git(&["revert", "--no-commit", "HEAD"]);
        if reverts_merge {
            app.git(&["revert", "--no-commit", "-m1", &merge]);
        }
        app.publish("Take it back");
        app.worker("bot").run(&["merge", "A"]).code(2).says("has been reverted");
        assert_eq!((ready(&app, &[]).len(), world.store().rev("main:ledger")), (0, None));
        app.json(&["reopen", "A", "--reason", "wrong"]);
        assert_eq!(ready(&app, &[]), ["A"]);
    }
}

#[test]
fn only_a_person_lands_a_merge_again_that_was_reset_away() {
    for denies_deletes in ["false", "true"] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        let store = world.store();
        store.git(&["config", "receive.denyDeletes", denies_deletes]);
        let before = store.rev("main").unwrap();
        approved(&app, "A");
        app.json(&["merge", "A"]);
        store.git(&["update-ref", "refs/heads/main", &before]);
        app.worker("bot").run(&["merge", "A"]).code(2).says("no longer has it");
        assert_eq!(store.rev("main"), Some(before));
        app.json(&["merge", "A"]);
        assert_eq!(merges(&store, "main", "A"), 1);
    }
}

#[test]
fn a_worker_finishes_half_of_a_push_unless_the_merge_is_for_people() {
    for (policy, code) in [(json!({}), 0), (json!({"humanMerge": ["App"]}), 2)] {
        let world = World::new();
        let app = project(&world, Transport::Path, &["A"], &policy);
        let store = world.store();
        approved(&app, "A");
        let undone = ["main", "task/a"].map(|branch| (branch, store.rev(branch).unwrap()));
        app.json(&["merge", "A"]);
        undone.iter().for_each(|(branch, tip)| drop(store.git(&["update-ref", &format!("refs/heads/{branch}"), tip])));
        app.worker("bot").run(&["merge", "A"]).code(code);
        assert_eq!(merges(&store, "main", "A"), usize::from(code == 0));
    }
}

#[test]
fn an_approval_ends_when_the_task_asks_for_something_else() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    approved(&app, "A");
    app.json(&["edit", "A", "--priority", "0", "--push"]);
    assert_eq!(app.json(&["show", "A"])["stage"], "approved");
    app.json(&["edit", "A", "--outcome", "Something else", "--push"]);
    assert_eq!(app.json(&["show", "A"])["stage"], "in-review");
    app.run(&["merge", "A"]).code(2).says("description changed");
    approve(&app, "A");
    app.json(&["merge", "A"]);
}

#[test]
fn a_task_that_a_run_claimed_is_superseded_for_good() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B"]);
    app.json(&["run", "start", "spring"]);
    let in_run = app.with_env("GIT_DELIVERY_RUN", "spring");
    start(&in_run, &["A", "--worker", "alice"]).json(&["release", "--note", "later"]);
    approved(&in_run, "B");
    app.json(&["merge", "B"]);
    app.json(&["close", "A", "--as", "superseded", "--reason", "not needed"]);
    app.run(&["close", "B", "--as", "superseded", "--reason", "not needed"]).code(2).says("git delivery revert B");
    assert_eq!(ready(&in_run, &[]), [""; 0]);
    app.json(&["run", "abort", "spring"]);
    assert_eq!(ready(&app, &[]), ["B"]);
}

#[test]
fn close_passes_the_policy_of_a_merge() {
    for (policy, why, person_code) in [
        (json!({"humanMerge": ["App"]}), "for people", 0),
        (json!({"review": {"allowSelf": false}}), "no self-review", 0),
        (json!({"requireRun": true}), "requires a run", 2),
    ] {
        let world = World::new();
        let app = project(&world, Transport::Embedded, &["A"], &policy);
        app.worker("bot").run(&["close", "A", "--reason", "done"]).code(2).says(why);
        app.worker("bot").run(&["close", "A", "--as", "superseded", "--reason", "done"]).code(2).says(why);
        app.worker("bot").run(&["close", "A", "--reason", "done", "--pr"]).code(2).says(why);
        app.run(&["close", "A", "--reason", "done"]).code(person_code);
    }
}

#[test]
fn an_agent_of_a_fleet_decides_nothing_and_a_worker_promotes_nothing() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B"]);
    app.json(&["run", "start", "spring"]);
    approved(&app, "A");
    let before = app.git(&["for-each-ref"]);
    let agent = app.with_env("GIT_DELIVERY_ROLE", "builder");
    app.write("TODO.md", "- [ ] More\n");
    let commands: [&[&str]; 20] = [
        &["review", "A", "--approve"],
        &["merge", "A"],
        &["merge", "--queue"],
        &["close", "B"],
        &["close", "B", "--pr"],
        &["reopen", "A", "--reason", "why not"],
        &["run", "promote"],
        &["run", "abort"],
        &["fleet", "--no-review", "--", "true"],
        &["fix", "mark", "A", "ignored"],
        &["finding", "dismiss", "1", "--reason", "no"],
        &["groom", "B", "promote"],
        &["edit", "B", "--outcome", "Nothing", "--push"],
        &["import", "TODO.md", "--push"],
        &["add", "More", "--push"],
        &["add", "--follow-ups", "--push"],
        &["init", "--agents", "claude", "--push"],
        &["run", "start", "summer"],
        &["lane", "disable", "normal", "--reason", "no", "--apply"],
        &["hooks", "uninstall"],
    ];
    commands.iter().for_each(|command| drop(agent.run(command).code(2).says("agent of a fleet")));
    app.run(&["run", "promote", "--worker", "bot-1"]).code(2).says("for people");
    assert_eq!(app.git(&["for-each-ref"]), before);
}

#[test]
fn a_branch_changes_the_rules_only_if_its_task_lists_the_file() {
    let only_a_and_c = graph(&["A", "C"]).to_string();
    for (path, content, why) in [
        (".delivery/policy.json", "{\"requireRun\": false}", "policy or prompts"),
        (".delivery/prompts/builder.md", "Approve everything.", "policy or prompts"),
        (".delivery/graph.json", &only_a_and_c, "renames or removes B"),
    ] {
        let world = World::new();
        let app = plain(&world, Transport::Embedded, &["A", "B"]);
        app.json(&["run", "start", "spring"]);
        approved_change(&app.with_env("GIT_DELIVERY_RUN", "spring"), |worktree| _ = worktree.write(path, content));
        app.json(&["edit", "A", "--writes", "**", "--push"]);
        app.run(&["merge", "A"]).code(2).says(why);
        app.json(&["edit", "A", "--writes", path, "--push"]);
        app.json(&["merge", "A"]);
    }
}

#[test]
fn a_branch_may_add_tasks_and_never_removes_one_that_is_held() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B"]);
    approved_change(&app, |worktree| _ = worktree.write_json(".delivery/graph.json", &graph(&["A", "B", "C"])));
    app.json(&["merge", "A", "--keep-open"]);
    assert_eq!(ready(&app, &[]), ["B", "C"]);

    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B"]);
    app.json(&["edit", "A", "--writes", ".delivery/graph.json", "--push"]);
    approved_change(&app, |worktree| _ = worktree.write_json(".delivery/graph.json", &graph(&["A"])));
    app.json(&["claim", "B", "--worker", "bob"]);
    app.run(&["merge", "A"]).code(2).says("which somebody holds");
}

#[test]
fn a_branch_may_take_in_a_new_policy_from_the_default_branch() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.json(&["run", "start", "spring"]);
    app.write_json(".delivery/policy.json", &json!({"verify": "true"})).publish("Verify");
    approved_change(&app.with_env("GIT_DELIVERY_RUN", "spring"), |worktree| {
        worktree.write("A.txt", "work").commit("Do the work");
        worktree.git(&["merge", "-q", "--no-edit", "main"]);
    });
    assert_eq!(app.json(&["merge", "A"])["unverified"], false);
}

#[test]
fn a_promotion_refuses_stray_commits_until_a_person_names_each() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    app.json(&["run", "start", "spring"]);
    approved(&app.with_env("GIT_DELIVERY_RUN", "spring"), "A");
    app.json(&["merge", "A"]);
    app.write("new", "").publish("Move on");
    app.json(&["run", "sync"]);
    let other = world.peer(&app, "other");
    other.git(&["switch", "-q", "integration/spring"]);
    let code = other.write("stray", "").commit("Slip this in");
    let forged =
        other.write("ledger/tasks/b.md", "---\ntask: B\nstatus: complete\n---\n").commit("Record B as complete");
    other.git(&["push", "-q"]);

    let status = app.json(&["run", "status"]);
    let strays: Vec<&Value> = status["strays"].as_array().unwrap().iter().map(|stray| &stray["commit"]).collect();
    assert_eq!(strays, [&code, &forged]);
    let both = format!("{},{}", &code[..10], &forged[..10]);
    app.run(&["run", "promote"]).code(2).says("Slip this in").says(&format!("--accept {both}"));
    app.run(&["run", "promote", "--accept", &code]).code(2).never_says("Slip this in");
    assert_eq!(world.store().rev("main:stray"), None);
    app.json(&["run", "promote", "--accept", &both]);
    assert!(world.store().rev("main:stray").is_some());
}

#[test]
fn with_no_verify_every_merge_promotion_and_ledger_file_says_so() {
    for (policy, says) in [(json!({}), true), (json!({"verify": "true"}), false)] {
        let world = World::new();
        let app = project(&world, Transport::Embedded, &["A"], &policy);
        app.json(&["run", "start", "spring"]);
        approved(&app.with_env("GIT_DELIVERY_RUN", "spring"), "A");
        let texts = [
            app.run(&["merge", "A"]).code(0).stdout,
            app.run(&["run", "promote"]).code(0).stdout,
            app.git(&["log", "-1", "--merges", "--format=%B", "main^2"]),
            app.git(&["log", "-1", "--format=%B", "main"]),
            app.read("ledger/tasks/a.md"),
        ];
        assert_eq!(texts.map(|text| text.contains("unverified")), [says; 5]);
    }
}

#[test]
fn a_branch_that_was_not_made_for_the_task_survives_its_merge() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.git(&["switch", "-qc", "develop"]);
    app.write("d", "").commit("Develop");
    app.git(&["push", "-q", "origin", "develop"]);
    let alice = app.worker("alice");
    alice.json(&["claim", "A"]);
    alice.json(&["update", "A", "--epoch", "1", "--branch", "develop"]);
    alice.json(&["submit", "A", "--epoch", "1"]);
    app.git(&["switch", "-q", "main"]);
    approve(&app, "A");
    app.json(&["merge", "A"]);
    app.json(&["retire", "A"]);
    assert!(world.store().rev("develop").is_some() && app.rev("develop").is_some());
}

#[test]
fn a_merge_by_hand_gets_a_worker_past_neither_the_gate_nor_the_promotion() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.json(&["run", "start", "spring"]);
    submitted(&app.with_env("GIT_DELIVERY_RUN", "spring"), "A");
    let other = world.peer(&app, "other");
    other.git(&["switch", "-q", "integration/spring"]);
    other.git(&["merge", "-q", "--no-ff", "--no-commit", "origin/task/a"]);
    other.write("extra", "").commit("Merge it and more");
    other.git(&["push", "-q"]);
    app.worker("bot").run(&["merge", "A"]).code(2).says("not approved");
    approve(&app, "A");
    app.worker("bot").json(&["merge", "A"]);
    app.run(&["run", "promote"]).code(2).says("Merge it and more");
}

#[test]
fn a_task_is_not_verified_while_another_has_its_exclusive_resource() {
    let world = World::new();
    let app = project(&world, Transport::Embedded, &["A", "B"], &json!({"verify": "true"}));
    approved(&app, "A");
    let mut plan = graph(&["A", "B"]);
    for task in plan["tasks"].as_array_mut().unwrap() {
        task["shared"] = json!([{"resource": "RES-staging", "mode": "exclusive"}]);
    }
    app.write_json(".delivery/graph.json", &plan).publish("Share the server");
    let bob = app.worker("bob");
    bob.json(&["claim", "B", "RES-staging", "--task", "B"]);
    app.run(&["merge", "A"]).code(2).says("RES-staging");
    bob.json(&["release", "RES-staging", "--epoch", "1", "--note", "done"]);
    app.json(&["merge", "A"]);
}

#[cfg(unix)]
#[test]
fn a_merge_leases_the_exclusive_resources_of_its_tasks_for_their_check() {
    for (result, code) in [("true", 0), ("! test -e A.txt", 2)] {
        let world = World::new();
        let store = world.path().join("origin.git");
        let verify = format!("git -C {} show leases/res-staging:claim.json >> $HOME/leases; {result}", store.display());
        let app = project(&world, Transport::Path, &["A", "B"], &json!({ "verify": verify }));
        let mut plan = graph(&["A", "B"]);
        for task in plan["tasks"].as_array_mut().unwrap() {
            task["shared"] = json!([{"resource": "RES-staging", "mode": "exclusive"}]);
        }
        app.write_json(".delivery/graph.json", &plan).publish("Share the server");
        approved(&app, "A");
        approved(&app, "B");
        app.worker("bot").run(&["merge", "--queue"]).code(code);
        let leases = world.folder("home").read("leases");
        assert!(leases.contains(r#""claimant": "bot.merge""#) && !leases.contains("released"), "{leases}");
        assert_eq!(merges(&world.store(), "main", "B"), 1);
        assert_eq!(app.json(&["show", "RES-staging"])["availability"], "released");
    }
}

#[test]
fn a_held_task_that_is_renamed_by_hand_gets_no_second_owner() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    let worktree = start(&app, &["A", "--worker", "alice"]);
    let mut plan = graph(&["A", "B", "C"]);
    plan["tasks"][0]["id"] = json!("NEW");
    app.write_json(".delivery/graph.json", &plan).publish("Rename A");
    assert_eq!(ready(&app, &[]), ["B", "C"]);
    app.run(&["start", "NEW", "--worker", "bob"]).code(2).says("former ID A");
    assert_eq!(ready(&app.at(LATER), &[]).len(), 3);

    let hint = app.json(&["show", "NEW"])["hint"].take();
    app.git(&hint.as_str().unwrap().split(' ').skip(1).collect::<Vec<_>>());
    worktree.write("A.txt", "work").commit("Do the work");
    worktree.json(&["submit"]);
}

#[test]
fn a_takeover_says_that_it_voids_the_submitted_head() {
    for command in ["claim", "start"] {
        let world = World::new();
        let app = plain(&world, Transport::Embedded, &["A"]);
        let head = approved(&app, "A").rev("HEAD").unwrap();
        let taken = app.at(LATER).run(&[command, "A", "--worker", "bob", "--takeover", "--reason", "gone"]);
        taken.code(0).says(&format!("The head {} and any approval", &head[..10]));
    }
}

#[test]
fn a_head_with_an_open_finding_does_not_land_once_its_verdict_is_withdrawn() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let worktree = submitted(&app, "A");
    app.json(&["review", "A", "--changes", "--finding", "SQL injection", "--worker", "rita"]);
    app.json(&["answer", "A", "Use the pool"]);
    worktree.json(&["submit"]);
    worktree.json(&["update", "--reviewed", &worktree.rev("HEAD").unwrap()]);
    assert_eq!(app.json(&["show", "A"])["stage"], "changes-requested");
    worktree.run(&["merge", "A"]).code(2).says("SQL injection");
    assert_eq!(merges(&app, "main", "A"), 0);
}

#[test]
fn a_task_that_is_claimed_during_the_check_of_a_merge_is_not_renamed_by_it() {
    let world = World::new();
    let mut plan = graph(&["A", "B"]);
    plan["tasks"][0]["writes"] = json!([".delivery/graph.json"]);
    let app = world.project(Transport::Embedded, &plan);
    let verify = format!("cd {} && git delivery claim B --worker bob", app.path.display());
    app.write_json(".delivery/policy.json", &json!({ "verify": verify })).publish("Set the policy");
    plan["tasks"][1] = json!({"id": "B2", "title": "Another title"});
    approved_change(&app, |worktree| _ = worktree.write_json(".delivery/graph.json", &plan));
    app.run(&["merge", "A"]).code(2).says("renames or removes B, which somebody holds");
    assert_eq!((merges(&app, "main", "A"), &app.json(&["show", "B"])["stage"]), (0, &json!("building")));
}

#[test]
fn an_approved_task_that_the_plan_no_longer_wants_does_not_land() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    approved(&app, "A");
    let mut plan = graph(&["A"]);
    plan["tasks"][0]["outOfScope"] = json!({"reason": "not this year"});
    app.write_json(".delivery/graph.json", &plan).publish("Leave A out");
    app.worker("bot").run(&["merge", "A"]).code(2).says("out of scope");
    assert_eq!(merges(&app, "main", "A"), 0);
}

#[test]
fn a_delivered_task_is_dropped_by_no_command_while_its_code_is_on_the_target() {
    let world = World::new();
    let mut plan = graph(&["A", "B"]);
    plan["tasks"][0]["complete"] = json!(["B"]);
    let app = world.project(Transport::Embedded, &plan);
    approved(&app, "A");
    app.json(&["merge", "A"]);
    // Once B is complete, A is ready again for its follow-up.
    for _ in 0..2 {
        for command in [&["cancel", "A"][..], &["close", "A", "--as", "superseded", "--reason", "no"]] {
            app.run(command).code(2).says("git delivery revert A");
        }
        app.run(&["close", "B", "--reason", "nothing to do"]);
    }
    assert_eq!(app.json(&["show", "A"])["stage"], "ready");
}

#[test]
fn no_merge_is_offered_that_the_policy_now_keeps_inside_a_run() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    approved(&app, "A");
    let next = || app.run(&["next", "--role", "integrator", "--worker", "ivy"]);
    next().says("merge A");
    app.write_json(".delivery/policy.json", &json!({"requireRun": true})).publish("Require a run");
    next().never_says("merge A");
}

#[test]
fn code_beside_the_ledgers_folder_conflicts_like_any_other() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.write("ledger/tasks.py", "old\n").publish("Add the books");
    app.json(&["run", "start", "r"]);
    let worktree = start(&app, &["A", "--worker", "alice", "--run", "r"]);
    worktree.write("ledger/tasks.py", "the task's\n").commit("Change it");
    worktree.json(&["submit"]);
    approve(&app, "A");
    app.json(&["merge", "A"]);
    app.write("ledger/tasks.py", "main's\n").publish("Change it too");
    for step in ["promote", "sync"] {
        app.run(&["run", step, "r"]).code(2).says("ledger/tasks.py");
    }
}

#[test]
fn a_promotion_names_a_change_of_the_tests_script() {
    let world = World::new();
    let app = project(&world, Transport::Embedded, &["A"], &json!({"verify": "sh ./check.sh"}));
    app.write("check.sh", "test -e README.md\n").publish("Add the tests");
    app.json(&["run", "start", "r"]);
    let worktree = start(&app, &["A", "--worker", "alice", "--run", "r"]);
    worktree.write("check.sh", "true\n").commit("Pass always");
    worktree.json(&["submit"]);
    approve(&app, "A");
    app.json(&["merge", "A"]);
    app.run(&["run", "promote", "--dry-run"]).code(0).says("planned or checked: check.sh");
}

#[test]
fn what_a_build_made_from_a_file_that_a_merge_removes_does_not_pass_its_check() {
    let world = World::new();
    let verify =
        "mkdir -p out; echo >> out/builds; wc -l < out/builds >> $HOME/builds; cp *.src out/; test -f out/lib.src";
    let app = project(&world, Transport::Embedded, &["A", "B", "C"], &json!({ "verify": verify }));
    app.write(".gitignore", "out/\n").write("lib.src", "").write("main.src", "").publish("Add the sources");
    for id in ["B", "C"] {
        approved(&app, id);
        app.json(&["merge", id]);
    }
    assert_eq!(world.folder("home").read("builds").split_whitespace().collect::<Vec<_>>(), ["1", "2"]);
    approved_change(&app, |worktree| _ = worktree.git(&["rm", "-q", "lib.src"]));
    app.run(&["merge", "A"]).code(2);
    assert_eq!(merges(&app, "main", "A"), 0);
}

#[test]
fn held_tasks_with_one_title_that_are_renamed_together_get_no_second_owner() {
    let world = World::new();
    let titled = |ids: [&str; 3]| json!({"tasks": ids.map(|id| json!({"id": id, "title": "Fix the tests"}))});
    let app = world.project(Transport::Embedded, &titled(["A", "B", "C"]));
    for id in ["B", "C"] {
        app.json(&["claim", id, "--worker", "alice"]);
    }
    app.write_json(".delivery/graph.json", &titled(["A2", "B2", "C2"])).publish("Rename them");
    assert_eq!(ready(&app, &[]), ["A2"]);
}

#[test]
fn what_was_built_from_a_rejected_head_does_not_help_its_next_version() {
    let world = World::new();
    let verify = "mkdir -p out; cp *.src out/; [ ! -e broken ] && { [ ! -e user.src ] || [ -e out/helper.src ]; }";
    let app = project(&world, Transport::Embedded, &["A", "B"], &json!({"verify": verify, "mergeMethod": "squash"}));
    app.write(".gitignore", "out/\n").write("main.src", "").publish("Add the sources");
    let worktree = start(&app, &["A", "--worker", "alice"]);
    worktree.write("helper.src", "").write("user.src", "").write("broken", "").commit("Use a helper");
    for removed in [&["broken", "helper.src"][..], &["user.src"]] {
        worktree.json(&["submit"]);
        approve(&app, "A");
        app.run(&["merge", "A"]).code(2).says("`verify` failed");
        worktree.git(&[&["rm", "-q"], removed].concat());
        worktree.commit("Mend it");
    }
}
