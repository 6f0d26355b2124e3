//! The repository's commit hooks, and ours, under a fleet.

use super::*;

const SCANNER: &str = "! git diff --cached | grep hunter2";

#[test]
fn what_a_hook_refuses_goes_back_to_the_agent() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.script(".git/hooks/pre-commit", SCANNER).json(&["hooks", "install"]);
    let builder = "echo hunter2 > local.ini; [ $N = 1 ] || echo local.ini > .gitignore";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0);
    assert!(prompt(&world, "A.builder.2").contains("+hunter2"));
    assert_eq!(merged_files(&world), [".gitignore"]);
}

#[test]
fn neither_what_a_hook_refuses_nor_what_it_prints_is_pushed_with_a_parked_task() {
    for ending in ["true", "echo Stuck: it is too hard"] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        app.script(".git/hooks/pre-commit", SCANNER);
        fleet(&app, &[], &agent(&world, &format!("echo hunter2 > settings.py; {ending}"), APPROVE)).code(2);
        assert!(!everything_stored(&world).contains("hunter2"), "{ending}");
        assert_eq!(world.folder("app.worktrees/a").read("settings.py"), "hunter2\n");
        assert!(app.json(&["show", "A"])["record"]["handoff"]["unpushed"].is_string());
    }
}

#[test]
fn a_formatter_that_corrects_the_files_and_fails_costs_no_attempt() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.script(".git/hooks/pre-commit", "grep -q tidy A.txt || { echo tidy > A.txt; exit 1; }");
    app.script(".git/hooks/commit-msg", "printf '\\nChange-Id: 7\\n' >> \"$1\"");
    fleet(&app, &[], &agent(&world, "echo messy > A.txt", APPROVE)).code(0);
    assert_eq!((app.git(&["show", "integration/r:A.txt"]), calls(&world, "builder")), ("tidy".to_owned(), 1));
    assert_eq!(app.git(&["log", "-1", "--format=%B", "integration/r~1^2"]), "Task A\n\nChange-Id: 7");
}

#[test]
fn an_agent_cannot_commit_outside_its_worktree() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B"]);
    app.json(&["hooks", "install"]);
    let other = crate::task::start(&app, &["B", "--worker", "bob"]);
    let before = (app.rev("main"), app.rev("task/b"));
    let builder = format!(
        "for place in {} {}; do git -C $place commit --allow-empty -m Stray 2>> $HOME/said; done; {WORK}",
        app.path.display(),
        other.path.display()
    );
    fleet(&app, &["--task", "A"], &agent(&world, &builder, APPROVE)).code(0);
    assert_eq!((app.rev("main"), app.rev("task/b")), before);
    assert_eq!(world.folder("home").read("said").matches("commits only in its own worktree").count(), 2);
    assert_eq!(app.git(&["log", "-1", "--format=%s", "integration/r~1^2"]), "Do A");
}

#[test]
fn skipping_the_hook_that_refused_gets_nothing_past_it() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.script(".git/hooks/pre-commit", SCANNER);
    let builder = "[ $N = 3 ] && echo safe > settings.py || echo hunter2 > settings.py
        [ $N = 1 ] || { git add -A; git commit -qn -m 'feat: add settings' -m 'Made-with: Cursor'; }";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0);
    assert!(prompt(&world, "A.builder.3").contains("+hunter2"));
    assert!(!everything_stored(&world).contains("hunter2"));
    assert_eq!(world.store().git(&["log", "--format=%B", "main..integration/r~1^2"]), "feat: add settings");
}

#[test]
fn a_secret_that_the_agent_committed_and_then_took_out_is_in_no_history() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let token = ["ghp", "Zk3v9QxT1mWb7RcY5nLd2HsJ8uFa4EgP6oXi"].join("_");
    let builder = format!(
        "if [ $N = 1 ]; then echo {token} > A.txt; git add -A; git commit -qnm 'Use {token}'; else echo safe > A.txt; fi"
    );
    fleet(&app, &[], &agent(&world, &builder, APPROVE)).code(0);
    assert_eq!(calls(&world, "builder"), 2);
    assert!(!everything_stored(&world).contains(&token));
    assert_eq!(world.store().git(&["show", "integration/r:A.txt"]), "safe");
}

#[test]
fn what_the_host_rejects_goes_back_to_the_agent_and_leaves_the_history() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let hook = "while read old new ref; do
        if git rev-list --objects $new --not --all 2>/dev/null | grep -q ci.yml; then echo leave ci.yml alone; exit 1; fi
    done";
    world.store().script("hooks/pre-receive", hook);
    let builder = "echo work > A.txt; if [ $N = 1 ]; then echo job > ci.yml; else rm ci.yml; fi";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0);
    assert!(prompt(&world, "A.builder.2").contains("leave ci.yml alone"));
    assert!(!everything_stored(&world).contains("leave ci.yml alone"));
    assert_eq!(merged_files(&world), ["A.txt"]);
}

#[test]
fn an_agents_own_commits_are_shown_to_the_hook_and_stay_if_it_passes() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    app.script(".git/hooks/pre-commit", SCANNER);
    let builder = "[ $T$N = A1 ] && echo hunter2 > $T.py || echo safe > $T.py
        git add -A; git commit -qn -m One; touch $T.md; git add -A; git commit -qn --allow-empty -m Two";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0);
    assert!(prompt(&world, "A.builder.2").contains("+hunter2"));
    assert!(!everything_stored(&world).contains("hunter2"));
    assert_eq!(world.store().git(&["log", "--format=%s", "integration/r", "--", "B.py", "B.md"]), "Two\nOne");
}

#[test]
fn what_an_agent_got_past_the_hook_is_in_no_history_however_it_is_covered_up() {
    let commit = "git add -A; git commit -qn -m Work";
    for (name, then) in [
        ("a line replaced", format!("echo safe > a.py; {commit}")),
        ("a line replaced on disk only", "echo safe > a.py".to_owned()),
        ("a file removed", format!("rm a.py; touch b.py; {commit}")),
        (
            "a side branch",
            format!(
                "git branch side; git reset -q --hard HEAD~; git merge -q --no-ff side; echo safe > a.py; {commit}"
            ),
        ),
    ] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        // Like most hooks, it reads the files and not the index.
        app.script(".git/hooks/pre-commit", "! grep -s hunter2 a.py");
        fleet(&app, &[], &agent(&world, &format!("echo hunter2 > a.py; {commit}; {then}"), APPROVE)).code(0);
        assert!(!everything_stored(&world).contains("hunter2"), "{name}");
        assert_eq!((calls(&world, "builder"), merged_files(&world).len()), (1, 1), "{name}");
    }
}

#[test]
fn a_commit_behind_an_agents_merge_is_shown_to_the_hook_and_the_merge_stays() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.script(".git/hooks/pre-commit", SCANNER);
    let builder = "case $N in
        1) touch first.py ;;
        2) cd $GIT_DELIVERY_CHECKOUT; moved=$(git commit-tree -p main -m Move main^{tree})
           git push -q origin $moved:main; cd -
           echo hunter2 > a.py; git add -A; git commit -qn -m Work; git merge -q --no-edit $moved ;;
        *) echo safe > a.py ;;
    esac";
    let reviewer = "[ $N = 1 ] && echo Changes: add more || echo Approved.";
    fleet(&app, &[], &agent(&world, builder, reviewer)).code(0);
    assert!(!everything_stored(&world).contains("hunter2"));
    assert_eq!(merged_files(&world), ["a.py", "first.py"]);
    world.store().git(&["merge-base", "--is-ancestor", "main", "integration/r"]);
}

#[test]
fn a_hooks_path_that_leads_nowhere_in_a_worktree_stops_nothing() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.git(&["config", "core.hooksPath", ".git/hooks"]);
    fleet(&app, &[], &agent(&world, WORK, APPROVE)).code(0);
    assert_eq!(merged_files(&world), ["A.txt"]);
}

#[test]
fn a_conflict_that_is_resolved_past_the_hook_is_shown_to_it() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    app.script(".git/hooks/pre-commit", SCANNER);
    let builder = "case $R.$N in
        builder.*) echo $T > shared.py ;;
        fixer.1) echo hunter2 > shared.py; git add -A; git commit -qn --no-edit ;;
        *) echo both > shared.py; git add -A; git commit -qn --no-edit ;;
    esac";
    fleet(&app, &["--jobs", "2"], &agent(&world, builder, APPROVE)).code(0);
    assert!(!everything_stored(&world).contains("hunter2"));
    assert_eq!(world.store().git(&["show", "integration/r:shared.py"]), "both");
    assert_eq!(calls(&world, "fixer"), 2);
}

#[test]
fn commits_that_are_made_again_keep_all_their_files() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.script(".git/hooks/pre-commit", SCANNER);
    let builder = "mkdir -p tests/node_modules; touch tests/node_modules/fixture.js; echo draft > a.py
        git add -A; git commit -qm One; echo final > a.py; git commit -qam Two";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0);
    world.store().git(&["cat-file", "-e", "integration/r:tests/node_modules/fixture.js"]);
}

#[test]
fn commits_that_somebody_else_pushed_to_the_branch_are_never_made_again() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.script(".git/hooks/pre-commit", SCANNER);
    let bot = world.peer(&app, "bot").path.display().to_string();
    let builder = format!(
        "if [ $R = builder ]; then touch a.py; else
            (cd {bot}; git fetch -q; git checkout -q task/a; touch bot.py; git add -A; git commit -qm Format; git push -q)
            touch b.py; git add -A; git commit -qm Mend; git pull -q --no-rebase --no-edit origin task/a; fi"
    );
    let reviewer = "[ $N = 1 ] && echo Changes: add more || echo Approved.";
    fleet(&app, &[], &agent(&world, &builder, reviewer)).code(0);
    assert_eq!(world.store().git(&["log", "--format=%s", "integration/r", "--", "bot.py"]), "Format");
    assert_eq!(merged_files(&world), ["a.py", "b.py", "bot.py"]);
}

#[test]
fn unfinished_work_that_a_hook_refuses_reaches_the_next_builder_and_no_remote() {
    // In the second case the refused line is in a file that the agent has committed.
    for first_steps in ["true", "git add -A; git commit -qm Begin"] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        app.script(".git/hooks/pre-commit", SCANNER);
        let builder = format!(
            "if [ $N = 1 ]; then mkdir src; echo half | tee src/a > b; rm README.md; {first_steps}
             echo hunter2 >> src/a; echo 'Stuck: which port?'; else cat src/a > $HOME/saw; echo whole > src/a; fi"
        );
        let agent = agent(&world, &builder, APPROVE);
        fleet(&app, &[], &agent).code(2);
        app.json(&["answer", "A", "8080"]);
        fleet(&app, &[], &agent).code(0).says("is now in the new worktree").never_says("not retired");
        assert!(!world.path().join("app.worktrees/a").exists());
        assert_eq!(world.folder("home").read("saw"), "half\nhunter2\n", "{first_steps}");
        let files = world.store().git(&["ls-tree", "--name-only", "integration/r"]);
        assert_eq!(files, ".delivery\nb\nledger\nsrc", "{first_steps}");
        assert!(!everything_stored(&world).contains("hunter2"), "{first_steps}");
    }
}

#[test]
fn a_machine_that_cannot_commit_stops_the_fleet_and_no_work_is_done_twice() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B", "C", "D", "E"]);
    let builder = r#"[ -e $T.txt ] && touch $HOME/$T.resumed; echo $T > $T.txt
        [ -e $HOME/mended ] || { git config gpg.program false; git config commit.gpgsign true; }"#;
    let agent = agent(&world, builder, APPROVE);
    fleet(&app, &["--jobs", "1"], &agent).code(2).says("a fault of this machine").never_says("Parked");
    assert!(calls(&world, "builder") < 5);
    app.git(&["config", "commit.gpgsign", "false"]);
    let home = world.folder("home");
    home.write("mended", "");
    fleet(&app, &[], &agent).code(0);
    assert!(["A", "B", "C"].iter().all(|id| home.exists(&format!("{id}.resumed"))));
}

#[test]
fn refused_work_is_merged_with_what_has_landed_meanwhile_whatever_its_shape() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    app.write("lines", "1\n2\n3\n4\n5\n").write("tool/sub/x", "x").write("lib/y", "y").publish("Add files");
    app.script(".git/hooks/pre-commit", SCANNER);
    let builder = "case $T$N in
        A1) rm -r tool; echo hunter2 > tool; mv lib src; ln -s src lib; echo last >> lines; echo 'Stuck: why?';;
        A2) cat tool lib/y lines > $HOME/saw; echo clean > tool;;
        B1) printf 'first\n1\n2\n3\n4\n5\n' > lines;; esac";
    let agent = agent(&world, builder, APPROVE);
    fleet(&app, &[], &agent).code(2);
    app.json(&["retry", "A"]);
    fleet(&app, &[], &agent).code(0);
    assert_eq!(world.folder("home").read("saw"), "hunter2\nyfirst\n1\n2\n3\n4\n5\nlast\n");
}

#[test]
fn refused_work_does_not_come_back_after_another_owner_has_gone_on_without_it() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.script(".git/hooks/pre-commit", SCANNER);
    let builder = "[ $N = 1 ] && echo hunter2 > half && rm README.md && echo 'Stuck: why?' || touch A.txt";
    let agent = agent(&world, builder, APPROVE);
    fleet(&app, &[], &agent).code(2);
    let other = world.peer(&app, "other");
    other.json(&["retry", "A"]);
    crate::task::start(&other, &["A", "--worker", "bob", "--run", "r"]).json(&["release", "--note", "No time"]);
    fleet(&app, &[], &agent).code(0).says("another owner");
    assert_eq!(
        (merged_files(&world), world.folder("app.worktrees/a").exists("half")),
        (vec!["A.txt".to_owned()], true)
    );
}
