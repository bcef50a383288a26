//! BPF programs on the standard hooks.
