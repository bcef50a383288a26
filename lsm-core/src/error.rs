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
    /// The hook set has been booted, or every one of those joined: another stack is in force.
    AlreadyBooted,
    /// Some of the joined sets have been booted, so the others were not, and have no stack.
    #[non_exhaustive]
    PartlyBooted {
        /// A set that is booted.
        booted: &'static str,
        /// One that is not.
        unbooted: &'static str,
    },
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
    /// Two builders for one hook set were [joined](crate::Builder::and).
    #[non_exhaustive]
    DuplicateSet {
        /// The set.
        set: &'static str,
    },
    /// Builders were given different lists, and then joined.
    TwoLists,
    /// An option that one builder was given before a join would weaken a module of another.
    #[non_exhaustive]
    GivenBeforeJoin {
        /// The builder's method.
        option: &'static str,
        /// The module.
        name: String,
        /// The set whose builder was not given the option.
        set: &'static str,
    },
    /// A module is `first`, `last` or `exclusive` in one joined set and not in another.
    #[non_exhaustive]
    DeclaredDifferently {
        /// The module.
        name: String,
    },
    /// A joined builder was given a module that is already made, and another was given a second.
    #[non_exhaustive]
    MadeTwice {
        /// The module.
        name: String,
    },
    /// A module that runs implements the hooks of a joined set, whose builder was not given it.
    #[non_exhaustive]
    NotOffered {
        /// The module.
        name: String,
        /// The set.
        set: &'static str,
    },
    /// [`module_joined`](crate::Builder::module_joined) names a type that no other builder offers.
    #[non_exhaustive]
    NothingToJoin {
        /// The module.
        name: String,
        /// The set that asked for it.
        set: &'static str,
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
            Self::PartlyBooted { booted, unbooted } => write!(
                f,
                "`{booted}` is already booted, so `{unbooted}`, which is joined with it, was not"
            ),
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
            Self::DuplicateSet { set } => write!(
                f,
                "two builders for `{set}` are joined; give all its modules to one"
            ),
            Self::TwoLists => {
                f.write_str("joined builders have different lists; call `order` once, after `and`")
            }
            Self::GivenBeforeJoin { option, name, set } => write!(
                f,
                "`{option}` was called before `{set}` was joined, and would keep module `{name}` \
                 from enforcing there; call it after `and` if that is meant"
            ),
            Self::DeclaredDifferently { name } => write!(
                f,
                "module `{name}` has one place in the order, so give it the same `first`, `last` \
                 and `exclusive` in each hook set"
            ),
            Self::MadeTwice { name } => write!(
                f,
                "module `{name}` is one instance for all its hook sets, but was given two; \
                 give it to one builder, and call `module_joined` on the others"
            ),
            Self::NotOffered { name, set } => write!(
                f,
                "module `{name}` has hooks for `{set}` too, which would not run; \
                 call `module_joined` on that builder, or `without` if that is meant"
            ),
            Self::NothingToJoin { name, set } => write!(
                f,
                "`{set}` takes module `{name}` from a joined builder, but none offers it"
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
