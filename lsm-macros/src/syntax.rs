//! Syntax that the macros share.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, FnArg, GenericParam, Ident, Meta, Path, Signature, Token, Type};

/// Where generated code finds `lsm-core`: `::lsm_core`, or the path after `crate =`.
#[derive(Clone, Default)]
pub(crate) struct CorePath(Option<Path>);

impl CorePath {
    /// Reads `crate = path` if it comes next.
    pub(crate) fn parse_option(&mut self, input: ParseStream<'_>) -> syn::Result<bool> {
        if input.parse::<Option<Token![crate]>>()?.is_none() {
            return Ok(false);
        }
        input.parse::<Token![=]>()?;
        self.0 = Some(input.call(Path::parse_mod_style)?);
        Ok(true)
    }

    /// The path, with its tokens moved to `span` so that errors point at the user's code.
    pub(crate) fn at(&self, span: Span) -> TokenStream {
        match &self.0 {
            Some(path) => path.to_token_stream(),
            None => {
                let name = Ident::new("lsm_core", span);
                quote::quote_spanned!(span=> ::#name)
            }
        }
    }
}

impl ToTokens for CorePath {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.at(Span::call_site()));
    }
}

/// Steps over the comma before another option. False at the end of the arguments.
pub(crate) fn more_options(input: ParseStream<'_>) -> syn::Result<bool> {
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    Ok(!input.is_empty())
}

/// Collects errors, so that one compile reports every misuse in an item.
#[derive(Default)]
pub(crate) struct Errors(Option<syn::Error>);

impl Errors {
    pub(crate) fn add(&mut self, at: impl ToTokens, message: &str) {
        let error = syn::Error::new_spanned(at, message);
        match &mut self.0 {
            Some(errors) => errors.combine(error),
            None => self.0 = Some(error),
        }
    }

    pub(crate) fn into_result(self) -> syn::Result<()> {
        self.0.map_or(Ok(()), Err)
    }
}

/// The attributes among `attrs` that have one of `names`.
pub(crate) fn attributes<'a>(attrs: &'a [Attribute], names: &[&str]) -> Vec<&'a Attribute> {
    let wanted = |attr: &&Attribute| names.iter().any(|name| attr.path().is_ident(name));
    attrs.iter().filter(wanted).collect()
}

/// The paths of the attributes that `attr` can stand for: its own, or those inside a `cfg_attr`.
pub(crate) fn possible_paths(attr: &Meta) -> Vec<Path> {
    if let Meta::List(list) = attr
        && list.path.is_ident("cfg_attr")
    {
        let after_predicate = |input: ParseStream<'_>| {
            while input.parse::<Option<Token![,]>>()?.is_none() {
                input.parse::<TokenTree>()?;
            }
            Punctuated::<Meta, Token![,]>::parse_terminated(input)
        };
        let inner = list.parse_args_with(after_predicate).unwrap_or_default();
        return inner.iter().flat_map(possible_paths).collect();
    }
    vec![attr.path().clone()]
}

/// Whether `attr` can remove what it is on.
pub(crate) fn may_be_cfg(attr: &Attribute) -> bool {
    possible_paths(&attr.meta)
        .iter()
        .any(|path| path.is_ident("cfg"))
}

/// Looks through parentheses, and the invisible groups that `macro_rules!` leaves around a type.
pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

/// The rules that a hook's declaration and its implementations both follow.
pub(crate) fn check_signature(sig: &Signature, errors: &mut Errors) {
    if sig.constness.is_some() || sig.unsafety.is_some() || sig.abi.is_some() {
        let (constness, unsafety, abi) = (&sig.constness, &sig.unsafety, &sig.abi);
        errors.add(
            quote::quote!(#constness #unsafety #abi),
            "a hook cannot be `const`, `unsafe` or `extern`: write a plain `fn`",
        );
    }
    const NOT_GENERIC: &str = "a hook has one set of call slots, so it cannot be generic: \
                               take a concrete type or `&dyn Trait`";
    for param in &sig.generics.params {
        if !matches!(param, GenericParam::Lifetime(_)) {
            errors.add(param, NOT_GENERIC);
        }
    }
    for input in &sig.inputs {
        if let FnArg::Typed(argument) = input
            && has_impl_trait(&argument.ty)
        {
            errors.add(&argument.ty, NOT_GENERIC);
        }
    }
    match sig.receiver() {
        Some(receiver) if receiver.reference.is_some() && receiver.mutability.is_none() => {}
        Some(receiver) => errors.add(
            receiver,
            "many threads call a hook at once, so it takes `&self`: \
             keep state that changes in an atomic or a `Mutex`",
        ),
        None => errors.add(
            &sig.ident,
            "a hook is a method: write `&self` as its first parameter",
        ),
    }
}

fn has_impl_trait(ty: &Type) -> bool {
    struct Finder(bool);
    impl syn::visit::Visit<'_> for Finder {
        fn visit_type_impl_trait(&mut self, _: &syn::TypeImplTrait) {
            self.0 = true;
        }
    }
    let mut finder = Finder(false);
    syn::visit::Visit::visit_type(&mut finder, ty);
    finder.0
}

/// A span for generated code whose errors should point at `cause`. Names resolve as without it.
pub(crate) fn blaming(cause: &impl Spanned) -> Span {
    Span::call_site().located_at(cause.span())
}
