//! The macros that `lsm-core` re-exports.
