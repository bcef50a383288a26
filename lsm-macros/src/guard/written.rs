//! How a function that returns a future is written anew for each of its guards. Attributes expand one
//! at a time, and where a parameter is bound depends on all of them, so each leaves the next a note:
//!
//! ```text
//! '__lsm_guarded: { #[cfg(false)] let (patterns,) = (calls,); .. '__lsm_body: { .. } .. }
//! ```

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Expr, ExprBlock, ExprBreak, FnArg, Item, ItemFn, Lifetime, Pat, Signature, Stmt, Token,
    parse_quote,
};

const GUARDED: &str = "__lsm_guarded";
const BODY: &str = "__lsm_body";

/// What the user wrote.
pub(super) struct Written {
    patterns: Vec<Pat>,
    /// The guards' calls, in order.
    pub(super) calls: Vec<Expr>,
    pub(super) body: Block,
}

impl Written {
    /// What `function` was before earlier guards changed it.
    pub(super) fn read(function: &mut ItemFn) -> Self {
        let noted = labelled(GUARDED, &mut function.block, Self::noted).flatten();
        noted.unwrap_or_else(|| Self {
            patterns: patterns(&mut function.sig)
                .map(|pattern| pattern.clone())
                .collect(),
            calls: Vec::new(),
            body: (*function.block).clone(),
        })
    }

    fn noted(guarded: &mut Block) -> Option<Self> {
        let body = labelled(BODY, guarded, |body| body.clone())?;
        let Stmt::Local(note) = guarded.stmts.first()? else {
            return None;
        };
        let (Pat::Tuple(patterns), Expr::Tuple(calls)) = (&note.pat, &*note.init.as_ref()?.expr)
        else {
            return None;
        };
        Some(Self {
            patterns: patterns.elems.iter().cloned().collect(),
            calls: calls.elems.iter().cloned().collect(),
            body,
        })
    }

    pub(super) fn restore_patterns(&self, signature: &mut Signature) {
        for (pattern, written) in patterns(signature).zip(&self.patterns) {
            pattern.clone_from(written);
        }
    }

    /// The span for each block and closure round the body. Their edition then orders its drops, and
    /// coverage counts its lines, and none of the macro's.
    pub(super) fn span(&self) -> Span {
        self.body.brace_token.span.join()
    }

    /// A label is part of its block's span. One that starts with `_` need not be used.
    fn label(&self, name: &str) -> Lifetime {
        Lifetime::new(&format!("'{name}"), self.span())
    }

    /// The body, as an expression that the next guard can find.
    pub(super) fn labelled_body(&self) -> TokenStream {
        let (label, body) = (self.label(BODY), &self.body);
        quote!(#label: #body)
    }

    /// The same, where each `return` gives the block's value. One that a macro hides is left, and does
    /// not compile, since the function returns another type.
    pub(super) fn body_without_returns(&self) -> TokenStream {
        let (label, mut body) = (self.label(BODY), self.body.clone());
        ReturnToBreak(&label).visit_block_mut(&mut body);
        quote!(#label: #body)
    }

    /// Puts `guarded` in place of the body, or of what an earlier guard made of it.
    pub(super) fn replace(&self, block: &mut Block, guarded: &TokenStream) {
        let Self {
            patterns, calls, ..
        } = self;
        let note = quote!(#[cfg(false)] let (#(#patterns,)*) = (#(#calls,)*););
        let guarded = quote_spanned!(self.span()=> { #note #guarded });
        if labelled(GUARDED, block, |block| *block = parse_quote!(#guarded)).is_none() {
            let label = self.label(GUARDED);
            block.stmts = vec![Stmt::Expr(parse_quote!(#label: #guarded), None)];
        }
    }
}

struct ReturnToBreak<'a>(&'a Lifetime);

impl VisitMut for ReturnToBreak<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if !matches!(expr, Expr::Closure(_) | Expr::Async(_)) {
            visit_mut::visit_expr_mut(self, expr);
        }
        if let Expr::Return(exit) = expr {
            *expr = Expr::Break(ExprBreak {
                attrs: exit.attrs.clone(),
                break_token: Token![break](exit.return_token.span),
                label: Some(self.0.clone()),
                expr: exit.expr.take(),
            });
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

fn patterns(signature: &mut Signature) -> impl Iterator<Item = &mut Pat> {
    signature.inputs.iter_mut().filter_map(|input| match input {
        FnArg::Typed(parameter) => Some(&mut *parameter.pat),
        FnArg::Receiver(_) => None,
    })
}

/// Visits the block with this label. Another attribute may have wrapped it since.
fn labelled<T>(name: &str, within: &mut Block, visit: impl FnOnce(&mut Block) -> T) -> Option<T> {
    struct Search<'a, F, T>(&'a str, Option<F>, Option<T>);
    impl<F: FnOnce(&mut Block) -> T, T> VisitMut for Search<'_, F, T> {
        fn visit_expr_block_mut(&mut self, block: &mut ExprBlock) {
            let found = (block.label.as_ref()).is_some_and(|label| label.name.ident == self.0);
            match self.1.take_if(|_| found) {
                Some(visit) => self.2 = Some(visit(&mut block.block)),
                None => visit_mut::visit_expr_block_mut(self, block),
            }
        }
    }
    let mut search = Search(name, Some(visit), None);
    search.visit_block_mut(within);
    search.2
}
