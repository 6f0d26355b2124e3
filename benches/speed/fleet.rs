//! Timings of fleet.

use crate::harness::Bench;

pub fn run(_: &mut Bench) {}
