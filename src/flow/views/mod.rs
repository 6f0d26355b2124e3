//! Importing, exporting and showing a plan.

mod generate;
mod import;
mod output;

pub use generate::Generated;
pub use output::save;
