//! Why a writer failed, in a form that needs no allocation.

use alloc::string::ToString;
use std::io;

use crate::Fallback;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Forbidden,
    UnexpectedCode,
    /// A system call failed.
    System { operation: &'static str, errno: i32 },
    /// The system would go along with the operation, but the result would be wrong.
    Unsound { operation: &'static str, reason: &'static str },
}

impl Refusal {
    /// The error of the system call just made.
    pub(super) fn last(operation: &'static str) -> Self {
        Self::of(operation, &io::Error::last_os_error())
    }

    /// A short read or write counts as `EIO`.
    pub(super) fn of(operation: &'static str, error: &io::Error) -> Self {
        let errno = error.raw_os_error().unwrap_or(libc::EIO);
        Self::System { operation, errno }
    }

    /// Whether the system ran short, so that the same call may have worked for another thread.
    pub(super) fn is_shortage(self) -> bool {
        use libc::{EMFILE, ENFILE, ENOLCK, ENOMEM};
        matches!(self, Self::System { errno: EMFILE | ENFILE | ENOLCK | ENOMEM, .. })
    }
}

impl From<Refusal> for Fallback {
    fn from(refusal: Refusal) -> Self {
        let (operation, message) = match refusal {
            Refusal::Forbidden => return Self::Forbidden,
            Refusal::UnexpectedCode => return Self::UnexpectedCode,
            Refusal::System { operation, errno } => {
                (operation, io::Error::from_raw_os_error(errno).to_string())
            }
            Refusal::Unsound { operation, reason } => (operation, reason.into()),
        };
        Self::System { operation, message }
    }
}
