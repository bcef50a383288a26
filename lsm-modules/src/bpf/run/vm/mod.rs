//! One run of a program. A [`machine`] holds its stack and fuel and checks each access, [`interpret`]
//! steps through the instructions, and [`dispatch`] leads to the helpers, which fill the other files.

pub mod callbacks;
mod clock;
pub mod dispatch;
pub mod input;
pub mod interpret;
mod items;
pub mod machine;
pub mod map_helpers;
mod output;
mod printk;
pub mod search;
pub mod stack;
mod storage;
mod strings;
mod values;
