//! The audit module, its rules and its log, through the public API.
#![cfg(feature = "audit")]

mod backlog;
mod control;
mod exit;
mod filter;
mod host;
mod lists;
mod messages;
mod records;
mod replay;
#[cfg(feature = "selinux")]
mod selinux;
mod sizes;
mod stalls;
mod syntax;
mod tools;
