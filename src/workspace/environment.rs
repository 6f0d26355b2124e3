//! What `setup`, `verify`, `teardown` and agents are told about the worktree that they run in.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::own_code;
use crate::base::{Error, Result};
use crate::exec::{Lock, files};
use crate::git::Repo;

/// Above the usual ports of development servers, and below those that systems give to outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;
const PORTS_PER_WORKTREE: u16 = 10;

/// The variables for a command that runs in `worktree`.
pub fn of(worktree: &Repo) -> Result<Vec<(&'static str, OsString)>> {
    let workdir = worktree.require_workdir()?;
    let port = first_port(&crate::local::build_slots(Some(worktree))?.dir, workdir)?;
    let mut variables = vec![
        // Some programs trust this over their real folder.
        ("PWD", workdir.into()),
        ("GIT_DELIVERY_CHECKOUT", worktree.users_folder().into()),
        ("GIT_DELIVERY_PORT", port.to_string().into()),
    ];
    variables.extend(own_code::variables(worktree)?);
    Ok(variables)
}

/// Has `worktree` get other ports if something still listens on its own. That would answer in place of its next check.
pub(super) fn leave_busy_ports(worktree: &Repo) -> Result<()> {
    let (dir, workdir) = (crate::local::build_slots(Some(worktree))?.dir, worktree.require_workdir()?);
    let (_lock, path, mut owners) = port_table(&dir)?;
    let count = owners.len();
    owners.retain(|first, owner| owner != workdir || !is_any_in_use(*first));
    if owners.len() < count { files::write_json(&path, &owners) } else { Ok(()) }
}

/// The worktree of each block's first port, with the table's lock and file.
fn port_table(dir: &Path) -> Result<(Lock, PathBuf, BTreeMap<u16, PathBuf>)> {
    let (lock, path) = (Lock::acquire(&dir.join("ports.lock"))?, dir.join("ports.json"));
    let owners = files::read_json(&path)?.unwrap_or_default();
    Ok((lock, path, owners))
}

/// A worktree keeps its ports for as long as its folder exists. All of the user's repositories share one table.
fn first_port(table_dir: &Path, workdir: &Path) -> Result<u16> {
    let (_lock, path, mut owners) = port_table(table_dir)?;
    if let Some((port, _)) = owners.iter().find(|(_, owner)| *owner == workdir) {
        return Ok(*port);
    }
    owners.retain(|_, owner| owner.exists());
    let mut blocks = PORTS.step_by(PORTS_PER_WORKTREE.into()).filter(|first| !owners.contains_key(first));
    let first = blocks.find(|&first| !is_any_in_use(first)).ok_or_else(|| {
        Error::io(format!("no ten ports from {} to {} are free for {}", PORTS.start, PORTS.end, workdir.display()))
            .hint("remove finished worktrees with `git delivery retire --merged`")
    })?;
    owners.insert(first, workdir.to_owned());
    files::write_json(&path, &owners)?;
    Ok(first)
}

/// The table does not know of other programs, or of a server that outlived its worktree.
fn is_any_in_use(first: u16) -> bool {
    let is_in_use = |port: u16| {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
    };
    (first..first + PORTS_PER_WORKTREE).any(is_in_use)
}
