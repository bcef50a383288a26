//! One hook's declaration, taken apart.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{
    Attribute, FnArg, Ident, Lifetime, LifetimeParam, Pat, PatIdent, ReceiverKind, ReturnType,
    TraitItemFn, Type, WhereClause, parse_quote,
};

use super::lifetimes;
use super::options::{Args, Seen, take_unlikely};
use crate::syntax::{allow_expected, allowances, blaming};

pub(super) struct Hook<'a> {
    pub(super) args: &'a Args,
    /// As declared, less the attributes that only `#[hooks]` knows.
    pub(super) method: TraitItemFn,
    /// The lints that the hook and its parameters allow, for all that is written for it.
    pub(super) allowed: Vec<Attribute>,
    /// The struct that holds one call's arguments, and is the hook's identity. Errors at its span
    /// point at the hook's name.
    pub(super) call: Ident,
    /// Its place in the trait as written, whatever `#[cfg]` removes.
    pub(super) position: usize,
    pub(super) parameters: Vec<Parameter>,
    /// The lifetime of `&self`, if the user named it.
    pub(super) receiver: Option<Lifetime>,
    /// The user's lifetimes, then one for each that was elided.
    pub(super) lifetimes: Vec<LifetimeParam>,
    pub(super) unlikely: bool,
    pub(super) result_seen: Seen,
}

pub(super) struct Parameter {
    pub(super) name: Ident,
    /// As declared.
    pub(super) ty: Type,
    /// With every lifetime named.
    pub(super) field_type: Type,
    pub(super) seen: Seen,
}

impl<'a> Hook<'a> {
    /// Reads `method`, and leaves it as the trait should have it.
    pub(super) fn take(
        args: &'a Args,
        method: &mut TraitItemFn,
        position: usize,
    ) -> syn::Result<Self> {
        let unlikely = take_unlikely(&mut method.attrs)?;
        if let Some(attr) = unlikely.as_ref().filter(|_| method.sig.asyncness.is_some()) {
            let advice = "an async hook is never patched, so it has no form to choose: remove this";
            return Err(syn::Error::new_spanned(attr, advice));
        }
        let result_seen = Seen::take_from_hook(&mut method.attrs)?;

        let receiver = method.sig.receiver().and_then(|r| match &r.kind {
            ReceiverKind::Reference(_, lifetime, _) => lifetime.clone(),
            _ => None,
        });
        let receiver = receiver.filter(|lifetime| lifetime.ident != "_");
        let mut lifetimes: Vec<_> = method.sig.generics.lifetimes().cloned().collect();
        if receiver.is_none() {
            lifetimes.push(LifetimeParam::new(lifetime(MODULE)));
        }
        let mut fresh = || {
            let fresh = lifetime(&format!("'__elided{}", lifetimes.len()));
            lifetimes.push(LifetimeParam::new(fresh.clone()));
            fresh
        };
        allow_expected(&mut method.attrs);
        let mut allowed = allowances(&method.attrs);
        let mut parameters = Vec::new();
        for input in &mut method.sig.inputs {
            let FnArg::Typed(argument) = input else {
                continue;
            };
            allow_expected(&mut argument.attrs);
            allowed.extend(allowances(&argument.attrs));
            let name = match &*argument.pat {
                // Using the user's own token would be linted as a use of an unused name.
                Pat::Ident(PatIdent { ident, .. }) if ident.to_string().starts_with('_') => {
                    format_ident!("{ident}", span = blaming(ident))
                }
                Pat::Ident(pattern) => pattern.ident.clone(),
                _ => format_ident!("arg{}", parameters.len(), span = Span::mixed_site()),
            };
            *argument.pat = parse_quote!(#name);
            parameters.push(Parameter {
                name,
                ty: (*argument.ty).clone(),
                field_type: lifetimes::named(&argument.ty, &mut fresh),
                seen: Seen::take_from_argument(&mut argument.attrs)?,
            });
        }

        let hook = Self {
            args,
            method: method.clone(),
            allowed,
            call: format_ident!("__LsmCall{position}", span = blaming(&method.sig.ident)),
            position,
            parameters,
            receiver,
            lifetimes,
            unlikely: unlikely.is_some(),
            result_seen,
        };
        hook.add_default_body(method);
        Ok(hook)
    }

    /// Lets a module leave the hook out. Dispatch never calls this body.
    fn add_default_body(&self, method: &mut TraitItemFn) {
        let (core, names) = (&self.args.core, self.names());
        let mut result = quote!(<_ as #core::__private::Outcome>::proceed());
        if method.sig.asyncness.take().is_some() {
            // `Sized` keeps the trait usable as an object for its plain hooks.
            let output = self.declared_output();
            method.sig.output = parse_quote!(-> impl ::core::future::Future<Output = #output> + ::core::marker::Send);
            let bounds = &mut method.sig.generics.make_where_clause().predicates;
            bounds.push(parse_quote!(Self: ::core::marker::Sized));
            result = quote!(async { #result });
        }
        method.semi_token = None;
        method.default = Some(parse_quote!({
            #(let _ = #names;)*
            #result
        }));
    }

    /// The path of `lsm-core`, for code whose errors should point at the hook.
    pub(super) fn core(&self) -> TokenStream {
        self.args.core.at(self.call.span())
    }

    pub(super) fn ident(&self) -> &Ident {
        &self.method.sig.ident
    }

    /// The name without any `r#`.
    pub(super) fn name(&self) -> String {
        self.ident().unraw().to_string()
    }

    pub(super) fn is_async(&self) -> bool {
        self.method.sig.asyncness.is_some()
    }

    pub(super) fn names(&self) -> Vec<&Ident> {
        self.parameters
            .iter()
            .map(|parameter| &parameter.name)
            .collect()
    }

    /// The parameters that inspectors see, each with its place in the call's arguments.
    pub(super) fn described(&self) -> impl Iterator<Item = (&Parameter, syn::Index)> {
        let parameters = self.parameters.iter().zip((0..).map(syn::Index::from));
        parameters
            .filter(|(parameter, _)| matches!(parameter.seen, Seen::Described | Seen::With(_)))
    }

    pub(super) fn where_clause(&self) -> Option<&WhereClause> {
        self.method.sig.generics.where_clause.as_ref()
    }

    /// The lifetime of `&self`, among [`Self::lifetimes`].
    pub(super) fn module_lifetime(&self) -> Lifetime {
        self.receiver.clone().unwrap_or_else(|| lifetime(MODULE))
    }

    fn declared_output(&self) -> Type {
        match &self.method.sig.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        }
    }

    /// The result type. What it borrows from the module lives for `elided`, unless the user named it.
    pub(super) fn output_for(&self, elided: &str) -> Type {
        let borrowed = self.receiver.clone().unwrap_or_else(|| lifetime(elided));
        lifetimes::named(&self.declared_output(), || borrowed.clone())
    }

    /// The result type, in terms of [`Self::lifetimes`].
    pub(super) fn output(&self) -> Type {
        self.output_for(MODULE)
    }

    /// The type of a call, in terms of [`Self::lifetimes`]. It mentions them all, so that a borrow
    /// of the call implies that they outlive it.
    pub(super) fn call_type(&self) -> TokenStream {
        let (call, output) = (&self.call, self.output());
        let fields = self
            .parameters
            .iter()
            .map(|parameter| &parameter.field_type);
        let used = self.lifetimes.iter().map(|param| &param.lifetime);
        quote_spanned!(call.span()=> #call<(#(#fields,)* ::core::marker::PhantomData<(#(&#used (),)*)>,), #output>)
    }
}

const MODULE: &str = "'__module";

fn lifetime(name: &str) -> Lifetime {
    Lifetime::new(name, Span::call_site())
}
