//! Gives each expression a type, and builds what runs it. What has no type here is refused.

mod calls;
mod literals;
mod names;

use cel::common::ast::{ComprehensionExpr, Expr, IdedExpr, operators as spelling};
use lsm_core::inspect::Field;

use super::mistake::Flaw;
use super::tree::{Node, Test};
use super::types::Ty;

/// Of lists and maps in one another. A loop's variable can carry them deeper than brackets go, and
/// comparing them takes stack at each level.
const MOST_NESTING: usize = 32;

struct Variable<'e> {
    name: &'e str,
    ty: Ty,
    nesting: usize,
}

pub(super) struct Checker<'e> {
    parameters: &'static [Field],
    /// Of the loops around the present expression, the innermost last.
    variables: Vec<Variable<'e>>,
    /// The most literals that lie in one another in any operand so far of the present expression.
    nesting: usize,
    /// One for each node so far that is outside a loop and was not folded away.
    pub steps: usize,
    pub pattern_bytes: usize,
}

struct Typed {
    node: Node,
    ty: Ty,
}

impl From<Test> for Typed {
    fn from(test: Test) -> Self {
        let (node, ty) = (Node::Test(test), Ty::Bool);
        Self { node, ty }
    }
}

type Checked = Result<Typed, Flaw>;

impl<'e> Checker<'e> {
    pub fn new(parameters: &'static [Field]) -> Self {
        Self {
            parameters,
            variables: Vec::new(),
            nesting: 0,
            steps: 0,
            pattern_bytes: 0,
        }
    }

    /// An expression that must be true or false.
    pub fn test(&mut self, at: &'e IdedExpr) -> Result<Test, Flaw> {
        let Typed { node, ty } = self.expression(at)?;
        if matches!(ty.read(), Ty::Bool | Ty::Dyn) {
            return Ok(node.into_test());
        }
        let advice = match ty.is_optional() {
            true => "test it with `has(..)`",
            false => "compare it with something",
        };
        Err(Flaw::new(at, format!("expected bool, found {ty}")).suggest(Some(advice)))
    }

    /// An expression that is read.
    fn value(&mut self, at: &'e IdedExpr) -> Checked {
        let Typed { node, ty } = self.expression(at)?;
        let ty = ty.read();
        if ty.fields().is_some() {
            let flaw = Flaw::new(at, format!("{ty} cannot be used as a whole"));
            return Err(flaw.suggest(Some("name one of its fields")));
        }
        Ok(Typed { node, ty })
    }

    /// Any expression. It may be a struct or an `Option`, to look into.
    fn expression(&mut self, at: &'e IdedExpr) -> Checked {
        let (before, beside) = (self.steps, std::mem::take(&mut self.nesting));
        let typed = match &at.expr {
            Expr::Literal(literal) => literals::scalar(at, literal),
            Expr::List(list) => self.list(&list.elements),
            Expr::Map(map) => self.map(at, &map.entries),
            Expr::Ident(name) => self.name(at, name),
            Expr::Select(select) => (self.expression(&select.operand))
                .and_then(|parent| names::select(at, parent, &select.field)),
            Expr::Call(call) => self.call(at, call),
            Expr::Comprehension(comprehension) => self.quantifier(at, comprehension),
            Expr::Struct(_) | Expr::Unspecified => Err(Flaw::new(at, "messages are not supported")),
        }?;
        if typed.node.constant().is_some() {
            self.steps = before;
        }
        self.steps += 1;
        self.nesting = beside.max(self.nesting_of(at, &typed.ty)?);
        Ok(typed)
    }

    /// Of an expression whose operands were just checked.
    fn nesting_of(&self, at: &IdedExpr, ty: &Ty) -> Result<usize, Flaw> {
        match at.expr {
            Expr::List(_) | Expr::Map(_) if self.nesting == MOST_NESTING => {
                let message = format!("lists and maps may nest {MOST_NESTING} deep");
                Err(Flaw::new(at, message))
            }
            Expr::List(_) | Expr::Map(_) => Ok(self.nesting + 1),
            _ => Ok(ty.element().map_or(0, |_| self.nesting)),
        }
    }

    /// The parser writes `exists` and `all` as loops whose step is `so_far || body` or `&&`.
    fn quantifier(&mut self, at: &'e IdedExpr, parts: &'e ComprehensionExpr) -> Checked {
        let (decisive, body) = match &parts.loop_step.expr {
            Expr::Call(step) => match (&*step.func_name, &step.args[..]) {
                (spelling::LOGICAL_OR, [_, body]) => (true, Some(body)),
                (spelling::LOGICAL_AND, [_, body]) => (false, Some(body)),
                _ => (false, None),
            },
            _ => (false, None),
        };
        let body = body.ok_or_else(|| Flaw::new(at, "this macro is not supported"))?;
        let range = self.value(&parts.iter_range)?;
        let element = element_of(&parts.iter_range, &range.ty)?;
        self.variables.push(Variable {
            name: &parts.iter_var,
            ty: element.clone(),
            nesting: self.nesting.saturating_sub(1),
        });
        let outside = std::mem::take(&mut self.steps);
        let body = self.test(body)?;
        let steps = std::mem::replace(&mut self.steps, outside);
        self.variables.pop();
        Ok(Test::quantifier(decisive, range.node, body, steps).into())
    }
}

fn element_of<'t>(at: &IdedExpr, collection: &'t Ty) -> Result<&'t Ty, Flaw> {
    collection.element().ok_or_else(|| {
        let advice = match collection {
            Ty::Str | Ty::Bytes => Some("search text with `contains`"),
            Ty::Cidr => Some("test an address with `cidr(..).containsIP(..)`"),
            _ => None,
        };
        Flaw::new(at, format!("expected a list or a map, found {collection}")).suggest(advice)
    })
}
