//! What `compare!` needs of each hook. Nothing is written without the feature `bench`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::ItemTrait;

use super::hook::Hook;
use super::options::Args;
use super::{call, site};

/// Cargo builds one copy of this crate for a program and its build scripts, whose copies of
/// `lsm-core` may differ in features. So `lsm-core` has the last word.
pub(super) fn if_wanted(args: &Args, items: impl FnOnce() -> TokenStream) -> Option<TokenStream> {
    let core = &args.core;
    let items = cfg!(feature = "bench").then(items)?;
    Some(quote!(#core::__private::if_bench! { #items }))
}

fn entry_name(hook: &Hook<'_>) -> Ident {
    format_ident!("__lsm_entry_{}", hook.name())
}

/// The type of a list's entry for the hook, less its parameters.
fn entry_type(hook: &Hook<'_>) -> TokenStream {
    let core = &hook.args.core;
    match hook.is_async() {
        true => quote!(#core::__private::bench::Awaited),
        false => quote!(#core::__private::bench::Plain),
    }
}

/// A method of `__LsmAwaited`, whose impl is the one place that knows each module's type.
fn entry_signature(hook: &Hook<'_>) -> TokenStream {
    let (entry, lifetimes, name) = (entry_type(hook), &hook.lifetimes, entry_name(hook));
    let (module, call_type) = (hook.module_lifetime(), hook.call_type());
    let where_clause = hook.where_clause();
    quote! {
        fn #name<#(#lifetimes),*>(&#module self)
            -> #entry<#module, #call_type> #where_clause
    }
}

pub(super) fn entry_declaration(hook: &Hook<'_>) -> [TokenStream; 1] {
    let signature = entry_signature(hook);
    [quote!(#signature;)]
}

pub(super) fn entry_implementation(hook: &Hook<'_>) -> [TokenStream; 1] {
    let (signature, entry) = (entry_signature(hook), entry_type(hook));
    [quote!(#signature { #entry::new::<Self>(self) })]
}

/// The value whose methods, named after the hooks, pack a call without making it.
pub(super) fn packer(args: &Args, declaration: &ItemTrait) -> TokenStream {
    let (set, vis) = (&args.set, &declaration.vis);
    quote! {
        #[derive(::core::clone::Clone, ::core::marker::Copy)]
        #vis struct __LsmPacker;
        impl #set {
            #[doc(hidden)]
            pub const __LSM_PACKER: __LsmPacker = __LsmPacker;
        }
    }
}

/// The hook's method on the packer, and the impl that makes the packed call.
pub(super) fn compared(hook: &Hook<'_>) -> [TokenStream; 2] {
    let Args { set, core, .. } = hook.args;
    let (private, bench) = (quote!(#core::__private), quote!(#core::__private::bench));
    let (name, names, lifetimes) = (hook.ident(), hook.names(), &hook.lifetimes);
    let (call_type, where_clause) = (hook.call_type(), hook.where_clause());
    let (module, entry, entry_of) = (hook.module_lifetime(), entry_type(hook), entry_name(hook));
    let types = hook.parameters.iter().map(|each| &each.field_type);
    let (packed, arguments) = (site::packed(hook), call::passed_on(hook, "self"));
    let made = quote!(#set::#name(#(#arguments),*));
    let (outcome, object) = match hook.is_async() {
        true => (quote!(__waiter.finish(#made)?), quote!(__awaited)),
        false => (made, quote!(__plain)),
    };
    let pack = quote! {
        impl __LsmPacker {
            #[inline]
            pub fn #name<#(#lifetimes),*>(&self, #(#names: #types),*) -> #call_type #where_clause {
                #packed
            }
        }
    };
    let make = quote! {
        impl<#(#lifetimes),*> #bench::Compared<#module> for #call_type #where_clause {
            type Entry = #entry<#module, Self>;

            #[inline(always)]
            fn as_booted(&mut self, __waiter: &#bench::Waiter)
                -> ::core::result::Result<(), #bench::Stalled>
            {
                #bench::discard(#outcome);
                ::core::result::Result::Ok(())
            }

            #[inline(always)]
            fn on_object(
                &mut self,
                __plain: &#module <#set as #private::Declared>::Hooks,
                __awaited: &#module <#set as #private::Declared>::Awaited,
                __waiter: &#bench::Waiter,
            ) -> ::core::result::Result<Self::Output, #bench::Stalled> {
                #entry::run(self, #object, __waiter)
            }

            fn entry(__module: &#module <#set as #private::Declared>::Awaited) -> Self::Entry {
                __LsmAwaited::#entry_of(__module)
            }
        }
    };
    [pack, make]
}
