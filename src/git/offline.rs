//! Trying something out with no call to any remote.

use std::cell::Cell;

use crate::base::{Error, Result};

thread_local! {
    /// Set inside [`offline`], to whether a remote was wanted. Not a field, for the work may open remotes of its own.
    static WAS_WANTED: Cell<Option<bool>> = const { Cell::new(None) };
}

/// What `work` gives, unless it needed a remote: each such call fails at once, and may have spoilt the result.
pub fn offline<T>(work: impl FnOnce() -> T) -> Option<T> {
    WAS_WANTED.set(Some(false));
    let result = work();
    (WAS_WANTED.take() == Some(false)).then_some(result)
}

/// Comes before each read of a remote.
pub(super) fn check_online() -> Result<()> {
    if WAS_WANTED.get().is_none() {
        return Ok(());
    }
    WAS_WANTED.set(Some(true));
    Err(Error::remote("no remote may be asked now"))
}
