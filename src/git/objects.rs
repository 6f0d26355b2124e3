//! Reading and writing commits, trees and blobs.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use anyhow::Context;
use gix::bstr::ByteSlice;
use gix::objs::tree::EntryKind;

use super::{Git, Repo};
use crate::base::{Error, Oid, Result, Timestamp};
use crate::exec;

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: Oid,
    pub tree: Oid,
    pub parents: Vec<Oid>,
    /// When it was committed.
    pub time: Timestamp,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct TreeEntry {
    pub name: String,
    pub id: Oid,
    pub is_tree: bool,
    pub is_link: bool,
    pub is_executable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Person {
    pub name: String,
    pub email: String,
}

impl fmt::Display for Person {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <{}>", self.name, self.email)
    }
}

impl Repo {
    pub fn has(&self, id: Oid) -> bool {
        self.gix.has_object(id.0)
    }

    /// Whether all the history of `tip` is here, with its files. That of a ref is taken on trust, unless it matches `suspect`.
    pub fn is_connected(&self, tip: Oid, suspect: Option<&str>) -> bool {
        let walk = self.git().args(["rev-list", "--objects", "--quiet", "--missing=allow-promisor", &tip.to_string()]);
        let walk = walk.arg("--not").args(suspect.map(|glob| format!("--exclude={glob}"))).arg("--all");
        // With `--missing`, newer versions of git pass over a tip that is not there.
        self.has(tip) && walk.run().is_ok()
    }

    /// A handle that does not look for new packs after each miss, for asking about many objects that may be absent.
    pub fn without_refresh(&self) -> Self {
        let mut repo = self.clone();
        Rc::make_mut(&mut repo.gix).objects.refresh_never();
        repo
    }

    pub fn commit(&self, id: Oid) -> Result<Commit> {
        let action = || format!("could not read commit {id}");
        let object = self.gix.find_commit(id.0).with_context(action)?;
        let commit = object.decode().with_context(action)?;
        let time = Timestamp(commit.committer().map_or(0, |committer| committer.seconds()));
        let message = commit.message.to_str_lossy().into_owned();
        Ok(Commit { id, tree: Oid(commit.tree()), parents: commit.parents().map(Oid).collect(), time, message })
    }

    pub fn author(&self, commit: Oid) -> Result<Person> {
        let action = || format!("could not read commit {commit}");
        let object = self.gix.find_commit(commit.0).with_context(action)?;
        let author = object.author().with_context(action)?;
        Ok(Person { name: author.name.to_string(), email: author.email.to_string() })
    }

    /// `tip` and its first parents, newest first, as far as this clone has them.
    pub fn first_parents(&self, tip: Oid) -> impl Iterator<Item = Commit> + '_ {
        std::iter::successors(self.commit(tip).ok(), |commit| self.commit(*commit.parents.first()?).ok())
    }

    pub fn tree(&self, id: Oid) -> Result<Vec<TreeEntry>> {
        let action = || format!("could not read tree {id}");
        let object = self.gix.find_tree(id.0).with_context(action)?;
        let entries = object.decode().with_context(action)?.entries;
        let entry = |entry: &gix::objs::tree::EntryRef<'_>| TreeEntry {
            name: entry.filename.to_str_lossy().into_owned(),
            id: Oid(entry.oid.to_owned()),
            is_tree: entry.mode.is_tree(),
            is_link: entry.mode.is_link(),
            is_executable: entry.mode.is_executable(),
        };
        Ok(entries.iter().map(entry).collect())
    }

    /// The folders directly in `tree`, by name.
    pub(super) fn subtrees(&self, tree: Oid) -> Result<BTreeMap<String, Oid>> {
        let object = self.gix.find_tree(tree.0).with_context(|| format!("could not read tree {tree}"))?;
        let folders = object.iter().flatten().filter(|entry| entry.mode().is_tree());
        Ok(folders.map(|entry| (entry.filename().to_string(), Oid(entry.object_id()))).collect())
    }

    /// The entry called `name` directly in `tree`.
    pub fn child(&self, tree: Oid, name: &str) -> Result<Option<TreeEntry>> {
        let object = self.gix.find_tree(tree.0).with_context(|| format!("could not read tree {tree}"))?;
        let entry = object.find_entry(name);
        Ok(entry.map(|entry| TreeEntry {
            name: name.to_owned(),
            id: Oid(entry.object_id()),
            is_tree: entry.mode().is_tree(),
            is_link: entry.mode().is_link(),
            is_executable: entry.mode().is_executable(),
        }))
    }

    pub fn size(&self, id: Oid) -> Result<u64> {
        Ok(self.gix.find_header(id.0).with_context(|| format!("could not read object {id}"))?.size())
    }

    pub fn blob(&self, id: Oid) -> Result<Vec<u8>> {
        Ok(self.gix.find_blob(id.0).with_context(|| format!("could not read blob {id}"))?.take_data())
    }

    /// What `commit` has at `path`. `prepare` is told of each tree before it is read.
    pub fn entry(&self, commit: Oid, path: &str, prepare: impl Fn(Oid) -> Result<()>) -> Result<Option<TreeEntry>> {
        let root = TreeEntry {
            name: String::new(),
            id: self.commit(commit)?.tree,
            is_tree: true,
            is_link: false,
            is_executable: false,
        };
        path.split('/').try_fold(Some(root), |entry, name| match entry.filter(|entry| entry.is_tree) {
            Some(folder) => prepare(folder.id).and_then(|()| self.child(folder.id, name)),
            None => Ok(None),
        })
    }

    /// The file at `path` in `commit`, if there is one.
    pub fn file(&self, commit: Oid, path: &str) -> Result<Option<Vec<u8>>> {
        let action = || format!("could not read {path} in commit {commit}");
        let tree = self.gix.find_tree(self.commit(commit)?.tree.0).with_context(action)?;
        let entry = tree.lookup_entry(path.split('/')).with_context(action)?.filter(|entry| entry.mode().is_blob());
        entry.map(|entry| self.blob(Oid(entry.object_id()))).transpose()
    }

    pub fn empty_tree(&self) -> Oid {
        Oid(self.gix.object_hash().empty_tree())
    }

    /// `base` with each path set to new content, or with `None` removed.
    pub fn write_tree<'a>(
        &self,
        base: Option<Oid>,
        files: impl IntoIterator<Item = (&'a str, Option<&'a [u8]>)>,
    ) -> Result<Oid> {
        let action = || "write a tree";
        let mut editor = self.gix.edit_tree(base.unwrap_or_else(|| self.empty_tree()).0).with_context(action)?;
        for (path, content) in files {
            match content {
                Some(content) => {
                    editor.upsert(path, EntryKind::Blob, self.gix.write_blob(content).with_context(action)?.detach())
                }
                None => editor.remove(path),
            }
            .with_context(action)?;
        }
        // The inner editor skips a look-up of every untouched entry, which a partial clone would fail.
        let mut editor = editor.detach();
        let written = editor.write(|tree| self.gix.write_object(tree).map(gix::Id::detach));
        written.map(Oid).map_err(|error| Error::io(format!("could not write a tree: {error}")))
    }

    /// Whether the commits that we make for a code branch are signed.
    pub fn signs_code(&self) -> bool {
        self.signs_records() || self.config_bool("commit.gpgsign") == Some(true)
    }

    /// `commit.gpgsign` does not reach records: a key that asks for a touch would ask at every renewal.
    fn signs_records(&self) -> bool {
        self.config_bool("delivery.sign") == Some(true)
    }

    /// Writes a commit for a code branch as [`Repo::committer`], signed if `commit.gpgsign` or `delivery.sign` asks.
    pub fn write_commit(&self, tree: Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        if self.signs_code() {
            Self::write_signed_commit(self.git_as_committer(), tree, parents, message.as_bytes())
        } else {
            self.write_unsigned_commit(tree, parents, message, exec::now())
        }
    }

    /// Writes a commit for a record or the journal, signed if `delivery.sign` asks.
    pub fn write_record_commit(&self, tree: Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        if self.signs_records() {
            self.write_commit(tree, parents, message)
        } else {
            self.write_unsigned_commit(tree, parents, message, exec::now())
        }
    }

    /// Writes a changed copy of a commit with its own author, committer and dates, signed as [`Repo::write_commit`] is.
    pub fn write_copy(&self, commit: &gix::objs::CommitRef<'_>) -> Result<Oid> {
        let action = "could not write a commit";
        if !self.signs_code() {
            return Ok(Oid(self.gix.write_object(commit).context(action)?.detach()));
        }
        let encoding = commit.encoding.map_or("UTF-8".into(), |name| name.to_str_lossy());
        let mut git = self.git().config("i18n.commitEncoding", &*encoding);
        for (role, person) in [("AUTHOR", commit.author()), ("COMMITTER", commit.committer())] {
            let person = person.context(action)?;
            git = git
                .env(&format!("GIT_{role}_NAME"), &*person.name.to_str_lossy())
                .env(&format!("GIT_{role}_EMAIL"), &*person.email.to_str_lossy())
                .env(&format!("GIT_{role}_DATE"), format!("@{}", person.time));
        }
        let parents: Vec<Oid> = commit.parents().map(Oid).collect();
        Self::write_signed_commit(git, Oid(commit.tree()), &parents, commit.message)
    }

    /// A copy of `commit` that has `tree` and `parents`, and no signature of the original's.
    pub fn write_moved_copy(&self, commit: Oid, tree: Oid, parents: &[Oid]) -> Result<Oid> {
        let action = || format!("could not read commit {commit}");
        let object = self.gix.find_commit(commit.0).with_context(action)?;
        let (tree, parents) = (tree.to_string(), parents.iter().map(Oid::to_string).collect::<Vec<_>>());
        self.write_copy(&gix::objs::CommitRef {
            tree: tree.as_bytes().as_bstr(),
            parents: parents.iter().map(|parent| parent.as_bytes().as_bstr()).collect(),
            extra_headers: Vec::new(),
            ..object.decode().with_context(action)?
        })
    }

    fn write_signed_commit(git: Git, tree: Oid, parents: &[Oid], message: &[u8]) -> Result<Oid> {
        let parents = parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]);
        let written = git.args(["commit-tree", "-S", &tree.to_string()]).args(parents).input(message).text();
        let hint = "commits are signed because of `commit.gpgsign` or `delivery.sign`; unlock the key and try again";
        written.map_err(|error| error.hint(hint))?.parse().map_err(Error::io)
    }

    pub fn write_unsigned_commit(&self, tree: Oid, parents: &[Oid], message: &str, time: Timestamp) -> Result<Oid> {
        let Person { name, email } = self.committer();
        let author =
            gix::actor::Signature { name: name.into(), email: email.into(), time: gix::date::Time::new(time.0, 0) };
        let commit = gix::objs::Commit {
            tree: tree.0,
            parents: parents.iter().map(|parent| parent.0).collect(),
            committer: author.clone(),
            author,
            encoding: None,
            message: message.into(),
            extra_headers: Vec::new(),
        };
        Ok(Oid(self.gix.write_object(commit).context("could not write a commit")?.detach()))
    }

    /// The git identity, if one is set. Not through gix, which lists every time zone to give it a date.
    pub fn identity(&self) -> Option<Person> {
        let part = |variable: &str, key: &str| {
            exec::env(variable)
                .or_else(|| ["author", "user"].iter().find_map(|section| self.config(&format!("{section}.{key}"))))
        };
        let name = part("GIT_AUTHOR_NAME", "name")?;
        let email = part("GIT_AUTHOR_EMAIL", "email").or_else(|| exec::env("EMAIL"))?;
        let [name, email] = [name, email].map(|text| text.replace(['<', '>', '\n'], "").trim().to_owned());
        Some(Person { name, email }).filter(|person| !person.name.is_empty())
    }

    /// The maintainer that commits are credited to: `delivery.author`, as `Name <address>`, else the git identity.
    pub fn maintainer(&self) -> Option<Person> {
        let configured = self.config("delivery.author").and_then(|author| {
            let (name, email) = author.trim().strip_suffix('>')?.split_once('<')?;
            Some(Person { name: name.trim().to_owned(), email: email.trim().to_owned() })
        });
        configured.or_else(|| self.identity())
    }

    /// Who our own commits are by. A machine with no identity must still be able to claim.
    pub fn committer(&self) -> Person {
        self.maintainer()
            .unwrap_or_else(|| Person { name: "git-delivery".to_owned(), email: "git-delivery@localhost".to_owned() })
    }

    /// A `git` command whose commits are by [`Repo::committer`], and signed as [`Repo::write_commit`] signs.
    pub fn git_as_committer(&self) -> Git {
        let Person { name, email } = self.committer();
        let git = if self.signs_records() { self.git().config("commit.gpgsign", "true") } else { self.git() };
        git.env("GIT_AUTHOR_NAME", &name)
            .env("GIT_AUTHOR_EMAIL", &email)
            .env("GIT_COMMITTER_NAME", &name)
            .env("GIT_COMMITTER_EMAIL", &email)
    }

    /// `None` if the two share no history here.
    pub fn merge_base(&self, one: Oid, other: Oid) -> Option<Oid> {
        if one == other {
            return Some(one);
        }
        self.gix.merge_base(one.0, other.0).ok()?.map(|base| Oid(base.detach()))
    }

    /// Whether `tip` is `commit` or descends from it.
    pub fn contains(&self, tip: Oid, commit: Oid) -> bool {
        self.merge_base(tip, commit) == Some(commit)
    }

    /// The commit that a user's revision names here.
    pub fn resolve_commit(&self, revision: &str) -> Option<Oid> {
        let revision = format!("{revision}^{{commit}}");
        self.git().args(["rev-parse", "--verify", "--quiet", "--end-of-options", &revision]).text().ok()?.parse().ok()
    }
}
