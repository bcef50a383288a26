//! What a host holds once an object is loaded: the [`object`], with each [`program`] and [`map`],
//! and the links that [`attach`] gives. A hook's call comes in through `attach` too.

pub mod attach;
pub mod called;
pub mod map;
pub mod object;
pub mod program;
