//! Audit rules and the module that applies them.
