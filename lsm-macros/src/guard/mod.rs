//! `#[guard]`: calls a deciding hook before a function's body.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Expr, ItemFn, ReturnType, Stmt, parse_quote, parse_quote_spanned};

use crate::syntax::{CorePath, more_options};

const USAGE: &str = "write the hook's call, as in `#[guard(Security::file_open(uid, path))]`";

struct Args {
    call: Expr,
    core: CorePath,
}

impl Parse for Args {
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
    match expr {
        Expr::Group(group) => is_call(&group.expr),
        _ => matches!(expr, Expr::Call(_) | Expr::MethodCall(_)),
    }
}

pub(crate) fn expand(args: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let Args { call, core } = syn::parse2(args)?;
    let mut function: ItemFn = syn::parse2(item).map_err(|error| {
        syn::Error::new(error.span(), "put `#[guard]` on a function that has a body")
    })?;
    if matches!(function.sig.output, ReturnType::Default) {
        return Err(syn::Error::new_spanned(
            &function.sig.ident,
            "a guarded function returns the denial: give it a `Result` return type",
        ));
    }

    let span = call.span();
    let core = core.at(span);
    let check: Stmt = parse_quote_spanned!(span=> #core::__private::Decision::decision(#call)?;);

    // Attributes expand from the top, so going behind earlier checks keeps the written order.
    let statements = &mut function.block.stmts;
    let earlier = statements.iter().take_while(|s| is_check(s)).count();
    if earlier == 0 {
        // In a block of its own, the body's items cannot shadow a name in the guard.
        let body = std::mem::take(statements);
        statements.push(Stmt::Expr(parse_quote!({ #(#body)* }), None));
    }
    statements.insert(earlier, check);
    Ok(function.into_token_stream())
}

fn is_check(statement: &Stmt) -> bool {
    if let Stmt::Expr(Expr::Try(tried), _) = statement
        && let Expr::Call(call) = &*tried.expr
        && let Expr::Path(callee) = &*call.func
    {
        let names = callee.path.segments.iter().rev().take(3);
        return names
            .map(|segment| &segment.ident)
            .eq(["decision", "Decision", "__private"].iter());
    }
    false
}
