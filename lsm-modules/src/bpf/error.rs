//! What goes wrong in the host's calls, and in a program's run.

/// Why an object cannot be loaded or attached, or a map cannot be used.
///
/// Names that come from the object are escaped when displayed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be read.
    #[error(transparent)]
    Read(std::io::Error),
    /// The bytes are not a well-formed BPF object.
    #[error("not a valid BPF object: {}", Printable(.0))]
    Malformed(String),
    /// The object needs a hook, helper, map type or feature that does not exist here.
    #[error("{}", Printable(.0))]
    Unsupported(String),
    /// A program breaks a rule of the instruction set, or can reach something that does not exist.
    #[error("program `{}`, instruction {instruction}: {}", Printable(.program), Printable(.reason))]
    #[non_exhaustive]
    Program {
        /// The program's name.
        program: String,
        /// Counted from the program's start. The functions that it calls follow it.
        instruction: usize,
        /// What is wrong there.
        reason: String,
    },
    /// The object is past a limit.
    #[error("too many {what}: the limit is {limit}")]
    #[non_exhaustive]
    Limit {
        /// What is counted.
        what: &'static str,
        /// The most that is accepted.
        limit: u64,
    },
    /// [`Engine::Jit`](crate::bpf::Engine::Jit) was asked for and cannot be had.
    #[error("cannot compile to machine code: {0}")]
    Jit(String),
    /// The stack does not run the `bpf` module, so a program would never be called.
    #[error("cannot attach: `bpf` is not in the boot order")]
    Inactive,
    /// The stack runs several `bpf` modules, which have these names, and none was chosen.
    #[error("cannot attach: several `bpf` modules run, so name one of: {}", .0.join(", "))]
    Ambiguous(Vec<String>),
    /// The stack runs no `bpf` module of this name.
    #[error("cannot attach: no `bpf` module named `{}` is in the boot order", Printable(.0))]
    NoSuchModule(String),
    /// A program is for a hook that the host [never calls](crate::bpf::Config::calls).
    #[error("cannot attach program `{}`: this host never calls `{hook}`", Printable(.program))]
    #[non_exhaustive]
    Uncalled {
        /// The program's name.
        program: String,
        /// The name of its hook.
        hook: &'static str,
    },
    /// A hook could not be switched on.
    #[error("cannot attach: {0}")]
    Switch(lsm_core::Error),
    /// The object has no global variable of this name.
    #[error("no global variable is named `{}`", Printable(.0))]
    NoSuchGlobal(String),
    /// A `const` global can only be set by [`Loader::global`](crate::bpf::Loader::global).
    #[error("`{}` is constant once the object is loaded", Printable(.0))]
    Constant(String),
    /// A key or value has the wrong length.
    #[error("the {what} must be {expected} bytes long, not {found}")]
    #[non_exhaustive]
    Size {
        /// `key` or `value`.
        what: &'static str,
        /// The length that the object declares.
        expected: usize,
        /// The length given.
        found: usize,
    },
    /// A hash map is full, or an index is past the end of an array.
    #[error("the map has no room for this key")]
    Full,
    /// This kind of map has no such operation.
    #[error("this kind of map has no such operation")]
    WrongKind,
    /// An entry, or the text that stands for one, does not fit its map or variable.
    #[error("{}", Printable(.0))]
    Entry(String),
    /// What was given as a host's BTF is not that.
    #[error("not the BTF of a host's hooks")]
    HostTypes,
}

impl Error {
    pub(crate) fn malformed(reason: impl ToString) -> Self {
        Self::Malformed(reason.to_string())
    }

    pub(crate) fn check_limit<N>(what: &'static str, count: N, limit: N) -> Result<(), Self>
    where
        N: PartialOrd + TryInto<u64>,
    {
        if count <= limit {
            return Ok(());
        }
        let limit = limit.try_into().unwrap_or(u64::MAX);
        Err(Self::Limit { what, limit })
    }

    pub(crate) fn check_size(what: &'static str, bytes: &[u8], size: usize) -> Result<(), Self> {
        if bytes.len() == size {
            return Ok(());
        }
        Err(Self::Size {
            what,
            expected: size,
            found: bytes.len(),
        })
    }
}

/// Text with everything that a terminal or a log would act on escaped.
pub(crate) struct Printable<'a>(pub &'a str);

impl std::fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '\'' | '"' => write!(f, "{c}"),
            _ => write!(f, "{}", c.escape_debug()),
        })
    }
}

/// Why a run was stopped. On a hook that decides, each of these denies with `EPERM`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// An access outside the program's memory, through NULL included.
    #[error("memory access out of bounds")]
    OutOfBounds = 1,
    /// A write to a hook's arguments or to constant data.
    #[error("write to read-only memory")]
    ReadOnly,
    /// An atomic operation at an address that is not a multiple of its size.
    #[error("misaligned atomic operation")]
    Misaligned,
    /// Loops, calls and copies used up the fuel.
    #[error("out of fuel")]
    OutOfFuel,
    /// Calls nested more than eight frames deep.
    #[error("call depth exceeded")]
    CallDepth,
    /// `callx` with a number that is no helper's.
    #[error("call to an unknown helper")]
    UnknownHelper,
    /// A helper was given something other than the map, record, path, text or key that it needs.
    #[error("invalid argument to a helper")]
    BadArgument,
    /// The result was neither 0 nor a negative errno.
    #[error("result is neither 0 nor a negative errno")]
    BadResult,
    /// A read of something that the host has not supplied.
    #[error("read of a value that the host does not know")]
    Unknown,
    /// A read of a NUL inside a string, where the string would have passed for its prefix.
    #[error("read of a NUL inside a string")]
    InnerNul,
    /// A storage map has no room for another owner, or a run holds too many inner maps or items.
    #[error("a storage map is full, or too many inner maps or items are in use")]
    Exhausted,
    /// A read of something that the host withholds, such as a header with credentials.
    #[error("read of a value that the host hides")]
    Hidden,
}

impl Fault {
    pub(crate) const ALL: [Self; 12] = [
        Self::OutOfBounds,
        Self::ReadOnly,
        Self::Misaligned,
        Self::OutOfFuel,
        Self::CallDepth,
        Self::UnknownHelper,
        Self::BadArgument,
        Self::BadResult,
        Self::Unknown,
        Self::InnerNul,
        Self::Exhausted,
        Self::Hidden,
    ];

    pub(crate) fn index(self) -> usize {
        self as usize - 1
    }

    /// The fault that `as` turns into `number`. Zero is none.
    #[inline]
    pub(crate) fn from_number(number: u64) -> Option<Self> {
        number.checked_sub(1).map(|index| Self::ALL[index as usize])
    }
}

const _: () = {
    let mut index = 0;
    while index < Fault::ALL.len() {
        assert!(Fault::ALL[index] as usize == index + 1);
        index += 1;
    }
};
