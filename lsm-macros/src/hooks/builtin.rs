//! `builtin(..)`: the list as a type, and the routes through which sites find those modules.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Ident, Meta, Type};

use crate::syntax::CorePath;

/// One entry of the list.
pub(super) struct Builtin {
    /// What is inside each of its `#[cfg(..)]`s.
    conditions: Vec<TokenStream>,
    module: Type,
}

impl Parse for Builtin {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let condition = |attr: Attribute| match attr.meta {
            Meta::List(list) if list.path.is_ident("cfg") => Ok(list.tokens),
            _ => Err(syn::Error::new_spanned(
                attr,
                "an entry of `builtin` takes only `#[cfg(..)]`",
            )),
        };
        let attrs = input.call(Attribute::parse_outer)?;
        Ok(Self {
            conditions: attrs
                .into_iter()
                .map(condition)
                .collect::<syn::Result<_>>()?,
            module: input.parse().map_err(|error| {
                let advice = "list the modules' types, as in `builtin(Jail, Quota)`";
                syn::Error::new(error.span(), advice)
            })?,
        })
    }
}

/// Declares `__LSM_ROUTES`. Only the compiler knows which entries survive `#[cfg]`, so each is an
/// alias that stands either for itself and the rest, or for the rest alone.
pub(super) fn routes(list: &[Builtin], set: &Ident, core: &CorePath) -> TokenStream {
    let alias = |index: usize| format_ident!("__LsmBuiltin{index}");
    let entries = list.iter().enumerate().map(|(index, entry)| {
        let Builtin { conditions, module } = entry;
        let (this, rest) = (alias(index), alias(index + 1));
        let private = quote!(#core::__private);
        let checked = quote!(#private::Checked<{ #private::is_entry::<#module, #set>() }>);
        quote! {
            #(#[cfg(#conditions)])*
            type #this = <#checked as #private::Prepend>::Then<#module, #rest>;
            #[cfg(not(all(#(all(#conditions)),*)))]
            type #this = #rest;
        }
    });
    let (whole, end) = (alias(0), alias(list.len()));
    quote! {
        #(#entries)*
        type #end = #core::__private::End;

        type __LsmRoutes = #core::__private::Routes<
            #set,
            #whole,
            { __LsmIndex::__LsmEnd as usize },
            { <#whole as #core::__private::List>::LEN },
        >;
        static __LSM_ROUTES: __LsmRoutes = __LsmRoutes::new();
    }
}
