//! Coordinates many workers on one codebase with nothing but git.
//!
//! Every command goes one way: read a snapshot, decide with a pure rule, commit the resulting transaction by
//! compare-and-swap. Each module may use only those listed before it in `docs/architecture.md`.

pub mod base;
pub mod cli;
pub mod fleet;
pub mod flow;
pub mod forge;
pub mod git;
pub mod hygiene;
pub mod import;
pub mod journal;
pub mod local;
pub mod plan;
pub mod process;
pub mod record;
pub mod rules;
pub mod slot;
pub mod store;
pub mod views;
