//! The time and the memory that following an object's pointers may take.

use crate::bpf::limits;

pub struct TooComplex;

pub type Followed<T = ()> = Result<T, TooComplex>;

/// Both are counted in values.
#[derive(Default)]
pub struct Budget {
    /// For all the programs of an object.
    spent: usize,
    /// The same for the other kind of look, so that close ones starve no first one.
    set_aside: usize,
    /// Places in maps that they use.
    kept: usize,
    held: usize,
}

impl Budget {
    pub fn spend(&mut self, work: usize) -> Followed {
        self.spent = self.spent.saturating_add(work);
        (self.spent <= limits::POINTER_WORK)
            .then_some(())
            .ok_or(TooComplex)
    }

    /// Changes between first looks and close ones.
    pub fn switch(&mut self) {
        std::mem::swap(&mut self.spent, &mut self.set_aside);
    }

    pub fn hold(&mut self, values: usize) -> Followed {
        self.held += values;
        self.spend(values)?;
        (self.held <= limits::POINTER_VALUES)
            .then_some(())
            .ok_or(TooComplex)
    }

    /// Holds one value until the whole object has been followed.
    pub fn keep(&mut self) -> Followed {
        self.kept += 1;
        self.hold(1)
    }

    pub fn release(&mut self, values: usize) {
        self.held -= values;
    }

    pub fn release_all(&mut self) {
        self.held = self.kept;
    }
}
