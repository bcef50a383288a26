//! Rules in the Common Expression Language, through the public API.

#![cfg(feature = "cel")]

mod alone;
mod described;
mod folders;
mod host;
mod meaning;
mod mistakes;
mod reload;
