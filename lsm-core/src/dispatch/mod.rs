//! How a call reaches the modules. Start with [`site`], which is a whole call from top to bottom.
//!
//! A *site* is one place where the host calls a hook. It has three ways to a module, which give the
//! same verdicts:
//!
//! 1. **In line.** The set's [`builtin`] list names the module's type, so the site calls it by name.
//! 2. **Through slots.** Boot [patches](patch) direct calls into the program.
//! 3. **Portably.** The site loops over the hook's [`link`]s, with an indirect call for each.
//!
//! Each hook has a [route](routes), whose [`word`] tells the site which of those to take. Whatever is
//! rare, such as a denial that someone observes or a call that a module follows to its end, goes to
//! the general loop in [`chains`].
//!
//! Each file imports only from those after it: `site` and `awaited`, `in_line`, `shim`, `stack`, `routes`,
//! `chains`, `switch`, `patch`, then the rest. A set and its stack name each other, and share
//! [`stack`].

pub(crate) mod awaited;
pub(crate) mod builtin;
pub(crate) mod chains;
pub(crate) mod code_writer;
#[cfg(feature = "std")]
pub(crate) mod entered;
mod in_line;
pub(crate) mod instance;
pub(crate) mod link;
pub(crate) mod options;
#[cfg_attr(
    not(all(
        any(feature = "code-writer", all(feature = "std", target_os = "linux")),
        any(target_os = "linux", target_os = "none"),
        any(target_arch = "x86_64", target_arch = "aarch64"),
        target_pointer_width = "64",
        target_endian = "little",
        not(miri)
    )),
    path = "patch/absent.rs"
)]
pub(crate) mod patch;
pub(crate) mod reporter;
pub(crate) mod requests;
pub(crate) mod routes;
mod shim;
pub(crate) mod site;
pub(crate) mod stack;
pub(crate) mod switch;
mod word;
