//! A checked condition, and how it runs. What gives a `bool` is a closure, a [`Test`]; what gives
//! any value is a [`Node`].

use lsm_core::inspect::{Kept, Part, Type};

use super::collection::Item;
use super::fault::{Fault, Search, Work};
use super::host::Path;
use super::relation::Comparison;
use super::value::{Collection, Table, Value};

/// What names stand for.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub arguments: &'a [Part<'a>],
    pub kept: &'a Kept,
    /// Of the innermost `exists` or `all`.
    variable: Option<&'a Variable<'a>>,
}

struct Variable<'a> {
    item: Item<'a, 'a>,
    outer: Option<&'a Variable<'a>>,
}

impl<'a> Scope<'a> {
    #[inline]
    pub fn new(arguments: &'a [Part<'a>], kept: &'a Kept) -> Self {
        Self {
            arguments,
            kept,
            variable: None,
        }
    }
}

type Run = dyn Fn(&Scope<'_>, &mut Work) -> Result<bool, Fault> + Send + Sync;

pub(super) struct Test {
    run: Box<Run>,
    /// Saves `!` a call.
    negated: bool,
    /// If this fails, the test is false.
    pub premise: Option<Comparison>,
}

impl Test {
    pub fn new(
        run: impl Fn(&Scope<'_>, &mut Work) -> Result<bool, Fault> + Send + Sync + 'static,
    ) -> Self {
        Self {
            run: Box::new(run),
            negated: false,
            premise: None,
        }
    }

    #[inline]
    pub fn run(&self, scope: &Scope<'_>, work: &mut Work) -> Result<bool, Fault> {
        (self.run)(scope, work).map(|truth| truth != self.negated)
    }

    pub fn negate(mut self) -> Self {
        self.negated = !self.negated;
        self.premise = None;
        self
    }

    /// `||` if `decisive` is true, and `&&` if it is false.
    pub fn junction(decisive: bool, terms: Vec<Self>) -> Self {
        let premise = terms
            .first()
            .and_then(|first| first.premise.filter(|_| !decisive));
        let test = Self::new(move |scope, work| {
            let mut search = Search::new(decisive);
            let decided = (terms.iter()).find_map(|term| search.take(term.run(scope, work)));
            decided.unwrap_or(search.end())
        });
        Self { premise, ..test }
    }

    /// `exists` if `decisive` is true, and `all` if it is false. One run of `body` takes `steps`.
    pub fn quantifier(decisive: bool, range: Node, body: Self, steps: usize) -> Self {
        Self::new(move |scope, work| {
            let range = range.collection(scope, work)?;
            range.search(decisive, scope.kept, work, |element, _, work| {
                work.spend(steps)?;
                let item = match element {
                    Item::Passing(value) => Item::Borrowed(value),
                    _ => element,
                };
                let outer = scope.variable;
                let variable = Some(&Variable { item, outer });
                body.run(&Scope { variable, ..*scope }, work)
            })
        })
    }

    /// `has`, of a place whose last guard is the one in question.
    pub fn presence(place: Place) -> Self {
        Self::new(move |scope, work| {
            place.root.visit(scope, work, |item| match item {
                Item::Row(_, row) => place.path.is_present(row),
                _ => Err(Fault::WrongType),
            })
        })
    }
}

pub(super) type Unary = for<'a> fn(Value<'a>, &mut Work) -> Result<Value<'a>, Fault>;
pub(super) type Binary = for<'a> fn(Value<'a>, Value<'a>, &mut Work) -> Result<Value<'a>, Fault>;

pub(super) enum Node {
    Constant(Value<'static>),
    Read(Place),
    Test(Test),
    Unary(Unary, Box<Node>),
    Binary(Binary, Box<[Node; 2]>),
    Choice(Test, Box<[Node; 2]>),
    List(Vec<Node>),
    Concatenation(Box<[Node; 2]>),
    Map(Vec<Node>, Vec<Node>),
}

/// Something that is read where it lies.
pub(super) struct Place {
    pub root: Root,
    pub path: Path,
}

pub(super) enum Root {
    Arguments,
    /// So many loops out from the innermost.
    Variable(usize),
    /// Of a collection, by an index or a key.
    Element(Box<[Node; 2]>),
}

impl Root {
    #[inline]
    fn visit<'a, T>(
        &'a self,
        scope: &Scope<'a>,
        work: &mut Work,
        read: impl Fn(Item<'_, 'a>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        // Every path into the arguments has a type of its own.
        const ARGUMENTS: &Type = &Type::Struct {
            name: "",
            fields: &[],
        };
        match self {
            Self::Arguments => read(Item::Row(ARGUMENTS, scope.arguments)),
            Self::Variable(depth) => {
                let mut variables = std::iter::successors(scope.variable, |inner| inner.outer);
                read(variables.nth(*depth).ok_or(Fault::Invalid)?.item)
            }
            Self::Element(operands) => {
                let collection = operands[0].collection(scope, work)?;
                collection.get(&operands[1].value(scope, work)?, scope.kept, work, read)
            }
        }
    }
}

impl Node {
    #[inline]
    pub fn value<'a>(&'a self, scope: &Scope<'a>, work: &mut Work) -> Result<Value<'a>, Fault> {
        match self {
            Self::Constant(value) => Ok(value.borrowed()),
            Self::Read(Place { root, path }) => root.visit(scope, work, |item| item.read(path)),
            _ => self.compute(scope, work),
        }
    }

    fn compute<'a>(&'a self, scope: &Scope<'a>, work: &mut Work) -> Result<Value<'a>, Fault> {
        let all = |nodes: &'a [Self], work: &mut Work| -> Result<Vec<_>, Fault> {
            nodes.iter().map(|node| node.value(scope, work)).collect()
        };
        match self {
            Self::Constant(_) | Self::Read(_) => self.value(scope, work),
            Self::Test(test) => test.run(scope, work).map(Value::Bool),
            Self::Unary(function, operand) => function(operand.value(scope, work)?, work),
            Self::Binary(function, operands) => {
                let first = operands[0].value(scope, work)?;
                function(first, operands[1].value(scope, work)?, work)
            }
            Self::Choice(test, branches) => {
                branches[usize::from(!test.run(scope, work)?)].value(scope, work)
            }
            Self::List(elements) => Ok(Table::list(all(elements, work)?, None)),
            Self::Concatenation(lists) => {
                let mut elements = Vec::new();
                for list in lists.iter() {
                    (list.collection(scope, work)?).append_to(&mut elements, scope.kept, work)?;
                }
                Ok(Table::list(elements, None))
            }
            Self::Map(keys, values) => {
                let keys = all(keys, work)?;
                (keys.iter()).try_for_each(|key| work.spend_on_bytes(key.weight()))?;
                Table::map(keys, all(values, work)?)
            }
        }
    }

    pub fn collection<'a>(
        &'a self,
        scope: &Scope<'a>,
        work: &mut Work,
    ) -> Result<Collection<'a>, Fault> {
        match self.value(scope, work)? {
            Value::Collection(collection) => Ok(collection),
            _ => Err(Fault::WrongType),
        }
    }

    pub fn constant(&self) -> Option<&Value<'static>> {
        match self {
            Self::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn into_test(self) -> Test {
        match self {
            Self::Test(test) => test,
            _ => Test::new(move |scope, work| match self.value(scope, work)? {
                Value::Bool(truth) => Ok(truth),
                _ => Err(Fault::WrongType),
            }),
        }
    }
}
