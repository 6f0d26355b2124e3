//! From a submitted head to a merge: reviews, findings, the gates of a merge, and runs.

pub mod merge;
pub mod review;
pub mod run;
mod stage;
pub mod submit;

pub use merge::overtaken_merge;
pub use stage::{Stage, Standing, approved, awaiting_review};
