//! `#[derive(Inspect)]`: says what observers, records and BPF may see of a type.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{
    Attribute, Data, DataEnum, DeriveInput, ExprPath, Fields, GenericArgument, Generics, Ident,
    Member, PathArguments, Token, Type, parse_quote,
};

use crate::syntax::{CorePath, Errors, attributes, bare, blaming};

/// A field, or an argument of a hook, that is not skipped.
pub(crate) struct Visible<'a> {
    pub(crate) name: String,
    /// What follows `self.`.
    pub(crate) member: TokenStream,
    pub(crate) ty: &'a Type,
    /// The function whose result is seen in its place.
    pub(crate) with: Option<ExprPath>,
}

pub(crate) fn expand(item: TokenStream) -> syn::Result<TokenStream> {
    let mut input: DeriveInput = syn::parse2(item)?;
    let core = core_path(&input.attrs)?;
    let name = input.ident.unraw().to_string();
    let (items, fields) = match &input.data {
        Data::Struct(data) => {
            let fields = visible_fields(&data.fields)?;
            let items = match (&data.fields, &fields[..]) {
                (Fields::Unnamed(all), [only]) if all.unnamed.len() == 1 => {
                    items(&core, only.shape(&core), only.visit_in_self(&core))
                }
                _ => struct_items(&core, &name, &fields),
            };
            (items, fields)
        }
        Data::Enum(data) => {
            let cases = visible_cases(data)?;
            let items = match data
                .variants
                .iter()
                .all(|v| matches!(v.fields, Fields::Unit))
            {
                true => enum_items(&core, &name, data),
                false => tagged_items(&core, &name, &cases),
            };
            (items, cases.into_iter().flat_map(|case| case.1).collect())
        }
        Data::Union(data) => {
            let message = "a union does not say which field it holds: implement `Inspect` by hand";
            return Err(syn::Error::new_spanned(data.union_token, message));
        }
    };
    let mut errors = Errors::default();
    for Visible { ty, .. } in fields.iter().filter(|field| field.with.is_none()) {
        if holds(ty, &input.ident) {
            errors.add(
                ty,
                "a type that holds itself has no fixed shape: put `#[inspect(skip)]` or \
                 `#[inspect(with = function)]` on this field",
            );
        }
        if let Some(ty) = needing_bound(ty, &input.generics) {
            let bounds = &mut input.generics.make_where_clause().predicates;
            bounds.push(parse_quote!(#ty: #core::Inspect));
        }
    }
    errors.into_result()?;
    let ident = &input.ident;
    let (generics, arguments, where_clause) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #generics #core::Inspect for #ident #arguments #where_clause { #items }
    })
}

/// What must be declared `Inspect` for a field of type `ty`. It is not the parameters themselves,
/// which may be only in skipped fields. It is no more than is needed, since the compiler cannot choose
/// between bounds that differ only in a lifetime, as those on `&'a str` and `&'static str` would.
fn needing_bound<'t>(ty: &'t Type, generics: &Generics) -> Option<&'t Type> {
    struct Finder<'g>(&'g Generics, bool);
    impl Visit<'_> for Finder<'_> {
        fn visit_ident(&mut self, ident: &Ident) {
            self.1 |= self.0.type_params().any(|param| param.ident == *ident)
                || self.0.const_params().any(|param| param.ident == *ident);
        }

        fn visit_macro(&mut self, _: &syn::Macro) {
            self.1 |= self.0.type_params().next().is_some();
        }
    }
    if let Type::Reference(reference) = bare(ty) {
        return needing_bound(&reference.elem, generics);
    }
    let mut finder = Finder(generics, false);
    finder.visit_type(ty);
    finder.1.then_some(ty)
}

/// Whether the shape of `ty` plainly needs that of `own`. It looks only inside the standard
/// containers, since another type's parameter may be a mere marker, as in `Id<User>`.
fn holds(ty: &Type, own: &Ident) -> bool {
    const CONTAINERS: [&str; 11] = [
        "Arc", "BTreeMap", "BTreeSet", "Box", "Cow", "HashMap", "HashSet", "Option", "Rc", "Vec",
        "VecDeque",
    ];
    match bare(ty) {
        Type::Reference(reference) => holds(&reference.elem, own),
        Type::Slice(slice) => holds(&slice.elem, own),
        Type::Array(array) => holds(&array.elem, own),
        Type::Tuple(tuple) => tuple.elems.iter().any(|element| holds(element, own)),
        Type::Path(named) => named.path.segments.last().is_some_and(|last| {
            let is_bare = named.path.segments.len() == 1 && named.path.leading_colon.is_none();
            let inside = |argument: &GenericArgument| match argument {
                GenericArgument::Type(ty) => holds(ty, own),
                _ => false,
            };
            match &last.arguments {
                _ if is_bare && (last.ident == *own || last.ident == "Self") => true,
                PathArguments::AngleBracketed(list) => {
                    CONTAINERS.iter().any(|name| last.ident == name) && list.args.iter().any(inside)
                }
                _ => false,
            }
        }),
        _ => false,
    }
}

fn core_path(attrs: &[Attribute]) -> syn::Result<CorePath> {
    let mut core = CorePath::default();
    for attr in attributes(attrs, &["inspect"]) {
        attr.parse_args_with(|input: ParseStream<'_>| match core.parse_option(input)? {
            true => Ok(()),
            false => Err(input.error(
                "a type takes only `#[inspect(crate = path)]`: \
                 put `#[inspect(skip)]` on each field or parameter to hide",
            )),
        })?;
    }
    Ok(core)
}

/// The function, if `attr` is `#[inspect(with = function)]`.
pub(crate) fn with_function(attr: &Attribute) -> Option<ExprPath> {
    let parse = |input: ParseStream<'_>| {
        let (word, _): (Ident, Token![=]) = (input.parse()?, input.parse()?);
        Ok((word == "with").then_some(input.parse()?))
    };
    attr.parse_args_with(parse).ok()?
}

/// Anything unknown in `#[inspect(..)]` is an error, so that a slip of the pen does not show a secret.
fn visible_fields(fields: &Fields) -> syn::Result<Vec<Visible<'_>>> {
    let is_skip = |attr: &Attribute| attr.parse_args::<Ident>().is_ok_and(|word| word == "skip");
    let mut visible = Vec::new();
    for (field, member) in fields.iter().zip(fields.members()) {
        let attrs = attributes(&field.attrs, &["inspect"]);
        let with = match attrs[..] {
            [] => None,
            _ if attrs.iter().copied().all(is_skip) => continue,
            [only] if with_function(only).is_some() => with_function(only),
            [.., last] => {
                let advice = "write one of `#[inspect(skip)]` and `#[inspect(with = function)]`";
                return Err(syn::Error::new_spanned(last, advice));
            }
        };
        visible.push(Visible {
            name: match &member {
                Member::Named(name) => name.unraw().to_string(),
                Member::Unnamed(position) => position.index.to_string(),
            },
            member: member.into_token_stream(),
            ty: &field.ty,
            with,
        });
    }
    Ok(visible)
}

/// A variant's name and fields.
struct Case<'a>(&'a Ident, Vec<Visible<'a>>);

fn visible_cases(data: &DataEnum) -> syn::Result<Vec<Case<'_>>> {
    let cases = data.variants.iter().map(|variant| {
        if let Some(attr) = attributes(&variant.attrs, &["inspect"]).first() {
            let advice = "a variant takes no `#[inspect]`: put it on the variant's fields, or on \
                          the field that holds the enum";
            return Err(syn::Error::new_spanned(attr, advice));
        }
        Ok(Case(&variant.ident, visible_fields(&variant.fields)?))
    });
    cases.collect()
}

/// The items of an `Inspect` impl for a struct called `name`.
pub(crate) fn struct_items(core: &CorePath, name: &str, fields: &[Visible<'_>]) -> TokenStream {
    let described = described(core, fields);
    let shape = quote!(#core::inspect::Type::Struct { name: #name, fields: #described });
    let visits = fields.iter().map(|field| field.visit_in_self(core));
    items(core, shape, visits.collect())
}

/// A `&'static [Field]`.
fn described(core: &CorePath, fields: &[Visible<'_>]) -> TokenStream {
    let names = fields.iter().map(|field| &field.name);
    let shapes = fields.iter().map(|field| field.shape(core));
    quote!(&[#(#core::inspect::Field::new(#names, #shapes)),*])
}

fn enum_items(core: &CorePath, name: &str, data: &DataEnum) -> TokenStream {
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
    items(core, shape, visit)
}

fn tagged_items(core: &CorePath, name: &str, cases: &[Case<'_>]) -> TokenStream {
    let shapes = cases.iter().map(|Case(ident, fields)| {
        let (name, fields) = (ident.unraw().to_string(), described(core, fields));
        quote!(#core::inspect::Case::new(#name, const { #fields }))
    });
    let shape = quote!(#core::inspect::Type::Tagged { name: #name, cases: &[#(#shapes),*] });

    let (visitor, idents) = (visitor(), cases.iter().map(|case| case.0));
    let indices = 0..cases.len() as u64;
    let mut visits = quote! {
        #core::inspect::Visitor::integer(#visitor, match self {
            #(Self::#idents { .. } => #indices,)*
        });
    };
    for Case(ident, fields) in cases.iter().filter(|case| !case.1.is_empty()) {
        let members = fields.iter().map(|field| &field.member);
        let binding = |index| format_ident!("__field{index}", span = Span::mixed_site());
        let bindings: Vec<_> = (0..fields.len()).map(binding).collect();
        let present = (fields.iter().zip(&bindings)).map(|(field, name)| field.visit(core, name));
        let absent = fields.iter().map(|field| field.absent(core));
        let otherwise = (cases.len() > 1).then(|| quote!(_ => { #(#absent)* }));
        visits.extend(quote! {
            match self {
                Self::#ident { #(#members: #bindings,)* .. } => { #(#present)* }
                #otherwise
            }
        });
    }
    items(core, shape, visits)
}

fn visitor() -> Ident {
    Ident::new("_visitor", Span::mixed_site())
}

impl Visible<'_> {
    fn shape(&self, core: &CorePath) -> TokenStream {
        let (ty, core) = (self.ty, core.at(self.ty.span()));
        match &self.with {
            None => quote_spanned!(ty.span()=> <#ty as #core::Inspect>::TYPE),
            Some(with) => {
                let closure = closure(with);
                quote_spanned!(blaming(with)=> #core::__private::returned_type::<#ty, _>(#closure))
            }
        }
    }

    fn visit_in_self(&self, core: &CorePath) -> TokenStream {
        let (this, member) = (quote!(self), &self.member);
        self.visit(core, quote_spanned!(self.ty.span()=> &#this.#member))
    }

    fn visit(&self, core: &CorePath, reference: impl ToTokens) -> TokenStream {
        let (ty, core, visitor) = (self.ty, core.at(self.ty.span()), visitor());
        match &self.with {
            None => {
                quote_spanned!(ty.span()=> <#ty as #core::Inspect>::inspect(#reference, #visitor);)
            }
            Some(with) => quote_spanned! {blaming(with)=>
                #core::__private::Returned::new(#with(#reference)).__lsm_visit(#visitor);
            },
        }
    }

    fn absent(&self, core: &CorePath) -> TokenStream {
        let (ty, core, visitor) = (self.ty, core.at(self.ty.span()), visitor());
        match &self.with {
            None => quote_spanned!(ty.span()=> #core::inspect::Visitor::absent::<#ty>(#visitor);),
            Some(with) => {
                let closure = closure(with);
                quote_spanned! {blaming(with)=>
                    #core::__private::returned_absent::<#ty, _>(#closure, #visitor);
                }
            }
        }
    }
}

/// Calls `function`, so that its argument is coerced as in any call.
fn closure(function: &ExprPath) -> TokenStream {
    let value = Ident::new("__value", Span::mixed_site());
    quote!(|#value| #function(#value))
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
