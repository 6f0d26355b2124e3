//! How work reaches a target branch: prepare, verify, gate, publish, settle.
//!
//! [`crate::model::train`] decides each step and explains the states of a merge. This module takes the steps.

pub mod branch;
mod candidate;
pub mod contribution;
mod experience;
pub mod foreign;
pub mod forge;
mod merge;
mod outcome;
pub mod preflight;
pub mod promote;
mod prove;
pub mod report;
mod repository;
pub mod revert;
pub mod rewritten;
pub mod run;
pub mod settle;
mod standing;
pub mod strays;
pub mod sync;
mod taken_back;
pub mod tidy;
mod turn;
mod verify;

pub use self::candidate::has_squash;
pub use self::merge::{MergeRequest, Stop, TrainReport, merge, queue};
pub use self::standing::Route;
pub use crate::model::train::{Approval, FailedCheck, Fault, Merged, Outcome, Passenger};
