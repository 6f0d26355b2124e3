//! Making a command in a worktree use that worktree's code.
//!
//! The user's environment is set up for their own checkout: an editable Python install, a folder on a search path, one
//! build folder for all projects. Inherited as it is, it lets tests pass on code that is not the code under test.

use std::collections::HashMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;

use super::generated::is_tool_output;
use super::test_command::read;
use crate::base::Result;
use crate::exec::{child, command};
use crate::git::{Repo, as_git_prints};

/// Lists of places in which code is looked for.
const SEARCH_PATHS: [&str; 7] =
    ["CLASSPATH", "LD_LIBRARY_PATH", "NODE_PATH", "PATH", "PERL5LIB", "PYTHONPATH", "RUBYLIB"];
/// Each names one place, which stands for the project.
const PROJECT_PATHS: [&str; 4] = ["BUNDLE_GEMFILE", "GOWORK", "UV_PROJECT", "UV_PROJECT_ENVIRONMENT"];
const VENV_PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// Prints where Python imports from. Most editable installs add to `sys.path`; those of setuptools may load a finder.
const LIST_IMPORT_FOLDERS: &str = "
import os, sys
finders = [module for name, module in list(sys.modules.items()) if name.startswith('__editable__')]
packages = [path for finder in finders for path in getattr(finder, 'MAPPING', {}).values()]
print('\\n'.join(sys.path + [os.path.dirname(path) for path in packages]))
";

/// The variables that must differ from this process's for a command in `worktree`.
pub(super) fn variables(worktree: &Repo) -> Result<Vec<(&'static str, OsString)>> {
    let (workdir, checkout) = (worktree.require_workdir()?, worktree.users_folder());
    let mut variables = Vec::new();
    if workdir == checkout {
        return Ok(variables);
    }
    // The worktree may itself lie in the checkout.
    let counterpart = |path: &Path| {
        let inside = path.strip_prefix(checkout).ok().filter(|_| !path.starts_with(workdir))?;
        Some(workdir.join(inside))
    };
    let venv = Some(workdir.join(".venv")).filter(|venv| venv.join("pyvenv.cfg").is_file());
    for name in SEARCH_PATHS {
        let inherited: Vec<PathBuf> = env::var_os(name).iter().flat_map(env::split_paths).collect();
        // What is inherited stays behind these, since tools that are installed in the checkout may exist only there.
        let mut first: Vec<PathBuf> = match name {
            "PATH" => venv.iter().map(|venv| venv.join(VENV_PROGRAMS)).collect(),
            "PYTHONPATH" => editable_installs(worktree).iter().filter_map(|path| counterpart(path)).collect(),
            _ => Vec::new(),
        };
        first.extend(inherited.iter().filter_map(|path| counterpart(path)));
        if !first.is_empty() {
            let joined = env::join_paths(first.iter().chain(&inherited));
            variables.push((name, joined.with_context(|| format!("could not put {} on {name}", workdir.display()))?));
        }
    }
    for name in PROJECT_PATHS {
        let own = env::var_os(name).and_then(|path| counterpart(Path::new(&path)));
        variables.extend(own.map(|path| (name, path.into())));
    }
    variables.extend(venv.map(|venv| ("VIRTUAL_ENV", venv.into())));
    if workdir.join("poetry.lock").is_file() {
        // Poetry would leave an environment in its cache for each worktree that there ever was.
        variables.push(("POETRY_VIRTUALENVS_IN_PROJECT", "true".into()));
    }
    // Cargo knows a workspace's files by relative path and time, so it takes another worktree's newer build for ours.
    if workdir.join("Cargo.toml").is_file() && has_one_cargo_target() {
        variables.push(("CARGO_TARGET_DIR", workdir.join("target").into()));
    }
    Ok(variables)
}

/// The variables that `setup` must not inherit. Poetry installs a project into whatever environment is active, which
/// would leave the user's own pointing at a worktree.
pub(super) fn withheld_from_setup(workdir: &Path) -> &'static [&'static str] {
    if workdir.join("poetry.lock").is_file() { &["VIRTUAL_ENV", "CONDA_PREFIX"] } else { &[] }
}

/// Whether the user has Cargo build all projects in one folder.
fn has_one_cargo_target() -> bool {
    if let Some(folder) = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"].iter().find_map(env::var_os) {
        return Path::new(&folder).is_absolute();
    }
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let config = home.and_then(|home| read(&home, "config.toml").parse::<toml_edit::DocumentMut>().ok());
    config.is_some_and(|config| config.get("build").is_some_and(|build| build.get("target-dir").is_some()))
}

/// The folders of the user's checkout from which the user's Python imports. A process asks once for each clone.
fn editable_installs(worktree: &Repo) -> Vec<PathBuf> {
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Vec<PathBuf>>>> = LazyLock::new(Mutex::default);
    let checkout = worktree.users_folder();
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let ask = || if has_python_package(worktree) { ask_python(checkout) } else { Vec::new() };
    known.entry(checkout.to_owned()).or_insert_with(ask).clone()
}

fn has_python_package(worktree: &Repo) -> bool {
    let Ok(index) = worktree.gix().open_index() else { return false };
    let mut paths = index.entries().iter().map(|entry| entry.path(&index));
    paths.any(|path| path.ends_with(b"pyproject.toml") || path.ends_with(b"setup.py"))
}

/// Asks the Python on `PATH`, and that of a virtualenv in the checkout, which a policy may name or copy.
fn ask_python(checkout: &Path) -> Vec<PathBuf> {
    let on_path = command::find("python3").or_else(|| command::find("python"));
    let in_checkout =
        [".venv", "venv"].map(|venv| command::find(checkout.join(venv).join(VENV_PROGRAMS).join("python")));
    let mut folders = Vec::new();
    for python in [on_path].into_iter().chain(in_checkout).flatten() {
        let mut list = command::new(&[python.as_os_str(), "-c".as_ref(), LIST_IMPORT_FOLDERS.as_ref()], Some(checkout));
        // A Python that cannot start imports nothing.
        let Ok(listed) = child::capture(&mut list, None, Some(Duration::from_secs(60))) else { continue };
        for line in String::from_utf8_lossy(&listed.stdout).lines().filter(|line| Path::new(line).is_absolute()) {
            let folder = crate::exec::files::canonical(Path::new(line));
            let is_source = |inside: &Path| {
                inside.as_os_str().is_empty() || !is_tool_output(checkout, &format!("{}/", as_git_prints(inside)))
            };
            if folder.strip_prefix(checkout).is_ok_and(is_source) && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
    }
    folders
}
