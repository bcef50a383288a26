//! Methods that `#[async_trait]` has already rewritten, since the `impl`'s attribute expands first:
//!
//! ```text
//! fn method<'async_trait>(..) -> Pin<Box<dyn Future>> {
//!     Box::pin(async move { let __self = self; let (a, b) = __arg1; let __ret: T = { .. }; __ret })
//! }
//! ```

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Block, Expr, ItemFn, Pat, Stmt};

use super::check::Check;

pub(super) fn async_block(function: &mut ItemFn) -> Option<&mut Block> {
    let mut lifetimes = function.sig.generics.lifetimes();
    if lifetimes.any(|parameter| parameter.lifetime.ident == "async_trait")
        && let [Stmt::Expr(Expr::Call(pinned), None)] = &mut function.block.stmts[..]
        && let Some(Expr::Async(future)) = pinned.args.first_mut()
    {
        return Some(&mut future.block);
    }
    None
}

/// Puts the check where the parameters' patterns are bound or, in any other layout, first of all.
pub(super) fn insert(mut check: Check, block: &mut Block) {
    let receiver = block
        .stmts
        .iter()
        .find_map(|s| binding(s, "__self"))
        .cloned();
    let result = block
        .stmts
        .iter_mut()
        .find(|s| binding(s, "__ret").is_some());
    if let Some(Stmt::Local(result)) = result
        && let Some(Expr::Block(body)) = result.init.as_mut().map(|init| &mut *init.expr)
    {
        if let Some(receiver) = receiver {
            check.call = Expr::Verbatim(rename_self(check.call.to_token_stream(), &receiver));
        }
        check.prepend_to(&mut body.block);
    } else {
        check.prepend_to(block);
    }
}

/// The variable, if the statement is a `let` of this name.
fn binding<'a>(statement: &'a Stmt, name: &str) -> Option<&'a Ident> {
    let Stmt::Local(local) = statement else {
        return None;
    };
    let pattern = match &local.pat {
        Pat::Type(typed) => &typed.pat,
        pattern => pattern,
    };
    match pattern {
        Pat::Ident(variable) if variable.ident == name => Some(&variable.ident),
        _ => None,
    }
}

/// As tokens, to reach into macros' arguments. A `self::` path is left alone.
fn rename_self(tokens: TokenStream, receiver: &Ident) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let renamed = tokens.iter().enumerate().map(|(index, token)| {
        let starts_path =
            matches!(tokens.get(index + 1), Some(TokenTree::Punct(next)) if next.as_char() == ':');
        match token {
            TokenTree::Ident(name) if name == "self" && !starts_path => {
                let span = receiver.span().located_at(name.span());
                Ident::new(&receiver.to_string(), span).into()
            }
            TokenTree::Group(group) => {
                let mut renamed =
                    Group::new(group.delimiter(), rename_self(group.stream(), receiver));
                renamed.set_span(group.span());
                renamed.into()
            }
            token => token.clone(),
        }
    });
    renamed.collect::<Vec<TokenTree>>().into_iter().collect()
}
