//! `#[guard]`: makes a function ask a hook before it does its work.
//!
//! The macro puts the call ahead of the body, and returns a denial as `?` would. Nothing else about
//! the function may change, such as when its arguments are dropped. That takes most care in a
//! function that returns a future, which most of these files are about.

mod async_trait;
mod check;
mod future;
mod parameters;
mod returned;
mod written;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, ItemFn, ReturnType, parse_quote};

use self::check::{Check, ungrouped};
use self::returned::Returned;
use self::written::Written;
use crate::syntax::{CorePath, more_options};

const USAGE: &str = "write the hook's call, as in `#[guard(Security::file_open(uid, path))]`";

impl Parse for Check {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        if input.is_empty() {
            return Err(syn::Error::new(Span::call_site(), USAGE));
        }
        let call: Expr = input.parse()?;
        if !is_call(&call) {
            return Err(syn::Error::new_spanned(call, USAGE));
        }
        let mut core = CorePath::default();
        while more_options(input)? {
            if !core.parse_option(input)? {
                return Err(input.error("a guard takes one call: write a `#[guard]` for each"));
            }
        }
        Ok(Self { call, core })
    }
}

fn is_call(expr: &Expr) -> bool {
    match ungrouped(expr) {
        Expr::Await(awaited) => is_call(&awaited.base),
        expr => matches!(expr, Expr::Call(_) | Expr::MethodCall(_)),
    }
}

pub(crate) fn expand(args: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let check: Check = syn::parse2(args)?;
    let mut function: ItemFn = syn::parse2(item).map_err(|error| {
        syn::Error::new(error.span(), "put `#[guard]` on a function that has a body")
    })?;
    if let Err(error) = insert(check, &mut function) {
        // The function stays, or its trait and its callers would each report it missing.
        let error = error.into_compile_error();
        *function.block = parse_quote!({ #error });
    }
    Ok(function.into_token_stream())
}

fn insert(check: Check, function: &mut ItemFn) -> syn::Result<()> {
    let ReturnType::Type(_, output) = function.sig.output.clone() else {
        return Err(syn::Error::new_spanned(
            &function.sig.ident,
            "a guarded function returns the denial: give it a `Result` return type",
        ));
    };

    let written = Written::read(function);
    if function.sig.asyncness.is_some() {
        check.prepend_to(&mut function.block);
    } else if let Some(block) = async_trait::async_block(function) {
        async_trait::insert(check, block);
    } else if let Some(returned) = Returned::by(&output, &written.body) {
        future::insert(check, function, &returned, written)?;
    } else if matches!(ungrouped(&check.call), Expr::Await(_)) {
        return Err(syn::Error::new_spanned(
            &function.sig.ident,
            "this guard is awaited: make the function `async`, \
             or return `impl Future` or `Pin<Box<dyn Future>>`",
        ));
    } else {
        check.prepend_to(&mut function.block);
    }
    Ok(())
}
