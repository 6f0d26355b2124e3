//! Scratch repositories in a cleared environment.

mod daemon;
mod mcp;
mod outcome;
#[cfg(unix)]
mod terminal;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use assert_fs::TempDir;
pub use daemon::Daemon;
pub use mcp::McpClient;
pub use outcome::Outcome;
use serde_json::{Value, json};
#[cfg(unix)]
pub use terminal::Terminal;

pub const BINARY: &str = env!("CARGO_BIN_EXE_git-delivery");

/// Where the store is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Embedded,
    Path,
    Daemon,
}

pub const TRANSPORTS: [Transport; 3] = [Transport::Embedded, Transport::Path, Transport::Daemon];

/// A temporary folder with its own home and git config.
pub struct World {
    // Before `dir`, so that the daemon stops before its folder goes.
    daemon: std::sync::OnceLock<Daemon>,
    dir: TempDir,
}

impl World {
    /// In memory where that can be, since the tests spend a sixth of their time on making and removing files.
    pub fn new() -> Self {
        folder_in_memory().map_or_else(Self::on_disk, |folder| Self::in_folder(TempDir::new_in(folder).unwrap()))
    }

    /// For timings, and for tests that need a real file system.
    pub fn on_disk() -> Self {
        Self::in_folder(TempDir::new().unwrap())
    }

    fn in_folder(dir: TempDir) -> Self {
        let_children_be_interrupted();
        let world = Self { daemon: std::sync::OnceLock::new(), dir };
        let config = "[user]\nname = Maintainer\nemail = maintainer@example.com\n[init]\ndefaultBranch = main\n\
                      [protocol]\nversion = 0\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
        world.folder("home").write(".gitconfig", config);
        world
    }

    pub fn path(&self) -> PathBuf {
        dunce::canonicalize(self.dir.path()).unwrap()
    }

    /// A folder to run commands in, made if it is missing.
    pub fn folder(&self, name: &str) -> Dir {
        let path = self.path().join(name);
        fs::create_dir_all(&path).unwrap();
        Dir { path, home: self.path().join("home"), env: Vec::new() }
    }

    /// A new repository with one commit on `main`.
    pub fn repo(&self, name: &str) -> Dir {
        let repo = self.folder(name);
        repo.git(&["init", "-q", "--template="]);
        repo.write("README.md", "A project.\n").commit_all("Start");
        repo
    }

    /// Makes the bare repository `<name>.git` and returns its URL.
    pub fn bare(&self, name: &str, transport: Transport) -> String {
        let bare = self.folder(&format!("{name}.git"));
        bare.git(&["init", "-q", "--bare", "--template="]);
        match transport {
            Transport::Daemon => {
                self.daemon.get_or_init(|| Daemon::serve(&self.folder(""))).url(&format!("{name}.git"))
            }
            _ => bare.path.display().to_string(),
        }
    }

    /// The checkout `app`, with `graph` merged. Unless embedded, its remote is `origin.git`.
    pub fn project(&self, transport: Transport, graph: &Value) -> Dir {
        self.project_with(transport, &[("graph.json", graph)])
    }

    /// The same with these files in `.delivery/`.
    pub fn project_with(&self, transport: Transport, files: &[(&str, &Value)]) -> Dir {
        let repo = self.repo("app");
        if transport != Transport::Embedded {
            repo.git(&["remote", "add", "origin", &self.bare("origin", transport)]);
        }
        for (name, value) in files {
            repo.write_json(&format!(".delivery/{name}"), value);
        }
        repo.publish("Add the plan");
        repo
    }

    /// Another place to work on the store of `repo`: a clone, or with no remote a worktree.
    pub fn peer(&self, repo: &Dir, name: &str) -> Dir {
        let peer = self.folder(name);
        let path = peer.path.to_str().unwrap();
        match repo.remote_url() {
            Some(url) => repo.git(&["clone", "-q", "--template=", "--no-local", &url, path]),
            None => repo.git(&["worktree", "add", "-q", "--detach", path]),
        };
        peer
    }

    /// The repository that holds the branches of [`World::project`].
    pub fn store(&self) -> Dir {
        self.folder(if self.path().join("origin.git").exists() { "origin.git" } else { "app" })
    }

    /// The store's branches, in their order and apart by spaces.
    pub fn branches(&self) -> String {
        self.store().git(&["for-each-ref", "--format=%(refname:short)", "refs/heads"]).replace('\n', " ")
    }

    /// The versions that the archive has of the record of `branch`, newest first, as plain git reads them.
    pub fn archived(&self, branch: &str) -> Vec<Value> {
        let Some(key) = branch.strip_prefix("claims/") else { return Vec::new() };
        let path = format!("delivery/archive:claims/{}/{key}.json", &git_delivery::base::fingerprint(key)[..2]);
        let file: Value = serde_json::from_str(&self.store().try_git(&["show", &path]).stdout).unwrap_or_default();
        file["history"].as_array().into_iter().flatten().map(|version| version["record"].clone()).collect()
    }
}

/// A graph of `tasks`, each `"ID"` or `"ID:prerequisite,prerequisite"`.
pub fn graph(tasks: &[&str]) -> Value {
    let task = |spec: &&str| {
        let (id, after) = spec.split_once(':').unwrap_or((spec, ""));
        json!({"id": id, "title": format!("Task {id}"), "start": after.split_terminator(',').collect::<Vec<_>>()})
    };
    json!({
        "schemaVersion": 1,
        "repositories": [{"id": "App"}],
        "sharedResources": [{"id": "RES-staging"}],
        "tasks": tasks.iter().map(task).collect::<Vec<_>>(),
    })
}

/// A folder in a [`World`], with the environment that commands get there.
#[derive(Clone)]
pub struct Dir {
    pub path: PathBuf,
    home: PathBuf,
    env: Vec<(String, String)>,
}

impl Dir {
    pub fn with_env(&self, name: &str, value: &str) -> Self {
        let mut dir = self.clone();
        dir.env.push((name.to_owned(), value.to_owned()));
        dir
    }

    pub fn worker(&self, name: &str) -> Self {
        self.with_env("GIT_DELIVERY_WORKER", name)
    }

    /// With the clock fixed at an RFC 3339 time.
    pub fn at(&self, time: &str) -> Self {
        self.with_env("GIT_DELIVERY_NOW", time)
    }

    /// The same environment in another folder.
    pub fn cd(&self, path: impl AsRef<Path>) -> Self {
        Self { path: self.path.join(path), ..self.clone() }
    }

    pub fn command(&self, program: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap();
        let ours = Path::new(BINARY).parent().unwrap().to_owned();
        let mut command = Command::new(program);
        command
            .current_dir(&self.path)
            .env_clear()
            .envs(["SYSTEMROOT", "TEMP", "TMP"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .env("PATH", std::env::join_paths([ours].into_iter().chain(std::env::split_paths(&inherited))).unwrap())
            .env("HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_CEILING_DIRECTORIES", self.home.parent().unwrap())
            .env("GIT_DELIVERY_SLOT_DIR", self.home.join("slots"))
            .envs(self.env.iter().map(|(name, value)| (name, value)))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Starts `git delivery` without waiting for it; [`Outcome::wait`] ends that.
    pub fn spawn(&self, args: &[&str]) -> std::process::Child {
        self.command(BINARY).args(args).spawn().unwrap()
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        Outcome::wait(self.spawn(args))
    }

    pub fn run_with_input(&self, args: &[&str], input: &str) -> Outcome {
        let mut child = self.command(BINARY).args(args).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        Outcome::wait(child)
    }

    /// Runs a command that must succeed, under `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[&["--json"], args].concat()).code(0).json()
    }

    pub fn try_git(&self, args: &[&str]) -> Outcome {
        Outcome::wait(self.command("git").args(args).spawn().unwrap())
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.try_git(args).code(0).stdout.trim_end().to_owned()
    }

    /// The commit that `revision` names, if any.
    pub fn rev(&self, revision: &str) -> Option<String> {
        Some(self.try_git(&["rev-parse", "-q", "--verify", revision]).stdout.trim().to_owned())
            .filter(|id| !id.is_empty())
    }

    pub fn remote_url(&self) -> Option<String> {
        let repo = gix::discover_opts(&self.path, Default::default(), gix::open::Options::isolated()).ok()?;
        repo.config_snapshot().string("remote.origin.url").map(|url| url.to_string())
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn write_json(&self, path: &str, value: &Value) -> &Self {
        self.write(path, format!("{value:#}\n"))
    }

    /// Writes an executable `sh` script.
    ///
    /// Another process does the writing. A file that is open for writing cannot be run, and a child that another
    /// test is starting holds a copy of each of our open files for a moment.
    pub fn script(&self, path: &str, body: &str) -> &Self {
        let write = r#"mkdir -p "$(dirname "$1")" && printf '#!/bin/sh\n%s\n' "$2" > "$1" && chmod 755 "$1""#;
        let mut command = Command::new("sh");
        assert!(command.args(["-c", write, "sh"]).arg(self.path.join(path)).arg(body).status().unwrap().success());
        self
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path.join(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path.join(path).exists()
    }

    /// Commits everything, past any hooks, and returns the commit.
    #[track_caller]
    pub fn commit(&self, message: &str) -> String {
        self.commit_all(message);
        self.git(&["rev-parse", "HEAD"])
    }

    #[track_caller]
    fn commit_all(&self, message: &str) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--no-verify", "--allow-empty", "-m", message]);
    }

    /// Commits everything and gets it onto the store's `main`.
    #[track_caller]
    pub fn publish(&self, message: &str) {
        self.commit_all(message);
        if self.remote_url().is_some()
            && self.try_git(&["push", "-q", "--no-verify", "origin", "HEAD:refs/heads/main"]).status != Some(0)
        {
            self.git(&["pull", "-q", "--rebase", "origin", "main"]);
            self.git(&["push", "-q", "--no-verify", "origin", "HEAD:refs/heads/main"]);
        }
    }
}

/// Linux's shared memory, unless `TMPDIR` names another place. A container's is often small, and runs no script.
fn folder_in_memory() -> Option<&'static str> {
    #[cfg(target_os = "linux")]
    if std::env::var_os("TMPDIR").is_none()
        && let Ok(memory) = rustix::fs::statvfs("/dev/shm")
        && memory.f_bavail * memory.f_frsize > 2 << 30
        && !memory.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC)
    {
        return Some("/dev/shm");
    }
    None
}

/// A shell starts a background job with Ctrl-C ignored, and its children inherit that. They do not inherit a handler.
fn let_children_be_interrupted() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        let always = std::sync::Arc::new(true.into());
        signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, always).unwrap();
    });
}
