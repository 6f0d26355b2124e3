//! A secret that an agent can read from its environment gets into no commit that is pushed.

use super::*;

const TOKEN: &str = "q7Lm29xPz";
const PHRASE: &str = "correct-horse-battery";

fn is_in_the_store(world: &World, text: &str) -> bool {
    world.store().git(&["log", "--all", "--patch", "--format=%B"]).contains(text)
}

#[test]
fn a_variables_value_is_not_pushed_whoever_commits_it() {
    for (script, code) in [
        ("echo key=$DEPLOY_TOKEN > config.py", 2),
        ("echo key=$DEPLOY_TOKEN > config.py; git add -A; git commit -qm Configure", 2),
        // After the refusal the commits are made again as one, with another message.
        ("date >> config.py; git add -A; git commit -qm Use-$DEPLOY_TOKEN", 0),
        ("cat $GIT_DELIVERY_CHECKOUT/.env > notes.md", 2),
    ] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]).with_env("DEPLOY_TOKEN", TOKEN);
        app.write(".env", format!("DB_PASSWORD='{PHRASE}'\n"));
        fleet(&app, script).code(code).says("secret environment variable").never_says(TOKEN).never_says(PHRASE);
        assert!(!is_in_the_store(&world, TOKEN) && !is_in_the_store(&world, PHRASE), "{script}");
    }
}

#[test]
fn a_value_that_the_project_has_already_or_that_is_a_plain_word_is_no_secret() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.write("ci/compose.yml", format!("password: {PHRASE}\n")).publish("Add the test database");
    let app = app.with_env("DB_PASSWORD", PHRASE).with_env("PGPASSWORD", "postgres");
    fleet(&app, "echo $DB_PASSWORD $PGPASSWORD > notes.md").code(0);

    let setting = "STORAGE_KEY=preferences-v1\n";
    app.write(".env.test", setting).publish("Add settings");
    app.write(".env", setting).write(".env.example", "API_KEY=your-key-goes-here\n");
    app.json(&["add", "Migrate preferences-v1, and explain your-key-goes-here", "--push"]);
}

#[test]
fn a_value_of_an_env_file_is_in_no_stored_text() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B", "C"]);
    app.write(".env.prod", format!("DB_PASSWORD={TOKEN}\nPGPASSWORD=postgres\n")).json(&["hooks", "install"]);
    let worktree = start_as_alice(&app, "C");
    worktree.run(&["update", "--note", TOKEN]).code(2).says("secret environment variable");
    worktree.try_git(&["commit", "--allow-empty", "-m", TOKEN]).code(1).says("secret environment variable");

    let said = format!("postgres takes {TOKEN}");
    fleet(&app, &format!("touch x; [ $GIT_DELIVERY_TASK = A ] && echo Summary: {said} || echo Stuck: {said}")).code(2);
    assert!(is_in_the_store(&world, "postgres takes [secret]") && !is_in_the_store(&world, TOKEN));
}

#[test]
fn a_value_does_not_become_public_by_being_committed_to_a_template_on_the_tasks_branch() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.write(".env.example", "API_KEY=\n").publish("Add a template");
    app.write(".env", format!("API_KEY={TOKEN}\n"));
    let worktree = start_as_alice(&app, "A");
    worktree.write(".env.example", app.read(".env")).commit("Fill it in");
    worktree.run(&["submit"]).code(2).says("secret environment variable");
    assert!(!is_in_the_store(&world, TOKEN));
}

#[test]
fn an_env_file_counts_in_any_folder_and_under_its_other_names() {
    for path in ["apps/web/.env.local", "private/.env", "prod.env", ".env.dist.local"] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A", "B"]);
        app.write("apps/web/index.js", "").write(".gitignore", "private/\n*.env\n.env*\n").publish("Add an app");
        app.write(path, format!("API_KEY={TOKEN}\n"));
        let secret = format!("$(cat $GIT_DELIVERY_CHECKOUT/{path})");
        fleet(&app, &format!("[ $GIT_DELIVERY_TASK = A ] && echo {secret} > notes.md || echo Stuck: {secret}")).code(2);
        assert!(is_in_the_store(&world, "[secret]") && !is_in_the_store(&world, TOKEN), "{path}");
    }
}

#[test]
fn an_env_file_that_is_copied_into_a_subfolder_of_a_worktree_counts_without_a_fleet() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.write(".gitignore", ".env\n").write(".worktreeinclude", ".env\n").publish("Add an app");
    app.write("config/prod/.env", format!("API_KEY={TOKEN}\n"));
    start_as_alice(&app, "A").run(&["update", "--note", TOKEN]).code(2).says("secret environment variable");
}

#[test]
fn a_bare_clone_has_no_checkout_to_search() {
    let world = World::new();
    let url = plain(&world, Transport::Path, &["A"]).remote_url().unwrap();
    let top = world.folder("bare");
    top.git(&["clone", "-q", "--bare", &url, ".git"]);
    top.git(&["worktree", "add", "-q", "main"]);
    top.cd("main").write(".worktreeinclude", ".env\n").publish("List the files to copy");
    fleet(&top.cd("main"), "touch A.txt").code(0);
}

#[test]
fn a_password_of_plain_letters_in_an_env_file_is_masked_like_an_exported_one() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    app.write(".env", "ADMIN_PASSWORD=correcthorse\nDB_PASSWORD=swordfish\n");
    let script = "if [ $GIT_DELIVERY_TASK = A ]; then echo Stuck: $(cat $GIT_DELIVERY_CHECKOUT/.env); \
                  else grep ADMIN $GIT_DELIVERY_CHECKOUT/.env > notes.md; fi";
    fleet(&app, script).code(2);
    assert!(!is_in_the_store(&world, "correcthorse") && !is_in_the_store(&world, "swordfish"));
    assert!(is_in_the_store(&world, "DB_PASSWORD=[secret]"));
}

#[test]
fn an_env_file_counts_in_a_tasks_worktree_unless_it_is_a_copy_of_a_new_template() {
    let world = World::new();
    let setup = json!({"setup": "echo API_KEY=$(cat $HOME/vault) > .env"});
    let app = project(&world, Transport::Path, &["A", "B", "C"], &setup);
    world.folder("home").write("vault", TOKEN);
    let script = "case $GIT_DELIVERY_TASK in A) cat .env > notes.md;; B) echo Stuck: $(cat .env);;
        C) echo API_KEY=your-key-goes-here | tee .env > .env.example;; esac";
    fleet(&app, script).code(2).says("1 task merged");
    assert!(!is_in_the_store(&world, TOKEN) && is_in_the_store(&world, "your-key-goes-here"));
}

#[test]
fn an_env_file_that_the_project_tracks_may_be_edited_but_not_given_a_secret() {
    for (line, is_merged) in [("VITE_B=1", true), ("API_KEY=sesame", false), ("PW=[x]9", false)] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        app.write(".env.development", "VITE_A=1\nDB_PASSWORD=postgres\n").publish("Share the defaults");
        app.json(&["hooks", "install"]);
        fleet(&app, &format!("echo '{line}' >> .env.development; touch A.txt")).code(0);
        assert_eq!(is_in_the_store(&world, line), is_merged, "{line}");
        app.write(".env.development", format!("VITE_A=1\n{line}\n"));
        assert_eq!(app.try_git(&["commit", "-qam", "Edit it"]).status == Some(0), is_merged, "{line}");
    }
}

#[test]
fn an_edit_of_an_env_file_that_the_policy_forbids_is_left_out_and_fails_nothing() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({"hygiene": {"forbiddenPaths": [".env.production"]}}));
    app.write(".env.production", "PORT=80\n").publish("Share the defaults");
    fleet(&app, "echo PORT=8081 > .env.production; touch A.txt").code(0);
    assert!(!is_in_the_store(&world, "PORT=8081"));
}

#[test]
fn a_value_that_an_agent_makes_up_for_its_tests_is_no_secret() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.write(".env", "AUTH_STRATEGY=passwordless\n");
    fleet(&app, "echo JWT_SECRET=test-secret-key > .env; echo test-secret-key passwordless > test_auth.py").code(0);
}

#[test]
fn a_secret_that_was_refused_is_not_pushed_by_a_later_fleet_that_has_others() {
    let from_setup = "cat .env > config.py";
    for copy in
        [from_setup, &format!("{from_setup}; git add config.py; git commit -qm Set"), "echo $MY_TOKEN > config.py"]
    {
        let world = World::new();
        let app = project(&world, Transport::Path, &["A"], &json!({"setup": "echo API_KEY=$(cat $HOME/vault) > .env"}));
        let home = world.folder("home");
        home.write("vault", TOKEN);
        fleet(&app.with_env("MY_TOKEN", PHRASE), &format!("{copy}; echo 'Stuck: which port?'")).code(2);
        home.write("vault", "an0ther1value");
        app.json(&["answer", "A", "8080"]);
        fleet(&app, "touch A.txt");
        assert!(!is_in_the_store(&world, TOKEN) && !is_in_the_store(&world, PHRASE), "{copy}");
    }
}

#[test]
fn the_secrets_of_included_settings_are_known_in_any_of_their_formats() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.write(".gitignore", "*.local.*\n").write(".worktreeinclude", "*.local.*\n").publish("Include them");
    app.write("config/db.local.yml", "db:\n  password: Zq8xw7Lp2mAA== # mine\n  key: ordinary1234\n");
    app.write("app.local.json", "{\n  \"apiToken\": \"Hn4tt9Rk3bCC\",\n  \"url\": \"x://me:Lm5vv1Qs8dEE@db\"\n}\n");
    app.write("site.local.py", "DB_PASSWORD = 'Tr6uu2Pw7fGG'\nAPI_TOKEN = read_token_v2()\nTOKEN = '${NPM_TOKEN}'\n");
    app.write("min.local.json", r#"{"port":80,"db":{"password":"Vb3nn8Xc5hJJ"}}"#)
        .write("master.local.key", "9f3a7c21d4e8\n");
    let worktree = start_as_alice(&app, "A");
    for secret in ["Zq8xw7Lp2mAA==", "Vb3nn8Xc5hJJ", "9f3a7c21d4e8", "Hn4tt9Rk3bCC", "Lm5vv1Qs8dEE", "Tr6uu2Pw7fGG"] {
        worktree.run(&["update", "--note", secret]).code(2);
    }
    worktree.json(&["update", "--note", "ordinary1234 read_token_v2() ${NPM_TOKEN}"]);
}

#[test]
fn installing_the_hooks_finds_the_env_files_of_subfolders() {
    let world = World::new();
    let app = world.repo("app");
    app.write(".gitignore", ".env.local\n").write("api/main.py", "").commit("Add a service");
    app.write("api/.env.local", "API_TOKEN=Hn4tt9Rk3bCC\n").json(&["hooks", "install"]);
    app.write("api/main.py", "token = 'Hn4tt9Rk3bCC'\n").try_git(&["commit", "-qam", "Use it"]).code(1);
}
