//! The use cases, with their I/O.

pub mod check;
pub mod claims;
pub mod doctor;
pub mod edit;
pub mod forge;
pub mod hooks;
pub mod init;
pub mod queue;
mod session;
pub mod views;

pub use session::{Identity, Session};
pub mod life;
mod screen;
pub mod show;
pub mod work;
