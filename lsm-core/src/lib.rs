//! Linux's security-module architecture for any program, at the cost of direct calls.
//!
//! Your program, the *host*, declares *hooks*: the questions that it asks before it acts. It does so
//! with [`#[hooks]`](macro@hooks). Each [`#[module]`](macro@module)
//! implements the ones it cares about. At start-up the host [boots](Builder::boot_stack) an ordered list
//! of modules, and each hook call becomes a run of direct calls: inlined for the types that the set
//! lists as `builtin`, and patched into the program for the rest. A hook that no module uses costs
//! one instruction.
//!
//! ```
//! #![forbid(unsafe_code)]
//! use lsm_core::{Stack, guard, hooks, module};
//! use std::io;
//!
//! #[hooks(Security)]
//! pub trait Hooks {
//!     fn file_open(&self, uid: u32, path: &str) -> io::Result<()>; // decide
//!     fn file_label(&self, path: &str) -> Option<String>;          // query
//!     fn file_closed(&self, path: &str, seen: &mut Vec<String>);   // notify
//! }
//!
//! struct Secrets { prefix: String }
//!
//! #[module(name = "secrets")]
//! impl Hooks for Secrets {
//!     fn file_open(&self, uid: u32, path: &str) -> io::Result<()> {
//!         if uid != 0 && path.starts_with(&self.prefix) {
//!             return Err(io::ErrorKind::PermissionDenied.into());
//!         }
//!         Ok(())
//!     }
//! }
//!
//! #[guard(Security::file_open(uid, path))]
//! fn read(uid: u32, path: &str) -> io::Result<String> { std::fs::read_to_string(path) }
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let stack = Stack::<Security>::builder()
//!         .module(Secrets { prefix: "/etc/".into() })
//!         .order("secrets")
//!         .boot_stack()?;
//!     println!("{}", stack.report());
//!     assert_eq!(read(1000, "/etc/shadow").unwrap_err().kind(), io::ErrorKind::PermissionDenied);
//!     Ok(())
//! }
//! ```
//!
//! Modules can also keep state on the host's objects ([`Blobs`]) and turn their own hooks on and
//! off at run time ([`Switch`]). Hooks can be `async`, observers see each denial ([`Stop`]), and
//! parallel tests can each choose their modules (`Builder::boot_scoped`). Several libraries' hook sets
//! can run under one list ([`Builder::and`]).
//!
//! # Back ends
//!
//! Code is patched on Linux and in kernels, on x86-64 and aarch64 (tested under emulation only).
//! Elsewhere, and wherever code cannot be written, a portable dispatcher gives the same verdicts
//! and the [`Report`] says why. Built-in modules need no patching. A plain hook's call takes no
//! lock, allocates nothing and may call other hooks, and with `std` a module's panic reaches the caller.
//!
//! # Features
//!
//! - `std` (default): code patching and scopes. Without it the crate is `no_std` with `alloc`.
//! - `register` (default): `#[module(register)]`, and the check that no module is left out of a joined set,
//!   through linkme. Absent on WebAssembly.
//! - `code-writer`: code patching through the host's own `CodeWriter`, as in a kernel. It needs no `std`.
//! - `tracing`: `trace_stop`, an observer that emits `tracing` events.
//! - `metrics`: `count_stop`, an observer that counts with the `metrics` crate.
//! - `bench`: `compare!`, which times a call to one of the host's own hooks through each dispatcher.
//!
//! Without the first three, the crate needs no linker section.

#![no_std]

extern crate alloc;
#[cfg(test)]
extern crate self as lsm_core;
#[cfg(any(feature = "std", feature = "bench-tools", test))]
extern crate std;

#[cfg(feature = "bench-tools")]
pub mod bench;
mod blobs;
mod build;
mod dispatch;
mod error;
mod inspector;
mod observe;
mod report;
mod set;

pub mod inspect {
    //! One description of a hook's arguments, for observers, records and BPF.
    //!
    //! A type that implements [`Inspect`] has a [`Type`], known at compile time, and hands its parts to
    //! a [`Visitor`]. That is all inlined, so a module that reads arguments this way pays for little
    //! more than the loads. Code that is not in a hurry asks for a [`Value`].
    //!
    //! ```
    //! use lsm_core::{Inspect, inspect};
    //!
    //! #[derive(Inspect)]
    //! struct Login {
    //!     user: String,
    //!     attempts: Option<u8>,
    //!     #[inspect(skip)]
    //!     password: String,
    //! }
    //!
    //! let login = Login { user: "ann\n".into(), attempts: Some(2), password: "hunter2".into() };
    //! let text = inspect::with_value(&login, |value| value.to_string());
    //! assert_eq!(text, r#"{user="ann\n" attempts=2}"#);
    //! ```

    pub use crate::inspector::{Arguments, Deniable, InspectedSet, Inspecting, Inspector};
    pub use crate::observe::inspect::{
        Case, Elements, Entries, Field, Fields, Float, Inspect, Kept, Key, List, Map, Part, Type,
        Unreadable, Value, Variant, Visitor, with_parts, with_value,
    };
    #[cfg(feature = "http")]
    pub use crate::observe::inspect::{WithQuery, with_query};
    pub use crate::observe::stop::Ending;
}

pub use blobs::{Blobs, Key};
pub use build::builder::{Alone, Builder, Joined};
pub use build::init::Init;
#[doc(hidden)]
pub use build::init::{Portability, portability};
#[cfg(feature = "std")]
pub use build::scope::Scope;
#[cfg(feature = "code-writer")]
pub use dispatch::code_writer::CodeWriter;
pub use dispatch::reporter::Reporter;
pub use dispatch::stack::{HookSet, Stack};
pub use dispatch::switch::Switch;
pub use error::Error;
pub use inspect::Inspect;
#[cfg(feature = "metrics")]
pub use observe::stop::count_stop;
#[cfg(feature = "tracing")]
pub use observe::stop::trace_stop;
pub use observe::stop::{Shown, Stop};
pub use report::{Backend, Fallback, HookReport, ModuleReport, Report, Status, Writer};
pub use set::hook::HookId;
pub use set::module::Module;
pub use set::outcome::HookKind;

/// `#[hooks(Security)]` on a trait makes a type `Security`, with a function that calls each hook
/// and a [`HookId`] constant that names it. A hook's return type, or what it is an alias of, gives
/// its [kind](HookKind):
///
/// | Returns | The chain |
/// |---|---|
/// | `Result<(), E>` | stops at the first `Err` |
/// | `Option<T>` | stops at the first `Some` |
/// | `Result<Option<T>, E>` | stops at the first `Err` or `Some` |
/// | nothing | runs every module |
///
/// A hook takes `&self`, then references, optional references and `Copy` values. It has no body and
/// no type parameters. Its result may borrow from the module. Write a type's hidden lifetimes out,
/// as in `Formatter<'_>`. Adding a hook breaks no existing module.
///
/// A hook may be an `async fn`, of any kind. Its function then returns a future, which awaits each
/// module in turn. That future is `Send`, so the arguments and the modules' futures must be.
///
/// | Option | Meaning |
/// |---|---|
/// | `builtin(A, B)` | Each site calls these module types by name, so that they can be inlined, when they run first and in this order, gaps allowed. It changes only speed. An entry may have `#[cfg]`. |
/// | `inspect` | Every argument is [`Inspect`](trait@Inspect), or skipped. So the set can take BPF programs and other [inspectors](inspect::Inspector). |
/// | `before_boot = allow` | A call before boot runs no module. By default it panics. |
/// | `crate = path` | Where `lsm-core` is, if it has been renamed or re-exported. |
///
/// | Attribute | On | Meaning |
/// |---|---|---|
/// | `#[hook(unlikely)]` | A plain hook | It seldom has a module: its sites keep the call out of line, and are one no-op when it has none. |
/// | `#[inspect(skip)]` | An argument | Observers, records and BPF programs do not see it. |
/// | `#[inspect(with = function)]` | An argument | They see what `function(&argument)` returns, as for [a field](macro@Inspect). |
/// | `#[inspect(debug)]` | An argument | Observers and records see its `Debug`, skipped fields and all. BPF programs do not see it. |
/// | `#[inspect(skip_result)]` | A hook | Observers and records do not see its result. |
/// | `#[inspect(debug_result)]` | A hook | They see its result's `Debug`. |
///
/// Without these, observers see what [`Stop`] says. An `Inspect` or `Display` that is written only for
/// `'static` does not compile on a value that borrows: skip that value.
///
/// On the trait and its hooks, `#[expect]` acts as `#[allow]`.
///
/// The trait may have supertraits such as `Debug`. Another hook trait cannot be one, as booting this
/// set would not run its hooks. Join the two sets with [`Builder::and`] instead.
///
/// ```compile_fail,E0277
/// #[lsm_core::hooks(Http)]
/// pub trait HttpHooks {}
///
/// #[lsm_core::hooks(App)]
/// pub trait AppHooks: HttpHooks {}
/// ```
pub use lsm_macros::hooks;

/// `#[module(name = "x")]` goes on the `impl` of a hook trait, which holds only the hooks that the
/// module cares about. The type must be `Send + Sync + 'static`.
///
/// Only the hooks that this macro sees are called. So other attribute macros on the `impl` go above
/// it, and one on a method may wrap that method but must not add others.
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "x"` | What a list calls it: `a-z`, `0-9`, `_` and `-`. |
/// | `first`, `last` | It is on whatever the list says, before or after the listed modules. As for any module, an earlier one that stops a call keeps it from a `last` one. |
/// | `exclusive` | Only one exclusive module runs: the first listed. Offering two with no list is an error. |
/// | `register` | A list can name it without [`Builder::module`]. It is made by `Default`, and runs only when named. |
/// | `per_set` | In [joined](Builder::and) sets, other types that say this may have the same name, and a list treats them as one. Inspectors always may. |
/// | `crate = path` | Where `lsm-core` is, if it has been renamed or re-exported. |
pub use lsm_macros::module;

/// `#[guard(Security::file_open(uid, path))]` makes the call before the body of a function or
/// method, and returns its denial, converted as by `?`. Await an `async` hook:
/// `#[guard(Security::login(user).await)]`. Without `.await` it does not compile.
///
/// | On | The check is made |
/// |---|---|
/// | An `async fn`, under `#[async_trait]` too | when it is first polled |
/// | A function that returns `impl Future` or `Pin<Box<dyn Future>>` | at the call, and the future gives the denial |
/// | The same, from its first awaited guard on | at the first poll. The whole body waits for that, so the future holds the parameters, but for references that nothing uses. |
///
/// An alias of a boxed future must be named `BoxFuture` or `LocalBoxFuture`, unless the body ends in
/// `Box::pin(..)`. If a function that returns `impl Future` has `#[track_caller]`, or a guard uses a
/// part of a parameter's pattern at the call, the body cannot `return` from inside a macro. Neither
/// goes with an awaited guard on a function that is not `async`.
///
/// The call can use the function's parameters, and can be on a [`Stack`] value:
/// `#[guard(self.stack.hooks().file_open(uid, path))]`. Several guards run in the order written.
/// If `lsm-core` has been renamed, add `, crate = path`.
pub use lsm_macros::guard;

/// `#[derive(Inspect)]` describes a struct by its fields, or an enum by its variants and theirs.
/// A tuple struct with one field is described as that field. A type cannot hold itself, even through
/// a pointer or a collection, unless that field is skipped or converted.
///
/// | Option | On | Meaning |
/// |---|---|---|
/// | `#[inspect(skip)]` | A field | No observer, record or BPF program sees it. It can have any type. |
/// | `#[inspect(with = function)]` | A field | It is seen as what `function(&field)` returns: a reference, an optional reference, a `Cow`, or a value that borrows nothing. |
/// | `#[inspect(crate = path)]` | The type | Where `lsm-core` is, if it has been renamed or re-exported. |
pub use lsm_macros::Inspect;

/// Keeps what `#[hooks]` writes for `compare!`.
#[cfg(feature = "bench")]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_bench {
    ($($items:tt)*) => { $($items)* };
}

#[cfg(not(feature = "bench"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_bench {
    ($($items:tt)*) => {};
}

/// What the macros' output uses. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::__if_bench as if_bench;
    pub use crate::__register as register;
    #[cfg(all(feature = "register", not(target_family = "wasm")))]
    pub use crate::build::registry::linked;
    pub use crate::dispatch::awaited::{await_booted, await_on};
    pub use crate::dispatch::builtin::{Checked, End, List, Prepend, is_entry};
    pub use crate::dispatch::routes::{Routes, Routing, SiteRoutes};
    pub use crate::dispatch::site::{call, call_on};
    pub use crate::dispatch::stack::BootCell;
    pub use crate::inspector::{FromVerdict, parameters};
    pub use crate::observe::inspect::with::{Returned, returned_absent, returned_type};
    pub use crate::observe::stop::{
        DenialProbe, Described, Hidden, Observed, Probe, Show, Text, Visible, show,
    };
    pub use crate::set::call::{Call, Invoke, Returns};
    pub use crate::set::hook::{Declared, HookInfo, HookTrait, hook_id};
    pub use crate::set::module::{
        Declaration, Describe, Follower, Implementation, Placement, assert_shareable,
    };
    pub use crate::set::outcome::{Decision, Outcome, Reply, call_once, copy, denied};
    pub use crate::set::supertrait::{DeclaresHooks, Ordinary, refuse_hooks};
    pub use crate::set::turn::{Begin, Turn};
    pub use alloc::boxed::Box;
    pub use alloc::sync::Arc;

    #[cfg(feature = "bench")]
    pub mod bench {
        pub use crate::bench::call::Compared;
        pub use crate::bench::entry::{Awaited, Plain};
        pub use crate::bench::rows::{compare, discard};
        pub use crate::bench::waiter::{Stalled, Waiter};
    }
}
