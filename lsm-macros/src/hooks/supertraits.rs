//! Has the compiler refuse a hook trait as a supertrait, since a macro cannot tell what a name is.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{ItemTrait, TypeParamBound, WherePredicate};

use crate::syntax::{CorePath, blaming};

/// One check for each bound that the user wrote, after the colon or in the `where` clause.
pub(super) fn checks(declaration: &ItemTrait, core: &CorePath) -> TokenStream {
    let supertraits = declaration.supertraits.iter();
    let mut bounds: Vec<_> = supertraits.map(|bound| (quote!(Self), bound)).collect();
    let where_clause = declaration.generics.where_clause.iter();
    for predicate in where_clause.flat_map(|clause| &clause.predicates) {
        if let WherePredicate::Type(predicate) = predicate {
            let (binder, ty) = (&predicate.lifetimes, &predicate.bounded_ty);
            bounds.extend((predicate.bounds.iter()).map(|bound| (quote!(#binder #ty), bound)));
        }
    }
    bounds.retain(|(_, bound)| matches!(bound, TypeParamBound::Trait(_)));
    let checks = bounds.iter().map(|(bounded, bound)| {
        let span = blaming(bound);
        let core = core.at(span);
        quote_spanned! {span=>
            const _: () = {
                use #core::__private::Ordinary as _;

                trait __LsmBound: ::core::marker::Sized where #bounded: #bound {
                    fn __lsm_check() {
                        #core::__private::refuse_hooks(Self::__lsm_kind);
                    }
                }
            };
        }
    });
    checks.collect()
}
