//! Every kind of repository and remote that can hold the state.

use serde_json::json;

use super::*;
use crate::support::TRANSPORTS;

/// Takes the tasks `A` and `B:A` through their life, by turns from two places.
#[track_caller]
fn share_the_work(one: &Dir, other: &Dir) {
    let (alice, bob) = (one.worker("alice"), other.worker("bob"));
    assert_eq!(ready(&alice), "A");
    alice.json(&["claim", "A"]);
    bob.run(&["claim", "A"]).code(2).says("held by alice");
    alice.json(&words("release A --epoch 1 --note half"));
    assert_eq!(bob.json(&["claim", "A"])["record"]["handoff"]["note"], "half");
    alice.run(&words("renew A --epoch 1")).code(2);
    bob.json(&words("close A --epoch 2"));
    assert_eq!(alice.json(&["show", "A"])["history"].as_array().unwrap().len(), 4);
    alice.json(&words("add Third --id C --push"));
    assert_eq!(ready(&bob), "B C");
    one.git(&["fsck", "--no-dangling"]);
}

fn clone(world: &World, url: &str, name: &str, flags: &str) -> Dir {
    world.folder("").git(&[&["clone", "-q", "--template="], &words(flags)[..], &[url, name]].concat());
    world.folder(name)
}

/// Points `app` at its remote through an `ssh` that runs the command here, and logs each connection.
fn over_ssh(world: &World, app: &Dir) {
    let home = world.folder("home");
    home.script("connect", "echo \"$2\" >>\"$HOME/connections\"; exec sh -c \"git ${2#git-}\"");
    app.git(&["config", "--global", "core.sshCommand", home.path.join("connect").to_str().unwrap()]);
    app.git(&["config", "--global", "ssh.variant", "simple"]);
    app.git(&["remote", "set-url", "origin", &format!("git@localhost:{}", world.store().path.display())]);
}

#[test]
fn work_is_shared_on_the_embedded_store_a_path_and_the_daemon_with_no_identity() {
    for transport in TRANSPORTS {
        let (world, app) = project(transport, &["A", "B:A"]);
        let other = world.peer(&app, "other");
        app.git(&words("config --global --remove-section user"));
        app.git(&words("config --global user.useConfigOnly true"));
        share_the_work(&world.folder("app/deep/inside"), &other);
    }
}

#[test]
fn work_is_shared_over_http_and_the_password_is_never_shown_or_stored() {
    let (world, app) = project(Transport::Path, &["A", "B:A"]);
    let url = format!("{}/origin.git", http::serve(world.folder("")));
    app.git(&words("config --global protocol.version 2"));
    app.git(&["remote", "set-url", "origin", &url]);
    app.run(&words("init --push")).code(0).never_says(http::PASSWORD);
    share_the_work(&app, &world.peer(&app, "other"));

    app.run(&["claim", "B", "--worker", "alice", "--note", &url, "--pr", &url, "--json"])
        .code(0)
        .never_says(http::PASSWORD);
    app.run(&["close", "B", "--worker", "alice", "--epoch", "1", "--reason", &url]).code(0);
    world.store().try_git(&words("log --all -p")).code(0).says("http://127.0.0.1").never_says(http::PASSWORD);
    for mistake in [&["show", &url][..], &["ready", "--plan", &url], &["ready", "--limit", &url]] {
        app.run(mistake).code(1).never_says(http::PASSWORD);
        app.run(&[mistake, &["--json"]].concat()).code(1).never_says(http::PASSWORD);
    }
    app.git(&["remote", "set-url", "origin", &url.replace("origin", "missing")]);
    app.run(&["ready"]).code(3).says("missing").never_says(http::PASSWORD);
}

#[test]
fn work_is_shared_over_ssh() {
    let (world, app) = project(Transport::Path, &["A", "B:A"]);
    over_ssh(&world, &app);
    share_the_work(&app, &world.peer(&app, "other"));
}

#[test]
fn each_command_makes_a_fixed_number_of_connections() {
    let (world, app) = project(Transport::Path, &["A", "B", "C", "D"]);
    let (other, home) = (world.peer(&app, "other").worker("bob"), world.folder("home"));
    over_ssh(&world, &app);
    let connections = |line: &str| {
        home.write("connections", "");
        app.worker("alice").json(&words(line));
        home.read("connections").lines().count()
    };
    other.json(&words("claim C D"));
    assert_eq!(connections("ready"), 2, "cold");
    for (line, expected) in [
        ("ready", 1),
        ("status", 1),
        ("show C", 1),
        ("claim A", 2),
        ("claim B integration:App", 2),
        ("ready", 1),
        ("update A --epoch 1 --note going", 1),
        ("renew integration:App --epoch 1", 1),
        ("renew --all", 1),
        ("release A --epoch 1 --note stopping", 1),
    ] {
        assert_eq!(connections(line), expected, "{line}");
    }
    other.json(&words("renew --all"));
    assert_eq!(connections("ready"), 2, "after another's write");
    app.worker("alice").json(&words("release integration:App --epoch 1 --note done"));
    other.json(&words("close C --epoch 1"));
    assert_eq!((connections("ready"), connections("ready")), (2, 1), "after a new ledger file");
}

#[test]
fn work_is_shared_between_shallow_partial_single_branch_and_bare_clones() {
    for [one, other] in [["--depth=1", "--filter=blob:none --no-checkout"], ["--filter=tree:0 --sparse", "--bare"]] {
        let (world, app) = project(Transport::Daemon, &["A", "B:A"]);
        world.store().git(&words("config uploadpack.allowFilter true"));
        app.git(&words("config --global protocol.version 2"));
        let url = app.remote_url().unwrap();
        share_the_work(&clone(&world, &url, "one", one), &clone(&world, &url, "other", other));
    }
}

#[test]
fn reopening_needs_the_history_that_a_shallow_clone_lacks() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    for epoch in 1..=3 {
        app.json(&words("claim A --worker alice"));
        app.json(&words(&format!("release A --worker alice --epoch {epoch} --note again")));
    }
    append(&world, "claims/a", "claim.json", "broken");
    let shallow = clone(&world, &app.remote_url().unwrap(), "shallow", "--depth=1 --no-single-branch");
    shallow.run(&words("reopen A --reason broken")).code(1).says("--unshallow");
    shallow.git(&words("fetch -q --unshallow"));
    assert_eq!(shallow.json(&words("reopen A --reason broken"))["record"]["epoch"], 5);
}

fn work_is_shared_in_the_format(variable: &str, format: &str) {
    for transport in TRANSPORTS {
        let world = World::new();
        let (app, bare) = (world.folder("app").with_env(variable, format), world.folder("origin.git"));
        app.git(&words("init -q --template="));
        if transport != Transport::Embedded {
            bare.with_env(variable, format).git(&words("init -q --bare --template="));
            app.git(&["remote", "add", "origin", &world.bare("origin", transport)]);
        }
        app.write_json(GRAPH, &graph(&["A", "B:A"])).publish("Add the plan");
        share_the_work(&app, &world.peer(&app, "other"));
    }
}

#[test]
fn work_is_shared_in_sha256_repositories() {
    work_is_shared_in_the_format("GIT_DEFAULT_HASH", "sha256");
}

/// Git before 2.45 has no reftable, and makes ordinary repositories here.
#[test]
fn work_is_shared_in_reftable_repositories() {
    work_is_shared_in_the_format("GIT_DEFAULT_REF_FORMAT", "reftable");
}

#[test]
fn the_graph_ledger_and_work_can_be_three_repositories() {
    let world = World::new();
    let [design, plan, work] = ["design", "plan", "work"].map(|name| {
        let repo = world.repo(name);
        repo.git(&["remote", "add", "origin", &world.bare(name, Transport::Daemon)]);
        repo.publish("Publish");
        repo
    });
    design.write_json("docs/tasks.json", &graph(&["A", "B:A"])).publish("Add the graph");
    plan.write_json(POLICY, &json!({"design": "../design", "graph": "docs/tasks.json"})).publish("Add the policy");
    work.git(&words("config delivery.plan ../plan"));
    share_the_work(&world.folder("work/deep"), &plan);
    assert!(design.read("docs/tasks.json").contains("Third") && !plan.exists("docs"));
    assert_eq!(world.folder("design.git").git(&words("branch --format=%(refname:short)")), "main");
    assert_eq!(column(&world.folder("").json(&words("ready --plan plan"))["readyToStart"], "task"), ["B", "C"]);
}

#[test]
fn a_flag_beats_the_environment_which_beats_config_which_beats_the_policy() {
    let (_world, app) = project(Transport::Embedded, &["DEFAULT"]);
    for name in ["policy", "config", "option", "variable", "flag"] {
        app.write_json(name, &graph(&[name]));
    }
    app.write_json(POLICY, &json!({"graph": "policy"})).publish("Add graphs");
    assert_eq!(ready(&app), "policy");
    app.git(&words("config delivery.graph config"));
    assert_eq!(ready(&app), "config");
    app.try_git(&["-c", "x.y=it's odd!", "-c", "delivery.graph=option", "delivery", "ready"]).code(0).says("option");
    let app = app.with_env("GIT_DELIVERY_GRAPH", "variable");
    assert_eq!(ready(&app), "variable");
    app.run(&words("ready --graph ./flag")).code(0).says("Task flag");
    app.run(&words("ready --graph ../flag")).code(1).says("not a file inside");
}

#[test]
fn the_default_branch_is_the_remotes_and_never_what_is_checked_out() {
    for transport in [Transport::Path, Transport::Daemon] {
        let (world, app) = project(transport, &["MAIN"]);
        app.git(&words("switch -qc trunk"));
        app.write_json(GRAPH, &graph(&["TRUNK"])).commit("Another plan");
        app.git(&words("push -q origin trunk"));
        world.store().git(&words("symbolic-ref HEAD refs/heads/master"));
        assert_eq!(ready(&app), "MAIN");
        world.store().git(&words("symbolic-ref HEAD refs/heads/trunk"));
        assert_eq!(ready(&app), "TRUNK");
        app.git(&words("config delivery.branch main"));
        assert_eq!(ready(&app), "MAIN");
    }
}

#[test]
fn the_remote_is_the_configured_one_else_origin_else_the_only_one() {
    let (world, app) = project(Transport::Path, &["A"]);
    app.git(&words("remote rename origin upstream"));
    app.git(&words("remote set-url upstream ../origin.git"));
    app.git(&words("worktree add -q --detach ../far/away"));
    app.cd("../far/away").json(&words("claim A --worker alice"));
    app.git(&["remote", "add", "second", &world.bare("second", Transport::Path)]);
    app.run(&["ready"]).code(1).says("several remotes");
    app.git(&words("config delivery.remote upstream"));
    app.run(&["status"]).code(0).says("held by alice");
}

#[test]
fn a_fork_refuses_to_write_and_names_the_remote_to_use() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    app.json(&words("init --push"));
    let (store, fork) = (app.remote_url().unwrap(), world.bare("fork", Transport::Daemon));
    app.git(&["push", "-q", "--no-verify", &fork, "main"]);
    let forked = clone(&world, &fork, "forked", "--no-tags");
    forked.git(&["remote", "add", "upstream", &store]);
    for line in ["claim A --worker alice", "add More --push", "close A"] {
        forked.run(&words(line)).code(2).says("git config delivery.remote upstream");
    }
    assert_eq!(world.folder("fork.git").git(&words("rev-parse --all")), app.rev("main").unwrap());
    forked.git(&words("config delivery.remote upstream"));
    forked.json(&words("claim A --worker alice"));
    assert_eq!(stored(&world, "claims/a")["claimant"], "alice");
}

#[test]
fn a_write_never_goes_to_another_repository_than_the_one_read() {
    let (world, app) = project(Transport::Path, &["A"]);
    let (store, elsewhere) = (app.remote_url().unwrap(), world.bare("elsewhere", Transport::Path));
    let rewrite = format!("url.{elsewhere}.pushInsteadOf");
    for [key, value] in [[&rewrite, &store], [&"remote.origin.pushurl".to_owned(), &elsewhere]] {
        app.git(&["config", key, value]);
        app.run(&words("claim A --worker alice")).code(2).says("but pushed to");
    }
    app.git(&["config", "--add", "remote.origin.pushurl", &store]);
    app.json(&words("claim A --worker alice"));
    assert_eq!((commits(&world, "claims/a"), world.folder("elsewhere.git").rev("claims/a")), (1, None));
}

#[test]
fn records_bypass_the_users_hooks_and_push_settings_and_leave_their_refs_alone() {
    let (world, app) = project(Transport::Daemon, &["A", "B"]);
    world.peer(&app, "other").json(&words("claim B --worker bob"));
    app.script(".git/hooks/pre-push", "exit 1").git(&words("tag -am Private private"));
    for setting in ["push.followTags true", "push.gpgSign true", "push.pushOption x", "remote.origin.mirror true"] {
        app.git(&words(&format!("config {setting}")));
    }
    let refs = || app.git(&words("for-each-ref refs/heads refs/remotes refs/tags"));
    let before = refs();
    app.json(&words("claim A --worker alice"));
    assert_eq!((refs(), app.exists(".git/FETCH_HEAD"), world.store().rev("private")), (before, false, None));
    assert!(world.store().git(&words("log -1 --format=%B claims/a")).contains("[skip ci]"));
}

#[test]
fn the_variables_of_a_hook_do_not_redirect_another_repository() {
    let (world, app) = project(Transport::Embedded, &["A"]);
    let other = world.repo("other");
    let place = |path: &str| other.path.join(path).display().to_string();
    let in_a_hook = other
        .with_env("GIT_DIR", &place(".git"))
        .with_env("GIT_WORK_TREE", &place(""))
        .with_env("GIT_INDEX_FILE", &place(".git/index"));
    in_a_hook.json(&words("close A --plan ../app"));
    in_a_hook.json(&words("add More --plan ../app"));
    assert!(app.exists("ledger/tasks/a.md") && app.read(GRAPH).contains("More"));
    assert_eq!((other.git(&["status", "--porcelain"]).as_str(), other.rev("claims/a")), ("", None));
}

#[test]
fn records_made_before_a_remote_stay_owned_until_they_are_published() {
    let (world, app) = project(Transport::Embedded, &["A", "B"]);
    app.json(&words("claim A --worker alice"));
    app.git(&["remote", "add", "origin", &world.bare("origin", Transport::Daemon)]);
    app.git(&words("push -q origin main"));
    app.run(&["ready"]).code(0).says("git push origin 'refs/heads/claims/*'");
    app.run(&words("claim A --worker bob")).code(2).says("before it had a remote");
    app.git(&words("push -q origin refs/heads/claims/*"));
    app.run(&["ready"]).code(0).never_says("warning");
    app.json(&words("renew --all --worker alice"));
    app.run(&["status"]).code(0).says("held by alice").never_says("warning");
}

#[test]
fn the_hint_for_a_new_remote_publishes_a_run_and_its_work_too() {
    let (world, app) = project(Transport::Embedded, &["A"]);
    app.json(&words("run start r --worker alice"));
    app.json(&words("start A --run r --worker alice"));
    app.git(&["remote", "add", "origin", &world.bare("origin", Transport::Path)]);
    app.git(&words("push -q origin main"));
    app.run(&["ready"]).says("`git push origin 'refs/heads/claims/*' delivery/journal integration/r task/a`");
    app.git(&words("push -q origin refs/heads/claims/* delivery/journal integration/r task/a"));
    app.run(&words("run status r")).code(0).never_says("warning");
}

#[test]
fn nothing_is_written_to_a_new_remote_that_would_keep_the_old_records_from_being_pushed() {
    let (world, app) = project(Transport::Embedded, &["A", "B"]);
    app.json(&words("claim A --worker alice"));
    app.json(&words("close A --reason Needless --worker alice --epoch 1"));
    app.json(&words("run start aborted --worker alice"));
    app.json(&words("run abort aborted"));
    app.git(&words("branch integration/mine"));
    app.json(&words("run start r --worker alice"));
    app.json(&words("claim B --run r --worker alice"));
    app.git(&["remote", "add", "origin", &world.bare("origin", Transport::Path)]);
    app.git(&words("push -q origin main"));
    let publish = "`git push origin 'refs/heads/claims/*' delivery/archive delivery/journal integration/r`";
    for command in ["run start other", "reopen B --reason Hinted"] {
        app.run(&words(command)).code(2).says(&format!("publish it with {publish}"));
    }
    assert_eq!(world.branches(), "main");
    app.run(&["status"]).code(0).never_says("reopen");
    app.git(&words("push -q origin refs/heads/claims/* delivery/journal integration/r"));
    app.run(&["status"]).code(0).says("`git push origin delivery/archive`");
}

#[test]
fn a_renamed_default_branch_is_traced_to_the_setting() {
    let (world, app) = project(Transport::Path, &["A"]);
    app.git(&words("config delivery.branch main"));
    world.store().git(&words("branch -m main trunk"));
    app.git(&words("branch -m trunk"));
    app.run(&["ready"]).code(1).says("git config delivery.branch NAME").never_says("not merged yet");
}

#[test]
fn damaged_deleted_and_pruned_caches_are_rebuilt() {
    let (world, app) = project(Transport::Daemon, &["A", "B:A", "C", "D"]);
    let other = world.peer(&app, "other").worker("bob");
    other.json(&["close", "A"]);
    other.json(&["claim", "C"]);
    let answers = || ["ready", "status", "show C"].map(|line| app.at(NOON).json(&words(line)));
    let (expected, cache) = (answers(), app.path.join(".git/delivery/cache"));
    let damages: [fn(&mut Vec<u8>); 3] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.iter_mut().skip(20).for_each(|byte| *byte ^= 1),
    ];
    for damage in damages {
        for file in std::fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path()) {
            let mut bytes = std::fs::read(&file).unwrap();
            damage(&mut bytes);
            std::fs::write(file, bytes).unwrap();
        }
        assert_eq!(answers(), expected);
    }
    for private in app.git(&words("for-each-ref --format=%(refname) refs/delivery")).lines() {
        app.git(&["update-ref", "-d", private]);
    }
    app.git(&words("gc -q --prune=now"));
    assert_eq!(answers(), expected);
    std::fs::remove_dir_all(&cache).unwrap();
    assert_eq!(answers(), expected);
    app.git(&words("gc -q --prune=now"));
    app.json(&words("renew C --epoch 1 --worker bob"));
}

#[test]
fn a_history_that_gc_pruned_here_is_not_taken_for_a_rewind() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    let other = world.peer(&app, "other").worker("bob");
    assert_eq!(ready(&app), "A");
    other.json(&["claim", "A"]);
    assert_eq!(ready(&app), "");
    app.git(&words("gc -q --prune=now"));
    other.json(&words("renew A --epoch 1"));
    other.json(&words("release A --epoch 1 --note yours"));
    assert_eq!(app.json(&words("claim A --worker alice"))["record"]["epoch"], 2);
}

#[test]
fn gc_keeps_the_fetched_records_however_many_there_are() {
    const RECORDS: usize = 1200;
    let (world, app) = project(Transport::Daemon, &["A"]);
    let commit = |n| {
        format!("commit refs/heads/claims/t-{n}\ncommitter M <m@example.com> {} +0000\ndata 0\n", 1_800_000_000 + n)
    };
    let stream =
        world.folder("scratch").write("stream", (0..RECORDS).map(commit).collect::<String>()).path.join("stream");
    let mut import = world.store().command("git");
    assert!(
        import.args(["fast-import", "--quiet"]).stdin(std::fs::File::open(stream).unwrap()).status().unwrap().success()
    );
    app.json(&["ready"]);
    app.git(&words("gc -q --prune=now"));
    let kept = app.git(&words("rev-list --count --max-parents=0 --glob=refs/delivery/*/records"));
    assert_eq!(kept, RECORDS.to_string());
}
