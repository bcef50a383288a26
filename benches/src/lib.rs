//! What the benchmarks share: one kind of [`Case`], measured in time by [`timing`] or in exact
//! counts by [`callgrind`], and printed as a Markdown [`Table`]. All but the counts are in `lsm-core`,
//! whose `compare!` uses them too.
//!
//! ```
//! use benches::{Case, Table, timing};
//! use std::{hint::black_box, time::Duration};
//!
//! let mut cases = [
//!     Case::each("multiply", || black_box(7_u64) * 3),
//!     Case::each("divide", || 7 / black_box(3_u64)),
//! ];
//! let times = timing::interleave(&mut cases, Duration::from_millis(20));
//! let mut table = Table::new(["Operation", "ns", "Against multiply"]);
//! for time in &times {
//!     table.row([time.name(), &format!("{:.1}", time.nanos()), &time.ratio_to(&times[0]).to_string()]);
//! }
//! println!("{table}");
//! ```

pub mod callgrind;
pub mod heap;
mod machine;
#[cfg(doctest)]
mod manual;

#[doc(inline)]
pub use lsm_core::bench::tools::{Case, Table, list, timing};
pub use machine::machine;
