//! Functions that are not `async` and return a future, which then gives the denial.
//!
//! No statement of the body runs before the check. A plain check is made at the call, so the future
//! need not borrow its arguments. An awaited one moves the whole body into a new future.

use proc_macro2::Span;
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Expr, ExprBlock, GenericArgument, Ident, Lifetime, PathArguments, PathSegment, Stmt,
    Type, TypeParamBound, parse_quote,
};

use super::check::{Check, calls, ungrouped};
use crate::syntax::bare;

/// Labels the written body, so that the next guard can go between it and the checks so far.
const BODY: &str = "__lsm_guarded_body";

pub(super) enum Returned<'a> {
    /// `impl Future`.
    Opaque,
    /// `Pin<Box<dyn Future>>`, or an alias of it.
    Boxed(&'a Type),
}

impl<'a> Returned<'a> {
    pub(super) fn by(output: &'a Type, block: &mut Block) -> Option<Self> {
        match bare(output) {
            Type::ImplTrait(opaque) => opaque.bounds.iter().any(is_future).then_some(Self::Opaque),
            _ => {
                (is_boxed_future(output) || ends_in_boxed_future(block) || with_body(block, |_| ()))
                    .then_some(Self::Boxed(output))
            }
        }
    }

    pub(super) fn insert(&self, check: &Check, block: &mut Block) {
        let guard = |body: &mut ExprBlock| *body = self.guarded(check, body);
        if !with_body(block, guard) {
            let label = Lifetime::new(&format!("'{BODY}"), Span::call_site());
            let statements = &block.stmts;
            *block = self
                .guarded(check, &parse_quote!(#label: { #(#statements)* }))
                .block;
        }
    }

    /// Closures keep the meaning of the body's `return`s.
    fn guarded(&self, check: &Check, body: &ExprBlock) -> ExprBlock {
        let core = check.core.at(Span::call_site());
        let private = quote!(#core::__private);
        let (verdict, statement) = (check.verdict(), check.statement());
        let checked = Ident::new("checked", Span::mixed_site());
        match (self, check.awaits()) {
            (Self::Opaque, false) => parse_quote!({
                let #checked = #verdict;
                let #checked = #checked.map(|()| #body);
                async move { #checked?.await }
            }),
            (Self::Opaque, true) => parse_quote!({
                async move {
                    #statement
                    #private::call_once(|| #body).await
                }
            }),
            (Self::Boxed(_), false) => parse_quote!({
                if let ::core::result::Result::Err(#checked) = #verdict {
                    return #private::Box::pin(async move {
                        ::core::result::Result::Err(::core::convert::From::from(#checked))
                    });
                }
                #body
            }),
            (Self::Boxed(output), true) => parse_quote!({
                #private::Box::pin(async move {
                    #statement
                    #private::call_once(|| -> #output { #body }).await
                })
            }),
        }
    }
}

/// Changes the body that an earlier guard labelled. False if there is none.
fn with_body(block: &mut Block, change: impl FnOnce(&mut ExprBlock)) -> bool {
    struct Search<F>(Option<F>);
    impl<F: FnOnce(&mut ExprBlock)> VisitMut for Search<F> {
        fn visit_expr_block_mut(&mut self, block: &mut ExprBlock) {
            let is_body = (block.label.as_ref()).is_some_and(|label| label.name.ident == BODY);
            match self.0.take_if(|_| is_body) {
                Some(change) => change(block),
                None => visit_mut::visit_expr_block_mut(self, block),
            }
        }
    }
    let mut search = Search(Some(change));
    search.visit_block_mut(block);
    search.0.is_none()
}

fn is_boxed_future(output: &Type) -> bool {
    let is_alias = |name: &PathSegment| name.ident == "BoxFuture" || name.ident == "LocalBoxFuture";
    let boxed = argument_of("Pin", output).and_then(|pointer| argument_of("Box", pointer));
    name_of(output).is_some_and(is_alias)
        || matches!(boxed, Some(Type::TraitObject(object)) if object.bounds.iter().any(is_future))
}

/// Shows what an alias such as `Self::Future` stands for.
fn ends_in_boxed_future(block: &Block) -> bool {
    let Some(Stmt::Expr(last, None)) = block.stmts.last() else {
        return false;
    };
    match ungrouped(last) {
        Expr::MethodCall(call) => {
            matches!(*call.receiver, Expr::Async(_))
                && (call.method == "boxed" || call.method == "boxed_local")
        }
        last => calls(last, &["Box", "pin"]),
    }
}

fn is_future(bound: &TypeParamBound) -> bool {
    matches!(bound, TypeParamBound::Trait(bound)
        if bound.path.segments.last().is_some_and(|name| name.ident == "Future"))
}

/// The `T` of `wrapper<T>`.
fn argument_of<'a>(wrapper: &str, ty: &'a Type) -> Option<&'a Type> {
    let name = name_of(ty).filter(|name| name.ident == wrapper)?;
    if let PathArguments::AngleBracketed(arguments) = &name.arguments
        && let Some(GenericArgument::Type(argument)) = arguments.args.first()
    {
        return Some(bare(argument));
    }
    None
}

fn name_of(ty: &Type) -> Option<&PathSegment> {
    match bare(ty) {
        Type::Path(named) => named.path.segments.last(),
        _ => None,
    }
}
