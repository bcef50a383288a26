//! The macros behind `lsm-core`, which re-exports and documents them. Depend on that crate, not on
//! this one.
//!
//! `#[hooks]` declares the questions that a program asks, `#[module]` marks a type that answers them,
//! `#[guard]` asks one before a function runs, and `#[derive(Inspect)]` describes an argument.

mod guard;
mod hooks;
mod inspect;
mod module;
mod syntax;
mod versioned;

use proc_macro::TokenStream;

/// Declares a set of security hooks.
#[proc_macro_attribute]
pub fn hooks(args: TokenStream, item: TokenStream) -> TokenStream {
    or_error(hooks::expand(args.into(), item.into()))
}

/// Makes an `impl` of a hook trait a module.
#[proc_macro_attribute]
pub fn module(args: TokenStream, item: TokenStream) -> TokenStream {
    or_error(module::expand(args.into(), item.into()))
}

/// Calls a deciding hook before a function's body.
#[proc_macro_attribute]
pub fn guard(args: TokenStream, item: TokenStream) -> TokenStream {
    or_error(guard::expand(args.into(), item.into()))
}

/// Says what observers, records and BPF may see of a type.
#[proc_macro_derive(Inspect, attributes(inspect))]
pub fn derive_inspect(item: TokenStream) -> TokenStream {
    or_error(inspect::expand(item.into()))
}

#[doc(hidden)]
#[proc_macro_attribute]
pub fn versioned(_args: TokenStream, item: TokenStream) -> TokenStream {
    or_error(versioned::expand(item.into()))
}

fn or_error(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
