//! Commands that guard this machine.

mod slot;

pub use slot::render_slot_status;

super::commands::commands! {
    /// Run heavy builds one at a time
    BuildSlot(slot::BuildSlot),
}
