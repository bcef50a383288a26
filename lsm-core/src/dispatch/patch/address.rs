//! Addresses that machine code holds.

/// An address in this program, whose provenance has been exposed to the code that uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address(pub(super) usize);

impl Address {
    pub(super) fn of<T>(pointer: *const T) -> Self {
        Self(pointer.expose_provenance())
    }

    pub(super) fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }

    /// The signed distance from `origin` to here.
    pub(super) fn relative_to(self, origin: Self) -> isize {
        self.0.wrapping_sub(origin.0).cast_signed()
    }
}
