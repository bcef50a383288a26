//! Why a writer failed, in a form that needs no allocation.

use crate::report::Fallback;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    #[cfg(all(feature = "std", target_os = "linux"))]
    Forbidden,
    UnexpectedCode,
    /// A system call failed.
    #[cfg(all(feature = "std", target_os = "linux"))]
    System {
        operation: &'static str,
        errno: i32,
    },
    /// It failed, or would have gone wrong, for a reason that has no error number.
    Explained {
        operation: &'static str,
        reason: &'static str,
    },
}

#[cfg(all(feature = "std", target_os = "linux"))]
impl Refusal {
    /// The error of the system call just made.
    pub(super) fn last(operation: &'static str) -> Self {
        Self::of(operation, &std::io::Error::last_os_error())
    }

    /// A short read or write counts as `EIO`.
    pub(super) fn of(operation: &'static str, error: &std::io::Error) -> Self {
        let errno = error.raw_os_error().unwrap_or(libc::EIO);
        Self::System { operation, errno }
    }

    /// Whether the system ran short, so that the same call may have worked for another thread.
    pub(super) fn is_shortage(self) -> bool {
        use libc::{EMFILE, ENFILE, ENOLCK, ENOMEM};
        matches!(
            self,
            Self::System {
                errno: EMFILE | ENFILE | ENOLCK | ENOMEM,
                ..
            }
        )
    }
}

impl From<Refusal> for Fallback {
    fn from(refusal: Refusal) -> Self {
        let (operation, message) = match refusal {
            #[cfg(all(feature = "std", target_os = "linux"))]
            Refusal::Forbidden => return Self::Forbidden,
            Refusal::UnexpectedCode => return Self::UnexpectedCode,
            #[cfg(all(feature = "std", target_os = "linux"))]
            Refusal::System { operation, errno } => {
                let error = std::io::Error::from_raw_os_error(errno);
                (operation, alloc::string::ToString::to_string(&error))
            }
            Refusal::Explained { operation, reason } => (operation, reason.into()),
        };
        Self::System { operation, message }
    }
}
