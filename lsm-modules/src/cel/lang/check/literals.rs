//! Literals. A list or a map of constants is built once, with an index.

use cel::common::ast::{
    EntryExpr, Expr, IdedEntryExpr, IdedExpr, LiteralValue, operators as spelling,
};

use super::super::mistake::{Flaw, did_you_mean, excerpt};
use super::super::tree::Node;
use super::super::types::{Ty, advice};
use super::super::value::{Index, Table, Value};
use super::{Checked, Checker, Typed};

pub(super) fn scalar(at: &IdedExpr, literal: &LiteralValue) -> Checked {
    let (value, ty) = match literal {
        LiteralValue::Boolean(truth) => (Value::Bool(**truth), Ty::Bool),
        LiteralValue::Int(number) => (Value::Int(**number), Ty::Int),
        LiteralValue::UInt(number) => (Value::Uint(**number), Ty::Uint),
        LiteralValue::Double(number) => (Value::Double(**number), Ty::Double),
        LiteralValue::String(text) => (Value::Str(text.inner().to_owned().into()), Ty::Str),
        LiteralValue::Bytes(bytes) => (Value::Bytes(bytes.inner().to_owned().into()), Ty::Bytes),
        LiteralValue::Null => {
            let flaw = Flaw::new(at, "`null` is not supported");
            return Err(flaw.suggest(Some("test an optional value with `has(..)`")));
        }
    };
    let node = Node::Constant(value);
    Ok(Typed { node, ty })
}

fn pairs(entries: &[IdedEntryExpr]) -> impl Iterator<Item = (&IdedExpr, &IdedExpr)> {
    entries.iter().filter_map(|entry| match &entry.expr {
        EntryExpr::MapEntry(entry) => Some((&entry.key, &entry.value)),
        EntryExpr::StructField(_) => None,
    })
}

fn constants(nodes: &[Node]) -> Option<Vec<Value<'static>>> {
    nodes.iter().map(|node| node.constant().cloned()).collect()
}

impl<'e> Checker<'e> {
    fn elements(
        &mut self,
        elements: impl Iterator<Item = &'e IdedExpr>,
    ) -> Result<(Vec<Node>, Box<Ty>), Flaw> {
        let (mut nodes, mut common) = (Vec::new(), None::<Ty>);
        for at in elements {
            let Typed { node, ty } = self.value(at)?;
            if !ty.is_plain() {
                return Err(Flaw::new(at, format!("a literal cannot hold {ty}")));
            }
            nodes.push(node);
            common = common.into_iter().chain([ty]).reduce(Ty::join);
        }
        Ok((nodes, common.unwrap_or(Ty::Dyn).into()))
    }

    pub(super) fn list(&mut self, elements: &'e [IdedExpr]) -> Checked {
        let (nodes, element) = self.elements(elements.iter())?;
        let node = constants(&nodes).map_or(Node::List(nodes), |values| {
            let index = Index::of(&values);
            Node::Constant(Table::list(values, index))
        });
        let ty = Ty::List(element);
        Ok(Typed { node, ty })
    }

    pub(super) fn map(&mut self, at: &IdedExpr, entries: &'e [IdedEntryExpr]) -> Checked {
        let (keys, key) = self.elements(pairs(entries).map(|(key, _)| key))?;
        let (values, value) = self.elements(pairs(entries).map(|(_, value)| value))?;
        if !matches!(*key, Ty::Bool | Ty::Int | Ty::Uint | Ty::Str | Ty::Dyn) {
            let flaw = Flaw::new(at, format!("a map's keys cannot be {key}"));
            return Err(flaw.suggest(Some("use int, uint, bool or string")));
        }
        let node = match constants(&keys).zip(constants(&values)) {
            Some((keys, values)) => Node::Constant(
                Table::map(keys, values).map_err(|fault| Flaw::new(at, fault.to_string()))?,
            ),
            None => Node::Map(keys, values),
        };
        let ty = Ty::Map(key, value);
        Ok(Typed { node, ty })
    }
}

/// Finds a literal in `at` that could never equal its counterpart in a value of type `wanted`: a
/// name that is no variant, or the odd one out in a list.
pub(super) fn suit(at: &IdedExpr, wanted: &Ty) -> Result<(), Flaw> {
    match (&at.expr, &wanted.read()) {
        (Expr::List(list), Ty::List(element)) => {
            (list.elements.iter()).try_for_each(|each| suit(each, element))
        }
        (Expr::Map(map), Ty::Map(keys, values)) => pairs(&map.entries)
            .try_for_each(|(key, value)| suit(key, keys).and_then(|()| suit(value, values))),
        (Expr::Call(call), wanted) => match (&*call.func_name, &call.args[..], wanted) {
            (spelling::CONDITIONAL, [_, a, b], _) | (spelling::ADD, [a, b], Ty::List(_)) => {
                suit(a, wanted).and_then(|()| suit(b, wanted))
            }
            _ => Ok(()),
        },
        (Expr::Literal(LiteralValue::String(name)), wanted) if wanted.variants().is_some() => {
            variant(at, wanted, name).map(drop)
        }
        (Expr::Literal(literal), wanted) => equate(at, wanted, &scalar(at, literal)?.ty),
        _ => Ok(()),
    }
}

/// The position of an enum's variant.
pub(super) fn variant(at: &IdedExpr, of: &Ty, name: &str) -> Result<usize, Flaw> {
    let variants = of.variants().unwrap_or_default();
    let position = variants.iter().position(|variant| *variant == name);
    position.ok_or_else(|| {
        Flaw::new(at, format!("{of} has no variant `{}`", excerpt(name)))
            .suggest(did_you_mean(name, variants))
    })
}

pub(super) fn equate(at: &IdedExpr, a: &Ty, b: &Ty) -> Result<(), Flaw> {
    if a.equates(b) {
        return Ok(());
    }
    let flaw = Flaw::new(at, format!("{a} cannot be compared with {b}"));
    Err(flaw.suggest(advice(&[a.read(), b.read()])))
}
