//! Syntax that the macros share.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Attribute, FnArg, GenericParam, Ident, Meta, MetaList, Path, ReceiverKind, Safety, Signature,
    Token, Type, parse_quote,
};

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

/// The condition of a `cfg_attr`, and the attributes that it stands for.
fn conditional(attr: &Meta) -> Option<(TokenStream, Punctuated<Meta, Token![,]>)> {
    let list = attr.require_list().ok()?;
    let parts = |input: ParseStream<'_>| {
        let mut condition = TokenStream::new();
        while input.parse::<Option<Token![,]>>()?.is_none() {
            condition.extend([input.parse::<TokenTree>()?]);
        }
        Ok((condition, Punctuated::parse_terminated(input)?))
    };
    (list.path.is_ident("cfg_attr")).then(|| list.parse_args_with(parts).ok())?
}

/// The paths of the attributes that `attr` can stand for: its own, or those inside a `cfg_attr`.
pub(crate) fn possible_paths(attr: &Meta) -> Vec<Path> {
    match conditional(attr) {
        Some((_, inner)) => inner.iter().flat_map(possible_paths).collect(),
        None => vec![attr.path().clone()],
    }
}

/// Whether one of `attrs` is called `name`, or may stand for one that is.
pub(crate) fn may_have(attrs: &[Attribute], name: &str) -> bool {
    let mut paths = attrs.iter().flat_map(|attr| possible_paths(&attr.meta));
    paths.any(|path| path.is_ident(name))
}

/// An `#[allow]` for each lint that `attrs` allow or expect, for code that repeats what they are on.
pub(crate) fn allowances(attrs: &[Attribute]) -> Vec<Attribute> {
    fn allowance(attr: &Meta) -> Option<TokenStream> {
        if let Some((condition, inner)) = conditional(attr) {
            let inner: Vec<_> = inner.iter().filter_map(allowance).collect();
            return (!inner.is_empty()).then(|| quote!(cfg_attr(#condition, #(#inner),*)));
        }
        let MetaList { path, tokens, .. } = attr.require_list().ok()?;
        (path.is_ident("allow") || path.is_ident("expect")).then(|| quote!(allow(#tokens)))
    }
    let allowed = attrs.iter().filter_map(|attr| allowance(&attr.meta));
    allowed.map(|allowed| parse_quote!(#[#allowed])).collect()
}

/// Turns each `#[expect]` into an `#[allow]`, for code that a macro changes so that its lint may not fire.
pub(crate) fn allow_expected(attrs: &mut [Attribute]) {
    fn relax(attr: &mut Meta) {
        if let Some((condition, mut inner)) = conditional(attr) {
            inner.iter_mut().for_each(relax);
            *attr = parse_quote!(cfg_attr(#condition, #inner));
        } else if let Meta::List(list) = attr
            && list.path.is_ident("expect")
        {
            list.path = parse_quote!(allow);
        }
    }
    for attr in attrs {
        if may_have(std::slice::from_ref(attr), "expect") {
            // The brackets are the macro's, so that no lint asks for `#[expect]` back.
            (attr.pound_token, attr.bracket_token) = Default::default();
            relax(&mut attr.meta);
        }
    }
}

/// Whether `attr` can remove what it is on.
pub(crate) fn may_be_cfg(attr: &Attribute) -> bool {
    may_have(std::slice::from_ref(attr), "cfg")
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
    if sig.constness.is_some() || !matches!(sig.safety, Safety::Default) || sig.abi.is_some() {
        let (constness, safety, abi) = (&sig.constness, &sig.safety, &sig.abi);
        errors.add(
            quote!(#constness #safety #abi),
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
        Some(receiver) if matches!(receiver.kind, ReceiverKind::Reference(_, _, None)) => {}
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
