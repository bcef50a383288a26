//! Finds and renames the lifetimes in a hook's types, so that those can stand outside its signature.

use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Lifetime, LifetimeParam, ParenthesizedGenericArguments, PathArguments,
    PathSegment, Type, TypeBareFn, TypeReference,
};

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
    fn visit_type_bare_fn_mut(&mut self, _: &mut TypeBareFn) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut ParenthesizedGenericArguments) {
    }
}

/// `ty` with `one` in place of each of `lifetimes`, so that any bounds between them hold.
pub(super) fn unified(ty: &Type, lifetimes: &[LifetimeParam], one: &Lifetime) -> Type {
    struct Unifier<'a>(&'a [LifetimeParam], &'a Lifetime);
    impl VisitMut for Unifier<'_> {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            if self.0.iter().any(|param| param.lifetime == *lifetime) {
                lifetime.clone_from(self.1);
            }
        }
    }
    let mut ty = ty.clone();
    Unifier(lifetimes, one).visit_type_mut(&mut ty);
    ty
}

/// Whether `ty` may be other than `'static`.
pub(super) fn may_hold(ty: &Type) -> bool {
    struct Finder(bool);
    impl Visit<'_> for Finder {
        fn visit_lifetime(&mut self, lifetime: &Lifetime) {
            self.0 |= lifetime.ident != "static";
        }
        fn visit_macro(&mut self, _: &syn::Macro) {
            self.0 = true;
        }
    }
    let mut finder = Finder(false);
    finder.visit_type(ty);
    finder.0
}

/// Whether `ty` gives a type that is not `std`'s a borrow in a type argument, as `Key<&str>` does, or
/// several lifetimes, as `Pair<'_, '_>` does.
pub(super) fn lends_to_unknown_type(ty: &Type) -> bool {
    const KNOWN: &[&str] = &[
        "Arc", "BTreeMap", "BTreeSet", "Box", "Cell", "Cow", "HashMap", "HashSet", "Mutex",
        "Option", "Pin", "Rc", "RefCell", "Result", "RwLock", "Vec", "VecDeque",
    ];
    struct Finder(bool);
    impl Visit<'_> for Finder {
        fn visit_path_segment(&mut self, segment: &PathSegment) {
            if let PathArguments::AngleBracketed(inside) = &segment.arguments
                && !KNOWN.iter().any(|name| segment.ident == name)
            {
                let borrows = |argument: &GenericArgument| matches!(argument, GenericArgument::Type(ty) if may_hold(ty));
                let is_free = |argument: &&GenericArgument| matches!(argument, GenericArgument::Lifetime(lifetime) if lifetime.ident != "static");
                self.0 |= inside.args.iter().any(borrows);
                self.0 |= inside.args.iter().filter(is_free).count() > 1;
            }
            visit::visit_path_segment(self, segment);
        }
    }
    let mut finder = Finder(false);
    finder.visit_type(ty);
    finder.0
}
