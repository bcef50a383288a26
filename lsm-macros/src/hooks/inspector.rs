//! `inspect`: describes each call, and makes a module of any `Inspector`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{ItemImpl, ItemTrait, parse_quote};

use super::hook::Hook;
use super::options::Args;
use super::site;
use crate::inspect::{Visible, struct_items};
use crate::module;
use crate::syntax::attributes;

/// The items for one hook, to go under its `#[cfg]`.
pub(super) fn description(hook: &Hook<'_>) -> [TokenStream; 4] {
    let Args { set, core, .. } = hook.args;
    let (call, lifetimes) = (&hook.call, &hook.lifetimes);
    let (call_type, where_clause) = (hook.call_type(), hook.where_clause());
    let visible = hook.described().map(|(parameter, position)| Visible {
        name: parameter.name.unraw().to_string(),
        member: quote!(arguments.#position),
        ty: &parameter.field_type,
        with: parameter.seen.with(),
    });
    let items = struct_items(core, &hook.name(), &visible.collect::<Vec<_>>());
    let (alias, output) = (output_alias(hook), hook.output());
    let (private, position) = (quote!(#core::__private), hook.position);
    let verdict = quote!(#private::FromVerdict<__Denial, #position>);
    let predicates = where_clause.iter().flat_map(|clause| &clause.predicates);
    [
        quote! {
            impl<#(#lifetimes),*> #core::Inspect for #call_type #where_clause { #items }
        },
        quote! {
            impl<#(#lifetimes),*> #core::inspect::Arguments<#set> for #call_type #where_clause {
                const HOOK: #core::HookId<#set> =
                    #core::__private::hook_id(__LsmIndex::#call as usize);
            }
        },
        quote! {
            impl<#(#lifetimes,)* __Denial> #core::inspect::Deniable<#set, __Denial> for #call_type
            where #(#predicates,)* #output: #verdict
            {
                fn __show(&self, __denial: __Denial, __show: &mut #private::Show<'_>) {
                    let __verdict = ::core::result::Result::Err(__denial);
                    let __outcome = <#output as #verdict>::from_verdict(__verdict);
                    #private::Observed::show(self, &__outcome, __show);
                }
            }
        },
        quote!(type #alias = #output;),
    ]
}

/// The hook's method in `__LsmFollower`, through which its call reaches any inspector's `ended`.
fn ended(hook: &Hook<'_>) -> (Ident, TokenStream) {
    let (core, lifetimes) = (&hook.args.core, &hook.lifetimes);
    let (call_type, where_clause) = (hook.call_type(), hook.where_clause());
    let name = format_ident!("__lsm_ended_{}", hook.name());
    let signature = quote! {
        fn #name<#(#lifetimes),*>(
            &self,
            __call: &#call_type,
            __ending: #core::inspect::Ending<'_>,
        ) #where_clause
    };
    (name, signature)
}

/// The method `Observed::tell`.
pub(super) fn tell(hook: &Hook<'_>) -> TokenStream {
    let (core, (name, _)) = (&hook.args.core, ended(hook));
    quote! {
        fn tell(&self, __follower: &dyn ::core::any::Any, __ending: #core::inspect::Ending<'_>) {
            let __follower = __follower.downcast_ref::<#core::__private::Arc<dyn __LsmFollower>>();
            __LsmFollower::#name(&**__follower.expect("it follows this set"), self, __ending);
        }
    }
}

/// The items for the whole set.
pub(super) fn set(args: &Args, declaration: &ItemTrait, hooks: &[Hook<'_>]) -> TokenStream {
    let Args { set, core, .. } = args;
    let ItemTrait {
        ident, supertraits, ..
    } = declaration;
    let inspector = quote!(<__Inspector as #core::inspect::Inspector<#set>>);
    let (mut parameters, mut absent) = (TokenStream::new(), TokenStream::new());
    let (mut bounds, mut methods) = (TokenStream::new(), TokenStream::new());
    let (mut endings, mut told) = (TokenStream::new(), TokenStream::new());
    for hook in hooks {
        let position = hook.position;
        let (call, alias, names) = (&hook.call, output_alias(hook), lifetime_names(hook));
        let cfgs = attributes(&hook.method.attrs, &["cfg"]);
        parameters.extend(quote!(#(#cfgs)* #core::__private::parameters::<#call<_, _>>(),));

        // A bound cannot have a `#[cfg]`, so that of an absent hook is on `()`.
        let lists = cfgs.iter().filter_map(|cfg| cfg.meta.require_list().ok());
        let conditions = lists.map(|list| &list.tokens);
        absent.extend(quote!(#[cfg(not(all(#(all(#conditions)),*)))] type #alias = ();));
        let verdict = quote!(#core::__private::FromVerdict<#inspector::Denial, #position>);
        bounds.extend(quote!(for<#names> #alias: #verdict,));

        let allowed = &hook.allowed;
        let (_, ended) = ended(hook);
        endings.extend(quote!(#(#cfgs)* #(#allowed)* #ended;));
        told.extend(quote! {
            #(#cfgs)* #(#allowed)* #ended { #inspector::ended(&self.0, __call, __ending) }
        });

        let (signature, packed) = (&hook.method.sig, site::packed(hook));
        let receiver = signature.receiver().map(|receiver| receiver.self_token);
        methods.extend(quote! {
            #(#cfgs)*
            #(#allowed)*
            #[inline(always)]
            #signature {
                <_ as #verdict>::from_verdict(#inspector::check(&#receiver.0, &#packed))
            }
        });
    }
    // The last is `Module`, which follows from this impl.
    let supertraits = supertraits.iter().rev().skip(1);
    let where_clause = declaration.generics.where_clause.iter();
    let predicates = where_clause.flat_map(|clause| &clause.predicates);
    let mut block: ItemImpl = parse_quote! {
        #[automatically_derived]
        impl<__Inspector: #core::inspect::Inspector<#set>> #ident
            for #core::inspect::Inspecting<__Inspector>
        where
            #(Self: #supertraits,)*
            #(#predicates,)*
            #bounds
        {
            #methods
        }
    };
    let private = quote!(#core::__private);
    let items = quote! {
        const FOLLOWS: bool = #inspector::FOLLOWS;

        fn follower(__module: &#private::Arc<Self>) -> ::core::option::Option<#private::Follower> {
            if !#inspector::FOLLOWS {
                return ::core::option::Option::None;
            }
            let __module: #private::Arc<Self> = ::core::clone::Clone::clone(__module);
            let __module: #private::Arc<dyn __LsmFollower> = __module;
            ::core::option::Option::Some(#private::Box::new(__module))
        }

        fn handle(&self) -> ::core::option::Option<&dyn ::core::any::Any> {
            #inspector::handle(&self.0)
        }
    };
    let module = module::generated(core, quote!(#inspector::NAME), items, &mut block, ident);
    quote! {
        impl #core::inspect::InspectedSet for #set {
            const PARAMETERS: &'static [&'static [#core::inspect::Field]] = &[#parameters];
        }
        trait __LsmFollower: ::core::marker::Send + ::core::marker::Sync { #endings }
        impl<__Inspector: #core::inspect::Inspector<#set>> __LsmFollower
            for #core::inspect::Inspecting<__Inspector>
        {
            #told
        }
        #absent
        #module
    }
}

fn lifetime_names(hook: &Hook<'_>) -> TokenStream {
    let names = hook.lifetimes.iter().map(|param| &param.lifetime);
    quote!(#(#names),*)
}

fn output_alias(hook: &Hook<'_>) -> TokenStream {
    let (alias, names): (Ident, _) = (format_ident!("{}Output", hook.call), lifetime_names(hook));
    quote!(#alias<#names>)
}
