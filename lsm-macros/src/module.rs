//! `#[module]`: records a module's name, its place in the order and the hooks it implements.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Ident, ImplItem, ItemImpl, LitStr, Path, Token, parse_quote};

use crate::syntax::{
    CorePath, Errors, allowances, attributes, check_signature, may_have, more_options,
    possible_paths,
};

const USAGE: &str = "name the module, as in `#[module(name = \"secrets\")]`";

#[derive(Default)]
struct Args<Name = LitStr> {
    name: Name,
    first: Option<Ident>,
    last: Option<Ident>,
    exclusive: Option<Ident>,
    register: Option<Ident>,
    per_set: bool,
    core: CorePath,
}

impl Parse for Args {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (mut first, mut last, mut exclusive, mut register) = (None, None, None, None);
        let (mut name, mut per_set) = (None, false);
        let mut core = CorePath::default();
        let mut more = !input.is_empty();
        while more {
            if !core.parse_option(input)? {
                let option: Ident = input
                    .parse()
                    .map_err(|error| syn::Error::new(error.span(), USAGE))?;
                let span = option.span();
                let repeated = match option.to_string().as_str() {
                    "name" => {
                        input.parse::<Token![=]>()?;
                        name.replace(input.parse()?).is_some()
                    }
                    "first" => first.replace(option).is_some(),
                    "last" => last.replace(option).is_some(),
                    "exclusive" => exclusive.replace(option).is_some(),
                    "register" => register.replace(option).is_some(),
                    "per_set" => std::mem::replace(&mut per_set, true),
                    _ => {
                        return Err(syn::Error::new(
                            span,
                            "unknown option: write `name = \"..\"`, `first`, `last`, \
                             `exclusive`, `register`, `per_set` or `crate = path`",
                        ));
                    }
                };
                if repeated {
                    return Err(syn::Error::new(span, "give this option only once"));
                }
            }
            more = more_options(input)?;
        }
        Ok(Self {
            name: name.ok_or_else(|| syn::Error::new(Span::call_site(), USAGE))?,
            first,
            last,
            exclusive,
            register,
            per_set,
            core,
        })
    }
}

pub(crate) fn expand(args: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    const PLACE: &str = "put `#[module]` on an impl of a hook trait: `impl Hooks for MyModule`";
    let args: Args = syn::parse2(args)?;
    let mut block: ItemImpl =
        syn::parse2(item).map_err(|error| syn::Error::new(error.span(), PLACE))?;
    let (None, Some((hooks_trait, _))) = (block.modifiers.polarity, block.trait_.clone()) else {
        return Err(syn::Error::new_spanned(&block.self_ty, PLACE));
    };
    check(&args, &block)?;
    Ok(finish(&args, &mut block, &hooks_trait, &TokenStream::new()))
}

/// The module for an impl that another macro wrote. `name` is an expression, and `items` are added
/// to the impl of `Describe`.
pub(crate) fn generated(
    core: &CorePath,
    name: TokenStream,
    items: TokenStream,
    block: &mut ItemImpl,
    hooks_trait: &Ident,
) -> TokenStream {
    let args = Args {
        name,
        // An inspector's type usually names its set.
        per_set: true,
        core: core.clone(),
        ..Args::default()
    };
    finish(&args, block, &hooks_trait.clone().into(), &items)
}

fn finish(
    args: &Args<impl ToTokens>,
    block: &mut ItemImpl,
    hooks_trait: &Path,
    items: &TokenStream,
) -> TokenStream {
    if !block.generics.params.is_empty() {
        let shareable = parse_quote!(Self: ::core::marker::Send + ::core::marker::Sync + 'static);
        block
            .generics
            .make_where_clause()
            .predicates
            .push(shareable);
    }
    for item in &mut block.items {
        // Without this, the slot would reach another crate's method through the GOT.
        if let ImplItem::Fn(method) = item
            && !may_have(&method.attrs, "inline")
        {
            method.attrs.insert(0, parse_quote!(#[inline]));
        }
    }
    let description = describe(args, block, hooks_trait, items);
    quote!(#block #description)
}

fn check(args: &Args, block: &ItemImpl) -> syn::Result<()> {
    let mut errors = Errors::default();
    let name = args.name.value();
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '-';
    if name.is_empty() || name == "none" || !name.chars().all(allowed) {
        errors.add(
            &args.name,
            "a list could not name this module: write the name with `a-z`, `0-9`, `_` and `-`, \
             and not as `none`",
        );
    }
    if let (Some(_), Some(last)) = (&args.first, &args.last) {
        errors.add(last, "write `first` or `last`, not both");
    }
    if let Some(register) = &args.register {
        if args.first.is_some() || args.last.is_some() {
            errors.add(
                register,
                "a linker can drop a registered module, so one that must always run cannot be \
                 registered: remove `register` and pass the module to `.module(..)`",
            );
        }
        if !block.generics.params.is_empty() {
            errors.add(
                register,
                "a generic module cannot be registered: remove `register` and pass the module \
                 to `.module(..)`",
            );
        }
    }
    for attr in &block.attrs {
        if !possible_paths(&attr.meta).iter().all(is_inert) {
            errors.add(
                attr,
                "this attribute could add hooks that `#[module]` does not see, which would never \
                 run: put it above `#[module]`",
            );
        }
    }
    for item in &block.items {
        match item {
            ImplItem::Fn(method) => check_signature(&method.sig, &mut errors),
            ImplItem::Macro(call) => errors.add(
                call,
                "`#[module]` cannot see hooks that a macro writes, so they would never run: \
                 write the methods out, or have the macro write the whole `#[module]` impl",
            ),
            other => errors.add(
                other,
                "a `#[module]` impl holds only hooks: move this to an inherent `impl`",
            ),
        }
    }
    errors.into_result()
}

/// Whether the attribute is one of the compiler's or a tool's, which change no code.
fn is_inert(attribute: &Path) -> bool {
    const INERT: &[&str] = &[
        "allow",
        "automatically_derived",
        "cfg",
        "clippy",
        "coverage",
        "deny",
        "diagnostic",
        "doc",
        "expect",
        "forbid",
        "rustfmt",
        "warn",
    ];
    let first = attribute.segments.first();
    first.is_some_and(|first| INERT.iter().any(|name| first.ident == name))
}

fn describe(
    args: &Args<impl ToTokens>,
    block: &ItemImpl,
    hooks_trait: &Path,
    items: &TokenStream,
) -> TokenStream {
    let Args {
        name,
        per_set,
        core,
        ..
    } = args;
    let private = quote!(#core::__private);
    let set = quote!(<dyn #hooks_trait as #private::HookTrait>::Set);
    let module = &block.self_ty;
    let (generics, _, where_clause) = block.generics.split_for_impl();
    let exclusive = args.exclusive.is_some();
    let placement = match (&args.first, &args.last) {
        (Some(_), _) => quote!(First),
        (_, Some(_)) => quote!(Last),
        _ => quote!(Listed),
    };
    let hooks = block.items.iter().filter_map(|item| {
        let ImplItem::Fn(method) = item else {
            return None;
        };
        let cfgs = attributes(&method.attrs, &["cfg"]);
        let hook = &method.sig.ident;
        Some(quote!(#(#cfgs)* <#set as #private::Declared>::CALLS.#hook::<Self>(),))
    });
    let span = module.span();
    let core_at_type = core.at(span);
    let shareable = quote_spanned!(span=> #core_at_type::__private::assert_shareable::<#module>(););
    let registration = match args.register {
        Some(_) => Some(quote!(#private::register!(of, #set, #module);)),
        None => (block.generics.params.is_empty())
            .then(|| quote!(#private::register!(note, dyn #hooks_trait, #module);)),
    };
    let (cfgs, allowed) = (attributes(&block.attrs, &["cfg"]), allowances(&block.attrs));

    quote! {
        #(#cfgs)*
        #(#allowed)*
        const _: () = {
            #[automatically_derived]
            impl #generics #private::Describe<dyn #hooks_trait> for #module #where_clause {
                const IMPLEMENTATIONS: &'static [#private::Implementation<#set, Self>] = &[#(#hooks)*];

                fn declaration() -> #private::Declaration {
                    #shareable
                    #private::Declaration {
                        name: #name,
                        placement: #private::Placement::#placement,
                        exclusive: #exclusive,
                        per_set: #per_set,
                    }
                }

                #[inline(always)]
                fn as_hooks(&self) -> &(dyn #hooks_trait + 'static) {
                    self
                }

                fn as_awaited(&self) -> &<#set as #private::Declared>::Awaited {
                    self
                }

                #items
            }
            #registration
        };
    }
}
