//! Puts the parts of a hook set together.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Ident, ItemTrait, TraitItem, parse_quote};

use super::hook::Hook;
use super::options::Args;
use super::{awaited, bench, builtin, call, inspector, site, supertraits};
use crate::syntax::{allow_expected, allowances, attributes, may_have};

pub(super) fn hook_set(args: &Args, mut declaration: ItemTrait) -> syn::Result<TokenStream> {
    let Args {
        set,
        allow_before_boot,
        core,
        ..
    } = args;
    let private = quote!(#core::__private);

    let mut hooks = Vec::new();
    for item in &mut declaration.items {
        if let TraitItem::Fn(method) = item {
            hooks.push(Hook::take(args, method, hooks.len())?);
        }
    }
    allow_expected(&mut declaration.attrs);
    let allowed = allowances(&declaration.attrs);
    let supertrait_checks = supertraits::checks(&declaration, core);
    declaration.colon_token.get_or_insert_default();
    let supertraits = &mut declaration.supertraits;
    supertraits.push(parse_quote!(#private::DeclaresHooks));
    supertraits.push(parse_quote!(#core::Module<#set>));

    let ItemTrait { vis, ident, .. } = &declaration;
    let indices = each(&hooks, |Hook { call, .. }| [quote!(#call,)]);
    let calls = each(&hooks, |hook| call::definition(hook, vis));
    let dispatch = each(&hooks, |hook| {
        [if hook.is_async() {
            awaited::begin(hook)
        } else {
            call::invoke(hook, ident)
        }]
    });
    let begin_declarations = each(&hooks, |hook| {
        hook.is_async().then(|| awaited::declaration(hook))
    });
    let begin_implementations = each(&hooks, |hook| {
        hook.is_async()
            .then(|| awaited::implementation(hook, ident))
    });
    let implementations = each(&hooks, |hook| [implementation(hook, ident)]);
    let infos = each(&hooks, |hook| {
        let (call, name) = (&hook.call, hook.name());
        [quote!(#private::HookInfo::of::<#call<_, _>>(#name),)]
    });
    let ids = each(&hooks, |hook| [site::id(hook)]);
    let functions = each(&hooks, |hook| [site::function(hook)]);
    let view_methods = each(&hooks, |hook| [site::view_method(hook)]);
    let routes = builtin::routes(&args.builtin, set, core);
    let inspection = args.inspect.then(|| {
        let descriptions = each(&hooks, inspector::description);
        let whole = inspector::set(args, &declaration, &hooks);
        quote!(#descriptions #whole)
    });
    let entry_declarations = bench::if_wanted(args, || each(&hooks, bench::entry_declaration));
    let entries = bench::if_wanted(args, || each(&hooks, bench::entry_implementation));
    let compared = bench::if_wanted(args, || {
        let (packer, calls) = (
            bench::packer(args, &declaration),
            each(&hooks, bench::compared),
        );
        quote!(#packer #calls)
    });
    // Only where needed, as a crate may forbid the lint.
    let mut attrs = hooks
        .iter()
        .map(|hook| &hook.method.attrs)
        .chain([&declaration.attrs]);
    let deprecated = attrs
        .any(|attrs| may_have(attrs, "deprecated"))
        .then(|| quote!(#[allow(deprecated)]));
    let set_name = set.unraw().to_string();
    let set_doc =
        format!("The hooks declared by [`{ident}`]. Calling one runs the booted modules.");

    Ok(quote! {
        #declaration

        #[doc = #set_doc]
        #(#allowed)*
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #vis enum #set {}

        #(#allowed)*
        #deprecated
        const _: () = {
            // The compiler numbers the hooks, as only it knows which survive `#[cfg]`.
            enum __LsmIndex { #indices __LsmEnd }
            #supertrait_checks
            #calls
            #dispatch
            #routes
            #inspection
            #compared

            #vis trait __LsmAwaited: ::core::marker::Sync + 'static { #begin_declarations #entry_declarations }
            impl<__Module: #ident> __LsmAwaited for __Module { #begin_implementations #entries }

            #vis struct __LsmCalls;
            impl __LsmCalls { #implementations }

            #[derive(::core::clone::Clone, ::core::marker::Copy)]
            #vis struct __LsmView<'__stack>(&'__stack #core::Stack<#set>);
            impl<'__stack> __LsmView<'__stack> { #view_methods }

            impl #set { #ids #functions }

            impl #private::HookTrait for dyn #ident {
                type Set = #set;
            }

            impl #private::Declared for #set {
                type Hooks = dyn #ident;
                type Awaited = dyn __LsmAwaited;
                type Calls = __LsmCalls;

                const NAME: &'static str = #set_name;
                const ALLOW_BEFORE_BOOT: bool = #allow_before_boot;
                const HOOKS: &'static [#private::HookInfo<Self>] = &[#infos];
                const CALLS: __LsmCalls = __LsmCalls;
            }

            impl #core::HookSet for #set {
                type View<'__stack> = __LsmView<'__stack>;

                const ROUTING: #private::Routing<Self> = __LsmRoutes::ROUTING;

                #[inline]
                fn __view(stack: &#core::Stack<Self>) -> __LsmView<'_> {
                    __LsmView(stack)
                }

                #[inline]
                fn __boot_cell() -> &'static #private::BootCell<Self> {
                    static CELL: #private::BootCell<#set> = #private::BootCell::new();
                    &CELL
                }

                #[inline(always)]
                fn __routes() -> #private::SiteRoutes<Self> {
                    __LSM_ROUTES.erased()
                }
            }
        };
    })
}

/// The `parts` of every hook, each under its hook's `#[cfg]` and `#[allow]`.
fn each<'a, Parts: IntoIterator<Item = TokenStream>>(
    hooks: &[Hook<'a>],
    parts: impl Fn(&Hook<'a>) -> Parts,
) -> TokenStream {
    let parts = hooks.iter().flat_map(|hook| {
        let (cfgs, allowed) = (attributes(&hook.method.attrs, &["cfg"]), &hook.allowed);
        parts(hook)
            .into_iter()
            .map(move |part| quote!(#(#cfgs)* #(#allowed)* #part))
    });
    parts.collect()
}

/// The method through which `#[module]`, knowing only the hook's name, says that a type has it.
fn implementation(hook: &Hook<'_>, hooks_trait: &Ident) -> TokenStream {
    let Args { set, core, .. } = hook.args;
    let (name, call) = (hook.ident(), &hook.call);
    let kind = if hook.is_async() {
        quote!(awaited)
    } else {
        quote!(plain)
    };
    quote! {
        pub const fn #name<__Module: #hooks_trait>(self)
            -> #core::__private::Implementation<#set, __Module>
        {
            #core::__private::Implementation::#kind::<#call<_, _>>()
        }
    }
}
