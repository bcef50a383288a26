//! Built-in modules. They change only speed, so the suites that run without them run again here.

#![allow(clippy::duplicate_mod)]

#[path = "../behaviour.rs"]
mod behaviour;
#[allow(dead_code)]
#[path = "../fixture.rs"]
mod fixture;
mod in_line;
mod lone;
#[path = "../property.rs"]
mod property;
#[path = "../signatures.rs"]
mod signatures;
#[path = "../switches.rs"]
mod switches;

/// Short enough that the suites' longer chains have modules both in line and after.
macro_rules! with_options {
    ($declare:ident) => {
        $declare!(builtin(
            Switched,
            Scripted,
            #[cfg(false)]
            Missing,
            #[cfg(true)]
            Switched,
            Scripted,
        ));
    };
}
use with_options;

macro_rules! with_shape_options {
    ($declare:ident) => {
        $declare!(builtin(Generic<&'static str>, Generic<Arc<str>>));
    };
}
use with_shape_options;
