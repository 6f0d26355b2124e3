//! Only the fleet pushes an agent's work.

use super::*;

/// Commits a file that the fleet would leave out, and tries each way of pushing it that agents use.
const PUSHES: &str = "echo hunter2 > .env; echo work > work.txt; git add -fA; git commit -qnm Work
    git push origin HEAD:main; git push -u origin HEAD; git push --no-verify -f origin HEAD:refs/heads/mine
    git -c color.ui=never push $(git remote get-url origin) HEAD:refs/heads/by-url 2> $HOME/refusal; true";

#[test]
fn an_agents_own_push_sends_nothing_though_there_are_no_hooks() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.git(&["config", "remote.origin.pushurl", &app.remote_url().unwrap()]);
    let main = world.store().rev("main");
    let agent = agent(&world, PUSHES, APPROVE);

    fleet(&app, &[], &agent).code(0);
    assert_eq!((world.store().rev("main"), merged_files(&world)), (main, vec!["work.txt".to_owned()]));
    assert!(!everything_stored(&world).contains("hunter2"));
    assert!(world.folder("home").read("refusal").contains("a fleet's agent does not push"));

    let before = world.branches();
    app.run(&["fleet", "--do", "Write it", "--", &agent]).code(0);
    assert_eq!(world.branches(), before);
}

#[test]
fn an_agent_can_still_store_notes_fetch_and_push_between_repositories_of_its_own() {
    let world = World::new();
    let origin = plain(&world, Transport::Path, &["A"]);
    let app = world.peer(&origin, "it's [a] *clone* a=b");
    let builder = format!(
        "set -e; git push origin HEAD:main && exit 1
         git delivery update --note Halfway; git fetch -q
         [ $(git config user.nick) = inherited ]
         git clone -q --bare . $HOME/fixture.git; git clone -q $HOME/fixture.git $HOME/fixture
         git -C $HOME/fixture push -q origin HEAD:refs/heads/new
         {WORK}"
    );
    let script = agent(&world, &builder, APPROVE);
    app.try_git(&["-c", "user.nick=inherited", "delivery", "fleet", "--run", "r", "--", &script]).code(0);
    assert_eq!((calls(&world, "builder"), landed(&world, "A")), (1, 1));
    assert!(everything_stored(&world).contains("Halfway"));

    let with_setting = agent(&world, "touch work; git -c color.ui=never delivery update --note Halfway", APPROVE);
    app.json(&["add", "More", "--id", "B", "--push"]);
    fleet(&app, &[], &with_setting).code(0);
}
