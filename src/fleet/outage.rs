//! Riding out a short outage of the remote or the forge. Every flow is safe to repeat.

use std::time::Duration;

use super::Event;
use crate::base::{Cause, Error, Kind, Result};
use crate::exec::{self, Backoff};

pub(super) const LONGEST: Duration = Duration::from_secs(300);

/// Repeats `step` while it fails for the remote's sake, but only three times once it is denied or `is_stopping`.
pub(super) fn ride_out<T>(
    is_stopping: impl Fn() -> bool,
    mut tell: impl FnMut(Event),
    mut step: impl FnMut() -> Result<T>,
) -> Result<T> {
    let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(10), LONGEST);
    let mut tries_left = 3;
    loop {
        match step() {
            // A limit says when it ends, so it is no outage to give up on.
            Err(error @ Error { cause: Some(Cause::RateLimited { wait }), .. }) if !is_stopping() => {
                tell(Event::Warning { message: format!("waiting {wait}: {}", error.message) });
                let until = exec::now() + wait;
                while exec::now() < until && !is_stopping() {
                    std::thread::sleep(Duration::from_millis(200));
                }
            }
            // The remote is up and others are getting work done, so this step's turn will come.
            Err(error) if error.is(&Cause::Contention) && !is_stopping() => tell(warning(&error)),
            Err(error) if error.kind == Kind::Remote => {
                tries_left -= i32::from(error.is_denied() || is_stopping());
                if tries_left == 0 || !backoff.wait() {
                    return Err(error);
                }
                tell(warning(&error));
            }
            result => return result,
        }
    }
}

pub(super) fn warning(error: &Error) -> Event {
    Event::Warning { message: format!("trying again: {}", error.message) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_keeps_losing_races_is_repeated_until_the_fleet_stops() {
        let (tries, mut warnings) = (std::cell::Cell::new(0), 0);
        let lose = || -> Result<()> {
            tries.set(tries.get() + 1);
            Err(Error::conflict("other writers came first").cause(Cause::Contention))
        };
        let error = ride_out(|| tries.get() >= 7, |_| warnings += 1, lose).unwrap_err();
        assert_eq!((error.cause, tries.get(), warnings), (Some(Cause::Contention), 7, 6));
    }
}
