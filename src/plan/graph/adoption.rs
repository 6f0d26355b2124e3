//! The edges that adoption slices and adoption tasks imply.

use std::collections::HashMap;

use super::read::Declared;
use super::reader::Object;
use super::task::Draft;
use super::{Edge, EdgeKind, Task, TaskIx, TaskKind};

pub(super) fn link(
    tasks: &mut [Task],
    drafts: &[Draft<'_>],
    repositories: &[Object<'_>],
    root: Option<String>,
    declared: &Declared,
) {
    let root = root.as_deref().unwrap_or("ADOPT.01");
    let mut slices: HashMap<(u32, u32), TaskIx> = HashMap::new();
    for (index, Draft { object, .. }) in
        drafts.iter().enumerate().filter(|(_, draft)| draft.object.place.list == "adoptionSlices")
    {
        let slice = TaskIx(index as u32);
        if slices.insert((tasks[index].repo, tasks[index].lane), slice).is_some() {
            object.report(&[], "a second slice for the same repository and lane");
        }
        let found = declared
            .tasks
            .resolve(root, object.reader)
            .map_err(|reason| format!("it starts after the `adoptionRoot`: {reason}"));
        tasks[index]
            .start
            .extend(object.check(&[], found).map(|root| Edge { task: TaskIx(root), kind: EdgeKind::Artifact }));
        if let Some(owner) = object.required("adoptionTask").and_then(|_| object.name("adoptionTask", &declared.tasks))
        {
            tasks[index].lane = tasks[owner as usize].lane;
            let complete = &mut tasks[owner as usize].complete;
            if complete.iter().all(|edge| edge.task != slice) {
                complete.push(Edge { task: slice, kind: EdgeKind::Integration });
            }
        }
    }

    let owners: Vec<Option<u32>> =
        repositories.iter().map(|repository| repository.name("adoptionTask", &declared.tasks)).collect();
    for (index, task) in tasks.iter_mut().enumerate() {
        if matches!(task.kind, TaskKind::Adoption | TaskKind::Slice) || task.accepted {
            continue;
        }
        let owner = || owners.get(task.repo as usize).copied().flatten().map(TaskIx);
        let gate = slices.get(&(task.repo, task.lane)).copied().or_else(owner).filter(|gate| gate.index() != index);
        task.start.extend(gate.map(|gate| Edge { task: gate, kind: EdgeKind::Adoption }));
    }
}
