//! The plan: the graph of tasks, the ledger of finished ones, and the team's policy. No I/O.

pub mod edit;
pub mod graph;
pub mod id;
pub mod ledger;
pub mod policy;
mod progress;
pub mod schedule;
mod warnings;

pub use graph::{Graph, Task, TaskIx};
pub use id::{Id, Key};
pub use policy::Policy;
pub use progress::Plan;

pub const DEFAULT_GRAPH_PATH: &str = ".delivery/graph.json";
pub const POLICY_PATH: &str = ".delivery/policy.json";
pub use warnings::DeadEnd;
