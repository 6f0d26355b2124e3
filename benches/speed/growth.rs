//! What a clone keeps, as it goes on reading and writing beside another worker.

use std::path::Path;

use crate::fixture::{Fixture, Size};
use crate::harness::{Bench, time_git};
use crate::support::Transport;

pub fn run(_: &mut Bench) {
    fn measure(path: &Path) -> (u64, u64) {
        let Ok(entries) = std::fs::read_dir(path) else { return (1, path.metadata().map_or(0, |file| file.len())) };
        entries
            .map(|entry| measure(&entry.unwrap().path()))
            .fold((0, 0), |(files, bytes), more| (files + more.0, bytes + more.1))
    }
    let fixture = Fixture::new(Size(500), Transport::Daemon);
    let workers = [fixture.app.worker("one"), fixture.peer("other").worker("two")];
    workers.iter().for_each(|worker| drop(worker.json(&["claim", &fixture.free_task()])));
    println!("\n### What a clone keeps\n\n| Calls | Private refs | Files | KB |\n|--:|--:|--:|--:|");
    for call in 1..=10_000 {
        if call % 20 == 0 {
            workers[1].json(&["renew", "--all"]);
        }
        time_git(
            &workers[0],
            &[
                &["delivery"][..],
                [&["renew", "--all"][..], &["status"], &["next"]].get(call % 10).unwrap_or(&&["ready"][..]),
            ]
            .concat(),
        );
        if [100, 1000, 5000, 10_000].contains(&call) {
            let (files, bytes) = measure(&fixture.app.path.join(".git/delivery"));
            println!(
                "| {call} | {} | {files} | {} |",
                fixture.app.git(&["for-each-ref", "refs/delivery"]).lines().count(),
                bytes / 1024
            );
        }
    }
}
