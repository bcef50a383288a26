//! Tells from how a function is written whether it returns a future.

use syn::{
    Block, Expr, GenericArgument, PathArguments, PathSegment, Stmt, Type, TypeParamBound,
    TypeTraitObject,
};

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

    /// Whether the type shows that the future cannot keep a borrow whose lifetime has no name. Most
    /// aliases do not show it, since they may hide a lifetime.
    pub(super) fn borrows_nothing(&self) -> bool {
        let Self::Boxed(output) = self else {
            return false;
        };
        if let Some(object) = boxed_object(output) {
            return object.bounds.iter().all(|bound| match bound {
                TypeParamBound::Lifetime(lifetime) => lifetime.ident == "static",
                _ => true,
            });
        }
        let Type::Path(named) = bare(output) else {
            return false;
        };
        let names = &named.path.segments;
        match name_of(output).map(|name| &name.arguments) {
            Some(PathArguments::None) => names.len() == 2 && names[0].ident == "Self",
            Some(PathArguments::AngleBracketed(arguments)) => {
                is_boxed_future(output)
                    && matches!(arguments.args.first(),
                        Some(GenericArgument::Lifetime(lifetime)) if lifetime.ident == "static")
            }
            _ => false,
        }
    }
}

fn is_boxed_future(output: &Type) -> bool {
    let is_alias = |name: &PathSegment| name.ident == "BoxFuture" || name.ident == "LocalBoxFuture";
    name_of(output).is_some_and(is_alias)
        || boxed_object(output).is_some_and(|object| object.bounds.iter().any(is_future))
}

/// The `dyn ..` of `Pin<Box<dyn ..>>`.
fn boxed_object(output: &Type) -> Option<&TypeTraitObject> {
    match argument_of("Box", argument_of("Pin", output)?)? {
        Type::TraitObject(object) => Some(object),
        _ => None,
    }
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
