//! Parameters, variables, fields and elements: where each lies, and whether it is there.

use cel::common::ast::{Expr, IdedExpr};
use lsm_core::inspect::{Field, Type};

use super::super::host::{Guard, Path};
use super::super::mistake::{Flaw, did_you_mean, excerpt};
use super::super::tree::{Node, Place, Root, Test};
use super::super::types::Ty;
use super::super::value::Value;
use super::super::{operators, syntax};
use super::{Checked, Checker, Typed, calls, literals};

impl<'e> Checker<'e> {
    pub(super) fn name(&mut self, at: &IdedExpr, name: &str) -> Checked {
        let mut variables = self.variables.iter().rev().enumerate();
        if let Some((depth, variable)) = variables.find(|(_, each)| each.name == name) {
            self.nesting = variable.nesting;
            return Ok(whole(Root::Variable(depth), &variable.ty));
        }
        let name = syntax::unescape(name);
        let (root, path) = (Root::Arguments, Path::default());
        field(Place { root, path }, self.parameters, name).ok_or_else(|| {
            let parameters = self.parameters.iter().map(|parameter| parameter.name);
            let known = parameters.chain(self.variables.iter().map(|each| each.name));
            let message = format!("the hook has no parameter `{}`{SKIPPED}", excerpt(name));
            Flaw::new(at, message).suggest(did_you_mean(name, known))
        })
    }

    /// `collection[key]`, or a tuple's field.
    pub(super) fn index(&mut self, collection: &'e IdedExpr, at: &'e IdedExpr) -> Checked {
        let (parent, key) = (self.expression(collection)?, self.value(at)?);
        let ty = parent.ty.read();
        let element = match (&ty, key.node.constant()) {
            (_, Some(Value::Int(position))) if ty.fields().is_some() => {
                return select(at, parent, &position.to_string());
            }
            (Ty::List(element), _) if matches!(key.ty, Ty::Int | Ty::Uint | Ty::Dyn) => element,
            (Ty::Map(keys, value), _) => {
                literals::equate(at, keys, &key.ty)?;
                literals::suit(at, keys)?;
                value
            }
            (Ty::Dyn, _) => &ty,
            _ => {
                return Err(Flaw::new(
                    at,
                    format!("{ty} has no index of type {}", key.ty),
                ));
            }
        };
        Ok(whole(
            Root::Element([parent.node, key.node].into()),
            element,
        ))
    }

    /// `has(at)`
    pub(super) fn has(&mut self, at: &'e IdedExpr) -> Checked {
        let (subject, is_case) = match &at.expr {
            Expr::Ident(name) => (self.name(at, name)?, false),
            Expr::Select(selection) => {
                let parent = self.expression(&selection.operand)?;
                let ty = parent.ty.read();
                if let Ty::Map(keys, _) = &ty {
                    let key = named_key(at, keys, &selection.field)?;
                    return Ok(operators::membership(key, parent.node).into());
                }
                let is_case = matches!(ty, Ty::Host(Type::Tagged { .. }));
                (select(at, parent, &selection.field)?, is_case)
            }
            _ => {
                let flaw = Flaw::new(at, "`has` takes a parameter or a field");
                return Err(flaw.suggest(Some("test a key with `key in map`")));
            }
        };
        match subject.node {
            Node::Read(place) if is_case => Ok(Test::presence(place).into()),
            Node::Read(mut place) if subject.ty.is_optional() => {
                place.path.guards.push((place.path.offset, Guard::Present));
                Ok(Test::presence(place).into())
            }
            _ => Err(
                Flaw::new(at, format!("{} is not optional", subject.ty)).suggest(Some(
                    "use `has` on the `Option` itself, or compare the value",
                )),
            ),
        }
    }
}

/// What the host skips leaves no trace in its types, so the two cannot be told apart.
const SKIPPED: &str = ", or the host skips it";

fn whole(root: Root, ty: &Ty) -> Typed {
    let path = Path::default();
    Typed {
        node: Node::Read(Place { root, path }),
        ty: ty.clone(),
    }
}

fn parts(fields: &[Field]) -> usize {
    fields.iter().map(|field| field.ty.parts()).sum()
}

/// One of `fields`, which begin at `place`.
fn field(mut place: Place, fields: &'static [Field], name: &str) -> Option<Typed> {
    let position = fields.iter().position(|field| field.name == name)?;
    let shape = &fields[position].ty;
    place.path.offset += parts(&fields[..position]);
    place.path.shape = Some(shape);
    Some(Typed {
        node: Node::Read(place),
        ty: Ty::of(shape),
    })
}

/// The key that `map.name` stands for.
fn named_key(at: &IdedExpr, keys: &Ty, name: &str) -> Result<Node, Flaw> {
    literals::equate(at, keys, &Ty::Str)?;
    if keys.variants().is_some() {
        literals::variant(at, keys, name)?;
    }
    Ok(Node::Constant(Value::Str(name.to_owned().into())))
}

/// `parent.name`
pub(super) fn select(at: &IdedExpr, parent: Typed, name: &str) -> Checked {
    let ty = parent.ty.read();
    let missing = |remark: &str, known: Vec<&str>| {
        Flaw::new(at, format!("{ty} has no field `{}`{remark}", excerpt(name)))
            .suggest(did_you_mean(name, known))
    };
    let mut place = match (&ty, parent.node) {
        (Ty::Map(keys, value), map) => {
            let key = named_key(at, keys, name)?;
            return Ok(whole(Root::Element([map, key].into()), value));
        }
        (Ty::Socket, node) if matches!(name, "ip" | "port") => {
            return calls::method(at, name, Typed { node, ty });
        }
        (Ty::Socket, _) => return Err(missing("", vec!["ip", "port"])),
        (Ty::Host(_) | Ty::Case(_), Node::Read(place)) => place,
        _ => return Err(missing("", vec![])),
    };
    let mut outer = parent.ty;
    while let Ty::Host(Type::Option(inner)) = outer {
        place.path.guards.push((place.path.offset, Guard::Present));
        place.path.offset += 1;
        outer = Ty::of(inner);
    }
    if let Ty::Host(Type::Tagged { cases, .. }) = ty {
        let position = literals::variant(at, &ty, name)?;
        let (index, count) = (position as u64, cases.len() as u64);
        (place.path.guards).push((place.path.offset, Guard::Case { index, count }));
        let earlier = cases[..position].iter().map(|case| parts(case.fields));
        place.path.offset += 1 + earlier.sum::<usize>();
        // As a tuple struct of one field does, such a variant stands for what it holds.
        let case = &cases[position];
        let (shape, ty) = match case.fields {
            [only] if only.name == "0" => (Some(&only.ty), Ty::of(&only.ty)),
            _ => (None, Ty::Case(case)),
        };
        place.path.shape = shape;
        let node = Node::Read(place);
        return Ok(Typed { node, ty });
    }
    let fields = ty.fields().unwrap_or_default();
    field(place, fields, name)
        .ok_or_else(|| missing(SKIPPED, fields.iter().map(|field| field.name).collect()))
}
