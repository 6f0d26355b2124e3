//! A merge follows the `.gitattributes` of its target, whatever the user has checked out.

use super::*;

/// A and B each add a line to `lists/names`. The target has the rule `target`, and the checkout has `checkout`.
fn merge_both(world: &World, target: &str, checkout: &str) -> Option<String> {
    let app = plain(world, Transport::Path, &["A", "B"]);
    app.git(&["config", "merge.ours.driver", "true"]);
    app.git(&["config", "merge.script.driver", "sh ./merge.sh %A"]);
    app.write("merge.sh", "echo script > $1").write("lists/names", "first\n");
    app.write("lists/.gitattributes", format!("names {target}\n")).publish("Add the list");
    app.write("lists/.gitattributes", format!("names {checkout}\n"));
    for id in ["A", "B"] {
        let worktree = start(&app, &[id, "--worker", "alice"]);
        worktree.write("lists/names", format!("first\n{id}\n")).commit("Add a name");
        worktree.json(&["submit"]);
        approve(&app, id);
    }
    app.json(&["merge", "A"]);
    (app.run(&["merge", "B"]).status == Some(0)).then(|| world.store().git(&["show", "main:lists/names"]))
}

#[test]
fn a_driver_that_only_the_checkout_names_drops_no_work() {
    assert_eq!(merge_both(&World::new(), "text", "merge=ours"), None);
}

#[test]
fn a_driver_that_only_the_target_names_is_used() {
    assert_eq!(merge_both(&World::new(), "merge=union", "text").unwrap(), "first\nA\nB");
}

#[test]
#[cfg(unix)]
fn a_driver_can_be_a_script_of_the_project() {
    for checkout in ["merge=script", "text"] {
        assert_eq!(merge_both(&World::new(), "merge=script", checkout).unwrap(), "script");
    }
}
