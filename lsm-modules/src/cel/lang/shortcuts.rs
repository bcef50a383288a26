//! The commonest tests, made straight on the parts of the arguments.
//!
//! Each keeps the general test, and runs it when a part is not as expected. So a shortcut never has
//! to say what an absent, hidden or invalid value means.

use std::sync::Arc;

use lsm_core::inspect::{Key, Part, Type};

use super::fault::{Fault, Work};
use super::operators;
use super::relation::{Comparison, Operand, Relation};
use super::tree::{Binary, Node, Place, Root, Scope, Test};
use super::value::{Collection, Value};

/// An argument or a field of one. If it is absent, its parts are `Unset`.
fn argument(node: &Node) -> Option<(usize, &'static Type)> {
    let Node::Read(Place {
        root: Root::Arguments,
        path,
    }) = node
    else {
        return None;
    };
    let (mut offset, mut shape) = (path.offset, path.shape?);
    while let Type::Option(inner) = shape {
        (offset, shape) = (offset + 1, inner);
    }
    Some((offset, shape))
}

/// An integer of one part, and whether it is signed.
fn integer(node: &Node) -> Option<(usize, bool)> {
    match argument(node)? {
        (
            offset,
            &Type::Integer {
                bits: ..=64,
                signed,
            },
        ) => Some((offset, signed)),
        _ => None,
    }
}

fn comparison(relation: Relation, a: &Node, b: &Node) -> Option<Comparison> {
    if let (offset, Type::Enum { variants, .. }) = argument(a)?
        && let Value::Str(name) = b.constant()?
    {
        let variant = variants.iter().find(|each| each.name == name)?;
        let value = Operand::Constant(variant.value.cast_unsigned());
        return Some(Comparison::new(relation, offset, value, true));
    }
    let (offset, signed) = integer(a)?;
    let other = match (b.constant().and_then(Value::whole), signed) {
        (Some(bound), true) => Operand::Constant(i64::try_from(bound).ok()?.cast_unsigned()),
        (Some(bound), false) => Operand::Constant(bound.try_into().ok()?),
        (None, _) => Operand::At(integer(b).filter(|other| other.1 == signed)?.0),
    };
    Some(Comparison::new(relation, offset, other, signed))
}

/// A constant short enough to compare within the test's own step.
fn short_text(node: &Node) -> Option<Box<[u8]>> {
    let text = node.constant()?.text()?;
    (text.len() < Work::BYTES_IN_A_STEP).then(|| text.into())
}

/// For so few bytes, two words that may overlap are quicker than a call of `memcmp`.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    fn ends<const N: usize>(text: &[u8]) -> Option<(&[u8; N], &[u8; N])> {
        text.first_chunk().zip(text.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            1..=2 => ends::<1>(a) == ends(b),
            3..=4 => ends::<2>(a) == ends(b),
            5..=8 => ends::<4>(a) == ends(b),
            9..=16 => ends::<8>(a) == ends(b),
            _ => a == b,
        }
}

fn shortcut(
    general: Test,
    quick: impl Fn(&[Part<'_>], &mut Work) -> Option<bool> + Send + Sync + 'static,
) -> Test {
    #[cold]
    #[inline(never)]
    fn fall_back(general: &Test, scope: &Scope<'_>, work: &mut Work) -> Result<bool, Fault> {
        general.run(scope, work)
    }
    Test::new(move |scope, work| match quick(scope.arguments, work) {
        Some(truth) => Ok(truth),
        None => fall_back(&general, scope, work),
    })
}

fn on_text(
    general: Test,
    (offset, shape): (usize, &Type),
    quick: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
) -> Test {
    match shape {
        Type::Str => shortcut(general, move |parts, _| match parts.get(offset)? {
            Part::Str(text) => Some(quick(text.as_bytes())),
            _ => None,
        }),
        Type::Bytes => shortcut(general, move |parts, _| match parts.get(offset)? {
            Part::Bytes(bytes) => Some(quick(bytes)),
            _ => None,
        }),
        _ => general,
    }
}

/// `a == b`, `a < b` and so on.
pub(super) fn relation(relation: Relation, a: Node, b: Node) -> Test {
    if a.constant().is_some() && b.constant().is_none() {
        return self::relation(relation.reversed(), b, a);
    }
    if let Some(comparison) = comparison(relation, &a, &b) {
        let mut test = shortcut(operators::compare(relation, a, b), move |parts, _| {
            comparison.holds(parts)
        });
        test.premise = Some(comparison);
        return test;
    }
    if let (Some(argument), Some(text)) = (argument(&a), short_text(&b))
        && relation.is_equality()
    {
        let wanted = relation == Relation::EQUAL;
        return on_text(operators::compare(relation, a, b), argument, move |ours| {
            same(ours, &text) == wanted
        });
    }
    operators::compare(relation, a, b)
}

/// `sought in collection`.
pub(super) fn membership(sought: Node, collection: Node) -> Test {
    if let Some((offset, Type::Str)) = argument(&sought)
        && let Some(Value::Collection(Collection::Owned(table))) = collection.constant()
    {
        let table = Arc::clone(table);
        let general = operators::membership(sought, collection);
        return shortcut(general, move |parts, work| match *parts.get(offset)? {
            Part::Str(text) => {
                let index = table.index.as_ref()?;
                let found = index.find(&table.elements, &Value::Str(text.into()), work);
                Some(found.ok()?.is_some())
            }
            _ => None,
        });
    }
    let is_string = matches!(sought.constant(), Some(Value::Str(_)));
    let (text, list) = (short_text(&sought), argument(&collection));
    let general = operators::membership(sought, collection);
    match (text, list) {
        (Some(text), Some((offset, Type::List(Type::Str) | Type::Set(Type::Str)))) if is_string => {
            shortcut(general, move |parts, work| match parts.get(offset)? {
                Part::List(list) => list.contains(Key::Text(&text), work.steps()).ok(),
                _ => None,
            })
        }
        _ => general,
    }
}

/// A call of the function `name`.
pub(super) fn call(name: &str, run: Binary, operands: Box<[Node; 2]>) -> Node {
    let known = argument(&operands[0]).zip(short_text(&operands[1]));
    let general = Node::Binary(run, operands);
    Node::Test(match (name, known) {
        ("startsWith", Some((text, part))) => on_text(general.into_test(), text, move |text| {
            same(&text[..text.len().min(part.len())], &part)
        }),
        ("endsWith", Some((text, part))) => on_text(general.into_test(), text, move |text| {
            same(&text[text.len().saturating_sub(part.len())..], &part)
        }),
        _ => return general,
    })
}
