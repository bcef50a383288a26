//! A named piece of work that can be repeated.

use alloc::boxed::Box;
use alloc::string::String;
use core::hint::black_box;

/// A named piece of work that can be repeated any number of times.
///
/// The loop lies inside the boxed closure, so the work itself is reached by no indirect call.
pub struct Case<'a> {
    name: String,
    repeat: Box<dyn FnMut(u64) + 'a>,
}

impl<'a> Case<'a> {
    /// A case that brings its own loop: `repeat(n)` does the work `n` times.
    pub fn new(name: impl Into<String>, repeat: impl FnMut(u64) + 'a) -> Self {
        Self {
            name: name.into(),
            repeat: Box::new(repeat),
        }
    }

    /// A case that calls `work` in a loop and keeps its result from being optimised away.
    ///
    /// The loop's few instructions are part of what is measured.
    pub fn each<T>(name: impl Into<String>, mut work: impl FnMut() -> T + 'a) -> Self {
        Self::new(name, move |iterations| {
            for _ in 0..iterations {
                black_box(work());
            }
        })
    }

    /// The name given to the case.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Does the work `iterations` times.
    pub fn run(&mut self, iterations: u64) {
        (self.repeat)(iterations);
    }
}
