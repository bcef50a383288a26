//! How evaluation fails, and the limit on its work.

use lsm_core::inspect::Unreadable;

/// Why a condition is neither true nor false of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// It read an `Option` that is `None`, or a field of another variant.
    #[error("a value is absent")]
    Absent,
    /// It read a credential.
    #[error("a value is hidden")]
    Hidden,
    /// A map lacks the key, or a list is too short.
    #[error("no such key or index")]
    NoSuchKey,
    /// It made a map with one key twice.
    #[error("a map has a key twice")]
    RepeatedKey,
    /// A number, duration or time does not fit its type.
    #[error("a value is out of range")]
    Overflow,
    /// It divided an integer by zero.
    #[error("division by zero")]
    DivisionByZero,
    /// Text or bytes do not spell what they were converted to.
    #[error("a value cannot be converted")]
    Conversion,
    /// An element of a literal of mixed types does not suit its use.
    #[error("a value has the wrong type")]
    WrongType,
    /// A hand-written `Inspect` did not give what its type promised.
    #[error("an argument is missing or does not match its type")]
    Invalid,
    /// The call's rules together went past the limit on work.
    #[error("the call takes more than {} steps", Work::STEPS)]
    Work,
}

impl From<Unreadable> for Fault {
    fn from(unreadable: Unreadable) -> Self {
        match unreadable {
            Unreadable::Hidden => Self::Hidden,
            Unreadable::TooLong => Self::Work,
            _ => Self::Invalid,
        }
    }
}

/// The steps that are left to a call.
pub(super) struct Work(usize);

impl Work {
    pub const STEPS: usize = 1_000_000;
    /// So many bytes are compared, hashed, searched or copied in one step.
    pub const BYTES_IN_A_STEP: usize = 32;

    #[inline]
    pub fn new() -> Self {
        Self(Self::STEPS)
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<(), Fault> {
        self.0 = self.0.checked_sub(steps).ok_or_else(|| self.exhaust())?;
        Ok(())
    }

    #[inline]
    pub fn spend_on_bytes(&mut self, count: usize) -> Result<(), Fault> {
        self.spend(count / Self::BYTES_IN_A_STEP)
    }

    /// For a look-up that counts its own steps, with a short key.
    #[inline]
    pub fn steps(&mut self) -> &mut usize {
        &mut self.0
    }

    /// Lends the steps to a look-up in the host's collection, which takes one for each element that
    /// it may compare with a key of `bytes`.
    #[inline]
    pub fn lend<T>(
        &mut self,
        bytes: usize,
        look_up: impl FnOnce(&mut usize) -> Result<T, Unreadable>,
    ) -> Result<T, Fault> {
        let weight = bytes / Self::BYTES_IN_A_STEP;
        let lent = self.0 / (1 + weight);
        let mut elements = lent;
        let found = look_up(&mut elements);
        self.spend(weight + (lent - elements) * (1 + weight))?;
        found.map_err(|unreadable| match unreadable.into() {
            Fault::Work => self.exhaust(),
            fault => fault,
        })
    }

    #[cold]
    fn exhaust(&mut self) -> Fault {
        self.0 = 0;
        Fault::Work
    }
}

/// The state of `||`, `&&`, `exists` or `all`, whose terms have no order: one that decides hides
/// another's error. Running out of work is not hidden, since terms were left unread.
pub(super) struct Search {
    decisive: bool,
    otherwise: Result<bool, Fault>,
}

impl Search {
    #[inline]
    pub fn new(decisive: bool) -> Self {
        let otherwise = Ok(!decisive);
        Self {
            decisive,
            otherwise,
        }
    }

    /// Takes one term. Gives the result if the rest do not matter.
    #[inline]
    pub fn take(&mut self, term: Result<bool, Fault>) -> Option<Result<bool, Fault>> {
        match term {
            Ok(truth) => (truth == self.decisive).then_some(term),
            Err(Fault::Work) => Some(term),
            Err(_) => {
                self.otherwise = self.otherwise.and(term);
                None
            }
        }
    }

    #[inline]
    pub fn end(self) -> Result<bool, Fault> {
        self.otherwise
    }
}
