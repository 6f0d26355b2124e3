//! Keeping racers apart.

/// Which of `candidates`, best first, to try: the best, or after lost races a random one from a widening window.
pub fn spread(candidates: usize, lost_races: u32, random: u64) -> usize {
    let window = if lost_races == 0 { 1 } else { 8 * (u64::from(lost_races) + 1) };
    (random % window.min(candidates as u64).max(1)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_starts_at_the_best_widens_and_never_passes_the_end() {
        let widest = |candidates, lost| (0..2000).map(|random| spread(candidates, lost, random)).max();
        assert_eq!([0, 1, 2, u32::MAX].map(|lost| widest(100, lost)), [0, 15, 23, 99].map(Some));
        assert_eq!([widest(0, 3), widest(1, 3)], [Some(0), Some(0)]);
    }
}
