//! Async hooks. The hook trait cannot offer them as an object, so a hidden trait `__LsmAwaited`,
//! which every module has, starts each one's future in a place that the caller provides.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::call;
use super::hook::Hook;

fn method_name(hook: &Hook<'_>) -> Ident {
    format_ident!("__lsm_begin_{}", hook.name())
}

fn signature(hook: &Hook<'_>) -> TokenStream {
    let (core, lifetimes, name) = (&hook.args.core, &hook.lifetimes, method_name(hook));
    let (module, output) = (hook.module_lifetime(), hook.output());
    let (call_type, where_clause) = (hook.call_type(), hook.where_clause());
    quote! {
        fn #name<'__call, #(#lifetimes),*>(
            &#module self,
            call: &'__call mut #call_type,
            turn: #core::__private::Turn<'_, '_, '__call, #output>,
        ) -> ::core::task::Poll<#output> #where_clause
    }
}

/// The hook's method in `__LsmAwaited`.
pub(super) fn declaration(hook: &Hook<'_>) -> TokenStream {
    let signature = signature(hook);
    quote!(#signature;)
}

/// The same in the impl for every `__Module`.
pub(super) fn implementation(hook: &Hook<'_>, hooks_trait: &Ident) -> TokenStream {
    let (signature, name) = (signature(hook), hook.ident());
    let arguments = call::passed_on(hook, "call");
    quote! {
        #[inline]
        #signature {
            let _ = &call;
            turn.start(<__Module as #hooks_trait>::#name(self, #(#arguments),*))
        }
    }
}

/// How the hook's call reaches a module, whether by its type or as a trait object.
pub(super) fn begin(hook: &Hook<'_>) -> TokenStream {
    let (core, lifetimes, name) = (&hook.args.core, &hook.lifetimes, method_name(hook));
    let (module, call_type) = (hook.module_lifetime(), hook.call_type());
    let (where_clause, output) = (hook.where_clause(), hook.output());
    quote! {
        impl<#(#lifetimes,)* __Module: __LsmAwaited + ?::core::marker::Sized>
            #core::__private::Begin<#module, __Module, #output> for #call_type #where_clause
        {
            #[inline(always)]
            fn begin<'__call>(
                &'__call mut self,
                module: &#module __Module,
                turn: #core::__private::Turn<'_, '_, '__call, #output>,
            ) -> ::core::task::Poll<#output> {
                __LsmAwaited::#name(module, self, turn)
            }
        }
    }
}
