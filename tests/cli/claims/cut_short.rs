//! Clones that hold only part of a history, as a fetch that was cut short or `git gc` leaves them.

use super::*;

/// Gives `clone` one object of the store, without anything that it points to.
fn copy_commit(world: &World, clone: &Dir, revision: &str) {
    clone.write(".git/copied", world.store().git(&["cat-file", "commit", revision]) + "\n");
    assert_eq!(Some(clone.git(&words("hash-object -t commit -w .git/copied"))), world.store().rev(revision));
}

fn remove_loose(clone: &Dir, id: &str) {
    std::fs::remove_file(clone.path.join(format!(".git/objects/{}/{}", &id[..2], &id[2..]))).unwrap();
}

#[test]
fn no_private_ref_is_put_on_a_commit_whose_files_never_arrived() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    let other = world.peer(&app, "other");
    let base = app.json(&words("run start spring"))["base"].as_str().unwrap().to_owned();
    other.json(&["status"]);
    app.write("work.txt", "work\n").commit("Work");
    app.git(&["push", "-q", "origin", &format!("HEAD:{base}")]);
    copy_commit(&world, &other, &base);

    let delete = format!("git -C '{}' update-ref -d refs/heads/{base}", world.store().path.display());
    intercept(&world, &other, "*fetch*", &delete).run(&words("ready --run spring")).code(1).says("is gone");
    other.git(&words("gc -q"));
    app.git(&["push", "-q", "origin", &format!("HEAD:refs/heads/{base}")]);
    other.json(&words("ready --run spring"));
}

#[test]
fn the_history_of_a_record_is_fetched_again_where_it_has_holes() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    for line in ["claim A", "release A --epoch 1 --note first", "claim A"] {
        app.worker("alice").json(&words(line));
    }
    let whole = app.json(&["show", "A"])["history"].clone();
    assert_eq!(whole.as_array().unwrap().len(), 3);
    for lost in ["claims/a~1", "claims/a~1^{tree}", "claims/a~2:claim.json"] {
        remove_loose(&app, &world.store().rev(lost).unwrap());
        assert_eq!(app.json(&["show", "A"])["history"], whole, "without {lost}");
    }

    append(&world, "claims/a", "claim.json", "junk");
    app.json(&["status"]);
    remove_loose(&app, &world.store().rev("claims/a~1^{tree}").unwrap());
    assert_eq!(app.json(&words("reopen A --reason junk"))["record"]["epoch"], 4);
}

#[test]
fn a_partial_clone_shows_the_whole_history_of_a_record() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    app.json(&words("claim A --worker alice"));
    app.json(&words("release A --epoch 1 --note first --worker alice"));
    world.store().git(&words("config uploadpack.allowFilter true"));
    world.store().git(&words("config uploadpack.allowAnySHA1InWant true"));
    for (name, filter) in [("no-blobs", "--filter=blob:none"), ("no-trees", "--filter=tree:0")] {
        world.folder("").git(&["clone", "-q", filter, &app.remote_url().unwrap(), name]);
        assert_eq!(column(&world.folder(name).json(&["show", "A"])["history"], "state"), ["released", "claimed"]);
    }
}

#[test]
fn doctor_drops_a_private_ref_whose_objects_are_missing() {
    let (world, app) = project(Transport::Daemon, &["A"]);
    app.json(&words("groom A promote"));
    remove_loose(&app, &world.store().rev("delivery/journal^{tree}").unwrap());
    app.try_git(&words("gc -q")).code(128);
    app.run(&["doctor"]).says("objects are missing from refs/delivery/");
    app.run(&["doctor", "--fix"]).says("fixed");
    app.git(&words("gc -q"));
    app.json(&words("groom A promote"));
}
