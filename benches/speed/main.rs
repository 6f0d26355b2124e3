//! Times each command beside plain git in the same run, and prints the ratios.
//!
//! `cargo bench` runs every section; `cargo bench -- claims life` runs those named.

mod claims;
mod fixture;
mod fleet;
mod harness;
mod life;
mod queue;
#[allow(dead_code, reason = "shared with the tests, which use all of it")]
#[path = "../../tests/cli/support/mod.rs"]
mod support;
mod views;
mod workstation;

use harness::Bench;

type Section = (&'static str, fn(&mut Bench));

const SECTIONS: [Section; 6] = [
    ("claims", claims::run),
    ("workstation", workstation::run),
    ("life", life::run),
    ("queue", queue::run),
    ("fleet", fleet::run),
    ("views", views::run),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let mut bench = Bench::default();
    for (_, run) in SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        run(&mut bench);
    }
    bench.finish();
}
