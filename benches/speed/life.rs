//! Timings of life.

use crate::harness::Bench;

pub fn run(_: &mut Bench) {}
