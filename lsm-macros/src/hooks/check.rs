//! Refuses hook declarations that would fail open or cannot work.

use syn::{FnArg, ItemTrait, ReturnType, TraitItem, TraitItemFn, Type};

use crate::syntax::{Errors, bare, check_signature, may_be_cfg};

pub(super) fn declaration(declaration: &ItemTrait) -> syn::Result<()> {
    let mut errors = Errors::default();
    if !declaration.generics.params.is_empty() {
        errors.add(
            &declaration.generics,
            "a hook set is booted once, so it cannot be generic: use concrete types or `&dyn Trait`",
        );
    }
    if let Some(token) = &declaration.unsafety {
        errors.add(
            token,
            "a hook trait cannot be `unsafe`: write a plain trait",
        );
    }
    for item in &declaration.items {
        match item {
            TraitItem::Fn(method) => hook(method, &mut errors),
            TraitItem::Macro(call) => errors.add(
                call,
                "`#[hooks]` cannot see hooks that a macro writes: write the methods out, \
                 or have the macro write the whole `#[hooks]` trait",
            ),
            other => errors.add(
                other,
                "a hook trait holds only hooks: move this out of the trait",
            ),
        }
    }
    errors.into_result()
}

fn hook(method: &TraitItemFn, errors: &mut Errors) {
    check_signature(&method.sig, errors);
    let on_parameters = method.sig.inputs.iter().flat_map(|input| match input {
        FnArg::Receiver(receiver) => &receiver.attrs,
        FnArg::Typed(argument) => &argument.attrs,
    });
    let wrapped = method
        .attrs
        .iter()
        .filter(|attr| !attr.path().is_ident("cfg"));
    for attr in on_parameters.chain(wrapped).filter(|attr| may_be_cfg(attr)) {
        errors.add(attr, "write a plain `#[cfg(..)]` on the whole hook");
    }
    if let Some(body) = &method.default {
        errors.add(
            body,
            "a default body would never run, because only modules that implement a hook are \
             called: end the declaration with `;` and move this code to a `#[module]`",
        );
    }
    if let ReturnType::Type(_, output) = &method.sig.output
        && matches!(bare(output), Type::ImplTrait(_))
    {
        errors.add(
            output,
            "a hook returns a concrete type: for a future, write `async fn` and its result",
        );
    }
    // The `Outcome` trait refuses every other type, but with an error for each use.
    if let ReturnType::Type(_, output) = &method.sig.output
        && let Type::Path(path) = bare(output)
        && path.path.is_ident("bool")
    {
        errors.add(
            output,
            "a `bool` does not say which value denies: return `Result<(), E>` to decide, \
             `Option<T>` to answer a query, `Result<Option<T>, E>` for a query that can fail, \
             or nothing to be notified",
        );
    }
}
