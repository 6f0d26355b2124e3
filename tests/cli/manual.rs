//! Help, man pages and completions.

use std::fs;
use std::path::Path;

use crate::support::World;

#[test]
fn the_man_pages_are_current() {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("man");
    let pages = git_delivery::cli::man_pages();
    if std::env::var_os("UPDATE_MAN").is_some() {
        let _ = fs::remove_dir_all(&dir);
        fs::create_dir(&dir).unwrap();
        pages.iter().for_each(|(name, page)| fs::write(dir.join(name), page).unwrap());
    }
    let stale = "man/ is stale; run `UPDATE_MAN=1 cargo test man_pages`";
    assert_eq!(fs::read_dir(&dir).unwrap().count(), pages.len(), "{stale}");
    for (name, page) in pages {
        assert!(
            fs::read_to_string(dir.join(&name)).is_ok_and(|saved| saved.replace("\r\n", "\n") == page),
            "{name}: {stale}"
        );
    }
}

#[test]
fn bad_usage_is_exit_1_in_text_and_in_json() {
    let world = World::new();
    world.folder("anywhere").run(&["clam"]).code(1).says("unrecognized subcommand");
    assert_eq!(world.folder("anywhere").run(&["clam", "--json"]).code(1).json()["error"]["kind"], "usage");
}
