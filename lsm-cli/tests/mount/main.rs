//! `lsm mount` end to end: real programs, as several users, in a private mount namespace.

mod boundary;
mod bpf;
mod crashes;
mod depth;
mod groups;
mod isolation;
mod labels;
mod layout;
mod lifecycle;
mod mappings;
mod policy;
mod posix;
mod programs;
mod races;
mod records;
mod reuse;
mod site;
