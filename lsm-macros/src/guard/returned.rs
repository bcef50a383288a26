//! Tells from how a function is written whether it returns a future.

use syn::{Block, Expr, GenericArgument, PathArguments, PathSegment, Stmt, Type, TypeParamBound};

use super::check::{calls, ungrouped};
use crate::syntax::bare;

pub(super) enum Returned<'a> {
    /// `impl Future`.
    Opaque,
    /// `Pin<Box<dyn Future>>`, or an alias of it.
    Boxed(&'a Type),
}

impl<'a> Returned<'a> {
    pub(super) fn by(output: &'a Type, body: &Block) -> Option<Self> {
        match bare(output) {
            Type::ImplTrait(opaque) => opaque.bounds.iter().any(is_future).then_some(Self::Opaque),
            _ => (is_boxed_future(output) || ends_in_boxed_future(body))
                .then_some(Self::Boxed(output)),
        }
    }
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
pub(super) fn argument_of<'a>(wrapper: &str, ty: &'a Type) -> Option<&'a Type> {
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
