//! What a host calls: each hook's function, its method on a stack, and its constant.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{Generics, parse_quote};

use super::hook::Hook;
use crate::syntax::attributes;

pub(super) fn id(hook: &Hook<'_>) -> TokenStream {
    let (core, call, name) = (&hook.args.core, &hook.call, hook.name());
    let constant = format_ident!("{}", name.to_uppercase());
    let doc = format!("Identifies the `{name}` hook.");
    quote! {
        #[doc = #doc]
        pub const #constant: #core::HookId<Self> =
            #core::__private::hook_id(__LsmIndex::#call as usize);
    }
}

pub(super) fn function(hook: &Hook<'_>) -> TokenStream {
    let call = on_the_booted_stack(hook);
    let signature = signature(hook, &hook.method.sig.generics, None, "'static");
    quote_spanned! {hook.call.span()=>
        #[inline(always)]
        #signature {
            #call
        }
    }
}

fn on_the_booted_stack(hook: &Hook<'_>) -> TokenStream {
    let (core, call) = (hook.core(), packed(hook));
    if hook.is_async() {
        quote_spanned!(hook.call.span()=> #core::__private::await_booted(|| &__LSM_ROUTES, #call))
    } else {
        quote_spanned!(hook.call.span()=> #core::__private::call(&__LSM_ROUTES, #call))
    }
}

pub(super) fn view_method(hook: &Hook<'_>) -> TokenStream {
    let (core, call) = (hook.core(), packed(hook));
    let mut generics = hook.method.sig.generics.clone();
    if let Some(receiver) = &hook.receiver {
        let outlives = parse_quote!('__stack: #receiver);
        generics.make_where_clause().predicates.push(outlives);
    }
    // A future must not borrow the view, which is usually a temporary.
    let (receiver, dispatch) = if hook.is_async() {
        (quote!(self,), quote!(await_on))
    } else {
        (quote!(&self,), quote!(call_on))
    };
    let signature = signature(hook, &generics, Some(receiver), "'__stack");
    quote_spanned! {hook.call.span()=>
        #[inline]
        #signature {
            #core::__private::#dispatch(&__LSM_ROUTES, self.0, #call)
        }
    }
}

/// What the result borrows from a module lives for `borrowed`.
fn signature(
    hook: &Hook<'_>,
    generics: &Generics,
    receiver: Option<TokenStream>,
    borrowed: &str,
) -> TokenStream {
    let attrs = attributes(&hook.method.attrs, &["doc", "deprecated", "must_use"]);
    let (name, names) = (hook.ident(), hook.names());
    let types = hook.parameters.iter().map(|parameter| &parameter.ty);
    let (generics, _, where_clause) = generics.split_for_impl();
    let mut output = hook.output_for(borrowed);
    if hook.is_async() {
        output = parse_quote!(impl ::core::future::Future<Output = #output> + ::core::marker::Send);
    }
    quote! {
        #(#attrs)*
        pub fn #name #generics(#receiver #(#names: #types),*) -> #output #where_clause
    }
}

/// The call, made from variables with the parameters' names.
pub(super) fn packed(hook: &Hook<'_>) -> TokenStream {
    let (call, names) = (&hook.call, hook.names());
    quote_spanned! {call.span()=>
        #call {
            arguments: (#(#names,)* ::core::marker::PhantomData,),
            output: ::core::marker::PhantomData,
        }
    }
}
