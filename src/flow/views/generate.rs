//! Keeping the Markdown views beside the graph up to date.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use crate::base::{Error, Problem, Result, text};
use crate::flow::Session;
use crate::flow::check::LocalPlan;
use crate::process::files;
use crate::views::Written;
use crate::views::generated::{self, MARK};

/// Paths in the graph's repository.
#[derive(Default, Serialize)]
pub struct Generated {
    pub written: Vec<String>,
    pub removed: Vec<String>,
    pub unchanged: usize,
}

/// The folder `views` beside the graph.
struct Folder {
    workdir: PathBuf,
    /// From `workdir`, ending in a slash.
    path: String,
    /// The views in it by path, with the line endings that `generate` writes.
    views: BTreeMap<String, String>,
}

impl Folder {
    /// The files to write, or with `None` to remove, and how many are right as they are.
    fn changes(mut self, local: &LocalPlan) -> (Vec<(String, Option<String>)>, usize) {
        let wanted = generated::files(&local.plan.graph, Written(&local.graph_text), &local.policy);
        let total = wanted.len();
        let wanted = wanted.into_iter().map(|(name, content)| (format!("{}{name}", self.path), Some(content)));
        let mut changes: Vec<_> = wanted.filter(|(path, content)| self.views.remove(path) != *content).collect();
        let unchanged = total - changes.len();
        changes.extend(self.views.into_keys().map(|path| (path, None)));
        (changes, unchanged)
    }
}

impl Session {
    fn views_folder(&self, local: &LocalPlan) -> Result<Folder> {
        let (design, graph) = (self.settings().design(&local.policy)?, self.settings().graph_path(&local.policy)?);
        let workdir = design.as_ref().unwrap_or(&self.settings().plan).require_workdir()?.to_owned();
        let path = format!("{}views/", &graph[..graph.rfind('/').map_or(0, |slash| slash + 1)]);
        let (folder, mut views) = (workdir.join(&path), BTreeMap::new());
        for file in if folder.is_dir() { files::list(&folder)? } else { Vec::new() } {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            if generated::is_view_name(&name) && file.is_file() && !file.is_symlink() {
                let bytes = files::read(&file)?.unwrap_or_default();
                let view = text::decode(&bytes).ok().filter(|content| content.starts_with(MARK));
                views.extend(view.map(|content| (format!("{path}{name}"), content.replace('\r', ""))));
            }
        }
        Ok(Folder { workdir, path, views })
    }

    /// Each view that is out of date, missing or left over. A worktree that has no views has none.
    pub fn stale_views(&self, local: &LocalPlan) -> Result<Vec<Problem>> {
        let folder = self.views_folder(local)?;
        let changes = if folder.views.is_empty() { Vec::new() } else { folder.changes(local).0 };
        let stale = |(path, _)| Problem::new(path, None, "does not match the graph; run `git delivery generate`");
        Ok(changes.into_iter().map(stale).collect())
    }

    /// Writes the views of the worktree's graph. With a file of somebody's own in the way, it writes nothing.
    pub fn generate(&self) -> Result<Generated> {
        let local = self.local_plan()?;
        let folder = self.views_folder(&local)?;
        let (workdir, ours) = (folder.workdir.clone(), folder.views.keys().cloned().collect::<Vec<_>>());
        let (changes, unchanged) = folder.changes(&local);
        let is_foreign =
            |path: &&String| ours.binary_search(path).is_err() && workdir.join(path).symlink_metadata().is_ok();
        let foreign: Vec<&String> = changes.iter().map(|(path, _)| path).filter(is_foreign).collect();
        if !foreign.is_empty() {
            return Err(Error::refused(format!(
                "nothing was written, because `generate` did not make {}",
                text::list(foreign)
            ))
            .hint("move that away, then run `git delivery generate` again"));
        }
        let mut generated = Generated { unchanged, ..Generated::default() };
        for (path, content) in changes {
            let file = workdir.join(&path);
            match content {
                Some(content) => files::write(&file, content).map(|()| generated.written.push(path))?,
                None => files::remove(&file).map(|()| generated.removed.push(path))?,
            }
        }
        Ok(generated)
    }
}
