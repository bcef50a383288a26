//! Hands a function's parameters to the closure that runs its body, which then drops them as the
//! function would. Left to itself it would take only those that it uses, and the rest, such as a
//! lock's guard, would be dropped out of turn, or before a body that waits for a check.
//!
//! Each pattern is bound where it is first needed. Until then its value travels whole.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{
    FnArg, Ident, Pat, PatIdent, PatType, Receiver, ReceiverKind, Signature, Type, parse_quote,
};

use super::check::Check;
use super::returned::argument_of;
use crate::syntax::{allow_expected, allowances, attributes, bare, blaming};

/// The statements that pass the parameters on.
#[derive(Default)]
pub(super) struct Handover {
    pub(super) before_later_checks: TokenStream,
    pub(super) before_body: TokenStream,
}

impl Handover {
    /// The checks `now` are made at the call, and those `later` in the future. No parameter may be
    /// [taken apart](taken_apart) by the former.
    pub(super) fn new(signature: &mut Signature, now: &[Check], later: &[Check]) -> Self {
        let mut handover = Self::default();
        for (position, input) in signature.inputs.iter_mut().enumerate() {
            match input {
                FnArg::Receiver(receiver) if receiver_may_need_drop(receiver) => {
                    // It cannot be bound again, but a closure drops what it captured last of all.
                    let this = receiver.self_token;
                    handover.before_body.extend(quote!(let _ = &#this;));
                }
                FnArg::Typed(parameter) if may_need_drop(&parameter.ty) => {
                    handover.add(parameter, position, now, later);
                }
                _ => {}
            }
        }
        handover
    }

    fn add(&mut self, parameter: &mut PatType, position: usize, now: &[Check], later: &[Check]) {
        allow_expected(&mut parameter.attrs);
        let (cfgs, allowed) = (
            attributes(&parameter.attrs, &["cfg"]),
            allowances(&parameter.attrs),
        );
        let attrs = quote!(#(#cfgs)* #(#allowed)*);
        let attributed = |statements: Vec<TokenStream>| quote!(#(#attrs #statements)*);

        let bindings = bindings(&parameter.pat);
        let again = attributed(bindings.iter().flat_map(bind_again).collect());
        if used_by(now, &bindings) {
            self.before_body.extend(again);
        } else if used_by(later, &bindings) {
            self.before_later_checks
                .extend(attributed(bind_later(parameter, position)));
            self.before_body.extend(again);
        } else {
            self.before_body
                .extend(attributed(bind_later(parameter, position)));
        }
    }
}

/// A pattern that is bound for these checks. What it leaves behind has no name to be handed over by.
pub(super) fn taken_apart<'a>(signature: &'a Signature, checks: &[Check]) -> Option<&'a Pat> {
    let mut owned = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(parameter) if may_need_drop(&parameter.ty) => Some(&*parameter.pat),
        _ => None,
    });
    owned.find(|pattern| plain_name(pattern).is_none() && used_by(checks, &bindings(pattern)))
}

fn used_by(checks: &[Check], bindings: &[PatIdent]) -> bool {
    let calls = checks.iter().map(|check| &check.call);
    let calls = quote!(#(#calls)*);
    (bindings.iter()).any(|binding| mentions(calls.clone(), &binding.ident))
}

/// Moves the pattern out of the signature. Lints then find it as it was written.
fn bind_later(parameter: &mut PatType, position: usize) -> Vec<TokenStream> {
    let pattern = (*parameter.pat).clone();
    if let Some(ident) = plain_name(&pattern) {
        let mut name = ident.clone();
        name.set_span(blaming(ident));
        *parameter.pat = parse_quote!(#name);
        // Without the call, Clippy would say that `let _permit = ..` has no effect.
        return vec![quote!(let #pattern = ::core::convert::identity(#name);)];
    }
    let whole = format_ident!("arg{position}", span = Span::mixed_site());
    *parameter.pat = parse_quote!(#whole);
    // The first keeps whatever the pattern leaves behind.
    vec![
        quote!(let mut #whole = #whole;),
        quote!(let #pattern = #whole;),
    ]
}

/// Moves a variable that a check has seen. Either binding may be the only one that is used.
fn bind_again(binding: &PatIdent) -> [TokenStream; 3] {
    let mutability = binding.mutability.filter(|_| binding.by_ref.is_none());
    let ident = &binding.ident;
    let used = quote!(let _ = &#mutability #ident;);
    let moved = quote!(let #mutability #ident = ::core::convert::identity(#ident););
    [used.clone(), moved, used]
}

fn plain_name(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => Some(&name.ident),
        _ => None,
    }
}

/// A future that held a borrow which nothing uses could not outlive it.
fn may_need_drop(ty: &Type) -> bool {
    match argument_of("Option", ty).or_else(|| argument_of("Pin", ty)) {
        Some(inner) => may_need_drop(inner),
        None => !matches!(bare(ty), Type::Reference(_) | Type::Ptr(_)),
    }
}

fn receiver_may_need_drop(receiver: &Receiver) -> bool {
    match &receiver.kind {
        ReceiverKind::Reference(..) => false,
        ReceiverKind::Typed(_, ty) => may_need_drop(ty),
        _ => true,
    }
}

fn bindings(pattern: &Pat) -> Vec<PatIdent> {
    struct Finder(Vec<PatIdent>);
    impl Visit<'_> for Finder {
        fn visit_pat_ident(&mut self, binding: &PatIdent) {
            self.0.push(binding.clone());
            visit::visit_pat_ident(self, binding);
        }
    }
    let mut finder = Finder(Vec::new());
    finder.visit_pat(pattern);
    finder.0
}

fn mentions(code: TokenStream, name: &Ident) -> bool {
    code.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident.unraw() == name.unraw(),
        TokenTree::Group(group) => mentions(group.stream(), name),
        // A format string can name a variable.
        TokenTree::Literal(text) => text.to_string().contains(&format!("{{{}", name.unraw())),
        TokenTree::Punct(_) => false,
    })
}
