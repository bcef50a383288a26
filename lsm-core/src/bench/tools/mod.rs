//! The timer, table, list and thunk that `compare!` shares with this project's own benchmarks. They
//! know nothing of hooks, and are not part of the API.

mod case;
pub mod list;
mod table;
pub mod timing;

pub use case::Case;
pub use table::Table;
