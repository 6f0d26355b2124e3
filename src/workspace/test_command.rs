//! Finding the command that usually runs a project's tests.

use std::path::Path;

use serde_json::Value;

use crate::model::plan::policy::CommandLine;

const MAKEFILES: [&str; 3] = ["GNUmakefile", "Makefile", "makefile"];

/// The test command of the project in `folder`, as an argument list. It is judged from files alone, and nothing is run.
pub fn find(folder: &Path) -> Option<Vec<String>> {
    let has = |name: &str| folder.join(name).exists();
    let read = |name: &str| read(folder, name);
    let make_target = |target: &str| {
        let is_rule = |line: &str| {
            line.split_once(':').is_some_and(|(targets, rest)| {
                !line.starts_with(['\t', '#'])
                    && !rest.starts_with('=')
                    && targets.split_whitespace().any(|name| name == target)
            })
        };
        MAKEFILES.iter().any(|name| read(name).lines().any(is_rule))
    };
    let python_files =
        ["pyproject.toml", "setup.cfg", "tox.ini", "setup.py", "requirements.txt", "requirements-dev.txt"];
    let uses_pytest = has("pytest.ini")
        || has("conftest.py")
        || has("tests/conftest.py")
        || python_files.iter().any(|name| read(name).contains("pytest"))
        || [".", "tests", "test"].iter().any(|name| has_python_tests(&folder.join(name)));

    let command = if has("Cargo.toml") {
        if read("Cargo.toml").contains("[workspace]") { "cargo test --workspace" } else { "cargo test" }
    } else if has("go.mod") {
        "go test ./..."
    } else if let Some(command) = node_command(folder) {
        command
    } else if uses_pytest && has("uv.lock") {
        "uv run pytest"
    } else if uses_pytest && has("poetry.lock") {
        "poetry run pytest"
    } else if uses_pytest {
        "pytest"
    } else if make_target("test") {
        "make test"
    } else if make_target("check") {
        "make check"
    } else {
        return None;
    };
    Some(command.split(' ').map(str::to_owned).collect())
}

/// The paths that may say what `command` does: each of its words, and the files of any task runner that it calls.
pub fn defining_files(command: &CommandLine) -> Vec<&str> {
    let words =
        command.argv().iter().flat_map(|word| word.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c)));
    let mut files = Vec::new();
    for word in words {
        match word {
            "make" => files.extend(MAKEFILES),
            "just" => files.extend(["justfile", "Justfile", ".justfile"]),
            "npm" | "pnpm" | "yarn" | "bun" => files.push("package.json"),
            "tox" => files.push("tox.ini"),
            _ => files.push(word.trim_start_matches("./")),
        }
    }
    files
}

/// Empty if the file is missing.
pub(super) fn read(folder: &Path, name: &str) -> String {
    let file = std::fs::read(folder.join(name)).unwrap_or_default();
    String::from_utf8_lossy(&file).trim_start_matches('\u{feff}').to_owned()
}

pub(super) fn package(folder: &Path) -> Option<Value> {
    serde_json::from_str(&read(folder, "package.json")).ok()
}

pub(super) fn node_manager(folder: &Path, package: &Value) -> &'static str {
    let lock_files = [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock"), ("bun", "bun.lock"), ("bun", "bun.lockb")];
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let by_name = ["npm", "pnpm", "yarn", "bun"].into_iter().find(|manager| declared.starts_with(manager));
    let by_lock_file = lock_files.into_iter().find(|(_, file)| folder.join(file).exists()).map(|(manager, _)| manager);
    by_name.or(by_lock_file).unwrap_or("npm")
}

fn node_command(folder: &Path) -> Option<&'static str> {
    let package = package(folder)?;
    // `npm init` writes a test script that only fails.
    package["scripts"]["test"]
        .as_str()
        .filter(|script| !script.trim().is_empty() && !script.contains("no test specified"))?;
    Some(match node_manager(folder, &package) {
        "pnpm" => "pnpm test",
        "yarn" => "yarn test",
        "bun" => "bun run test",
        _ => "npm test",
    })
}

fn has_python_tests(folder: &Path) -> bool {
    let is_test = |name: &str| name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"));
    std::fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| is_test(&entry.file_name().to_string_lossy()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_project_gets_its_own_command() {
        let node = ("package.json", "\u{feff}{\"scripts\":{\"test\":\"jest\"}}");
        let cases: [(&[(&str, &str)], &str); 10] = [
            (&[("Cargo.toml", "[package]"), ("Makefile", "test:")], "cargo test"),
            (&[("Cargo.toml", "[workspace]")], "cargo test --workspace"),
            (&[("go.mod", "")], "go test ./..."),
            (&[node], "npm test"),
            (&[node, ("pnpm-lock.yaml", "")], "pnpm test"),
            (&[("package.json", r#"{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}"#)], ""),
            (&[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")], "uv run pytest"),
            (&[("test_app.py", "")], "pytest"),
            (&[("Makefile", "all:\r\n\tcc a.c\r\nlint test: all\r\n")], "make test"),
            (&[("Makefile", ".PHONY: test\ntest := 1\n"), ("pyproject.toml", "")], ""),
        ];
        for (files, command) in cases {
            let folder = tempfile::tempdir().unwrap();
            files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
            assert_eq!(find(folder.path()).unwrap_or_default().join(" "), command, "{files:?}");
        }
    }
}
