//! Documents and pictures of a plan.

pub mod brief;
