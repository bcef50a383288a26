//! Generates a hook set. The code has no logic and no `unsafe`: it only describes each hook to
//! generic code in `lsm-core`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, FnArg, Ident, ItemTrait, Lifetime, LifetimeParam, Pat, ReturnType, TraitItem,
    TraitItemFn, Type, Visibility, parse_quote,
};

use super::{Args, lifetimes};
use crate::syntax::{attributes, bare};

pub(super) fn hook_set(args: &Args, mut declaration: ItemTrait) -> TokenStream {
    let Args {
        set,
        allow_before_boot,
        core,
    } = args;
    let private = quote!(#core::__private);

    let mut hooks = Vec::new();
    for item in &mut declaration.items {
        if let TraitItem::Fn(method) = item {
            let hook = Hook::new(args, &declaration.vis, method, hooks.len());
            hook.add_default_body(method);
            hooks.push(hook);
        }
    }
    declaration.colon_token.get_or_insert_default();
    declaration
        .supertraits
        .push(parse_quote!(#core::Module<#set>));

    let ItemTrait { vis, ident, .. } = &declaration;
    let each = |part: fn(&Hook<'_>) -> TokenStream| -> TokenStream {
        let parts = hooks.iter().map(|hook| {
            let (cfgs, part) = (attributes(&hook.method.attrs, &["cfg"]), part(hook));
            quote!(#(#cfgs)* #part)
        });
        parts.collect()
    };
    let indices = each(|Hook { call, .. }| quote!(#call,));
    let call_structs = each(|hook| hook.call_struct());
    let call_impls = each(|hook| hook.call_impl());
    let call_fields = each(|hook| hook.call_field());
    let call_values = each(|hook| {
        let name = &hook.method.sig.ident;
        quote!(#name: ::core::marker::PhantomData,)
    });
    let infos = each(|hook| hook.info());
    let ids = each(|hook| hook.id());
    let sites = each(|hook| hook.site());
    let view_methods = each(|hook| hook.view_method());
    // Only where needed, as a crate may forbid the lint.
    let is_deprecated =
        |hook: &Hook<'_>| !attributes(&hook.method.attrs, &["deprecated"]).is_empty();
    let deprecated = hooks.iter().any(is_deprecated).then(|| quote!(deprecated));
    let set_name = set.unraw().to_string();
    let set_doc =
        format!("The hooks declared by [`{ident}`]. Calling one runs the booted modules.");

    quote! {
        #declaration

        #[doc = #set_doc]
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #vis enum #set {}

        #[allow(dead_code, private_interfaces, #deprecated)]
        const _: () = {
            // The compiler numbers the hooks, as only it knows which survive `#[cfg]`.
            enum __LsmIndex { #indices }
            #call_structs
            #call_impls
            #vis struct __LsmCalls { #call_fields }

            #[derive(::core::clone::Clone, ::core::marker::Copy)]
            #vis struct __LsmView<'__stack>(&'__stack #core::Stack<#set>);
            impl<'__stack> __LsmView<'__stack> { #view_methods }

            impl #set { #ids #sites }

            impl #private::HookTrait for dyn #ident {
                type Set = #set;
            }

            impl #core::HookSet for #set {
                type View<'__stack> = __LsmView<'__stack>;
                type Hooks = dyn #ident;
                type Calls = __LsmCalls;

                const NAME: &'static str = #set_name;
                const ALLOW_BEFORE_BOOT: bool = #allow_before_boot;
                const HOOKS: &'static [#private::HookInfo<Self>] = &[#infos];
                const CALLS: __LsmCalls = __LsmCalls { #call_values };

                #[inline]
                fn __view(stack: &#core::Stack<Self>) -> __LsmView<'_> {
                    __LsmView(stack)
                }

                #[inline]
                fn __boot_cell() -> &'static #private::BootCell<Self> {
                    static CELL: #private::BootCell<#set> = #private::BootCell::new();
                    &CELL
                }
            }
        };
    }
}

struct Hook<'a> {
    args: &'a Args,
    vis: Visibility,
    method: TraitItemFn,
    /// The struct that holds one call's arguments, and is the hook's identity.
    call: Ident,
    names: Vec<Ident>,
    types: Vec<Type>,
    /// The lifetime of `&self`, if the user named it.
    receiver: Option<Lifetime>,
    /// The struct's parameters: the user's lifetimes, then one for each that was elided.
    lifetimes: Vec<LifetimeParam>,
    field_types: Vec<Type>,
}

impl<'a> Hook<'a> {
    fn new(args: &'a Args, vis: &Visibility, method: &mut TraitItemFn, position: usize) -> Self {
        let (mut names, mut types) = (Vec::new(), Vec::new());
        for input in &mut method.sig.inputs {
            if let FnArg::Typed(argument) = input {
                let name = match &*argument.pat {
                    Pat::Ident(pattern) => pattern.ident.clone(),
                    _ => format_ident!("arg{}", names.len(), span = Span::mixed_site()),
                };
                *argument.pat = parse_quote!(#name);
                names.push(name);
                types.push((*argument.ty).clone());
            }
        }

        let receiver = method.sig.receiver().and_then(|r| r.lifetime().cloned());
        let receiver = receiver.filter(|lifetime| lifetime.ident != "_");
        let mut lifetimes: Vec<_> = method.sig.generics.lifetimes().cloned().collect();
        if receiver.is_none() {
            lifetimes.push(LifetimeParam::new(lifetime("'__module")));
        }
        let mut fresh = || {
            let fresh = lifetime(&format!("'__elided{}", lifetimes.len()));
            lifetimes.push(LifetimeParam::new(fresh.clone()));
            fresh
        };
        let field_types = types.iter().map(|ty| lifetimes::named(ty, &mut fresh));
        Self {
            args,
            vis: vis.clone(),
            method: method.clone(),
            call: format_ident!("__LsmCall{position}"),
            field_types: field_types.collect(),
            names,
            types,
            receiver,
            lifetimes,
        }
    }

    /// Lets a module leave the hook out. Dispatch never calls this body.
    fn add_default_body(&self, method: &mut TraitItemFn) {
        let (core, names) = (&self.args.core, &self.names);
        method.semi_token = None;
        method.default = Some(parse_quote!({
            #(let _ = #names;)*
            #core::__private::proceed()
        }));
    }

    /// The result type. What it borrows from the module lives for `elided`, unless the user named it.
    fn output(&self, elided: &str) -> Type {
        let borrowed = self.receiver.clone().unwrap_or_else(|| lifetime(elided));
        match &self.method.sig.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => lifetimes::named(ty, || borrowed.clone()),
        }
    }

    fn call_struct(&self) -> TokenStream {
        let Self {
            vis,
            call,
            lifetimes,
            field_types,
            ..
        } = self;
        let used = lifetimes.iter().map(|param| &param.lifetime);
        let where_clause = &self.method.sig.generics.where_clause;
        quote! {
            #vis struct #call<#(#lifetimes),*>(
                #(#field_types,)*
                ::core::marker::PhantomData<(#(&#used (),)*)>,
            ) #where_clause;
        }
    }

    fn call_impl(&self) -> TokenStream {
        let Self {
            call, lifetimes, ..
        } = self;
        let Args { set, core, .. } = self.args;
        let used = lifetimes.iter().map(|param| &param.lifetime);
        let where_clause = &self.method.sig.generics.where_clause;
        let module = self.receiver.clone();
        let module = module.unwrap_or_else(|| lifetime("'__module"));
        let (name, output) = (&self.method.sig.ident, self.output("'__module"));
        let arguments = self.types.iter().enumerate().map(|(position, ty)| {
            let field = syn::Index::from(position);
            let this = quote!(self);
            if matches!(bare(ty), Type::Reference(_)) {
                return quote!(#this.#field);
            }
            let (span, ty) = (ty.span(), &self.field_types[position]);
            let core = core.at(span);
            quote_spanned!(span=> <#ty as #core::__private::Argument>::copy(&#this.#field))
        });
        quote! {
            impl<#(#lifetimes),*> #core::__private::Call<#module> for #call<#(#used),*> #where_clause {
                type Set = #set;
                type Output = #output;
                const INDEX: usize = __LsmIndex::#call as usize;

                #[inline(always)]
                fn invoke(&mut self, module: &#module <#set as #core::HookSet>::Hooks) -> #output {
                    <<#set as #core::HookSet>::Hooks>::#name(module, #(#arguments),*)
                }
            }
        }
    }

    fn static_call(&self) -> TokenStream {
        let call = &self.call;
        let statics = self.lifetimes.iter().map(|_| quote!('static));
        quote!(#call<#(#statics),*>)
    }

    fn call_field(&self) -> TokenStream {
        let (name, call) = (&self.method.sig.ident, self.static_call());
        quote!(pub #name: ::core::marker::PhantomData<#call>,)
    }

    fn info(&self) -> TokenStream {
        let (core, call) = (&self.args.core, self.static_call());
        let name = self.method.sig.ident.unraw().to_string();
        quote!(#core::__private::HookInfo::of::<#call>(#name),)
    }

    fn id(&self) -> TokenStream {
        let (core, call, name) = (&self.args.core, &self.call, &self.method.sig.ident);
        let constant = format_ident!("{}", name.unraw().to_string().to_uppercase());
        let doc = format!("Identifies the `{}` hook.", name.unraw());
        quote! {
            #[doc = #doc]
            pub const #constant: #core::HookId<Self> =
                #core::__private::hook_id(__LsmIndex::#call as usize);
        }
    }

    fn site(&self) -> TokenStream {
        let Self {
            call, names, types, ..
        } = self;
        let (core, name, attrs) = (&self.args.core, &self.method.sig.ident, self.public_attrs());
        let (generics, _, where_clause) = self.method.sig.generics.split_for_impl();
        let output = self.output("'static");
        quote! {
            #(#attrs)*
            #[inline(always)]
            pub fn #name #generics(#(#names: #types),*) -> #output #where_clause {
                #core::__private::call(#call(#(#names,)* ::core::marker::PhantomData))
            }
        }
    }

    fn view_method(&self) -> TokenStream {
        let Self {
            call, names, types, ..
        } = self;
        let (core, name, attrs) = (&self.args.core, &self.method.sig.ident, self.public_attrs());
        let mut generics = self.method.sig.generics.clone();
        if let Some(receiver) = &self.receiver {
            let outlives = parse_quote!('__stack: #receiver);
            generics.make_where_clause().predicates.push(outlives);
        }
        let (generics, _, where_clause) = generics.split_for_impl();
        let output = self.output("'__stack");
        quote! {
            #(#attrs)*
            #[inline]
            pub fn #name #generics(&self, #(#names: #types),*) -> #output #where_clause {
                #core::__private::call_on(self.0, #call(#(#names,)* ::core::marker::PhantomData))
            }
        }
    }

    fn public_attrs(&self) -> Vec<&Attribute> {
        let copied = ["doc", "deprecated", "must_use", "allow"];
        attributes(&self.method.attrs, &copied)
    }
}

fn lifetime(name: &str) -> Lifetime {
    Lifetime::new(name, Span::call_site())
}
