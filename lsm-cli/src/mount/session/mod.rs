//! The running server as a whole, apart from any one request.
//!
//! [`server`] holds what all requests share, and [`control`] obeys the signals that reload and stop
//! it. Both must first settle what the kernel still holds, such as the pages of shared mappings.

pub mod control;
pub mod kernel;
pub mod mappings;
pub mod server;
