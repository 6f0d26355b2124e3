//! The rules for files: forbidden paths, NUL bytes, secrets and size.

use std::cell::{LazyCell, RefCell};
use std::collections::HashSet;

use gix::bstr::ByteSlice;

use super::changes::{DeletedFile, FileChange, FileChanges, staged_tree};
use super::earlier_secrets::EarlierSecrets;
use super::local_files::{AGENT_STATE, CREDENTIALS, LocalFiles};
use super::objects::Objects;
use super::patterns::Patterns;
use super::report::{Finding, HygieneReport, Rule};
use super::secret_findings;
use super::secrets::{self, Secret};
use super::{env_files, environment, text_files};
use crate::base::{Oid, Result, text};
use crate::git::{Repo, lfs};
use crate::model::plan::Policy;
use crate::model::plan::policy::hygiene::Hygiene;

/// LFS holds files of any size, and a larger one is not searched for secrets.
const MAX_LFS_BYTES: u64 = 64 << 20;

/// Checks the index that is about to be committed, which a hook's environment names.
pub fn check_staged(repo: &Repo, policy: &Policy) -> Result<HygieneReport> {
    let parents = repo.ref_target("HEAD").into_iter().chain(repo.merge_heads()?);
    let findings = FileRules::new(&Objects::new(repo), &policy.hygiene).check(staged_tree(repo)?, parents)?;
    let mut report = HygieneReport::default();
    report.add(&policy.hygiene, None, findings);
    Ok(report)
}

pub(super) struct FileRules<'a> {
    objects: &'a Objects<'a>,
    rules: &'a Hygiene,
    forbidden: Patterns,
    may_hold_secrets: Patterns,
    secret_values: Vec<String>,
    earlier_secrets: EarlierSecrets,
    /// Those of `secret_values` that were found in a parent commit.
    published_values: RefCell<HashSet<Vec<u8>>>,
}

impl<'a> FileRules<'a> {
    pub fn new(objects: &'a Objects<'a>, rules: &'a Hygiene) -> Self {
        env_files::read_env_files(objects.repo);
        let secret_values = environment::values_to_refuse();
        let built_in = CREDENTIALS.into_iter().chain(AGENT_STATE);
        let forbidden = Patterns::new(built_in.chain(rules.forbidden_paths.iter().map(String::as_str)));
        Self {
            objects,
            rules,
            forbidden,
            may_hold_secrets: Self::secret_paths(rules),
            earlier_secrets: EarlierSecrets::other_than(objects.repo, &secret_values),
            secret_values,
            published_values: RefCell::default(),
        }
    }

    pub fn secret_paths(rules: &Hygiene) -> Patterns {
        Patterns::new(rules.allow_secrets_in.iter().map(String::as_str))
    }

    /// Checks a commit of `tree`. A fault that a file already had in one of its `parents` is not this commit's.
    pub fn check(&self, tree: Oid, parents: impl Iterator<Item = Oid>) -> Result<Vec<Finding>> {
        let parents: Vec<Oid> = parents.collect();
        let changes = FileChanges::of(self.objects, tree, parents.iter().copied())?;
        let deleted: HashSet<Oid> = changes.deleted.iter().map(|file| file.blob).collect();
        let moved_secrets = LazyCell::new(|| self.secrets_in(&deleted));
        let (mut findings, mut files, mut bytes) = (Vec::new(), 0, 0);
        for change in changes.written.iter().filter(|change| !change.is_gitlink) {
            let path = change.path.as_bstr();
            if let Some(pattern) = self.forbidden.matching(path)
                && !self.is_edit_of_shared_env_file(change, &changes.deleted)
                && !changes.deleted.iter().any(|old| self.is_move_of_forbidden_file(old, change))
            {
                let quoted = text::shell_quote(&path.to_str_lossy()).into_owned();
                let fix = format!("take it out with `git rm --cached -- {quoted}` and list it in .gitignore");
                findings.push(Finding::new(Rule::Paths, path, format!("a path that `{pattern}` forbids"), fix));
            }
            if change.before.is_empty() {
                findings.extend(self.secrets_in_name(&change.path, &parents));
            }
            if deleted.contains(&change.blob) {
                continue;
            }
            let content = self.objects.blob(change.blob)?;
            (files, bytes) = (files + 1, bytes + content.len() as u64);
            if let Some(finding) = self.nul_bytes(change, &content)
                && !text_files::is_declared_binary(self.objects, tree, path)?
            {
                findings.push(finding);
            }
            let content = self.searchable(content);
            let mut found = self.find_secrets(&content);
            if !found.is_empty() && self.may_hold_secrets.matching(path).is_none() {
                let old = self.secrets_in(&change.before);
                found.retain(|secret| {
                    !old.contains(&secret.fingerprint) && !moved_secrets.contains(&secret.fingerprint)
                });
                found.retain(|secret| !self.is_published_value(secret, &content, &parents));
                findings.extend(secret_findings::findings(&content, &found, &path.to_str_lossy(), self.rules));
            }
        }
        if findings.iter().any(|finding| finding.rule == Rule::Secrets) {
            EarlierSecrets::note_present(self.objects.repo)?;
        }
        findings.extend(self.size(files, bytes));
        Ok(findings)
    }

    /// The project has that file already, and its folder may get a new name.
    fn is_move_of_forbidden_file(&self, old: &DeletedFile, new: &FileChange) -> bool {
        old.blob == new.blob && self.forbidden.matching(old.path.as_bstr()).is_some()
    }

    /// From now on, the earlier secrets that `text` holds are screened like the environment's own.
    pub fn recall_secrets_in(&self, text: &[u8]) {
        self.earlier_secrets.recall_from(text);
    }

    fn find_secrets(&self, text: &[u8]) -> Vec<Secret> {
        secrets::find_with(text, &[&self.secret_values[..], &self.earlier_secrets.recall_from(text)].concat())
    }

    fn secrets_in_name(&self, path: &[u8], parents: &[Oid]) -> Vec<Finding> {
        let is_in_old_folder = |secret: &Secret| {
            let Some(slash) = path[secret.at.end..].find_byte(b'/') else { return false };
            let folder = path[..secret.at.end + slash].to_str_lossy();
            parents.iter().any(|parent| matches!(self.objects.repo.entry(*parent, &folder, |_| Ok(())), Ok(Some(_))))
        };
        let mut found = self.find_secrets(path);
        found.retain(|secret| !is_in_old_folder(secret) && !self.is_published_value(secret, path, parents));
        if found.is_empty() || self.may_hold_secrets.matching(path.as_bstr()).is_some() {
            return Vec::new();
        }
        let place = format!("the name of {}", secrets::mask_secrets(&path.to_str_lossy()));
        secret_findings::findings(path, &found, &place, self.rules)
    }

    fn is_edit_of_shared_env_file(&self, change: &FileChange, deleted: &[DeletedFile]) -> bool {
        let name = change.path.rsplit_str("/").next();
        let moved = || deleted.iter().find(|old| old.path.rsplit_str("/").next() == name);
        let before = || self.old_contents(&change.before).next().or_else(|| self.objects.blob(moved()?.blob).ok());
        let after = || self.objects.blob(change.blob).unwrap_or_default();
        LocalFiles::new(self.rules).is_edit_of_shared_env_file(&change.path.to_str_lossy(), before, after)
    }

    /// Whether `secret` is a variable's value that the project has already, such as the password of its test database.
    fn is_published_value(&self, secret: &Secret, content: &[u8], parents: &[Oid]) -> bool {
        if secret.name != secrets::FROM_ENVIRONMENT || parents.is_empty() {
            return false;
        }
        let value = &content[secret.at.clone()];
        if self.published_values.borrow().contains(value) {
            return true;
        }
        // On standard input, since other users can read a command line.
        let grep = self.objects.repo.git().args(["grep", "--quiet", "--no-recurse-submodules", "-F", "-f", "-"]);
        let is_found = grep.args(parents.iter().map(Oid::to_string)).args(["--", ":/"]).input(value).run().is_ok();
        if is_found {
            self.published_values.borrow_mut().insert(value.to_vec());
        }
        is_found
    }

    /// What a partial clone lacks is passed over, since a hook must not fetch it.
    fn old_contents<'b>(&self, blobs: impl IntoIterator<Item = &'b Oid>) -> impl Iterator<Item = Vec<u8>> {
        blobs.into_iter().filter_map(|blob| self.objects.blob_if_here(*blob))
    }

    fn secrets_in<'b>(&self, blobs: impl IntoIterator<Item = &'b Oid>) -> HashSet<String> {
        let found = self.old_contents(blobs).flat_map(|content| secrets::find(&self.searchable(content)));
        found.map(|secret| secret.fingerprint).collect()
    }

    /// What to search for secrets in a file that is committed as `blob`.
    fn searchable(&self, blob: Vec<u8>) -> Vec<u8> {
        let mut content = self.lfs_content(&blob).unwrap_or(blob);
        // Secrets are ASCII, so UTF-16 text shows them once its NUL bytes are gone.
        if text_files::is_utf16(&content) {
            content.retain(|byte| *byte != 0);
        }
        content
    }

    /// What a push would upload for `pointer`.
    fn lfs_content(&self, pointer: &[u8]) -> Option<Vec<u8>> {
        let path = lfs::content_path(self.objects.repo, &lfs::content_hash(pointer)?);
        if path.metadata().ok()?.len() > MAX_LFS_BYTES { None } else { std::fs::read(path).ok() }
    }

    fn nul_bytes(&self, change: &FileChange, content: &[u8]) -> Option<Finding> {
        let path = change.path.as_bstr();
        let first = memchr::memchr(0, content).filter(|_| Rule::NulBytes.is_on(self.rules))?;
        if !text_files::seems_text(path, content) || self.old_contents(&change.before).any(|old| old.contains(&0)) {
            return None;
        }
        let exception = "or mark the file `binary` in .gitattributes";
        Some(if text_files::is_utf16(content) {
            let message = "a text file that is full of NUL bytes because it was saved as UTF-16";
            Finding::new(Rule::NulBytes, path, message, format!("save it as UTF-8, {exception}"))
        } else {
            Finding::new(Rule::NulBytes, path, "a NUL byte in a text file", format!("remove or escape it, {exception}"))
                .on_line(1 + memchr::memchr_iter(b'\n', &content[..first]).count())
        })
    }

    fn size(&self, files: usize, bytes: u64) -> Option<Finding> {
        let Hygiene { max_files, max_bytes, .. } = *self.rules;
        let (message, key) = if files > max_files {
            (format!("{files} files, more than {max_files},"), "maxFiles")
        } else if bytes > max_bytes {
            (format!("{bytes} bytes, more than {max_bytes},"), "maxBytes")
        } else {
            return None;
        };
        let fix = format!("split it up, leave out what is generated, or raise `hygiene.{key}`");
        Some(Finding::new(Rule::Size, "commit", format!("{message} added or changed"), fix))
    }
}
