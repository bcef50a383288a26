//! `#[hooks]`: turns a trait into a hook set.

mod check;
mod expand;
mod lifetimes;

use proc_macro2::{Span, TokenStream};
use syn::parse::{Parse, ParseStream};
use syn::{Ident, ItemTrait, Token};

use crate::syntax::{CorePath, more_options};

struct Args {
    set: Ident,
    allow_before_boot: bool,
    core: CorePath,
}

impl Parse for Args {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        const USAGE: &str = "name the hook set, as in `#[hooks(Security)]`";
        const OPTIONS: &str =
            "write `before_boot = allow`, `before_boot = panic` or `crate = path`";
        if input.is_empty() {
            return Err(syn::Error::new(Span::call_site(), USAGE));
        }
        let mut args = Self {
            set: input
                .parse()
                .map_err(|error| syn::Error::new(error.span(), USAGE))?,
            allow_before_boot: false,
            core: CorePath::default(),
        };
        while more_options(input)? {
            if args.core.parse_option(input)? {
                continue;
            }
            let option: Ident = input.parse()?;
            if option != "before_boot" {
                return Err(syn::Error::new_spanned(option, OPTIONS));
            }
            input.parse::<Token![=]>()?;
            let value: Ident = input.parse()?;
            if value != "allow" && value != "panic" {
                return Err(syn::Error::new_spanned(value, OPTIONS));
            }
            args.allow_before_boot = value == "allow";
        }
        Ok(args)
    }
}

pub(crate) fn expand(args: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let args: Args = syn::parse2(args)?;
    let declaration: ItemTrait = syn::parse2(item).map_err(|error| {
        syn::Error::new(
            error.span(),
            "put `#[hooks]` on a trait that lists the hooks",
        )
    })?;
    check::declaration(&declaration)?;
    Ok(expand::hook_set(&args, declaration))
}
