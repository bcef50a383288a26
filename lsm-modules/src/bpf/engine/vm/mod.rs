//! The state of a run, the helpers, and the interpreter.

pub mod callbacks;
pub mod dispatch;
pub mod input;
pub mod interpret;
pub mod machine;
pub mod map_helpers;
mod output;
mod printk;
pub mod stack;
mod storage;
mod strings;
