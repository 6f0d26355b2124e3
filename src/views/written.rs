//! The prose of the tasks, which a compiled graph leaves in its file.

use serde::Deserialize;

use crate::base::text;
use crate::plan::Task;

/// The text of a graph file.
#[derive(Clone, Copy)]
pub struct Written<'a>(&'a str);

impl<'a> Written<'a> {
    /// `file` is what the graph was compiled from.
    pub fn new(file: &'a [u8]) -> Self {
        Self(text::decode(file).expect("a graph that compiled is text"))
    }

    /// The task's object, or as much of it as `T` asks for.
    pub fn of<T: Deserialize<'a>>(self, task: &Task) -> T {
        let mut object = serde_json::Deserializer::from_str(&self.0[task.span.start as usize..task.span.end as usize]);
        object.disable_recursion_limit();
        T::deserialize(&mut object).expect("a task that compiled is an object")
    }
}
