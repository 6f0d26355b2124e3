//! Setting up a repository and this clone of it. Every step is safe to repeat.

use std::cell::RefCell;

use serde::Serialize;
use serde_json::{Value, json};

use super::edit::{Destination, PlanFiles, Tree};
use crate::base::{Oid, Result, json};
use crate::git::Repo;
use crate::git::url::Address;
use crate::local::Settings;
use crate::model::Caller;
use crate::model::plan::{Id, POLICY_PATH, ledger};
use crate::ops::edit::edit_plan;
use crate::store::Origin;
use crate::store::Store;
use crate::workspace::{setup_command, test_command};

#[derive(Debug, Serialize)]
pub struct Initialised {
    pub branch: String,
    /// `None` for the embedded store.
    pub remote: Option<String>,
    /// The files that were missing.
    pub files: Vec<String>,
    pub commit: Option<Oid>,
    #[serde(flatten)]
    pub checks: InitialChecks,
}

/// The commands that were written into the policy.
#[derive(Debug, Default, Serialize)]
pub struct InitialChecks {
    pub setup: Option<String>,
    pub verify: Option<String>,
}

/// `verify` is a script to use in place of the project's usual test command; an empty one means none.
/// `more` adds the files of optional features to the same edit.
pub fn run(
    store: &Store,
    caller: &Caller,
    destination: Destination,
    verify: Option<&str>,
    more: impl Fn(&mut PlanFiles<'_>) -> Result<()>,
) -> Result<Initialised> {
    destination.check_may_change(caller, "init")?;
    let origin = &store.origin;
    let branch = choose_branch(origin)?;
    origin.repo.git().args(["config", "delivery.branch", &branch]).run()?;
    // Opened again, to see the setting.
    let plan = Repo::open(origin.repo.workdir().unwrap_or(origin.repo.git_dir()))?;
    let reopened = Store::with_settings(Settings::clone(&store.settings).with_plan(plan))?;
    // A clone that is behind, or on another branch, must not start a second plan beside the merged one.
    let is_merged = reopened.read(&Default::default())?.plan().err().is_none_or(|error| !error.problems.is_empty());
    let checks = RefCell::new(InitialChecks::default());
    // A plan that is in use has no `verify` by choice, and running `init` in a new clone must not change that.
    let project = (!is_merged).then_some(&reopened.settings.plan);
    let edited = edit_plan(&reopened, destination, "init", |files| {
        files.message = "Start the delivery plan".to_owned();
        if !is_merged && destination == Destination::Push {
            take_unpublished_plan(&reopened, files)?;
        }
        if !is_merged && files.read(&files.graph_path)?.is_none() {
            let graph = json!({
                "schemaVersion": 1,
                "repositories": [{ "id": repository_id(origin) }],
                "lanes": [{ "id": "normal" }, { "id": "escalated" }],
                "tasks": [],
            });
            files.write(&files.graph_path.clone(), json::pretty(&graph));
        }
        if !is_merged || destination == Destination::Push || files.read(POLICY_PATH)?.is_some() {
            checks.replace(complete_policy(origin, files, verify, project)?);
        } else if verify.is_some() {
            return Err(crate::base::Error::usage(
                "this checkout lacks the merged policy, so --verify has nothing to change",
            )
            .hint("add --push, or check out the default branch"));
        }
        more(files)
    });
    reopened.take_warnings().into_iter().for_each(|warning| store.warn(warning));
    let edited = edited?;
    super::refspecs::remove_ours(&origin.repo)?;
    Ok(Initialised {
        branch,
        remote: origin.remote.as_ref().map(|remote| remote.name.clone()),
        files: edited.files,
        commit: edited.commit,
        checks: checks.into_inner(),
    })
}

/// Publishes the plan that was begun in the working tree, rather than an empty one beside it.
fn take_unpublished_plan(store: &Store, files: &mut PlanFiles<'_>) -> Result<()> {
    let plan = &store.settings.plan;
    if plan.workdir().is_none() {
        return Ok(());
    }
    let here = Tree::Worktree(plan);
    let ledger = here.list(ledger::DIR)?.into_iter().filter(|(_, is_file)| *is_file);
    let ledger = ledger.map(|(name, _)| format!("{}/{name}", ledger::DIR));
    for path in [files.graph_path.clone(), POLICY_PATH.to_owned()].into_iter().chain(ledger) {
        if files.read(&path)?.is_none()
            && let Some(file) = here.read_whole(&path)?
        {
            files.write(&path, file);
        }
    }
    Ok(())
}

/// Writes the policy, or adds what an existing one lacks. One that cannot be read is left for `check` to explain.
fn complete_policy(
    origin: &Origin,
    files: &mut PlanFiles<'_>,
    verify: Option<&str>,
    project: Option<&Repo>,
) -> Result<InitialChecks> {
    let existing = files.read(POLICY_PATH)?.map(|file| String::from_utf8_lossy(&file).into_owned());
    let text = existing.unwrap_or_else(|| json::pretty(&json!({ "schemaVersion": 1 })));
    let Ok(mut policy @ Value::Object(_)) = json::parse(text.trim_start_matches('\u{feff}')) else {
        return Ok(InitialChecks::default());
    };
    if policy["store"].is_null()
        && let Some(address) = store_address(origin)
    {
        policy["store"] = address.into();
    }
    let checks = add_checks(&mut policy, verify, project);
    files.write(POLICY_PATH, json::patch(&text, &policy));
    Ok(checks)
}

/// Sets `verify` to the script that is named, or else a missing one to the usual test command of `project`.
/// With its first `verify`, a policy also gets a `setup` that installs what that needs.
pub fn add_checks(policy: &mut Value, named: Option<&str>, project: Option<&Repo>) -> InitialChecks {
    let project = project.filter(|_| policy.get("verify").is_none());
    let mut checks = InitialChecks::default();
    if let Some(script) = named {
        checks.verify = Some(script.trim().to_owned()).filter(|script| !script.is_empty());
        policy["verify"] = json!(checks.verify);
    } else if let Some(verify) = project.and_then(Repo::workdir).and_then(test_command::find) {
        checks.verify = Some(verify.join(" "));
        policy["verify"] = verify.into();
    }
    if let (Some(project), Some(verify), None) = (project, &checks.verify, policy.get("setup")) {
        let commands = setup_command::find(project, verify);
        let script = commands.join(" && ");
        policy["setup"] = match commands.len() {
            0 => return checks,
            1 => script.split(' ').collect(),
            _ => script.clone().into(),
        };
        checks.setup = Some(script);
    }
    checks
}

/// A path may mean nothing on another machine, and a remote beside one called `upstream` is most likely a fork.
fn store_address(origin: &Origin) -> Option<String> {
    let remote = origin.remote.as_ref().filter(|remote| matches!(remote.address, Address::Hosted { .. }))?;
    let is_chosen = remote.name == "upstream" || origin.repo.config("delivery.remote").is_some();
    let may_be_fork = !is_chosen && origin.repo.config("remote.upstream.url").is_some();
    (!may_be_fork).then(|| remote.address.to_string())
}

/// The usual default branch. A repository that has none of those yet means its only branch, or its unborn one.
fn choose_branch(origin: &Origin) -> Result<String> {
    let listing = origin.list()?;
    let usual = origin.default_branch(&listing);
    if listing.heads.get(&usual).is_some() || origin.repo.config("delivery.branch").is_some() {
        return Ok(usual);
    }
    match listing.heads.iter().collect::<Vec<_>>()[..] {
        [] => Ok(origin.repo.current_branch().unwrap_or(usual)),
        [(only, _)] => Ok(only.to_owned()),
        _ => {
            Err(crate::base::Error::usage("there is no branch `main` or `master`, so the default branch is not known")
                .hint("name it with `git config delivery.branch NAME`"))
        }
    }
}

pub fn repository_id(origin: &Origin) -> String {
    let place = origin
        .remote
        .as_ref()
        .map_or_else(|| origin.repo.primary().display().to_string(), |remote| remote.address.to_string());
    let name =
        place.trim_end_matches(".git").trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or_default();
    let name: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || "._".contains(c) { c } else { '-' }).collect();
    name.trim_matches(['-', '.', '_']).parse::<Id>().map_or_else(|_| "App".to_owned(), |id| id.to_string())
}
