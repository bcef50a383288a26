//! `#[derive(Inspect)]`: says what observers, records and BPF may see of a type.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Data, DataEnum, DeriveInput, Fields, Ident, Member, Type, parse_quote};

use crate::syntax::{CorePath, Errors, attributes};

/// A field of a struct, or an argument of a hook, that is not skipped.
pub(crate) struct Visible<'a> {
    pub(crate) name: String,
    /// What follows `self.`.
    pub(crate) member: TokenStream,
    pub(crate) ty: &'a Type,
}

pub(crate) fn expand(item: TokenStream) -> syn::Result<TokenStream> {
    let mut input: DeriveInput = syn::parse2(item)?;
    let core = core_path(&input.attrs)?;
    let name = input.ident.unraw().to_string();
    let items = match &input.data {
        Data::Struct(data) => {
            let fields = visible_fields(&data.fields)?;
            if input.generics.type_params().next().is_some() {
                // Not on the parameters themselves, which may be only in skipped fields.
                let bounds = &mut input.generics.make_where_clause().predicates;
                for Visible { ty, .. } in &fields {
                    bounds.push(parse_quote!(#ty: #core::Inspect));
                }
            }
            match (&data.fields, &fields[..]) {
                (Fields::Unnamed(all), [only]) if all.unnamed.len() == 1 => {
                    items(&core, shape(&core, only.ty), visit(&core, only))
                }
                _ => struct_items(&core, &name, &fields),
            }
        }
        Data::Enum(data) => enum_items(&core, &name, data)?,
        Data::Union(data) => {
            let message = "a union does not say which field it holds: implement `Inspect` by hand";
            return Err(syn::Error::new_spanned(data.union_token, message));
        }
    };
    let ident = &input.ident;
    let (generics, arguments, where_clause) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #generics #core::Inspect for #ident #arguments #where_clause { #items }
    })
}

fn core_path(attrs: &[Attribute]) -> syn::Result<CorePath> {
    let mut core = CorePath::default();
    for attr in attributes(attrs, &["inspect"]) {
        attr.parse_args_with(|input: syn::parse::ParseStream<'_>| {
            match core.parse_option(input)? {
                true => Ok(()),
                false => Err(input.error(
                    "a type takes only `#[inspect(crate = path)]`: \
                     put `#[inspect(skip)]` on each field or parameter to hide",
                )),
            }
        })?;
    }
    Ok(core)
}

/// Whether `attrs` hold `#[inspect(skip)]`. Anything else in `#[inspect(..)]` is an error, so that
/// a slip of the pen does not show a secret.
fn is_skipped(attrs: &[Attribute]) -> syn::Result<bool> {
    let mut skipped = false;
    for attr in attributes(attrs, &["inspect"]) {
        if !attr.parse_args::<Ident>().is_ok_and(|word| word == "skip") {
            return Err(syn::Error::new_spanned(attr, "write `#[inspect(skip)]`"));
        }
        skipped = true;
    }
    Ok(skipped)
}

fn visible_fields(fields: &Fields) -> syn::Result<Vec<Visible<'_>>> {
    let mut visible = Vec::new();
    for (field, member) in fields.iter().zip(fields.members()) {
        if !is_skipped(&field.attrs)? {
            let name = match &member {
                Member::Named(name) => name.unraw().to_string(),
                Member::Unnamed(position) => position.index.to_string(),
            };
            let (member, ty) = (member.into_token_stream(), &field.ty);
            visible.push(Visible { name, member, ty });
        }
    }
    Ok(visible)
}

/// The items of an `Inspect` impl for a struct called `name`.
pub(crate) fn struct_items(core: &CorePath, name: &str, fields: &[Visible<'_>]) -> TokenStream {
    let described = fields.iter().map(|Visible { name, ty, .. }| {
        let shape = shape(core, ty);
        quote!(#core::inspect::Field::new(#name, #shape))
    });
    let shape = quote!(#core::inspect::Type::Struct { name: #name, fields: &[#(#described),*] });
    let visits = fields.iter().map(|field| visit(core, field));
    items(core, shape, visits.collect())
}

fn enum_items(core: &CorePath, name: &str, data: &DataEnum) -> syn::Result<TokenStream> {
    let mut errors = Errors::default();
    for variant in &data.variants {
        if !matches!(variant.fields, Fields::Unit) {
            errors.add(
                &variant.fields,
                "only an enum without fields can derive `Inspect`: \
                 implement it by hand, or pass the parts as separate arguments",
            );
        }
        for attr in attributes(&variant.attrs, &["inspect"]) {
            errors.add(attr, "a variant cannot be skipped: skip the whole field");
        }
    }
    errors.into_result()?;

    let idents: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let names = idents.iter().map(|ident| ident.unraw().to_string());
    let shape = quote! {
        #core::inspect::Type::Enum {
            name: #name,
            variants: &[#(
                #core::inspect::Variant::new(#names, Self::#idents as ::core::primitive::i128)
            ),*],
        }
    };
    let visitor = visitor();
    // A `match`, because the enum need not be `Copy`.
    let visit = match idents.is_empty() {
        true => quote!(match *self {}),
        false => quote! {
            #core::inspect::Visitor::integer(#visitor, match self {
                #(Self::#idents => Self::#idents as ::core::primitive::u64,)*
            });
        },
    };
    Ok(items(core, shape, visit))
}

fn visitor() -> Ident {
    Ident::new("_visitor", Span::mixed_site())
}

fn shape(core: &CorePath, ty: &Type) -> TokenStream {
    let core = core.at(ty.span());
    quote_spanned!(ty.span()=> <#ty as #core::Inspect>::TYPE)
}

fn visit(core: &CorePath, Visible { member, ty, .. }: &Visible<'_>) -> TokenStream {
    let (core, visitor, this) = (core.at(ty.span()), visitor(), quote!(self));
    quote_spanned!(ty.span()=> <#ty as #core::Inspect>::inspect(&#this.#member, #visitor);)
}

fn items(core: &CorePath, shape: impl ToTokens, visits: TokenStream) -> TokenStream {
    let visitor = visitor();
    quote! {
        const TYPE: #core::inspect::Type = #shape;

        #[inline(always)]
        fn inspect<'__value>(
            &'__value self,
            #visitor: &mut impl #core::inspect::Visitor<'__value>,
        ) {
            #visits
        }
    }
}
