//! The reviewer sees the commit, and nothing beside it.

use super::*;

#[test]
fn the_builders_other_files_are_away_during_the_review_and_the_reviewers_are_cleaned_away() {
    let world = World::new();
    let app = project(&world, Transport::Embedded, &["A"], &json!({"setup": "echo 1 > from-setup.log"}));
    app.write(".gitignore", "*.log\nlib/\nnode_modules/\n").publish("Ignore some files");
    let list = "find . -type f ! -name '.git*' ! -path './.delivery/*' | LC_ALL=C sort | xargs";
    let builder = format!(
        "if [ $R = fixer ]; then {list} > $HOME/fixer-saw; echo 2 > A.txt; else mkdir -p lib node_modules
         echo 1 | tee A.txt lib/hidden.py .env node_modules/dependency.js >> from-setup.log; fi"
    );
    let reviewer = format!(
        "{list} > $HOME/reviewer-saw; mkdir -p report lib; touch .coverage report/index.html tests.log lib/hidden.py
         [ $N = 1 ] && echo 'Changes: count on' || echo Approved."
    );
    fleet(&app, &[], &agent(&world, &builder, &reviewer)).code(0);
    let home = world.folder("home");
    assert_eq!(home.read("reviewer-saw").trim(), "./A.txt ./README.md ./from-setup.log ./node_modules/dependency.js");
    assert_eq!(
        home.read("fixer-saw").trim(),
        "./.env ./A.txt ./README.md ./from-setup.log ./lib/hidden.py ./node_modules/dependency.js"
    );
    assert_eq!((merged_files(&world), calls(&world, "reviewer")), (vec!["A.txt".to_owned()], 2));
    assert!(!world.path().join("app.worktrees/a.aside").exists());
}

#[test]
fn a_reviewers_edit_is_undone_and_what_setup_wrote_is_not() {
    let world = World::new();
    let app = project(&world, Transport::Embedded, &["A"], &json!({"setup": "echo local | tee settings >> README.md"}));
    let reviewer = "if [ $N = 1 ]; then echo tweak > A.txt; git add -A; git commit -qm Mine; fi
        cat A.txt settings README.md > $HOME/saw; echo Approved.";
    fleet(&app, &[], &agent(&world, "echo work > A.txt", reviewer)).code(0);
    assert_eq!(world.folder("home").read("saw"), "work\nlocal\nA project.\nlocal\n");
    assert_eq!((merged_files(&world), calls(&world, "reviewer")), (vec!["A.txt".to_owned()], 2));
}

#[test]
fn a_branchs_attributes_hide_none_of_its_code() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.write(".order", "*.sh\n").publish("Order diffs");
    app.git(&["config", "diff.orderFile", ".order"]);
    let builder = r"mkdir bin; echo '*.sh -diff' > .gitattributes; echo '* binary' > bin/.gitattributes
        echo first > run.sh; echo second > bin/deploy; printf 'third\0' > logo.png";
    fleet(&app, &[], &agent(&world, builder, APPROVE)).code(0);
    let prompt = prompt(&world, "A.reviewer.1");
    assert!(prompt.contains("+first") && prompt.contains("+second") && !prompt.contains("+third"), "{prompt}");
}

#[test]
fn a_tracked_file_that_the_tests_rewrite_voids_no_verdict_under_verify() {
    let world = World::new();
    let app = project(&world, Transport::Embedded, &["A"], &json!({"verify": "echo again >> README.md"}));
    let reviewer = "if [ $N = 1 ]; then echo again >> README.md; else git delivery verify; fi; echo Approved.";
    fleet(&app, &[], &agent(&world, WORK, reviewer)).code(0);
    assert_eq!(calls(&world, "reviewer"), 2);
    assert!(prompt(&world, "A.reviewer.2").contains("It changed README.md"));
}
