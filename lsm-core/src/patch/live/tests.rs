//! Patches that fail part of the way.
