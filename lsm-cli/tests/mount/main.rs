//! `lsm mount` end to end: real programs, as several users, in a private mount namespace.

mod boundary;
mod lifecycle;
mod policy;
mod programs;
mod races;
mod site;
