//! The arguments of `#[hooks]`, and the attributes that it takes off hooks and their parameters.

use proc_macro2::Span;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, ExprPath, Ident, Token, parenthesized};

use super::builtin::Builtin;
use crate::inspect::with_function;
use crate::syntax::{CorePath, attributes, more_options};

pub(super) struct Args {
    pub(super) set: Ident,
    pub(super) allow_before_boot: bool,
    pub(super) builtin: Vec<Builtin>,
    /// Whether every argument must be described, so that inspectors can serve the set.
    pub(super) inspect: bool,
    pub(super) core: CorePath,
}

impl Parse for Args {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        const USAGE: &str = "name the hook set, as in `#[hooks(Security)]`";
        const OPTIONS: &str = "write `builtin(Type, ..)`, `inspect`, `before_boot = allow`, \
                               `before_boot = panic` or `crate = path`";
        if input.is_empty() {
            return Err(syn::Error::new(Span::call_site(), USAGE));
        }
        let mut args = Self {
            set: input
                .parse()
                .map_err(|error| syn::Error::new(error.span(), USAGE))?,
            allow_before_boot: false,
            builtin: Vec::new(),
            inspect: false,
            core: CorePath::default(),
        };
        while more_options(input)? {
            if args.core.parse_option(input)? {
                continue;
            }
            let option: Ident = input.parse()?;
            match option.to_string().as_str() {
                "builtin" => {
                    let entries;
                    parenthesized!(entries in input);
                    args.builtin
                        .extend(entries.parse_terminated(Builtin::parse, Token![,])?);
                }
                "inspect" => args.inspect = true,
                "before_boot" => {
                    input.parse::<Token![=]>()?;
                    let value: Ident = input.parse()?;
                    if value != "allow" && value != "panic" {
                        return Err(syn::Error::new_spanned(value, OPTIONS));
                    }
                    args.allow_before_boot = value == "allow";
                }
                _ => return Err(syn::Error::new_spanned(option, OPTIONS)),
            }
        }
        Ok(args)
    }
}

/// Removes `#[hook(unlikely)]` from `attrs`, and returns it. Any other `#[hook(..)]` is an error.
pub(super) fn take_unlikely(attrs: &mut Vec<Attribute>) -> syn::Result<Option<Attribute>> {
    let mut found = None;
    for attr in attrs.extract_if(.., |attr| attr.path().is_ident("hook")) {
        if !attr.parse_args::<Ident>().is_ok_and(|it| it == "unlikely") {
            return Err(syn::Error::new_spanned(attr, "write `#[hook(unlikely)]`"));
        }
        found = Some(attr);
    }
    Ok(found)
}

/// How observers see an argument or a result.
#[derive(Clone)]
pub(super) enum Seen {
    /// By what its type says of itself, if anything.
    Described,
    /// By what this function returns for it.
    With(ExprPath),
    Debug,
    Skipped,
}

impl Seen {
    /// Removes `#[inspect(..)]` from an argument's `attrs`.
    pub(super) fn take_from_argument(attrs: &mut Vec<Attribute>) -> syn::Result<Self> {
        if let [only] = attributes(attrs, &["inspect"])[..]
            && let Some(function) = with_function(only)
        {
            attrs.retain(|attr| !attr.path().is_ident("inspect"));
            return Ok(Self::With(function));
        }
        let advice = "`#[inspect(skip)]`, `#[inspect(debug)]` and `#[inspect(with = function)]`";
        Self::take(attrs, "skip", "debug", advice)
    }

    /// Removes `#[inspect(..)]` from a hook's `attrs`.
    pub(super) fn take_from_hook(attrs: &mut Vec<Attribute>) -> syn::Result<Self> {
        let advice = "`#[inspect(skip_result)]` and `#[inspect(debug_result)]`";
        Self::take(attrs, "skip_result", "debug_result", advice)
    }

    /// The function of `#[inspect(with = function)]`.
    pub(super) fn with(&self) -> Option<ExprPath> {
        match self {
            Self::With(function) => Some(function.clone()),
            _ => None,
        }
    }

    /// Any word but these two is an error, so that a slip of the pen does not show a secret.
    fn take(
        attrs: &mut Vec<Attribute>,
        skip: &str,
        debug: &str,
        advice: &str,
    ) -> syn::Result<Self> {
        let mut seen = Self::Described;
        for attr in attrs.extract_if(.., |attr| attr.path().is_ident("inspect")) {
            seen = match (seen, attr.parse_args::<Ident>()) {
                (Self::Described, Ok(word)) if word == skip => Self::Skipped,
                (Self::Described, Ok(word)) if word == debug => Self::Debug,
                _ => {
                    let advice = format!("write one of {advice}");
                    return Err(syn::Error::new_spanned(attr, advice));
                }
            };
        }
        Ok(seen)
    }
}
