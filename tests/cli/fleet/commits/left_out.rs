//! What lies beside the work stays out of the commits.

use super::*;

/// The ways in which an agent may hand over what it wrote.
const HANDOVERS: [&str; 3] = ["true", "git add -A", "git add -A && git commit -qm Work"];

#[test]
fn what_setup_wrote_stays_out_even_if_the_agent_commits_everything() {
    for handover in HANDOVERS {
        let world = World::new();
        let setup = "echo hunter$((1+1)) | tee local.settings >> README.md; echo stub > edited.txt";
        let app = project(&world, Transport::Path, &["A"], &json!({"setup": setup}));
        let builder = format!("echo work | tee A.txt > edited.txt; {handover}");
        let reviewer = "grep -q hunter2 local.settings && grep -q hunter2 README.md && echo Approved.";
        fleet(&app, &[], &agent(&world, &builder, reviewer)).code(0);
        assert_eq!(merged_files(&world), ["A.txt", "edited.txt"], "{handover}");
        assert!(!everything_stored(&world).contains("hunter2"), "{handover}");
        assert_eq!(calls(&world, "A "), 2, "{handover}");
    }
}

#[test]
fn agents_state_and_credentials_stay_out_and_cost_no_attempt() {
    for handover in HANDOVERS {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        app.json(&["hooks", "install"]);
        let builder = format!(
            "mkdir .claude web; echo hunter2 | tee .claude/settings.local.json .aider.chat.history.md .env web/.netrc
             echo PW=hunter2 > prod.env; echo 'export DB=postgres://u:hunter2@db' > .envrc
             echo engine-strict=true > .npmrc; echo work > A.txt; {handover}"
        );
        let outcome = fleet(&app, &[], &agent(&world, &builder, APPROVE)).code(0);
        outcome.says("prod.env (may hold credentials)").never_says("settings.local.json (");
        assert_eq!(merged_files(&world), [".npmrc", "A.txt"], "{handover}");
        assert!(!everything_stored(&world).contains("hunter2"), "{handover}");
        assert_eq!(calls(&world, "builder"), 1, "{handover}");
    }
}

#[test]
fn a_credential_that_the_agent_commits_and_then_deletes_is_in_no_history() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let builder = format!("echo hunter2 > .netrc; git add -A; git commit -qm Oops; rm .netrc; {WORK}");
    fleet(&app, &[], &agent(&world, &builder, APPROVE)).code(0);
    assert_eq!(world.store().git(&["log", "--format=%s", "main..integration/r~1^2"]), "Do A");
    assert!(!everything_stored(&world).contains("hunter2"));
}

#[test]
fn leftovers_over_the_size_limit_are_pointed_out_once_and_stay_out() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({"hygiene": {"maxFiles": 5, "maxBytes": 1000}}));
    app.json(&["edit", "A", "--writes", "wanted.dat", "--push"]);
    let builder = "mkdir -p web/gen web/node_modules/x; echo work > web/app.js; echo x > web/node_modules/x/x.js
        for n in 1 2 3 4 5 6; do echo $n > web/gen/$n; done; seq 1000 | tee core > wanted.dat";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0);
    assert_eq!(merged_files(&world), ["wanted.dat", "web/app.js"]);
    assert!(prompt(&world, "A.builder.2").contains("core (over the size limit"));
    assert_eq!(calls(&world, "builder"), 2);
    assert!(
        !world.path().join("app.worktrees/a").exists(),
        "what was left out does not stop the worktree's retirement"
    );
}

#[test]
fn a_source_file_that_an_ignore_rule_hides_is_pointed_out_to_the_builder() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.write(".gitignore", "lib/\n*.log\nnode_modules/\n").publish("Ignore some files");
    let builder = "if [ $N = 1 ]; then mkdir lib node_modules; touch A.txt lib/util.py test.log node_modules/x.js
        else git add -f lib/util.py; fi";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0);
    let prompt = prompt(&world, "A.builder.2");
    assert!(prompt.contains("lib/util.py (hidden") && !prompt.contains("test.log") && !prompt.contains("x.js"));
    assert_eq!(merged_files(&world), ["A.txt", "lib/util.py"]);
}

#[test]
fn every_sort_of_change_is_work_whatever_its_name() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.write("was-file", "1").write("was-folder/x", "2").write("run", "3").write("build/old.sh", "4").publish("Add");
    let builder = "rm -r was-file was-folder; mkdir was-file; echo 5 > was-file/y; ln -s README.md was-folder
        chmod +x run; echo 6 | tee ':(top)*' -- -n 'a b' build/new.sh; git mv README.md READ.md";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0);
    let tree = world.store().git(&["ls-tree", "-r", "--format=%(objectmode) %(path)", "integration/r"]);
    for entry in ["100644 was-file/y", "120000 was-folder", "100755 run", "100644 :(top)*", "100644 -n", "100644 a b"] {
        assert!(tree.lines().any(|line| line == entry), "{entry} is not in {tree}");
    }
    assert!(tree.contains("build/new.sh") && tree.contains("READ.md") && !tree.contains("README.md"), "{tree}");
}

#[test]
fn no_title_makes_our_own_commit_message_illegal() {
    let world = World::new();
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    let titles = ["Co-authored-by: is refused", "Generated with Claude", "# 1", &format!("Revoke {token}")];
    let tasks: Vec<Value> =
        ["A", "B", "C", "D"].iter().zip(titles).map(|(id, title)| json!({"id": id, "title": title})).collect();
    let app = world.project(Transport::Embedded, &json!({"tasks": tasks}));
    app.json(&["hooks", "install"]);
    fleet(&app, &[], &agent(&world, "echo work > $T.txt", APPROVE)).code(0);
    assert_eq!(calls(&world, "builder"), 4);
    app.json(&["run", "promote", "r"]);
    assert!(!app.git(&["log", "--format=%B", "main"]).contains(&token));
}

#[test]
fn a_task_that_needs_no_change_closes_despite_what_lies_beside_it() {
    let world = World::new();
    let app = project(&world, Transport::Embedded, &["A"], &json!({"setup": "touch generated"}));
    let builder = "touch .aider.input.history .env; echo 'Done. No change: it is all there'";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0).says("closed");
    assert!(merged_files(&world).is_empty());
}

#[test]
fn a_folder_that_the_project_tracks_is_its_own_though_it_has_a_tools_name() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.write(".build/ci.sh", "").write("fixtures/node_modules/a/index.js", "");
    app.write(".cache/.gitkeep", "").publish("Add scripts and fixtures");
    let builder = "mkdir -p fixtures/node_modules/b .build/__pycache__ node_modules
        touch .build/release.sh fixtures/node_modules/b/index.js .build/__pycache__/x node_modules/y.js .cache/z";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0);
    assert_eq!(merged_files(&world), [".build/release.sh", "fixtures/node_modules/b/index.js"]);
}

#[test]
fn a_folder_that_is_moved_keeps_every_file_that_would_be_left_out_if_it_were_new() {
    for handover in HANDOVERS {
        let world = World::new();
        let app = project(&world, Transport::Path, &["A"], &json!({"hygiene": {"maxFiles": 3, "maxBytes": 100}}));
        let sources = ["a.js", "b.js", "c.js", "sub/a.js", "sub/d.js"];
        let others = ["big.png", "Hello.class", ".build/release.sh", "node_modules/x/index.js", ".env.development"];
        for path in sources.iter().chain(&others) {
            app.write(
                &format!("old/{path}"),
                format!("PORT={}\n", path.repeat(if *path == "big.png" { 30 } else { 1 })),
            );
        }
        app.publish("Add a package");
        let builder = format!(
            "mv old new; for file in new/?.js new/sub/* new/.build/* new/.env.*; do echo edited >> $file; done; {handover}"
        );
        fleet(&app, &[], &agent(&world, &builder, APPROVE)).code(0);
        let moved = world.store().git(&["ls-tree", "-r", "--name-only", "integration/r", "new/"]);
        assert_eq!((moved.lines().count(), calls(&world, "builder")), (10, 1), "{handover}: {moved}");
    }
}

#[test]
fn a_builder_is_asked_about_files_in_doubt_and_only_those_that_it_adds_are_committed() {
    for (answer, confirmed) in [("true", &[][..]), ("git add .build 3.png", &[".build/release.sh", "3.png"])] {
        let world = World::new();
        let app = project(&world, Transport::Path, &["A"], &json!({"hygiene": {"maxBytes": 100}}));
        app.write("scripts/release.sh", "make\n").publish("Add a script");
        let work = "mv scripts .build; for n in 1 2 3; do printf %040d $n > $n.png; done";
        fleet(&app, &[], &agent(&world, &format!("if [ $N = 1 ]; then {work}; else {answer}; fi"), APPROVE)).code(0);
        let prompt = prompt(&world, "A.builder.2");
        assert!(prompt.contains("3.png (over the size limit") && prompt.contains("release.sh (moved to"), "{prompt}");
        let mut files = merged_files(&world);
        files.retain(|path| !["1.png", "2.png", "scripts/release.sh"].contains(&path.as_str()));
        assert_eq!(files, confirmed);
    }
}

#[test]
fn a_builder_is_told_of_a_file_that_it_has_moved_into_an_ignored_folder_of_output() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.write(".gitignore", "build/\n").write("tools/release.py", "pass\n").publish("Add a script");
    fleet(&app, &[], &agent(&world, "if [ $N = 1 ]; then mv tools build; else : > .gitignore; fi", APPROVE)).code(0);
    assert!(prompt(&world, "A.builder.2").contains("build/release.py (hidden by an ignore rule)"));
    assert_eq!(merged_files(&world), [".gitignore", "build/release.py"]);
}

#[test]
fn a_removed_file_lets_in_no_dump_of_its_name_and_an_untracked_one_is_not_added_again() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({"hygiene": {"maxBytes": 100}}));
    app.write("core.py", "pass\n").write(".env", "PORT=1\n").publish("Add files");
    let builder = "rm -f core.py; printf %09000d 0 > core; git rm -q --cached --ignore-unmatch .env";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0);
    assert_eq!(merged_files(&world), [".env", "core.py"]);
}

#[test]
fn an_included_key_stays_out_when_its_folder_is_moved_from_under_its_ignore_rule() {
    for handover in HANDOVERS {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        app.write(".gitignore", "/app/master.key\n").write(".worktreeinclude", "master.key\n");
        app.write("app/main.rb", "run\n").write("app/master.key", "hunter2\n").publish("Add the application");
        fleet(&app, &[], &agent(&world, &format!("git mv app web; {handover}"), APPROVE)).code(0);
        assert_eq!(merged_files(&world), ["web/main.rb"], "{handover}");
        assert!(!everything_stored(&world).contains("hunter2"), "{handover}");
    }
}

#[test]
fn a_file_whose_line_endings_break_a_later_rule_is_nobodys_work() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    app.write("old.txt", "a\r\n").write("run.txt", "a\r\n").commit("Add files");
    app.write(".gitattributes", "*.txt text\n").git(&["add", ".gitattributes"]);
    app.git(&["commit", "-qm", "Add a rule"]);
    app.git(&["push", "-q", "origin", "main"]);
    fleet(&app, &["--task", "A"], &agent(&world, "touch old.txt; chmod +x run.txt", APPROVE))
        .code(0)
        .never_says("not retired");
    assert_eq!(merged_files(&world), ["run.txt"]);

    let worktree = crate::task::start(&app, &["B", "--worker", "alice"]);
    app.write("old.txt", "b\n").publish("Edit it");
    worktree.write("old.txt", "a\r\n").json(&["sync"]);
    assert_eq!(worktree.read("old.txt"), "b\n");
}
