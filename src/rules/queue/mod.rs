//! The work queue: what a worker should do next, and the shared state that steers it.

mod overlap;
mod spread;
mod startable;

pub use spread::spread;
pub use startable::{Phase, Wanted, startable};
