//! Plans from other tools. A reader turns a tool's files into a [`Source`], and [`merge`] folds any source into a graph.

pub mod formula;
mod item;
mod merge;
mod read;

pub use item::{Item, Shape, Source, State, priority};
pub use merge::{Known, Merged, Outcome, merge};
pub use read::{Format, read};
