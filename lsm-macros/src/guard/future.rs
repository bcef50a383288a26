//! Functions that are not `async` and return a future, which then gives the denial.
//!
//! No statement of the body runs before the checks. Those before the first awaited one are made at
//! the call, so the future need not borrow their arguments. The rest move the body into a new future.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::visit::Visit;
use syn::{ExprPath, Ident, Item, ItemFn, ReceiverKind};

use super::check::Check;
use super::parameters::{Handover, taken_apart};
use super::returned::Returned;
use super::written::Written;
use crate::syntax::{CorePath, allow_expected, attributes};

pub(super) fn insert(
    Check { call, core }: Check,
    function: &mut ItemFn,
    returned: &Returned<'_>,
    mut written: Written,
) -> syn::Result<()> {
    written.calls.push(call);
    let checks = written.calls.iter().map(|call| Check {
        call: call.clone(),
        core: core.clone(),
    });
    let checks: Vec<_> = checks.collect();
    let (now, later) = checks.split_at(checks.iter().take_while(|check| !check.awaits()).count());

    if !later.is_empty() && returned.borrows_nothing() {
        refuse_to_borrow_self(function, later, &written)?;
    }

    let mut code = written.labelled_body();
    let expansion = Expansion {
        returned,
        core: &core,
        span: written.span(),
    };
    if !later.is_empty() || matches!(returned, Returned::Opaque) {
        written.restore_patterns(&mut function.sig);
        match reason_to_stay(function, now) {
            Some(_) if later.is_empty() => code = written.body_without_returns(),
            Some(error) => return Err(error),
            None => {
                let handover = Handover::new(&mut function.sig, now, later);
                // Lints of the signature no longer see how the body uses it.
                allow_expected(&mut function.attrs);
                code = expansion.in_closure(&handover.before_body, &code);
                if !later.is_empty() {
                    code = expansion.deferred(&handover.before_later_checks, later, &code);
                }
            }
        }
    }
    for check in now.iter().rev() {
        code = expansion.at_the_call(check, &code);
    }
    written.replace(&mut function.block, &code);
    Ok(())
}

/// Why the body would behave differently outside the function, as the error for a guard that is
/// awaited, and so has to move it.
fn reason_to_stay(function: &ItemFn, now: &[Check]) -> Option<syn::Error> {
    if let Some(attribute) = attributes(&function.attrs, &["track_caller"]).first() {
        return Some(syn::Error::new_spanned(
            attribute,
            "after an awaited guard the body runs in the future, which does not know the caller: \
             remove `#[track_caller]`, and take the `Location` as a parameter",
        ));
    }
    taken_apart(&function.sig, now).map(|pattern| {
        syn::Error::new_spanned(
            pattern,
            "a guard uses a part of this at the call, so the rest would be dropped before the \
             body runs: give the parameter a plain name, and take it apart in the body",
        )
    })
}

/// For a future that cannot borrow, as tower's. The compiler would speak only of lifetimes.
fn refuse_to_borrow_self(function: &ItemFn, later: &[Check], written: &Written) -> syn::Result<()> {
    struct FirstUse<'a>(Option<&'a ExprPath>);
    impl<'a> Visit<'a> for FirstUse<'a> {
        fn visit_expr_path(&mut self, path: &'a ExprPath) {
            self.0 = self.0.or(path.path.is_ident("self").then_some(path));
        }

        fn visit_item(&mut self, _: &Item) {}
    }
    let mut used = FirstUse(None);
    later.iter().for_each(|check| used.visit_expr(&check.call));
    used.visit_block(&written.body);
    let receiver = function.sig.receiver().map(|receiver| &receiver.kind);
    match (receiver, used.0) {
        (Some(ReceiverKind::Reference(_, None, _)), Some(used)) => Err(syn::Error::new_spanned(
            used,
            "after an awaited guard this runs in the future, which cannot borrow `self`: \
             remove the `#[guard]`, clone what you need from `self`, and begin the `async` block \
             with the hook's call, as in `Security::request(&path).await?;`",
        )),
        _ => Ok(()),
    }
}

/// Each method wraps `rest`, which is code that gives the function's future.
struct Expansion<'a> {
    returned: &'a Returned<'a>,
    core: &'a CorePath,
    span: Span,
}

impl Expansion<'_> {
    /// A closure keeps the meaning of the body's `return`s, a macro's too.
    fn in_closure(&self, bindings: &TokenStream, rest: &TokenStream) -> TokenStream {
        let output = match self.returned {
            Returned::Opaque => None,
            Returned::Boxed(output) => Some(quote!(-> #output)),
        };
        // The macro's block has its edition, so the body's temporaries end before the parameters.
        let statements = quote!(#bindings { #rest });
        let (core, closure) = (
            self.core,
            quote_spanned!(self.span=> move || #output { #statements }),
        );
        quote!(#core::__private::call_once(#closure))
    }

    fn deferred(
        &self,
        bindings: &TokenStream,
        checks: &[Check],
        rest: &TokenStream,
    ) -> TokenStream {
        let (core, future) = (self.core, local("future"));
        let checks = checks.iter().map(Check::statement);
        let whole = self.future(&quote! {
            let #future = { #bindings #(#checks)* #rest };
            #future.await
        });
        match self.returned {
            Returned::Opaque => whole,
            Returned::Boxed(_) => quote!(#core::__private::Box::pin(#whole)),
        }
    }

    fn at_the_call(&self, check: &Check, rest: &TokenStream) -> TokenStream {
        let (core, verdict, checked) = (self.core, check.verdict(), local("checked"));
        let result = quote!(::core::result::Result);
        match self.returned {
            Returned::Opaque => {
                let future = self.future(&quote!(#checked?.await));
                quote! {
                    let #checked = #verdict;
                    let #checked = match #checked {
                        #result::Ok(()) => #result::Ok({ #rest }),
                        #result::Err(#checked) => #result::Err(#checked),
                    };
                    #future
                }
            }
            Returned::Boxed(_) => quote! {
                if let #result::Err(#checked) = #verdict {
                    return #core::__private::Box::pin(#core::__private::denied(#checked));
                }
                #rest
            },
        }
    }

    fn future(&self, code: &TokenStream) -> TokenStream {
        quote_spanned!(self.span=> async move { #code })
    }
}

fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}
