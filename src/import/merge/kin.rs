//! Which of the graph's tasks belong to the same plan as a source.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Known;
use super::existing::ExistingTask;
use super::mark::title_checksum;
use crate::import::words::plain;
use crate::import::{ImportSource, ImportedItem};
use crate::model::plan::Key;

pub struct Kin {
    /// What the source's tasks are stored under. An unrelated file of a known name gets a number: `tasks.csv (2)`.
    pub origin: String,
    /// The origins whose tasks the source may update.
    pub origins: HashSet<String>,
    /// Whether it may also update tasks that were written here, as an edited export does.
    pub has_own_tasks: bool,
    /// It is an export of this very plan, and so names every task by its ID in the graph, whatever its origin.
    pub is_own_export: bool,
    /// It is a file of the project that has little in common with what it was.
    pub is_rewritten: bool,
}

/// How far the source agrees with the tasks of one origin.
#[derive(Default)]
struct Overlap {
    tasks: usize,
    shared_ids: usize,
    /// The tasks that have an item's ID and title.
    same: usize,
    /// The tasks that have an item's title under any ID, or nearly that title under its ID.
    alike: usize,
    /// Those of `same` whose ID in the graph is no item's, since it was taken when they were imported.
    renamed: usize,
}

impl Kin {
    pub fn find(tasks: &[ExistingTask], source: &ImportSource, known: &Known<'_>) -> Self {
        let (own, imported) = overlaps(tasks, source);
        let is_third =
            |count: usize, overlap: &Overlap| count > 0 && count * 3 >= overlap.tasks.min(source.items.len());
        let is_same_plan =
            |overlap: &Overlap| source.has_stable_ids && overlap.same > 0 || is_third(overlap.alike, overlap);
        // A path in the project names one file. The name of a file elsewhere says nothing by itself.
        let is_one_place = source.is_in_project || source.has_stable_ids;
        let namesakes = imported.iter().filter(|(origin, _)| is_named(origin, &source.origin));
        let closest = namesakes.filter(|(_, overlap)| is_same_plan(overlap)).max_by_key(|(_, overlap)| overlap.alike);
        let origin = match closest {
            _ if is_one_place => source.origin.clone(),
            Some((origin, _)) => (*origin).to_owned(),
            None => free_origin(&source.origin, &imported),
        };
        // Two specs of one project are much alike, and have the same file name.
        let is_neighbour =
            |other: &str| file_name(other) == file_name(&origin) && source.is_in_project && (known.has_file)(other);
        let renamed = imported.iter().filter(|(other, overlap)| {
            is_third(overlap.same, overlap) && !is_neighbour(other) && !is_named(other, &source.origin)
        });
        let total = |count: fn(&Overlap) -> usize| imported.values().chain([&own]).map(count).sum::<usize>();
        let agree = |same: usize, shared_ids: usize| same > 0 && same * 3 >= shared_ids;
        Self {
            origins: renamed.map(|(other, _)| (*other).to_owned()).chain([origin.clone()]).collect(),
            has_own_tasks: agree(own.same, own.shared_ids),
            is_own_export: source.is_export
                && total(|it| it.renamed) == 0
                && agree(total(|it| it.same), total(|it| it.shared_ids)),
            is_rewritten: imported.get(origin.as_str()).is_some_and(|overlap| !is_same_plan(overlap)),
            origin,
        }
    }
}

/// The source's overlap with the tasks that were written here, and with those of each origin.
fn overlaps<'a>(tasks: &'a [ExistingTask], source: &ImportSource) -> (Overlap, BTreeMap<&'a str, Overlap>) {
    let by_key: HashMap<Key, &ImportedItem> = source.items.iter().map(|item| (Key::of(&item.id), item)).collect();
    let titles = source.items.iter().flat_map(|item| item.written_title.iter().chain([&item.title]));
    let titles: HashSet<u32> = titles.map(|title| title_checksum(title)).collect();
    let mut own = Overlap::default();
    let mut imported: BTreeMap<&str, Overlap> = BTreeMap::new();
    for task in tasks {
        let (overlap, source_id) = match task.provenance() {
            Some((origin, id)) => (imported.entry(origin).or_default(), id),
            None => (&mut own, task.id.as_str()),
        };
        let title = task.title.as_str();
        let given = task.given_title();
        let under_its_id = || [task.id.as_str(), source_id].into_iter().filter_map(|id| by_key.get(&Key::of(id)));
        let is_same = under_its_id().any(|item| {
            [given, title_checksum(title)].contains(&title_checksum(&item.title))
                || item.edits.as_ref().is_some_and(|edits| edits.was_titled(title))
        });
        overlap.tasks += 1;
        overlap.shared_ids += usize::from(under_its_id().next().is_some());
        overlap.same += usize::from(is_same);
        overlap.renamed += usize::from(is_same && !by_key.contains_key(&Key::of(&task.id)));
        overlap.alike += usize::from(
            is_same || titles.contains(&given) || under_its_id().any(|item| are_similar(title, &item.title)),
        );
    }
    (own, imported)
}

/// Whether one title is the other with a slip mended or with words added at its end.
pub fn are_similar(a: &str, b: &str) -> bool {
    // Comparing takes time by the square of the length.
    const COMPARED: usize = 200;
    let continues = |long: &str, short: &str| {
        long.strip_prefix(short).is_some_and(|rest| !short.is_empty() && !rest.starts_with(char::is_alphanumeric))
    };
    let letters = |title: &str| plain(title).chars().take(COMPARED).collect::<String>();
    let digits = |title: &str| title.chars().filter(char::is_ascii_digit).collect::<String>();
    let is_slip = || digits(a) == digits(b) && strsim::normalized_damerau_levenshtein(&letters(a), &letters(b)) >= 0.85;
    continues(a, b) || continues(b, a) || is_slip()
}

/// Whether `origin` is `name`, with or without a number.
fn is_named(origin: &str, name: &str) -> bool {
    origin.strip_prefix(name).is_some_and(|rest| rest.is_empty() || (rest.starts_with(" (") && rest.ends_with(')')))
}

fn free_origin(name: &str, taken: &BTreeMap<&str, Overlap>) -> String {
    let mut origins = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name} ({number})")));
    origins.find(|origin| !taken.contains_key(origin.as_str())).expect("finitely many origins are taken")
}

fn file_name(origin: &str) -> &str {
    origin.rsplit('/').next().unwrap_or(origin)
}
