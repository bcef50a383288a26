//! Operators and functions.

use cel::common::ast::{CallExpr, IdedExpr, operators as spelling};

use super::super::fault::{Fault, Work};
use super::super::functions::{self, FUNCTIONS, Function, Run, Style};
use super::super::mistake::{Flaw, did_you_mean, excerpt};
use super::super::pattern::Pattern;
use super::super::relation::Relation;
use super::super::shortcuts;
use super::super::syntax::HAS;
use super::super::tree::{Node, Test};
use super::super::types::{Ty, advice};
use super::super::value::Value;
use super::{Checked, Checker, Typed, element_of, literals};

const MOST_PATTERN_BYTES: usize = 4 << 20;

impl<'e> Checker<'e> {
    pub(super) fn call(&mut self, at: &'e IdedExpr, call: &'e CallExpr) -> Checked {
        let name = &*call.func_name;
        let operands: Vec<_> = (call.target.as_deref().into_iter().chain(&call.args)).collect();
        match (name, &operands[..]) {
            (spelling::LOGICAL_AND | spelling::LOGICAL_OR, terms) => self.junction(name, terms),
            (spelling::LOGICAL_NOT, [term]) => self.test(term).map(|t| t.negate().into()),
            (spelling::CONDITIONAL, [test, a, b]) => self.choice(at, test, a, b),
            (spelling::IN, [sought, collection]) => self.membership(at, sought, collection),
            (spelling::INDEX, [collection, key]) => self.index(collection, key),
            (HAS, [subject]) if call.target.is_none() => self.has(subject),
            ("matches", [text, pattern]) => self.matches(text, pattern),
            _ => match (Relation::named(name), &operands[..]) {
                (Some(relation), [a, b]) => self.relation(at, relation, a, b),
                _ => self.function(at, call, &operands),
            },
        }
    }

    fn junction(&mut self, operator: &str, terms: &[&'e IdedExpr]) -> Checked {
        let mut tests = Vec::new();
        for term in terms {
            tests.push(self.test(term)?);
        }
        Ok(Test::junction(operator == spelling::LOGICAL_OR, tests).into())
    }

    fn choice(
        &mut self,
        at: &IdedExpr,
        test: &'e IdedExpr,
        a: &'e IdedExpr,
        b: &'e IdedExpr,
    ) -> Checked {
        let (test, a, b) = (self.test(test)?, self.value(a)?, self.value(b)?);
        if a.ty != b.ty && !(a.ty.is_plain() && b.ty.is_plain() && a.ty.equates(&b.ty)) {
            let message = format!("one branch is {} and the other {}", a.ty, b.ty);
            return Err(Flaw::new(at, message).suggest(advice(&[a.ty, b.ty])));
        }
        Ok(Typed {
            node: Node::Choice(test, [a.node, b.node].into()),
            ty: a.ty.join(b.ty),
        })
    }

    fn relation(
        &mut self,
        at: &IdedExpr,
        relation: Relation,
        left: &'e IdedExpr,
        right: &'e IdedExpr,
    ) -> Checked {
        let (a, b) = (self.value(left)?, self.value(right)?);
        if relation.is_equality() {
            literals::equate(at, &a.ty, &b.ty)?;
            for (known, other) in [(&a, right), (&b, left)] {
                if known.node.constant().is_none() {
                    literals::suit(other, &known.ty)?;
                }
            }
        } else if !a.ty.orders(&b.ty) {
            let message = format!("{} and {} have no order", a.ty, b.ty);
            return Err(Flaw::new(at, message).suggest(advice(&[a.ty, b.ty])));
        }
        Ok(shortcuts::relation(relation, a.node, b.node).into())
    }

    fn membership(&mut self, at: &IdedExpr, left: &'e IdedExpr, right: &'e IdedExpr) -> Checked {
        let (sought, collection) = (self.value(left)?, self.value(right)?);
        let element = element_of(right, &collection.ty)?;
        literals::equate(at, &sought.ty, element)?;
        literals::suit(left, element)?;
        if sought.node.constant().is_none() {
            let wanted = match collection.ty {
                Ty::Map(..) => Ty::Map(sought.ty.into(), Ty::Dyn.into()),
                _ => Ty::List(sought.ty.into()),
            };
            literals::suit(right, &wanted)?;
        }
        Ok(shortcuts::membership(sought.node, collection.node).into())
    }

    fn matches(&mut self, subject: &'e IdedExpr, at: &'e IdedExpr) -> Checked {
        let (text, pattern) = (self.value(subject)?, self.value(at)?);
        if !matches!(text.ty, Ty::Str | Ty::Dyn) {
            let flaw = Flaw::new(subject, format!("expected string, found {}", text.ty));
            return Err(flaw.suggest(advice(&[text.ty])));
        }
        let Some(Value::Str(pattern)) = pattern.node.constant() else {
            return Err(Flaw::new(at, "a pattern must be a constant string"));
        };
        let pattern = Pattern::new(pattern).map_err(|reason| {
            Flaw::new(at, format!("bad pattern: {}", excerpt(&reason))).suggest(Some(
                "write RE2's syntax in a raw string, as in `r\"^a\\.\\d+\"`",
            ))
        })?;
        self.pattern_bytes += pattern.bytes();
        if self.pattern_bytes > MOST_PATTERN_BYTES {
            let message = format!("a condition's patterns may take {MOST_PATTERN_BYTES} bytes");
            return Err(Flaw::new(at, message));
        }
        let text = text.node;
        let test = Test::new(move |scope, work| match text.value(scope, work)? {
            Value::Str(text) => pattern.is_found_in(&text, work),
            _ => Err(Fault::WrongType),
        });
        Ok(test.into())
    }

    fn function(&mut self, at: &IdedExpr, call: &CallExpr, operands: &[&'e IdedExpr]) -> Checked {
        let style = match call.target {
            Some(_) => Style::Method,
            None => Style::Global,
        };
        let function = find(at, &call.func_name, style)?;
        let mut typed = Vec::new();
        for operand in operands {
            typed.push(self.value(operand)?);
        }
        apply(at, function, typed, operands.last().unwrap_or(&at))
    }
}

/// `receiver.name()`
pub(super) fn method(at: &IdedExpr, name: &str, receiver: Typed) -> Checked {
    apply(at, find(at, name, Style::Method)?, vec![receiver], at)
}

fn find(at: &IdedExpr, name: &str, style: Style) -> Result<&'static Function, Flaw> {
    Function::find(name, style).ok_or_else(|| {
        let usage = match name {
            HAS | "has" => "has(a.b)".into(),
            "matches" => "text.matches(pattern)".into(),
            "exists" | "all" => format!("list.{name}(x, condition)"),
            _ if Function::find(name, Style::Method).is_some() => format!("value.{name}(..)"),
            _ if Function::find(name, Style::Global).is_some() => format!("{name}(value)"),
            _ => {
                let known = FUNCTIONS.iter().map(|function| function.name);
                let known = known.filter(|name| !name.contains('_'));
                let known = known.chain(["matches", "has", "exists", "all"]);
                return Flaw::new(at, format!("there is no function `{}`", excerpt(name)))
                    .suggest(did_you_mean(name, known));
            }
        };
        Flaw::new(at, "the function is not called like this")
            .suggest(Some(format!("write `{usage}`")))
    })
}

/// `last` is where the last operand is written.
fn apply(at: &IdedExpr, function: &Function, operands: Vec<Typed>, last: &IdedExpr) -> Checked {
    let (mut nodes, types): (Vec<_>, Vec<_>) = operands.into_iter().map(|o| (o.node, o.ty)).unzip();
    let mismatch = || {
        let (name, given) = (function.name.trim_matches('_'), functions::list(&types));
        let suggestion = advice(&types).map_or_else(|| function.usage(), Into::into);
        Flaw::new(at, format!("`{name}` does not take {given}")).suggest(Some(suggestion))
    };
    if let (spelling::ADD, [a @ Ty::List(_), b @ Ty::List(_)]) = (function.name, &types[..])
        && a.is_plain()
        && b.is_plain()
    {
        let node = Node::Concatenation(nodes.try_into().map_err(|_| mismatch())?);
        let ty = a.clone().join(b.clone());
        return Ok(Typed { node, ty });
    }
    let ty = function.result(&types).ok_or_else(mismatch)?;
    if let ("containsIP", [_, Ty::Str]) = (function.name, &types[..])
        && let Some(node) = nodes.pop()
    {
        // As `ip` reads it, so that a bad constant is found now.
        let text = vec![Typed { node, ty: Ty::Str }];
        nodes.push(apply(last, find(at, "ip", Style::Global)?, text, last)?.node);
    }

    let folded = match (function.run, &nodes[..]) {
        (Run::Unary(run), [Node::Constant(a)]) => Some(run(a.clone(), &mut Work::new())),
        (Run::Binary(run), [Node::Constant(a), Node::Constant(b)]) => {
            Some(run(a.clone(), b.clone(), &mut Work::new()))
        }
        _ => None,
    };
    let node = match (folded, function.expects, function.run) {
        (Some(Ok(value)), ..) => Node::Constant(value),
        (Some(Err(_)), Some(expected), _) => {
            let flaw = Flaw::new(last, format!("this is not a valid {ty}"));
            return Err(flaw.suggest(Some(format!("it must be {expected}"))));
        }
        // Any other error is left for evaluation, where `&&` or `||` may hide it.
        (.., Run::Unary(run)) => Node::Unary(run, nodes.pop().ok_or_else(mismatch)?.into()),
        (.., Run::Binary(run)) => shortcuts::call(
            function.name,
            run,
            nodes.try_into().map_err(|_| mismatch())?,
        ),
    };
    Ok(Typed { node, ty })
}
