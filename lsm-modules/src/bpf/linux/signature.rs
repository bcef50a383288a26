//! One hook, as Linux declares it.

use super::source::Member;

pub struct Signature {
    pub name: &'static str,
    /// Whether a program's result counts. Otherwise it only observes.
    pub decides: bool,
    pub has_task: bool,
    pub parameters: &'static [Member],
}

impl Signature {
    /// A call passes the current task, then one argument for each parameter.
    pub const fn arg_count(&self) -> usize {
        self.parameters.len() + 1
    }

    /// A program gets each parameter as a `u64`, then the previous result.
    pub fn context_size(&self) -> usize {
        8 * (self.parameters.len() + 1)
    }
}
