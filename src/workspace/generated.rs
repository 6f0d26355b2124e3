//! The one list of dependencies and build output: files that a command can make again.

use std::path::Path;

/// Folders that only tools write, wherever they are.
const TOOL_FOLDERS: &[&str] = &[
    "__pycache__",
    "__pypackages__",
    ".angular",
    ".build",
    ".cache",
    ".dart_tool",
    ".eggs",
    ".gradle",
    ".hypothesis",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".nyc_output",
    ".parcel-cache",
    ".pnpm-store",
    ".pytest_cache",
    ".ruff_cache",
    ".stack-work",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".venv",
    ".zig-cache",
    "bower_components",
    "CMakeFiles",
    "DerivedData",
    "dist-newstyle",
    "node_modules",
    "site-packages",
    "zig-out",
];

/// Folders that hold output at the top of a project. Anywhere else, as in `src/build/`, they may hold source.
const OUTPUT_FOLDERS: &[&str] =
    &["_build", "build", "coverage", "deps", "dist", "htmlcov", "obj", "out", "Pods", "target", "vendor", "venv"];

/// Files that mark the top of a project.
const MANIFESTS: &[&str] = &[
    "build.gradle",
    "build.gradle.kts",
    "build.sbt",
    "Cargo.toml",
    "CMakeLists.txt",
    "composer.json",
    "Gemfile",
    "go.mod",
    "meson.build",
    "mix.exs",
    "package.json",
    "Podfile",
    "pom.xml",
    "pubspec.yaml",
    "pyproject.toml",
    "setup.py",
];

/// All that Python's tools put at the top of a virtual environment.
const VENV_ENTRIES: &[&str] =
    &[".gitignore", "bin", "etc", "include", "Include", "lib", "Lib", "lib64", "man", "pyvenv.cfg", "Scripts", "share"];

const FILE_ENDINGS: &[&str] =
    &[".class", ".coverage", ".DS_Store", ".eslintcache", ".o", ".pyc", ".pyo", ".tsbuildinfo", "CMakeCache.txt"];

/// Whether `path` is, or lies in, dependencies or build output. It is an untracked or ignored path as git prints it:
/// from the top of `workdir`, and ending in `/` if it is a folder.
pub fn is_generated(workdir: &Path, path: &str) -> bool {
    let (folders, file) = path.rsplit_once('/').unwrap_or(("", path));
    let mut parent = workdir.to_owned();
    for name in folders.split_terminator('/') {
        if is_generated_folder(&parent, name, parent == workdir) {
            return true;
        }
        parent.push(name);
    }
    is_generated_file(file)
}

/// As [`is_generated`], without the folders that are known only by a common name: a new `build/` may be somebody's work.
pub fn is_tool_output(workdir: &Path, path: &str) -> bool {
    is_generated_file(path) || tool_folders(workdir, path).next().is_some()
}

/// The folders above `path` that have the name or the mark of a tool.
pub(super) fn tool_folders<'a>(workdir: &Path, path: &'a str) -> impl Iterator<Item = &'a str> {
    let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
    folders.filter(|folder| is_tool_folder(&workdir.join(folder)))
}

pub(super) fn has_name_of_output(folder: &Path) -> bool {
    OUTPUT_FOLDERS.iter().any(|name| folder.ends_with(name))
}

pub(super) fn is_generated_file(name: &str) -> bool {
    FILE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn is_generated_folder(parent: &Path, name: &str, is_at_top: bool) -> bool {
    if OUTPUT_FOLDERS.contains(&name) && (is_at_top || has_any(parent, MANIFESTS)) {
        return true;
    }
    // .NET builds into `bin` and `obj`. In other projects `bin` holds scripts.
    if matches!(name, "bin" | "obj") && parent.join("obj/project.assets.json").is_file() {
        return true;
    }
    is_tool_folder(&parent.join(name))
}

fn is_tool_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    TOOL_FOLDERS.contains(&&*name) || name.ends_with(".egg-info") || is_marked_by_tool(folder)
}

/// Whether a tool has marked a folder of any name as its own. `cmake .` and `python -m venv .` also mark one with sources.
fn is_marked_by_tool(folder: &Path) -> bool {
    let has = |file: &str| folder.join(file).is_file();
    let is_only_venv = || {
        let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries.all(|entry| VENV_ENTRIES.iter().any(|name| entry.file_name() == *name))
    };
    has("CACHEDIR.TAG") || (has("CMakeCache.txt") && !has("CMakeLists.txt")) || (has("pyvenv.cfg") && is_only_venv())
}

fn has_any(folder: &Path, files: &[&str]) -> bool {
    files.iter().any(|file| folder.join(file).is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_name_means_output_only_at_the_top_of_a_project() {
        let dir = tempfile::tempdir().unwrap();
        for file in ["web/package.json", "env/pyvenv.cfg"] {
            crate::exec::files::write(&dir.path().join(file), "").unwrap();
        }
        for path in ["build/", "web/dist/app.js", "a/b/node_modules/x/y.js", "env/lib/x.py", "src/x.pyc"] {
            assert!(is_generated(dir.path(), path), "{path}");
        }
        for path in ["build", "src/build/", "src/target/aim.rs", "lib/util.js", "bin/deploy", ".env"] {
            assert!(!is_generated(dir.path(), path), "{path}");
        }
    }
}
