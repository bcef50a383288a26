//! The commonest tests, made straight on the parts of the arguments.
//!
//! Each keeps the general test, and runs it when a part is not as expected. So a shortcut never has
//! to say what an absent, hidden or invalid value means.

use lsm_core::inspect::{Key, Part, Type};

use super::fault::{Fault, Work};
use super::operators::{self, Relation};
use super::tree::{Binary, Node, Place, Root, Scope, Test};
use super::value::Value;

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

/// An integer of one part, and what to flip in it so that it orders as a `u64`.
fn integer(node: &Node) -> Option<(usize, u64)> {
    match argument(node)? {
        (
            offset,
            &Type::Integer {
                bits: ..=64,
                signed,
            },
        ) => Some((offset, u64::from(signed) << 63)),
        _ => None,
    }
}

/// A constant short enough to compare within the test's own step.
fn short_text(node: &Node) -> Option<Box<[u8]>> {
    let text = node.constant()?.text()?;
    (text.len() < Work::BYTES_IN_A_STEP).then(|| text.into())
}

/// For so few bytes, a loop is quicker than a call of `memcmp`.
#[inline]
fn same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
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

fn on_integer(
    general: Test,
    offset: usize,
    quick: impl Fn(u64) -> bool + Send + Sync + 'static,
) -> Test {
    shortcut(general, move |parts, _| match parts.get(offset)? {
        Part::Integer(bits) => Some(quick(*bits)),
        _ => None,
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
    let wanted = relation == Relation::EQUAL;
    if let (Some((first, flip)), Some((second, other_flip))) = (integer(&a), integer(&b))
        && flip == other_flip
    {
        let general = relation.test(a, b);
        let both = move |parts: &[Part<'_>]| match (parts.get(first)?, parts.get(second)?) {
            (&Part::Integer(a), &Part::Integer(b)) => Some((a, b)),
            _ => None,
        };
        return match relation {
            Relation::EQUAL => shortcut(general, move |parts, _| both(parts).map(|(a, b)| a == b)),
            Relation::UNEQUAL => {
                shortcut(general, move |parts, _| both(parts).map(|(a, b)| a != b))
            }
            _ => shortcut(general, move |parts, _| {
                both(parts).map(|(a, b)| relation.admits((a ^ flip).cmp(&(b ^ flip))))
            }),
        };
    }
    if let (Some((offset, flip)), Some(bound)) = (integer(&a), b.constant().and_then(Value::whole))
        && let Ok(bound) = u64::try_from(bound + i128::from(flip))
    {
        return on_integer(relation.test(a, b), offset, move |bits| {
            relation.admits((bits ^ flip).cmp(&bound))
        });
    }
    if let (Some(argument), Some(text)) = (argument(&a), short_text(&b))
        && relation.is_equality()
    {
        let general = relation.test(a, b);
        if let (offset, Type::Enum { variants, .. }) = argument
            && let Some(named) = variants.iter().find(|each| *each.name.as_bytes() == *text)
        {
            let value = named.value.cast_unsigned();
            return on_integer(general, offset, move |bits| (bits == value) == wanted);
        }
        return on_text(general, argument, move |ours| same(ours, &text) == wanted);
    }
    relation.test(a, b)
}

/// `sought in collection`.
pub(super) fn membership(sought: Node, collection: Node) -> Test {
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
