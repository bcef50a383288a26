//! The crate's error type.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::report::{Fallback, Status};

/// The longest list of modules.
pub(crate) const MAX_LIST_BYTES: usize = 4096;

pub(crate) type BoxError = Box<dyn core::error::Error + Send + Sync>;

/// Why a stack could not be built or booted, a switch set, or blobs made.
///
/// The message is complete: it includes that of a module's own error, which is in the `cause` field.
/// `Debug` gives the message too, since that is what `main` and `unwrap` print.
#[non_exhaustive]
pub enum Error {
    /// The hook set has been booted: another stack is in force.
    AlreadyBooted,
    /// A boot is under way that this one cannot wait for, and no stack is in force yet. This one was
    /// started from a module's set-up, or in a child forked meanwhile, or without the `std` feature.
    BootInProgress,
    /// A hook set cannot be booted while any thread has a scope for it.
    ScopeInForce,
    /// The list has no names. An unset variable must not switch security off: write `none`.
    EmptyList,
    /// The list is longer than 4,096 bytes.
    ListTooLong,
    /// The list has both `none` and other names.
    NoneAmongNames,
    /// The list has a character that no name can have.
    #[non_exhaustive]
    OddCharacter {
        /// The character.
        character: char,
        /// The entry that it is in.
        name: String,
    },
    /// The list, [`require`](crate::Builder::require) or [`permissive`](crate::Builder::permissive)
    /// names a module that this program lacks.
    #[non_exhaustive]
    UnknownModule {
        /// The name asked for.
        name: String,
        /// The names that this program has.
        known: Vec<String>,
        /// The known name that `name` looks like a misspelling of.
        suggestion: Option<String>,
    },
    /// A module was given a name that no list could hold.
    #[non_exhaustive]
    InvalidName {
        /// The name.
        name: String,
    },
    /// Two modules have one name.
    #[non_exhaustive]
    DuplicateName {
        /// The name.
        name: String,
    },
    /// Several modules are `exclusive`, and there is no [list](crate::Builder::order) to choose one.
    #[non_exhaustive]
    ExclusiveWithoutList {
        /// The modules.
        names: Vec<String>,
    },
    /// A module that is [required](crate::Builder::require), `first` or `last` would not run.
    #[non_exhaustive]
    RequiredModuleOff {
        /// The module.
        name: String,
        /// Why it is off.
        status: Status,
    },
    /// A module that is declared `first` cannot be [permissive](crate::Builder::permissive).
    #[non_exhaustive]
    PermissiveFirst {
        /// The module.
        name: String,
    },
    /// A module's set-up failed.
    #[non_exhaustive]
    Setup {
        /// The module.
        module: String,
        /// What its set-up returned.
        cause: BoxError,
    },
    /// A module asked for a switch on a hook that it does not implement.
    #[non_exhaustive]
    ForeignSwitch {
        /// The module.
        module: String,
        /// The hook.
        hook: &'static str,
    },
    /// The host [requires patched calls](crate::Builder::require_patched), and cannot have them.
    NotPatched(Fallback),
    /// A hook could not be switched on, and is still off.
    Switch(Fallback),
    /// A module could not build its state for an object.
    #[non_exhaustive]
    Blob {
        /// The module.
        module: String,
        /// What the module returned.
        cause: BoxError,
    },
    /// There is no memory for an object's blobs.
    OutOfMemory,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AlreadyBooted => f.write_str("this hook set is already booted"),
            Self::BootInProgress => f.write_str(
                "this hook set is in the middle of a boot that cannot be waited for, \
                 and no module runs yet",
            ),
            Self::ScopeInForce => f.write_str(
                "this hook set cannot be booted while a thread has a scope for it; \
                 drop every `Scope` first",
            ),
            Self::EmptyList => {
                f.write_str("the module list is empty; write `none` to run no optional module")
            }
            Self::ListTooLong => write!(f, "the module list is over {MAX_LIST_BYTES} bytes"),
            Self::NoneAmongNames => {
                f.write_str("the module list has `none` beside other names; remove it or them")
            }
            Self::OddCharacter { character, name } => write!(
                f,
                "the module list has the character {character:?} (U+{:04X}) in {name:?}; \
                 write names with letters, digits, `_` and `-`, and put commas between them",
                u32::from(*character)
            ),
            Self::UnknownModule {
                name,
                known,
                suggestion,
            } => {
                write!(f, "unknown module `{}`", name.escape_debug())?;
                if let Some(suggestion) = suggestion {
                    write!(f, " (did you mean `{suggestion}`?)")?;
                }
                match known.join(", ").as_str() {
                    "" => f.write_str("; this program has no modules")?,
                    known => write!(f, "; this program has: {known}")?,
                }
                f.write_str(
                    ". A registered module is linked only if its crate is used: \
                     add `use that_crate as _;`",
                )
            }
            Self::InvalidName { name } => write!(
                f,
                "{name:?} cannot name a module; use `a-z`, `0-9`, `_` and `-`, and not `none`"
            ),
            Self::DuplicateName { name } => write!(
                f,
                "two modules are named `{name}`; give one another name with `module_as` or `module_with_as`"
            ),
            Self::ExclusiveWithoutList { names } => write!(
                f,
                "modules `{}` are exclusive, so only one can run; choose it with a list",
                names.join("`, `")
            ),
            Self::RequiredModuleOff { name, status } => {
                write!(f, "module `{name}` is required, but is {status}")
            }
            Self::PermissiveFirst { name } => write!(
                f,
                "module `{name}` always runs first, so it cannot be permissive: \
                 the others rely on what it denies"
            ),
            Self::Setup { module, cause } => {
                write!(f, "module `{module}` could not be set up: {cause}")
            }
            Self::ForeignSwitch { module, hook } => write!(
                f,
                "module `{module}` asked for a switch on `{hook}`, which it does not implement"
            ),
            Self::NotPatched(reason) => write!(f, "patched calls are required, but {reason}"),
            Self::Switch(reason) => write!(
                f,
                "cannot switch the hook on: {reason}; \
                 boot with `gated_switches` if code cannot be written later"
            ),
            Self::Blob { module, cause } => {
                write!(f, "module `{module}` could not build its state: {cause}")
            }
            Self::OutOfMemory => f.write_str("no memory for the modules' state"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for Error {}
