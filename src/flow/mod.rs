//! The use cases, with their I/O.

pub mod forge;
pub mod hooks;
pub mod queue;
pub mod views;
