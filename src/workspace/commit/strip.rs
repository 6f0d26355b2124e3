//! Taking out of an agent's own commits what is not its work. Agents run `git add -A`, and that takes everything.

use std::collections::{BTreeSet, HashMap};

use anyhow::Context;
use gix::bstr::{BString, ByteSlice};

use super::selection::Selection;
use super::{WorkCommit, unstage};
use crate::base::{Error, Oid, Result};
use crate::git::Repo;
use crate::hygiene::{self, Additions, Range};
use crate::workspace::Baseline;
use crate::workspace::leftovers::Leftover;

/// A file's path and content, which is `None` where it is deleted.
type Version = (BString, Option<Oid>);

/// Rewrites the unpublished commits without `setup`'s output, agents' state and credentials. The files stay on disk.
pub(super) fn run(commit: &WorkCommit<'_>, selection: &mut Selection<'_>) -> Result<()> {
    let (worktree, head) = (commit.worktree, commit.head()?);
    let commits = hygiene::additions(worktree, &Range::new(head, commit.published.iter().copied()))?;
    selection.baseline.forget_edited(worktree, &commits)?;
    let unwanted = unwanted(commit, selection, &commits)?;
    if unwanted.is_empty() {
        return Ok(());
    }
    let name = format!("refs/heads/{}", commit.branch);
    let new = rewrite(worktree, &commits, &unwanted)?.unwrap_or(head).to_string();
    let update = ["update-ref", "-m", "git delivery fleet: leave out local files", &name, &new, &head.to_string()];
    worktree.git_as_committer().args(update).run()?;
    unstage(worktree, unwanted.iter().map(|(path, _)| path))
}

/// The last commit of `range`, if it has any, without what the worktree of `baseline` was prepared with. It needs no
/// file of that worktree, so it serves for the commits that a killed fleet's agent has left on the branch.
pub fn without_setups_output(
    repo: &Repo,
    baseline: &mut Baseline,
    range: &Range,
    named_files: &[String],
) -> Result<Option<Oid>> {
    let commits = hygiene::additions(repo, range)?;
    baseline.forget_edited(repo, &commits)?;
    rewrite(repo, &commits, &setups_versions(repo, baseline, &commits, named_files))
}

/// What `commits` have of the files that preparing the worktree wrote or deleted, except those that the task names.
fn setups_versions(
    repo: &Repo,
    baseline: &Baseline,
    commits: &[Additions],
    named_files: &[String],
) -> BTreeSet<Version> {
    let written = commits.iter().flat_map(|commit| &commit.files).filter(|file| baseline.wrote(repo, file));
    let deleted = commits
        .iter()
        .flat_map(|commit| &commit.deleted)
        .map(|file| &file.path)
        .filter(|path| baseline.deleted(&path.to_str_lossy()));
    let versions =
        written.map(|file| (file.path.clone(), Some(file.id))).chain(deleted.map(|path| (path.clone(), None)));
    versions.filter(|(path, _)| !named_files.iter().any(|named| path == named)).collect()
}

/// Copies `commits` without the `unwanted`, and returns the copy of the last.
fn rewrite(repo: &Repo, commits: &[Additions], unwanted: &BTreeSet<Version>) -> Result<Option<Oid>> {
    let mut copies = HashMap::new();
    for original in commits {
        let copy = copy_without(repo, original, unwanted, &copies)?;
        copies.insert(original.commit, copy);
    }
    Ok(commits.last().map(|last| copies[&last.commit]))
}

fn unwanted(commit: &WorkCommit<'_>, selection: &Selection<'_>, commits: &[Additions]) -> Result<BTreeSet<Version>> {
    let (worktree, head) = (commit.worktree, commit.head()?);
    let version_in =
        |tip: Oid, path: &str| Ok::<_, Error>(worktree.entry(tip, path, |_| Ok(()))?.map(|entry| entry.id));
    let mut unwanted = setups_versions(worktree, &selection.baseline, commits, &commit.named_files);
    // The files of `setup` that the baseline has no blob for are known by what is on disk.
    let (mut from_setup, mut added) = (Vec::new(), BTreeSet::new());
    for file in commits.iter().flat_map(|commit| &commit.files) {
        let path = file.path.to_str_lossy();
        if file.is_new {
            added.insert(&file.path);
        }
        let content = || worktree.blob(file.id).unwrap_or_default();
        if selection.local_file(&path, added.contains(&file.path), content)?.is_some() {
            unwanted.insert((file.path.clone(), Some(file.id)));
        } else if selection.is_from_setup(&path) && version_in(head, &path)? == Some(file.id) {
            from_setup.push((file.path.clone(), Some(file.id)));
        }
    }
    if !from_setup.is_empty() {
        // Where the file differs from the commit, `setup` has run again since, and the commit has the agent's version.
        let changed: BTreeSet<BString> = Leftover::all(worktree)?.into_iter().map(|file| file.raw_path).collect();
        unwanted.extend(from_setup.into_iter().filter(|(path, _)| !changed.contains(path)));
    }
    Ok(unwanted)
}

/// `original` on the `copies` of its parents, with its parents' version in place of each unwanted one.
/// A commit that held nothing else gives way to its parent.
fn copy_without(
    repo: &Repo,
    original: &Additions,
    unwanted: &BTreeSet<Version>,
    copies: &HashMap<Oid, Oid>,
) -> Result<Oid> {
    let action = || format!("could not rewrite commit {}", original.commit);
    let parents: Vec<Oid> = original.parents.iter().map(|parent| *copies.get(parent).unwrap_or(parent)).collect();
    let base =
        parents.first().map_or(Ok(repo.empty_tree()), |parent| repo.commit(*parent).map(|parent| parent.tree))?;

    let tree_of = |tree: Oid| repo.gix().find_tree(tree.0).with_context(action);
    let (old_tree, base_tree) = (tree_of(original.tree)?, tree_of(base)?);
    // For a merge: the other side, and where the two sides parted.
    let mut sides = None;
    if let [first, second] = parents[..]
        && let Some(fork) = repo.merge_base(first, second)
    {
        sides = Some((tree_of(repo.commit(second)?.tree)?, tree_of(repo.commit(fork)?.tree)?));
    }
    let mut editor = old_tree.edit().with_context(action)?;
    for (path, id) in unwanted {
        let version_in = |tree: &gix::Tree<'_>| {
            let entry = tree.lookup_entry(path.split_str("/")).with_context(action)?;
            Ok::<_, Error>(entry.map(|entry| (entry.mode().kind(), entry.object_id())))
        };
        if version_in(&old_tree)?.map(|(_, id)| Oid(id)) != *id {
            continue;
        }
        let earlier = match &sides {
            Some((other, fork)) if version_in(&base_tree)? == version_in(fork)? => version_in(other)?,
            _ => version_in(&base_tree)?,
        };
        match earlier {
            Some((kind, id)) => editor.upsert(path, kind, id),
            None => editor.remove(path),
        }
        .with_context(action)?;
    }
    // The inner editor skips a look-up of every untouched entry, which a partial clone would fail.
    let written = editor.detach().write(|tree| repo.gix().write_object(tree).map(gix::Id::detach));
    let tree = Oid(written.map_err(|error| Error::io(format!("{}: {error}", action())))?);
    if tree == original.tree && parents == original.parents {
        return Ok(original.commit);
    }
    if let [parent] = parents[..]
        && tree == base
    {
        return Ok(parent);
    }
    repo.write_moved_copy(original.commit, tree, &parents)
}
