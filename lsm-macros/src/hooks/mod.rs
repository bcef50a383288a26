//! `#[hooks]`: turns a trait into a hook set, the type whose functions a program calls before it acts.
//!
//! These files read the trait, refuse what cannot be a hook, and write that type. The code that they
//! write has no logic and no `unsafe`: it only describes each hook to generic code in `lsm-core`.

mod awaited;
mod bench;
mod builtin;
mod call;
mod check;
mod hook;
mod inspect;
mod inspector;
mod lifetimes;
mod options;
mod set;
mod site;
mod supertraits;

use proc_macro2::TokenStream;
use syn::ItemTrait;

use options::Args;

pub(crate) fn expand(args: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let args: Args = syn::parse2(args)?;
    let declaration: ItemTrait = syn::parse2(item).map_err(|error| {
        syn::Error::new(
            error.span(),
            "put `#[hooks]` on a trait that lists the hooks",
        )
    })?;
    check::declaration(&declaration)?;
    set::hook_set(&args, declaration)
}
