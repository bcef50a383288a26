//! Dividing what the server has little of among its users.
//!
//! Threads and descriptors are both handed out by one rule: a user gets another only while holding
//! fewer than are left. So nobody can take them all, however slow or greedy.

pub mod descriptors;
pub mod turns;
