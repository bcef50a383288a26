//! What observers see of a call's arguments and result.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{ReturnType, Type, parse_quote};

use super::hook::Hook;
use super::lifetimes;
use crate::syntax::bare;

/// The method `Call::show`, where the hook can be stopped and has anything to show.
pub(super) fn show(hook: &Hook<'_>) -> Option<TokenStream> {
    if matches!(hook.method.sig.output, ReturnType::Default) {
        return None;
    }
    let core = &hook.args.core;
    let body = match hook.args.inspect {
        true => by_description(hook),
        false => by_debug(hook),
    };
    Some(quote! {
        fn show(
            &self,
            __result: &<Self::Output as #core::__private::Outcome>::Payload,
            __show: &mut #core::__private::Show<'_>,
        ) {
            #body
        }
    })
}

fn by_description(hook: &Hook<'_>) -> TokenStream {
    let core = &hook.args.core;
    let count = hook.visible().count();
    let result = match hook.hides_result {
        true => quote!(#core::__private::NoResult),
        false => quote!(#core::__private::ResultProbe::<Self::Output, _>::new(__result)),
    };
    quote! {
        #result.__lsm_lend(&mut |__shown| {
            #core::__private::show_inspected::<#count>(self, __shown, __show)
        });
    }
}

fn by_debug(hook: &Hook<'_>) -> TokenStream {
    let core = &hook.args.core;
    let arguments = hook.visible().map(|(parameter, position)| {
        let name = parameter.name.unraw().to_string();
        let value = quote!(&self.arguments.#position);
        let shown = shown(hook, &parameter.field_type, &value);
        quote!((#name, #shown))
    });
    let result = match hook.hides_result {
        true => quote!(#core::Shown::HIDDEN),
        false => shown(hook, &hook.output(), &quote!(__result)),
    };
    quote!(__show(&[#(#arguments),*], #result);)
}

/// `value` as a `Shown`, which is hidden unless `ty` has `Inspect` or `Debug`.
fn shown(hook: &Hook<'_>, ty: &Type, value: &TokenStream) -> TokenStream {
    let core = &hook.args.core;
    let referent = match bare(ty) {
        Type::Reference(reference) => &reference.elem,
        other => other,
    };
    // Behind a reference, `dyn Trait` has that reference's lifetime.
    if !lifetimes::may_hold(referent) && !matches!(bare(referent), Type::TraitObject(_)) {
        return quote!(#core::__private::Printable.__lsm_probe(#value).__lsm_shown());
    }
    // An impl for `Wrapper<T>` may need `T: 'static`, and one for `Pair<'a, 'b>` may need `'b: 'a`.
    // No question here can find that out.
    if lifetimes::lends_to_unknown_type(ty) {
        return quote!(#core::Shown::HIDDEN);
    }
    // Method look-up ignores lifetimes, so it would choose an impl such as `Debug for dyn Trait`,
    // which is only for `'static`, and the program would then not compile. So ask for all of them.
    let ty = lifetimes::unified(ty, &hook.lifetimes, &parse_quote!('__any));
    quote!({
        struct __LsmAny;
        impl __LsmAny where for<'__any> &'__any (#ty,): ::core::fmt::Debug {
            fn __lsm_probe<'__value, __Value>(&self, value: &'__value __Value)
                -> #core::__private::Probe<'__value, __Value>
            {
                #core::__private::Printable.__lsm_probe(value)
            }
        }
        impl ::core::ops::Deref for __LsmAny {
            type Target = #core::__private::Unprintable;
            fn deref(&self) -> &Self::Target {
                &#core::__private::Unprintable
            }
        }
        __LsmAny.__lsm_probe(#value).__lsm_shown()
    })
}
