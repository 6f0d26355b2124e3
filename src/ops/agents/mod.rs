//! Introducing the tool to agent programs: a section of `AGENTS.md`, and a few settings in each program's own files.

mod documents;
mod section;
mod settings;

use std::path::{Component, Path};

use self::documents::DocumentChange;
use crate::agent::{Agent, Program};
use crate::base::{Result, text};
use crate::ops::edit::PlanFiles;
use crate::store::Store;
use crate::workspace::location;

/// The programs of which the project has a file, or that `delivery.agent` names.
pub fn programs_in_use(store: &Store) -> Result<Vec<Program>> {
    let repo = &store.settings.here;
    let configured =
        Agent::configured_command(repo, "delivery.agent")?.and_then(|command| Program::at(Path::new(command.first()?)));
    let has = |path: &&str| repo.workdir().is_some_and(|workdir| workdir.join(path).exists());
    let is_used = |program: &Program| configured == Some(*program) || settings::signs(*program).iter().any(has);
    Ok(Program::ALL.iter().copied().filter(is_used).collect())
}

/// Writes the section, and adds the settings that `programs` lack.
pub fn introduce(store: &Store, files: &mut PlanFiles<'_>, programs: &[Program]) -> Result<()> {
    if let Some(path) = place_of(store, files, section::PATH, DocumentChange::Add)? {
        section::write(files, &path)?;
    }
    change_settings(store, files, programs, DocumentChange::Add)
}

/// Takes out all that [`introduce`] puts in, bar a setting that has been given another value since.
pub fn withdraw(store: &Store, files: &mut PlanFiles<'_>) -> Result<()> {
    if let Some(path) = place_of(store, files, section::PATH, DocumentChange::Remove)? {
        section::remove(files, &path)?;
    }
    change_settings(store, files, Program::ALL, DocumentChange::Remove)
}

fn change_settings(
    store: &Store,
    files: &mut PlanFiles<'_>,
    programs: &[Program],
    change: DocumentChange,
) -> Result<()> {
    if programs.is_empty() {
        return Ok(());
    }
    let repo = &store.settings.here;
    // These files are shared, so they must not hold a path of this machine.
    let worktrees = relative(repo.primary(), &location::root(repo)?);
    if change == DocumentChange::Add && programs.contains(&Program::Gemini) {
        let flag = format!("--include-directories {}", text::shell_quote(&worktrees));
        store.warn(format!("Gemini CLI reaches the worktrees only if it is started as `gemini {flag}`"));
    }
    for file in programs.iter().flat_map(|&program| settings::of(program, &worktrees)) {
        let Some(path) = place_of(store, files, file.path, change)? else { continue };
        let old = files.read(&path)?.map(|bytes| bytes.into_owned());
        let new = documents::edit(file.path, old.as_deref(), &file.settings, change);
        match new {
            Ok(Some(bytes)) => files.write(&path, bytes),
            Ok(None) => files.remove(&path),
            Err(reason) => store.warn(format!("{} was left as it is, so edit it by hand: {reason}", file.path)),
        }
    }
    Ok(())
}

/// `None` for a file that must be left alone.
fn place_of(store: &Store, files: &PlanFiles<'_>, path: &str, change: DocumentChange) -> Result<Option<String>> {
    let place = files.place_of(path)?;
    if let (Err(reason), DocumentChange::Add) = (&place, change) {
        store.warn(format!("{path} was left as it is, since {reason}; change yours with `git delivery init --agents`"));
    }
    Ok(place.ok())
}

/// The way from the folder `from` to the folder `to`, with forward slashes.
fn relative(from: &Path, to: &Path) -> String {
    let from = crate::exec::files::canonical(from);
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let steps: Vec<_> = up.chain(to.components().skip(shared)).map(|step| step.as_os_str().to_string_lossy()).collect();
    steps.join("/")
}
