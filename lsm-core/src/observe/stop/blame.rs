//! The name of the part of a module that denied, and its way from the module to the observers.
//!
//! A hook returns only the host's own error, and a call that is allowed must not pay for a second
//! result. So the module leaves the name with its thread, and dispatch picks it up as the module returns.

use core::fmt;

/// The longest name that is kept whole.
const MAX_BYTES: usize = 128;
const CUT: &str = "...";

/// A copy of a name, which outlives a reload of what it names.
#[derive(Clone, Copy)]
pub(crate) struct PartName {
    bytes: [u8; MAX_BYTES + CUT.len()],
    len: usize,
}

impl PartName {
    pub(crate) fn new(name: &str) -> Self {
        let kept = &name[..name.floor_char_boundary(MAX_BYTES)];
        let mark = if kept.len() < name.len() { CUT } else { "" };
        let (mut bytes, len) = ([0; MAX_BYTES + CUT.len()], kept.len() + mark.len());
        bytes[..kept.len()].copy_from_slice(kept.as_bytes());
        bytes[kept.len()..len].copy_from_slice(mark.as_bytes());
        Self { bytes, len }
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len]).expect("only whole characters are kept")
    }
}

/// Displays a name as one word of one line.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        match !self.0.is_empty() && self.0.bytes().all(plain) {
            true => f.write_str(self.0),
            false => write!(f, "{:?}", self.0),
        }
    }
}

/// Tells one module of one stack from every other in the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Author(usize);

impl Author {
    pub(crate) fn new() -> Self {
        use core::sync::atomic::{AtomicUsize, Ordering};
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

#[cfg(feature = "std")]
mod left {
    use core::cell::RefCell;

    use super::{Author, PartName};

    /// Hooks can be called between the naming of a denial and its return, by a conversion or a
    /// destructor. Past this depth the outermost denial loses its name.
    const DEPTH: usize = 4;

    std::thread_local! {
        /// The latest is last. It has no destructor, so its first use allocates nothing.
        static LEFT: RefCell<[Option<(Author, PartName)>; DEPTH]> = const { RefCell::new([None; DEPTH]) };
    }

    impl Author {
        pub(crate) fn leave(self, name: &str) {
            LEFT.with(|left| {
                // Only a signal handler can find it borrowed.
                if let Ok(mut left) = left.try_borrow_mut() {
                    let used = left.iter().flatten().count();
                    if used == DEPTH {
                        left.rotate_left(1);
                    }
                    left[used.min(DEPTH - 1)] = Some((self, PartName::new(name)));
                }
            });
        }

        /// The name that this author left last. Any after it belong to calls that are over.
        pub(crate) fn take(self) -> Option<PartName> {
            LEFT.with(|left| {
                let mut left = left.try_borrow_mut().ok()?;
                let is_ours = |place: &Option<_>| matches!(place, Some((by, _)) if *by == self);
                let at = left.iter().rposition(is_ours)?;
                let (_, part) = left[at]?;
                left[at..].fill(None);
                Some(part)
            })
        }
    }
}

/// Nothing tells one caller from another, so denials go unnamed.
#[cfg(not(feature = "std"))]
impl Author {
    pub(crate) fn leave(self, _: &str) {}

    pub(crate) fn take(self) -> Option<PartName> {
        None
    }
}
