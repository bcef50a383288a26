//! Between an [`Errno`] and an `io::Error`, whose numbers are the system's own.

use std::io::{Error, ErrorKind};

use super::Errno;

/// Whether the system numbers its errors as [`Errno`] does. A few of Linux's ports do not.
pub(super) const IS_NATIVE: bool = cfg!(all(
    any(target_os = "linux", target_os = "android"),
    not(any(
        target_arch = "mips",
        target_arch = "mips32r6",
        target_arch = "mips64",
        target_arch = "mips64r6",
        target_arch = "sparc",
        target_arch = "sparc64",
    )),
));

/// Of two with one kind, the first stands for it.
const KINDS: [(Errno, ErrorKind); 18] = [
    (Errno::EACCES, ErrorKind::PermissionDenied),
    (Errno::EPERM, ErrorKind::PermissionDenied),
    (Errno::ENOENT, ErrorKind::NotFound),
    (Errno::EAGAIN, ErrorKind::WouldBlock),
    (Errno::ENOMEM, ErrorKind::OutOfMemory),
    (Errno::EBUSY, ErrorKind::ResourceBusy),
    (Errno::EEXIST, ErrorKind::AlreadyExists),
    (Errno::EXDEV, ErrorKind::CrossesDevices),
    (Errno::ENOTDIR, ErrorKind::NotADirectory),
    (Errno::EISDIR, ErrorKind::IsADirectory),
    (Errno::EINVAL, ErrorKind::InvalidInput),
    (Errno::ENOSPC, ErrorKind::StorageFull),
    (Errno::EROFS, ErrorKind::ReadOnlyFilesystem),
    (Errno::ENAMETOOLONG, ErrorKind::InvalidFilename),
    (Errno::EOPNOTSUPP, ErrorKind::Unsupported),
    (Errno::ENOSYS, ErrorKind::Unsupported),
    (Errno::ECONNREFUSED, ErrorKind::ConnectionRefused),
    (Errno::ESTALE, ErrorKind::StaleNetworkFileHandle),
];

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        match IS_NATIVE {
            true => Self::from_raw_os_error(errno.get()),
            false => wrap(errno),
        }
    }
}

/// An error that did not come from the operating system, or from an `Errno`, becomes `EIO`.
impl From<Error> for Errno {
    fn from(error: Error) -> Self {
        let errno = match IS_NATIVE {
            true => error.raw_os_error().and_then(Self::new),
            false => translate(error),
        };
        errno.unwrap_or(Self::EIO)
    }
}

fn wrap(errno: Errno) -> Error {
    let known = KINDS.iter().find(|known| known.0 == errno);
    Error::new(known.map_or(ErrorKind::Other, |known| known.1), errno)
}

fn translate(error: Error) -> Option<Errno> {
    match error.raw_os_error() {
        Some(_) => Some(KINDS.iter().find(|known| known.1 == error.kind())?.0),
        None => error.downcast().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stand_in_keeps_every_number_and_passes_none_off_as_the_systems() {
        for errno in (1..=4095).map(|number| Errno::new(number).unwrap()) {
            assert_eq!(wrap(errno).raw_os_error(), None);
            assert_eq!(translate(wrap(errno)), Some(errno));
        }
        assert_eq!(translate(ErrorKind::NotFound.into()), None);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_stand_in_gives_the_kinds_that_linux_does() {
        for (errno, _) in KINDS {
            assert_eq!(wrap(errno).kind(), Error::from(errno).kind(), "{errno:?}");
        }
        let translated = |number| translate(Error::from_raw_os_error(number));
        assert_eq!(translated(libc::ESTALE), Some(Errno::ESTALE));
        assert_eq!(translated(libc::EPERM), Some(Errno::EACCES));
        assert_eq!(translated(libc::EDOM), None);
    }
}
