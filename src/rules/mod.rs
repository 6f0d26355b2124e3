//! Every decision, as a pure function from a [`Snapshot`] and a request to a refusal or a [`Transaction`]. No I/O.

pub mod board;
pub mod claim;
pub mod close;
pub mod forge;
pub mod hold;
pub mod life;
pub mod opening;
pub mod queue;
pub mod ready;
mod records;
pub mod reopen;
mod snapshot;
pub mod status;
mod transaction;

pub use records::{Observed, Records};
pub use snapshot::{Parts, Snapshot, Source};
pub use transaction::{BranchWrite, Content, JournalWrite, LedgerEntry, NewCommit, RecordWrite, Transaction};
