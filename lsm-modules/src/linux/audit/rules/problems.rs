//! A bounded list of problems.

use crate::linux::audit::Problem;
use crate::linux::audit::error::Cause;

const MOST_LISTED: usize = 100;

/// The first problems, and then one that counts the rest.
#[derive(Clone, Debug, Default)]
pub(super) struct Problems(pub(super) Vec<Problem>);

impl Problems {
    pub(super) fn push(&mut self, mut problem: Problem) {
        if let Some(Cause::More(count)) = self.0.last_mut().map(|last| &mut last.cause) {
            *count += 1;
            return;
        }
        if self.0.len() == MOST_LISTED {
            problem.cause = Cause::More(1);
        }
        self.0.push(problem);
    }
}
