//! Reading the files of a commit, which a partial clone may first have to fetch.

use super::Origin;
use crate::base::{Oid, Problem, Result};
use crate::git::{Remote, Repo, TreeEntry};
use crate::model::plan;

impl Origin {
    /// Makes sure that `repo` has these trees and blobs, which a partial clone may have left out.
    pub(in crate::store) fn fill(&self, repo: &Repo, objects: &[Oid]) -> Result<()> {
        let is_partial = |remote: &&Remote| {
            repo.is_same_clone(&self.repo)
                && repo.config_bool(&format!("remote.{}.promisor", remote.name)) == Some(true)
        };
        let Some(remote) = self.remote.as_ref().filter(is_partial) else { return Ok(()) };
        let missing: Vec<Oid> = objects.iter().copied().filter(|id| !repo.has(*id)).collect();
        if missing.is_empty() { Ok(()) } else { remote.fill(repo, &missing) }
    }

    /// What `commit` has at `path`, without fetching that object itself.
    pub(in crate::store) fn lookup(&self, repo: &Repo, commit: Oid, path: &str) -> Result<Option<TreeEntry>> {
        repo.entry(commit, path, |tree| self.fill(repo, &[tree]))
    }

    /// The file at `path` in `commit`, which `repo` holds: the clone, or [`Origin::source`].
    pub fn file(&self, repo: &Repo, commit: Oid, path: &str) -> Result<Option<Vec<u8>>> {
        let entry = self.lookup(repo, commit, path)?.filter(|entry| !entry.is_tree);
        entry.map(|entry| self.fill(repo, &[entry.id]).and_then(|()| repo.blob(entry.id))).transpose()
    }

    /// Where `path` leads in a commit of the clone, through any links. `None` if that is outside the repository,
    /// as it is in a submodule.
    pub fn follow_links(&self, commit: Oid, path: &str) -> Result<Option<String>> {
        /// Linux gives up after as many.
        const MAX_LINKS: usize = 40;
        let parts_backwards = |path: &str| path.rsplit('/').map(str::to_owned).collect::<Vec<_>>();
        let (mut walked, mut ahead, mut links) = (Vec::new(), parts_backwards(path), 0);
        while let Some(part) = ahead.pop() {
            match part.as_str() {
                "" | "." => continue,
                ".." if walked.pop().is_some() => continue,
                ".." | ".git" => return Ok(None),
                _ => walked.push(part),
            }
            let here = walked.join("/");
            let Some(entry) = self.lookup(&self.repo, commit, &here)? else { continue };
            if !entry.is_link && !entry.is_tree && !ahead.is_empty() {
                return Ok(None);
            }
            if entry.is_link {
                let target =
                    String::from_utf8_lossy(&self.file(&self.repo, commit, &here)?.unwrap_or_default()).into_owned();
                links += 1;
                if target.starts_with('/') || links > MAX_LINKS {
                    return Ok(None);
                }
                walked.pop();
                ahead.extend(parts_backwards(&target));
            }
        }
        Ok(Some(walked.join("/")))
    }

    /// The entries of the folder at `path` in a commit of the clone; none if it is not there.
    pub fn folder(&self, commit: Oid, path: &str) -> Result<Vec<TreeEntry>> {
        self.entries(&self.repo, commit, path)
    }

    fn entries(&self, repo: &Repo, commit: Oid, path: &str) -> Result<Vec<TreeEntry>> {
        let tree = match path {
            "" => Some(repo.commit(commit)?.tree),
            _ => self.lookup(repo, commit, path)?.filter(|entry| entry.is_tree).map(|folder| folder.id),
        };
        tree.map_or(Ok(Vec::new()), |tree| self.fill(repo, &[tree]).and_then(|()| repo.tree(tree)))
    }

    /// The fault of a file in `commit` that was probably meant to be at `path`.
    pub fn misnamed(&self, repo: &Repo, commit: Oid, path: &str) -> Result<Option<Problem>> {
        plan::misnamed(path, |folder| {
            Ok(self.entries(repo, commit, folder)?.into_iter().map(|entry| entry.name).collect())
        })
    }
}
