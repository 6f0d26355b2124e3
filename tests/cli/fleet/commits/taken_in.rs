//! Commits that a branch has taken in are never taken for its agent's, however late they came.

use super::*;

/// Shell commands by which a colleague pushes `shared.txt` and `theirs.txt` to `branch`.
fn colleague_pushes(world: &World, app: &Dir, branch: &str) -> String {
    let clone = world.peer(app, "colleague").path.display().to_string();
    format!(
        "(cd {clone}; git fetch -q; git checkout -q {branch}; echo theirs | tee shared.txt > theirs.txt
          git add -A; git commit -qm Theirs; git push -q; git rev-parse HEAD > $HOME/theirs)"
    )
}

#[test]
fn a_merge_that_is_under_way_keeps_the_commits_that_came_while_the_agent_ran() {
    for (branch, merge) in [
        ("integration/r", "git delivery sync"),
        ("integration/r", "git pull -q --no-rebase --no-ff --no-commit origin integration/r"),
        ("task/a", "git pull -q --no-rebase --no-ff --no-commit origin task/a"),
    ] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        app.script(".git/hooks/pre-commit", "true");
        let push = colleague_pushes(&world, &app, branch);
        let builder = format!(
            "if [ $R = builder ]; then echo ours > shared.txt; else {push}; {merge}; echo both > shared.txt; fi"
        );
        let reviewer = "[ $N = 1 ] && echo Changes: add more || echo Approved.";
        fleet(&app, &[], &agent(&world, &builder, reviewer)).code(0);

        let theirs = world.folder("home").read("theirs");
        let store = world.store();
        let merged_in = store.git(&["log", "--format=%P", "--grep=^Merge integration/r into", "integration/r"]);
        assert_eq!(merged_in.split(' ').nth(1), Some(theirs.trim()), "{merge}");
        assert_eq!((store.git(&["show", "integration/r:shared.txt"]), calls(&world, "fixer")), ("both".into(), 1));
    }
}

#[test]
fn a_builder_that_only_catches_up_and_needs_no_change_is_believed() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let push = colleague_pushes(&world, &app, "integration/r");
    let builder = format!("{push}; git delivery sync; echo 'Done. No change: it is there already.'");
    fleet(&app, &[], &agent(&world, &builder, APPROVE)).code(0);
    assert_eq!((calls(&world, "builder"), landed(&world, "A")), (1, 0));
}
