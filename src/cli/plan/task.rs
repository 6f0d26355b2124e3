//! `add` and `edit`.

use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use crate::base::{Error, Result, text};
use crate::cli::flags::not_blank;
use crate::cli::forge::EditFlags;
use crate::cli::out::BOLD;
use crate::cli::plan::describe_edit;
use crate::cli::{Context, Run};
use crate::model::plan::Id;
use crate::model::plan::edit::TaskEdit;
use crate::model::plan::graph::Size;
use crate::ops;
use crate::ops::edit::Edited;

#[derive(Args)]
#[command(after_long_help = "Examples:
  git delivery add \"Define the schema\" --id API.01
  git delivery add \"Serve it\" --after API.01 --size L --writes 'src/api/**' --push
  git delivery add --follow-ups --push")]
pub struct Add {
    /// What the task is, in a line
    #[arg(value_parser = not_blank, required_unless_present = "follow_ups")]
    title: Option<String>,
    /// Instead, put each follow-up that agents have reported in the backlog
    #[arg(long, conflicts_with_all = ["title", "id", "Fields"])]
    follow_ups: bool,
    /// Its ID [default: the next free one]
    #[arg(long)]
    id: Option<Id>,
    #[command(flatten)]
    fields: Fields,
    #[command(flatten)]
    target: EditFlags,
}

#[derive(Args)]
#[command(after_long_help = "Examples:
  git delivery edit API.02 --priority 0 --after API.03
  git delivery edit API.02 --remove-after API.01 --unset outcome --push
  git delivery edit API.02 --unset labels --label backend   # replace a list")]
pub struct Edit {
    /// The task
    #[arg(value_name = "ID")]
    task: String,
    /// A new title
    #[arg(long, value_parser = not_blank)]
    title: Option<String>,
    /// A new ID, for a task that was never claimed, answered or groomed; edges follow
    #[arg(long)]
    id: Option<Id>,
    #[command(flatten)]
    fields: Fields,
    /// Take it out of the backlog
    #[arg(long, conflicts_with = "backlog")]
    no_backlog: bool,
    /// No longer start, or else complete, after these tasks
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',')]
    remove_after: Vec<String>,
    /// Remove this entry from its write scope
    #[arg(long, value_name = "GLOB")]
    remove_writes: Vec<String>,
    /// Remove this label
    #[arg(long, value_name = "LABEL")]
    remove_label: Vec<String>,
    /// Remove a whole field
    #[arg(long, value_name = "FIELD", value_delimiter = ',', ignore_case = true)]
    unset: Vec<Field>,
    #[command(flatten)]
    target: EditFlags,
}

#[derive(Args)]
struct Fields {
    /// Start only after these tasks are delivered
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',')]
    after: Vec<String>,
    /// Its lane
    #[arg(long)]
    lane: Option<String>,
    /// Its repository
    #[arg(long)]
    repo: Option<String>,
    /// S, M, L or XL
    #[arg(long)]
    size: Option<Size>,
    /// From 0, the most urgent, to 4
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=4))]
    priority: Option<u8>,
    /// What must exist when it is done
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    outcome: Option<String>,
    /// How to check that
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    validation: Option<String>,
    /// Files that it will change, as [REPO:]GLOB (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = not_blank)]
    writes: Vec<String>,
    /// A label (repeatable)
    #[arg(long, value_parser = not_blank)]
    label: Vec<String>,
    /// The task that completes only after this one
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Keep it in the backlog until it is groomed
    #[arg(long)]
    backlog: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Field {
    #[value(alias = "start")]
    After,
    Lane,
    Repo,
    Size,
    Priority,
    Outcome,
    Validation,
    Writes,
    #[value(alias = "label")]
    Labels,
    Parent,
    #[value(alias = "stage")]
    Backlog,
}

impl Field {
    fn key(self) -> &'static str {
        match self {
            Self::After => "start",
            Self::Lane => "lane",
            Self::Repo => "repo",
            Self::Size => "size",
            Self::Priority => "priority",
            Self::Outcome => "outcome",
            Self::Validation => "validation",
            Self::Writes => "writes",
            Self::Labels => "labels",
            Self::Parent => "parent",
            Self::Backlog => "stage",
        }
    }
}

fn entries(start: Vec<String>, writes: Vec<String>, labels: Vec<String>) -> Vec<(&'static str, String)> {
    let lists = [("start", start), ("writes", writes), ("labels", labels)];
    lists.into_iter().flat_map(|(list, entries)| entries.into_iter().map(move |entry| (list, entry))).collect()
}

impl Fields {
    fn edit(self, id: Option<Id>, title: Option<String>) -> TaskEdit {
        let values = [
            ("title", json!(title)),
            ("lane", json!(self.lane)),
            ("repo", json!(self.repo)),
            ("size", json!(self.size)),
            ("priority", json!(self.priority)),
            ("outcome", json!(self.outcome)),
            ("validation", json!(self.validation)),
            ("stage", json!(self.backlog.then_some("backlog"))),
        ];
        // An empty text removes its field.
        let given = values
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, Some(value).filter(|value: &Value| value != "")));
        let parent = self.parent.map(|parent| Some(parent).filter(|parent| !parent.is_empty()));
        TaskEdit {
            id,
            fields: given.collect(),
            remove: Vec::new(),
            append: entries(self.after, self.writes, self.label),
            parent,
        }
    }
}

fn report(context: &mut Context, verb: &str, edited: &Edited<String>) -> Result<()> {
    let mut value = json!({ "id": edited.value, "files": edited.files, "commit": edited.commit });
    if let Some(address) = &edited.pull_request {
        value["pullRequest"] = json!(address);
    }
    context.report(&value, |out| {
        if !edited.files.is_empty() {
            out.put(verb).styled(BOLD, &edited.value).put(". ");
        }
        describe_edit(out, edited);
    })
}

impl Run for Add {
    fn run(self, context: &mut Context) -> Result<()> {
        let caller = context.caller(None)?;
        if self.follow_ups {
            let edited = ops::edit::add_follow_ups(&*context.project_store()?, &caller, self.target.destination())?;
            let value = json!({ "ids": edited.value, "files": edited.files, "commit": edited.commit, "pullRequest": edited.pull_request });
            return context.report(&value, |out| {
                if !edited.value.is_empty() {
                    out.put("Added ").styled(BOLD, text::list(&edited.value)).put(" to the backlog. ");
                }
                describe_edit(out, &edited);
            });
        }
        let edited = ops::edit::add_task(
            &*context.project_store()?,
            &caller,
            &self.fields.edit(self.id, self.title),
            self.target.destination(),
        )?;
        report(context, "Added ", &edited)
    }
}

impl Run for Edit {
    fn run(self, context: &mut Context) -> Result<()> {
        let mut edit = self.fields.edit(self.id, self.title);
        edit.remove = entries(self.remove_after, self.remove_writes, self.remove_label);
        for field in self.unset.into_iter().chain(self.no_backlog.then_some(Field::Backlog)) {
            match field {
                Field::Parent => edit.parent = edit.parent.or(Some(None)),
                field => edit.fields.insert(0, (field.key(), None)),
            }
        }
        if edit.id.is_none()
            && edit.parent.is_none()
            && edit.fields.is_empty()
            && edit.remove.is_empty()
            && edit.append.is_empty()
        {
            return Err(Error::usage("no change is given").hint("see `git delivery edit -h`"));
        }
        let store = context.project_store()?;
        let edited =
            ops::edit::edit_task(&store, &context.caller(None)?, &self.task, &edit, self.target.destination())?;
        report(context, "Edited ", &edited)
    }
}
