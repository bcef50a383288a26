//! Audit records, their encoding and their sink.
