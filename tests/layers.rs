//! The layering that `docs/architecture.md` promises.

use std::path::{Path, PathBuf};

const PURE: &[&str] = &["base", "plan", "record", "journal", "rules"];
const TOOLS: &[&str] = &["hygiene", "slot", "import", "forge", "views"];
/// A module may use those before it, bar the exceptions in [`may_use`].
const ORDER: [&[&str]; 4] = [PURE, &["process", "git", "local", "store"], TOOLS, &["flow", "fleet", "cli"]];

fn may_use(user: &str, used: &str) -> bool {
    let place = |module: &str| ORDER.concat().iter().position(|known| *known == module);
    let is_excluded = (TOOLS.contains(&user) && used == "store")
        || (["process", "git"].contains(&user) && PURE[1..].contains(&used))
        || (user == "local" && used == "rules");
    place(used) <= place(user) && !is_excluded
}

fn sources(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|ending| ending == "rs"))
        .collect()
}

#[test]
fn no_module_uses_a_later_one_and_only_the_right_ones_do_io_or_print() {
    let mut faults = Vec::new();
    for module in ORDER.concat() {
        for path in sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module)) {
            let text = std::fs::read_to_string(&path).unwrap();
            let code =
                text.split("#[cfg(test)]").next().unwrap().lines().filter(|line| !line.trim_start().starts_with("//"));
            for line in code {
                let mut used = line
                    .split("crate::")
                    .skip(1)
                    .filter_map(|rest| rest.split(|c: char| !c.is_ascii_lowercase()).next());
                let does_io = PURE.contains(&module)
                    && ["std::fs", "std::env", "std::process", "SystemTime"].iter().any(|io| line.contains(io));
                let prints =
                    module != "cli" && ["println!", "print!", "process::exit"].iter().any(|print| line.contains(print));
                if used.any(|used| !may_use(module, used)) || does_io || prints {
                    faults.push(format!("{}: {}", path.display(), line.trim()));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
