//! Lists, sets and maps, alike whether the host or the condition made them.

use std::cell::Cell;
use std::ops::ControlFlow;

use lsm_core::inspect::{Kept, Part, Type};

use super::fault::{Fault, Search, Work};
use super::host::{self, Path};
use super::value::{Collection, Table, Value};

/// An element, a key or a value of a collection. One of the host's is read only as far as it is used.
#[derive(Clone, Copy)]
pub(super) enum Item<'r, 'a> {
    Row(&'static Type, &'r [Part<'a>]),
    Borrowed(&'a Value<'a>),
    /// Of a collection that is about to go.
    Passing(&'r Value<'a>),
}

impl<'a> Item<'_, 'a> {
    #[inline]
    pub fn read(self, path: &Path) -> Result<Value<'a>, Fault> {
        match self {
            Self::Row(shape, row) => path.read(shape, row),
            Self::Borrowed(value) => Ok(value.borrowed()),
            Self::Passing(value) => Ok(value.clone()),
        }
    }

    pub fn value(self) -> Result<Value<'a>, Fault> {
        self.read(&Path::default())
    }

    /// The bytes of text that the host may have checked, or made and kept, to give it. It does so
    /// at each read of a header's value.
    fn weight(self) -> usize {
        let text = |part: &Part<'_>| match part {
            Part::Str(text) => text.len(),
            _ => 0,
        };
        match self {
            Self::Row(_, row) => row.iter().map(text).sum(),
            Self::Borrowed(_) | Self::Passing(_) => 0,
        }
    }
}

impl<'a> Collection<'a> {
    fn table(&self) -> Option<&Table<'a>> {
        match self {
            Self::Owned(table) => Some(table),
            Self::Borrowed(table) => Some(table),
            Self::List(..) | Self::Map(..) => None,
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Owned(table) => table.elements.len(),
            Self::Borrowed(table) => table.elements.len(),
            Self::List(list, _) => list.len(),
            Self::Map(map, ..) => map.len(),
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self, Self::Map(..)) || self.table().is_some_and(|table| table.values.is_some())
    }

    /// What `[]` gives at a position of a table: a list's element, or a map's value.
    fn at(&self, position: usize) -> Option<Item<'_, 'a>> {
        fn at<'t, 'a>(table: &'t Table<'a>, position: usize) -> Option<&'t Value<'a>> {
            (table.values.as_ref().unwrap_or(&table.elements)).get(position)
        }
        match self {
            Self::Borrowed(table) => at(table, position).map(Item::Borrowed),
            _ => at(self.table()?, position).map(Item::Passing),
        }
    }

    /// Visits each element twice over, or each key with its value, until `visit` gives something.
    fn find_map<T>(
        &self,
        kept: &'a Kept,
        mut visit: impl FnMut(Item<'_, 'a>, Item<'_, 'a>) -> Option<T>,
    ) -> Option<T> {
        let flow = |found: Option<T>| found.map_or(ControlFlow::Continue(()), ControlFlow::Break);
        match *self {
            Self::Borrowed(table) => (table.elements.iter().enumerate())
                .find_map(|(position, each)| visit(Item::Borrowed(each), self.at(position)?)),
            Self::Owned(ref table) => (table.elements.iter().enumerate())
                .find_map(|(position, each)| visit(Item::Passing(each), self.at(position)?)),
            Self::List(list, shape) => list
                .each(kept, |row| {
                    flow(visit(Item::Row(shape, row), Item::Row(shape, row)))
                })
                .break_value(),
            Self::Map(map, keys, values) => map
                .each(kept, |key, value| {
                    flow(visit(Item::Row(keys, key), Item::Row(values, value)))
                })
                .break_value(),
        }
    }

    /// `exists` if `decisive` is true, and `all` if it is false. `test` is as for `find_map`.
    pub fn search(
        &self,
        decisive: bool,
        kept: &'a Kept,
        work: &mut Work,
        mut test: impl FnMut(Item<'_, 'a>, Item<'_, 'a>, &mut Work) -> Result<bool, Fault>,
    ) -> Result<bool, Fault> {
        let mut search = Search::new(decisive);
        let is_map = self.is_map();
        let decided = self.find_map(kept, |element, value| {
            let bytes = element.weight() + if is_map { value.weight() } else { 0 };
            let paid = work.spend(1 + bytes / Work::BYTES_IN_A_STEP);
            search.take(paid.and_then(|()| test(element, value, work)))
        });
        decided.unwrap_or(search.end())
    }

    /// Whether `sought` is an element, or a key.
    pub fn contains(
        &self,
        sought: &Value<'a>,
        kept: &'a Kept,
        work: &mut Work,
    ) -> Result<bool, Fault> {
        if let Some(table) = self.table()
            && let Some(index) = &table.index
        {
            return Ok(index.find(&table.elements, sought, work)?.is_some());
        }
        if let Self::List(list, shape) = *self
            && let Some(key) = host::key(shape, sought)
        {
            return work.lend(sought.weight(), |steps| list.contains(key, steps));
        }
        if let Self::Map(map, shape, _) = *self
            && let Some(key) = host::key(shape, sought)
        {
            return work.lend(sought.weight(), |steps| map.contains(key, steps));
        }
        self.search(true, kept, work, |element, _, work| {
            equal(&element.value()?, sought, kept, work)
        })
    }

    /// Gives `read` a list's element at `key`, or a map's value for it.
    pub fn get<T>(
        &self,
        key: &Value<'a>,
        kept: &'a Kept,
        work: &mut Work,
        read: impl Fn(Item<'_, 'a>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let bytes = Cell::new(0);
        let read = |item: Item<'_, 'a>| {
            bytes.set(item.weight());
            read(item)
        };
        let position = || usize::try_from(key.whole()?).ok();
        let found = match *self {
            Self::List(list, shape) => {
                position().and_then(|at| list.get(at, kept, |row| read(Item::Row(shape, row))))
            }
            Self::Map(map, keys, values) => match host::key(keys, key) {
                Some(own) => work.lend(key.weight(), |steps| {
                    map.get(own, steps, kept, |row| read(Item::Row(values, row)))
                })?,
                None => {
                    let mut found = None;
                    self.search(true, kept, work, |other, value, work| {
                        let matches = equal(&other.value()?, key, kept, work)?;
                        found = matches.then(|| read(value));
                        Ok(matches)
                    })?;
                    found
                }
            },
            Self::Owned(_) | Self::Borrowed(_) => {
                let position = match self.table() {
                    Some(Table {
                        elements,
                        values: Some(_),
                        index: Some(index),
                    }) => index.find(elements, key, work)?,
                    _ => position(),
                };
                position.and_then(|at| self.at(at)).map(read)
            }
        };
        work.spend_on_bytes(bytes.get())?;
        found.unwrap_or(Err(Fault::NoSuchKey))
    }

    /// Adds a list's elements to `all`.
    pub fn append_to(
        &self,
        all: &mut Vec<Value<'a>>,
        kept: &'a Kept,
        work: &mut Work,
    ) -> Result<(), Fault> {
        work.spend(self.len())?;
        let fault = self.find_map(kept, |element, _| {
            let value = (work.spend_on_bytes(element.weight())).and_then(|()| element.value());
            value.map(|value| all.push(value)).err()
        });
        fault.map_or(Ok(()), Err)
    }
}

/// `a == b`.
pub(super) fn equal<'a>(
    a: &Value<'a>,
    b: &Value<'a>,
    kept: &'a Kept,
    work: &mut Work,
) -> Result<bool, Fault> {
    let (Value::Collection(a), Value::Collection(b)) = (a, b) else {
        work.spend_on_bytes(a.weight().min(b.weight()))?;
        return Ok(a.same(b));
    };
    if a.is_map() != b.is_map() || a.len() != b.len() {
        return Ok(false);
    }
    // A host's map may ignore case, so it is the one walked and a literal the one asked.
    let (a, b) = if a.table().is_some() { (b, a) } else { (a, b) };
    let mut position = -1;
    a.search(false, kept, work, |key, ours, work| {
        position += 1;
        let key = match a.is_map() {
            true => key.value()?,
            false => Value::Int(position),
        };
        match b.get(&key, kept, work, |theirs| theirs.value()) {
            Err(Fault::NoSuchKey) => Ok(false),
            theirs => equal(&ours.value()?, &theirs?, kept, work),
        }
    })
}
