//! A value that is replaced while other threads read it.
