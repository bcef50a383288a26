//! Names the elided lifetimes in a hook's types, so that those can stand outside its signature.

use syn::visit_mut::{self, VisitMut};
use syn::{Lifetime, ParenthesizedGenericArguments, Type, TypeFnPtr, TypeReference};

/// `ty` with each elided lifetime replaced by the next from `name`.
pub(super) fn named(ty: &Type, name: impl FnMut() -> Lifetime) -> Type {
    let mut ty = ty.clone();
    Namer(name).visit_type_mut(&mut ty);
    ty
}

struct Namer<F>(F);

impl<F: FnMut() -> Lifetime> VisitMut for Namer<F> {
    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        reference.lifetime.get_or_insert_with(&mut self.0);
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = self.0();
        }
    }

    // `fn(&T)` and `Fn(&T)` bind their own lifetimes.
    fn visit_type_fn_ptr_mut(&mut self, _: &mut TypeFnPtr) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut ParenthesizedGenericArguments) {
    }
}
