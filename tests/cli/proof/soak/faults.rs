//! What goes wrong, and the hooks and files by which it is made to.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::Dir;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// `kill -9` of a command, whose `git` goes on.
    Kill,
    /// `kill -9` of a command and all that it started.
    KillTree,
    CutBeforeCommit,
    /// The connection is cut, and the push lands a second later.
    LateCommit,
    CutAfterCommit,
    BadGateway,
    RejectingHook,
    TornPush,
    StaleLock,
    Prune,
    PackRefs,
    FullDisk,
    /// The workers' disk fills up just as the store commits.
    FullAfterCommit,
    DamagedCache,
    DeletedBranch,
    RewoundBranch,
}

/// `take` succeeds once for each arming.
const PRELUDE: &str = r#"take() { [ -e "$switches/$1" ] && rm "$switches/$1" 2>/dev/null; }"#;

/// Its output makes the server speak, which is when the proxy looks for `cut`.
const PRE_RECEIVE: &str = r#"cat >/dev/null
if take RejectingHook; then echo "closed for maintenance"; exit 1; fi
if take CutBeforeCommit; then : >"$switches/cut"; echo going; sleep 0.1; exit 1; fi
if take LateCommit; then : >"$switches/cut"; echo going; sleep 1; fi"#;

/// Git commits a transaction by renaming each ref's lock file in turn. A tear does the first renames, then ends git.
const REFERENCE_TRANSACTION: &str = r#"refs= count=0
while read -r old new ref; do
  case $new:$ref in *[1-9a-f]*:refs/heads/*) refs="$refs $ref" count=$((count + 1)) ;; esac
done
case $refs in *refs/heads/claims/*) ;; *) exit 0 ;; esac
if [ "$1" = prepared ] && [ $count -gt 1 ] && take TornPush; then
  left=$(($$ % (count - 1) + 1))
  for ref in $refs; do
    [ $((left -= 1)) -lt 0 ] || mv "$switches/../$ref.lock" "$switches/../$ref"
  done
  kill -9 $PPID
elif [ "$1" = prepared ] && $embedded; then
  if take RejectingHook; then exit 1; elif take CutBeforeCommit; then kill -9 $PPID; fi
elif [ "$1" = committed ] && take CutAfterCommit; then
  if $embedded; then kill -9 $PPID; else : >"$switches/cut"; fi
elif [ "$1" = committed ] && take FullAfterCommit; then
  cat /dev/zero >"$switches/ballast" 2>/dev/null
fi
exit 0"#;

/// Empty files in the store's git folder, each of which arms one fault for the next write.
#[derive(Clone)]
pub struct Switches(PathBuf);

impl Switches {
    pub fn of(git_dir: &Path) -> Self {
        Self(git_dir.join("switches"))
    }

    /// With no connection to cut, the embedded store has its `git update-ref` killed at the same points.
    pub fn install(&self, git_dir: &Dir, embedded: bool) {
        fs::create_dir(&self.0).unwrap();
        fs::set_permissions(&self.0, fs::Permissions::from_mode(0o777)).unwrap();
        // Gitea's own hook runs those in this folder.
        let pre_receive = if git_dir.exists("hooks/pre-receive.d") { "pre-receive.d/soak" } else { "pre-receive" };
        for (name, body) in [(pre_receive, PRE_RECEIVE), ("reference-transaction", REFERENCE_TRANSACTION)] {
            let settings = format!("switches='{}' embedded={embedded}", self.0.display());
            git_dir.script(&format!("hooks/{name}"), &format!("{settings}\n{PRELUDE}\n{body}"));
        }
    }

    fn path(&self, fault: Fault) -> PathBuf {
        self.0.join(format!("{fault:?}"))
    }

    /// False if it is armed already.
    pub fn arm(&self, fault: Fault) -> bool {
        fs::File::create_new(self.path(fault)).is_ok()
    }

    pub fn is_armed(&self, fault: Fault) -> bool {
        self.path(fault).exists()
    }

    pub fn take(&self, fault: Fault) -> bool {
        fs::remove_file(self.path(fault)).is_ok()
    }

    /// Lets the hook fill `disk`.
    pub fn aim_at(&self, disk: &Disk) {
        std::os::unix::fs::symlink(disk.0.join("sudden-ballast"), self.0.join("ballast")).unwrap();
    }

    pub fn free_disk(&self) {
        let _ = fs::read_link(self.0.join("ballast")).and_then(fs::remove_file);
    }

    pub fn take_cut(&self) -> bool {
        fs::remove_file(self.0.join("cut")).is_ok()
    }
}

/// A small tmpfs.
pub struct Disk(PathBuf);

impl Disk {
    /// `None` where this user may not mount.
    pub fn mount(path: &Path) -> Option<Self> {
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=128m", "soak"]).arg(path).stderr(Stdio::null());
        mount.status().is_ok_and(|status| status.success()).then(|| Self(path.to_owned()))
    }

    /// Leaves a few pages, so that writes fail at different steps.
    pub fn fill(&self, rng: &mut Rng) {
        let mut ballast = fs::File::create(self.0.join("ballast")).unwrap();
        let block = vec![0; 1 << 20];
        while ballast.write_all(&block).is_ok() {}
        ballast.set_len(ballast.metadata().unwrap().len().saturating_sub(4096 * rng.u64(..24))).unwrap();
    }

    pub fn free(&self) {
        let _ = fs::remove_file(self.0.join("ballast"));
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

/// Kills our child `pid`, and with `tree` its descendants.
pub fn kill(pid: u32, tree: bool) {
    let threads = entries(Path::new(&format!("/proc/{pid}/task"))).filter(|_| tree);
    let children: String = threads.filter_map(|thread| fs::read_to_string(thread.join("children")).ok()).collect();
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL);
    children.split_whitespace().for_each(|child| kill(child.parse().unwrap(), true));
}

/// Waits until nothing works under `folders`: a killed command's push can still be on its way.
pub fn await_stragglers(folders: &[&Path]) {
    let is_busy = |process: PathBuf| {
        let is_inside = |cwd: PathBuf| folders.iter().any(|folder| cwd.starts_with(folder));
        // Gitea keeps idle readers open.
        fs::read_link(process.join("cwd")).is_ok_and(is_inside)
            && fs::read_to_string(process.join("cmdline")).is_ok_and(|line| !line.contains("cat-file"))
    };
    let began = Instant::now();
    while entries(Path::new("/proc")).any(is_busy) {
        assert!(began.elapsed() < Duration::from_secs(300), "a process hangs in {folders:?}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// What git asks a person to do after a crash. The product's own locks are left alone: they must never need this.
pub fn remove_git_locks(dir: &Path) {
    for path in entries(dir) {
        if path.is_dir() && !path.ends_with(".git/delivery") && !path.ends_with("objects") {
            remove_git_locks(&path);
        } else if (path.extension().is_some_and(|extension| extension == "lock") || path.ends_with("packed-refs.new"))
            && !path.file_name().unwrap().as_encoded_bytes().starts_with(b"delivery")
        {
            fs::remove_file(path).unwrap();
        }
    }
}

/// Cuts, garbles or removes each file of a clone's cache.
pub fn damage_cache(git_dir: &Path, rng: &mut Rng) {
    for path in entries(&git_dir.join("delivery/cache")) {
        let mut bytes = fs::read(&path).unwrap();
        let at = rng.usize(..=bytes.len());
        match rng.u8(..3) {
            0 => bytes.truncate(at),
            1 => bytes.iter_mut().skip(at).take(8).for_each(|byte| *byte = rng.u8(..)),
            _ => {
                fs::remove_file(&path).unwrap();
                continue;
            }
        }
        fs::write(&path, bytes).unwrap();
    }
}

pub fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}
