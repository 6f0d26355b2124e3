//! Plans from other tools. A reader turns a tool's files into a [`ImportSource`], and [`merge`] folds any source into a graph.

pub mod checksums;
mod columns;
pub mod formula;
mod item;
mod merge;
mod read;
mod words;

pub use item::{ImportSource, ImportedItem, Shape, State, priority};
pub use merge::{ItemOutcome, Known, merge};
pub use read::{Format, cell_text, read};
