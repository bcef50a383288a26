//! What observers see of a call's arguments and result.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ReturnType;
use syn::ext::IdentExt;

use super::hook::Hook;
use super::options::Seen;
use crate::syntax::blaming;

/// The method `Observed::show`, where the hook can be stopped.
pub(super) fn show(hook: &Hook<'_>) -> Option<TokenStream> {
    let ReturnType::Type(_, output) = &hook.method.sig.output else {
        return None;
    };
    let core = &hook.args.core;
    let private = quote!(#core::__private);
    let parameters = hook.parameters.iter().zip((0..).map(syn::Index::from));
    let arguments = parameters.filter_map(|(parameter, position)| {
        let (name, span) = (parameter.name.unraw().to_string(), blaming(&parameter.ty));
        let value = quote_spanned!(span=> &self.arguments.#position);
        let visible = match &parameter.seen {
            Seen::Described => quote_spanned!(span=> #private::Probe(#value).__lsm_see()),
            Seen::With(function) => quote!(#private::Described(&#function(#value))),
            Seen::Debug => quote!(#private::Text::debug(#value)),
            Seen::Skipped => return None,
        };
        Some(quote!((#name, &#visible)))
    });
    let value = quote_spanned!(blaming(output)=> __result);
    let seen = |probe| match hook.result_seen {
        Seen::Described => quote!(#private::#probe(#value).__lsm_see()),
        Seen::Debug => quote!(#private::Text::debug(#value)),
        Seen::Skipped => quote!(#private::Hidden),
        Seen::With(_) => unreachable!("only an argument takes `with`"),
    };
    let (denial, answer) = (seen(quote!(DenialProbe::new)), seen(quote!(Probe)));
    Some(quote! {
        fn show(&self, __outcome: &Self::Output, __show: &mut #private::Show<'_>) {
            // Taken apart here, so that the compiler drops the arm that a hook cannot reach.
            let ::core::option::Option::Some(__reply) = #private::Outcome::reply(__outcome) else {
                return;
            };
            let (__denial, __answer);
            let __seen: &dyn #private::Visible = match __reply {
                #private::Reply::Denial(__result) => { __denial = #denial; &__denial }
                #private::Reply::Answer(__result) => { __answer = #answer; &__answer }
            };
            #private::show([#(#arguments),*], __seen, __show);
        }
    })
}
