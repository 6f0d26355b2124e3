//! What this clone knows and nobody else does. Unlike the cache, none of it can be rebuilt.

mod binding;
mod clone_id;
mod fleets;
pub mod links;
mod private;
mod readings;
mod receipts;
mod seen;
mod settings;
mod slots;

pub use binding::{Binding, WorktreeProgress};
pub use clone_id::clone_id;
pub use fleets::Fleets;
pub use private::Private;
pub use readings::{Readings, ShownToReviewer};
pub use receipts::{Receipt, Receipts};
pub use seen::{Seen, Sighting};
pub use settings::{Overrides, Settings};
pub use slots::build_slots;
