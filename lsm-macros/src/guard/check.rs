//! A guard's call, and how it goes before a body that `?` can leave.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::visit::Visit;
use syn::{Block, Expr, ExprAwait, Stmt, parse_quote_spanned};

use crate::syntax::{CorePath, blaming};

pub(super) struct Check {
    pub(super) call: Expr,
    pub(super) core: CorePath,
}

impl Check {
    /// The call, which compiles only if it gives a `Result<(), E>`. A future is not one.
    pub(super) fn verdict(&self) -> TokenStream {
        let (call, span) = (&self.call, blaming(&self.call));
        let core = self.core.at(span);
        quote_spanned!(span=> #core::__private::Decision::decision(#call))
    }

    pub(super) fn statement(&self) -> Stmt {
        let verdict = self.verdict();
        parse_quote_spanned!(blaming(&self.call)=> #verdict?;)
    }

    /// Whether the hook or one of its arguments is awaited.
    pub(super) fn awaits(&self) -> bool {
        struct Awaits(bool);
        impl Visit<'_> for Awaits {
            fn visit_expr_await(&mut self, _: &ExprAwait) {
                self.0 = true;
            }
        }
        let mut awaits = Awaits(false);
        awaits.visit_expr(&self.call);
        awaits.0
    }

    pub(super) fn prepend_to(&self, block: &mut Block) {
        // Attributes expand from the top, so going behind earlier checks keeps the written order.
        let earlier = block.stmts.iter().take_while(|s| is_check(s)).count();
        if earlier == 0 {
            // In a block of its own, the body's items cannot shadow a name in the guard. The block's
            // span decides whose edition orders its drops, and with a label no lint finds it needless.
            let (body, span) = (
                std::mem::take(&mut block.stmts),
                block.brace_token.span.join(),
            );
            let body = parse_quote_spanned!(span=> '__lsm_checked: { #(#body)* });
            block.stmts.push(Stmt::Expr(body, None));
        }
        block.stmts.insert(earlier, self.statement());
    }
}

fn is_check(statement: &Stmt) -> bool {
    matches!(statement, Stmt::Expr(Expr::Try(tried), _)
        if calls(&tried.expr, &["__private", "Decision", "decision"]))
}

/// Whether `expr` calls a function whose path ends in `names`.
pub(super) fn calls(expr: &Expr, names: &[&str]) -> bool {
    if let Expr::Call(call) = expr
        && let Expr::Path(callee) = &*call.func
    {
        let ending = callee.path.segments.iter().rev().take(names.len());
        return ending.map(|segment| &segment.ident).eq(names.iter().rev());
    }
    false
}

/// Without the invisible brackets that `macro_rules!` puts round an expression.
pub(super) fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungrouped(&group.expr),
        _ => expr,
    }
}
