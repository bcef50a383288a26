//! The struct that holds one call's arguments, and how it passes them to a module.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{GenericArgument, Ident, PathArguments, Type, Visibility};

use super::hook::{Hook, Parameter};
use super::{inspect, inspector};
use crate::syntax::{bare, blaming};

/// The struct is generic, so that the hook's own types appear only in impls. There a hidden
/// lifetime gets the compiler's advice to write `'_`, and a type may be less public than the trait.
pub(super) fn definition(hook: &Hook<'_>, vis: &Visibility) -> Vec<TokenStream> {
    let Hook {
        call,
        lifetimes,
        unlikely,
        ..
    } = hook;
    let (set, core) = (&hook.args.set, hook.core());
    let (call_type, where_clause) = (hook.call_type(), hook.where_clause());
    let (awaited, show) = (hook.is_async(), inspect::show(hook));
    let tell = hook.args.inspect.then(|| inspector::tell(hook));
    vec![
        quote! {
            #vis struct #call<Arguments, Output> {
                arguments: Arguments,
                output: ::core::marker::PhantomData<fn() -> Output>,
            }
        },
        quote! {
            impl<Arguments, Output> #core::__private::Returns for #call<Arguments, Output> {
                type Output = Output;
            }
        },
        quote_spanned! {call.span()=>
            impl<#(#lifetimes),*> #core::__private::Call for #call_type #where_clause {
                type Set = #set;
                const INDEX: usize = __LsmIndex::#call as usize;
                const AWAITED: bool = #awaited;
                const UNLIKELY: bool = #unlikely;
            }
        },
        quote_spanned! {call.span()=>
            impl<#(#lifetimes),*> #core::__private::Observed for #call_type #where_clause { #show #tell }
        },
    ]
}

/// How a plain hook's call reaches a module, whether by its type or as a trait object.
pub(super) fn invoke(hook: &Hook<'_>, hooks_trait: &Ident) -> TokenStream {
    let (core, lifetimes, name) = (hook.core(), &hook.lifetimes, hook.ident());
    let (call_type, where_clause) = (hook.call_type(), hook.where_clause());
    let (module, arguments) = (hook.module_lifetime(), passed_on(hook, "self"));
    quote_spanned! {hook.call.span()=>
        impl<#(#lifetimes,)* __Module: #hooks_trait + ?::core::marker::Sized>
            #core::__private::Invoke<#module, __Module> for #call_type #where_clause
        {
            #[inline(always)]
            fn invoke(&mut self, module: &#module __Module) -> Self::Output {
                <__Module as #hooks_trait>::#name(module, #(#arguments),*)
            }
        }
    }
}

/// One module's share of each argument in `call`: a copy or a reborrow.
pub(super) fn passed_on(hook: &Hook<'_>, call: &str) -> Vec<TokenStream> {
    let share = |(position, parameter): (usize, &Parameter)| {
        let span = blaming(&parameter.ty);
        let (call, position) = (
            Ident::new(call, span),
            syn::Index {
                span,
                ..position.into()
            },
        );
        let field = quote_spanned!(span=> #call.arguments.#position);
        if matches!(bare(&parameter.ty), Type::Reference(_)) {
            field
        } else if is_optional_mutable_reference(&parameter.ty) {
            let option = quote!(::core::option::Option);
            quote!(match &mut #field {
                #option::Some(lent) => #option::Some(&mut **lent),
                #option::None => #option::None,
            })
        } else {
            let core = hook.args.core.at(span);
            quote_spanned!(span=> #core::__private::copy(&#field))
        }
    };
    hook.parameters.iter().enumerate().map(share).collect()
}

fn is_optional_mutable_reference(ty: &Type) -> bool {
    let Type::Path(path) = bare(ty) else {
        return false;
    };
    path.path.segments.last().is_some_and(|last| {
        last.ident == "Option"
            && matches!(&last.arguments, PathArguments::AngleBracketed(inside)
                if matches!(inside.args.first(), Some(GenericArgument::Type(inner))
                    if matches!(bare(inner), Type::Reference(to) if to.mutability.is_some())))
    })
}
