//! `#[versioned]`: gives a static a name that carries its crate's version.
//!
//! linkme names a linker section after the static, so two versions of `lsm-core` in one program
//! would otherwise share a slice.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Ident, Token, Visibility};

pub(crate) fn expand(item: TokenStream) -> syn::Result<TokenStream> {
    // Build systems other than Cargo may not set the variable.
    let version = std::env::var("CARGO_PKG_VERSION")
        .unwrap_or_else(|_| env!("CARGO_PKG_VERSION").to_owned())
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        .to_uppercase();
    let rename = |input: ParseStream<'_>| {
        let attrs = input.call(Attribute::parse_outer)?;
        let vis: Visibility = input.parse()?;
        input.parse::<Token![static]>()?;
        let name: Ident = input.parse()?;
        let rest: TokenStream = input.parse()?;
        let versioned = format_ident!("{name}_{version}");
        Ok(quote! {
            #(#attrs)* #vis static #versioned #rest
            #vis use #versioned as #name;
        })
    };
    rename.parse2(item)
}
