//! Lets a program time its own hooks, with `compare!`.
//!
//! One call is made many times through each way of reaching the modules, and the times are printed
//! side by side. Nothing else in the crate imports from here.

#[cfg(feature = "bench")]
pub(crate) mod call;
#[cfg(feature = "bench")]
mod comparison;
#[cfg(feature = "bench")]
pub(crate) mod entry;
#[cfg(feature = "bench")]
pub(crate) mod rows;
#[doc(hidden)]
pub mod tools;
#[cfg(feature = "bench")]
pub(crate) mod waiter;

#[cfg(feature = "bench")]
pub use comparison::{Comparison, Dispatcher, Untimed};
pub use tools::timing::Estimate;

/// Times one hook call on the booted modules: as booted, in a [portable](Dispatcher::Portable) loop over
/// trait objects, from a linked list of function pointers, and from that list under retpolines. It
/// needs the feature `bench`.
///
/// ```no_run
/// # #[lsm_core::hooks(Security)]
/// # pub trait Hooks { fn write(&self, path: &str, seen: &mut u64) -> Result<(), u8>; }
/// # let (path, mut seen) = (String::new(), 0);
/// println!("{}", lsm_core::compare!(Security::write(&path, &mut seen)));
/// ```
///
/// It takes about two seconds, or the [`Duration`](core::time::Duration) given after the call. The
/// result is a [`Comparison`], which prints as a table, or as the reason why there is none.
///
/// **The modules really run**, millions of times, and so do observers. Whatever they count, log or
/// add to a `&mut` argument stays. The arguments are evaluated once, and every call gets the same ones.
/// Every row stops at a denial or an answer, goes on past a permissive module, and obeys switches.
///
/// An async hook, with or without `.await`, is polled on the calling thread, which it blocks. A
/// module's wait is part of every row's time. If nothing wakes it for a second, the result is
/// [`Untimed::Stalled`]. So call this outside any task of the runtime that the module needs.
#[cfg(feature = "bench")]
#[macro_export]
macro_rules! compare {
    ($($call:tt)+) => { $crate::__compare!([] $($call)+) };
}

/// Moves tokens into the brackets until they hold the set's path.
#[cfg(feature = "bench")]
#[doc(hidden)]
#[macro_export]
macro_rules! __compare {
    ([$($set:tt)+] :: $hook:ident $arguments:tt $(.await)?, $budget:expr $(,)?) => {
        $crate::__private::bench::compare(
            $($set)+::__LSM_PACKER.$hook $arguments,
            $budget,
            ::core::cfg!(debug_assertions),
        )
    };
    ([$($set:tt)+] :: $hook:ident $arguments:tt $(.await)? $(,)?) => {
        $crate::__compare!([$($set)+] :: $hook $arguments, ::core::time::Duration::from_secs(2))
    };
    ([$($set:tt)*] $next:tt $($rest:tt)*) => { $crate::__compare!([$($set)* $next] $($rest)*) };
    ([$($set:tt)*]) => {
        ::core::compile_error!("expected a hook's call, as in `compare!(Security::write(&path))`")
    };
}
