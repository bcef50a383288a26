//! Where in a call's block each byte that a program can read comes from.

use lsm_core::inspect::{Field, Type};

use super::block;
use super::declarations::{CType, is_pointer};
use super::extent::Extent;
use crate::bpf::schema::{ItemViews, NO_TEXT, Shape};
use crate::bpf::types::ctype::Member;

/// One hook's views, by number. The context comes first.
pub struct Layout {
    views: Vec<View>,
    /// Every word and slot that a view names is within this.
    extent: Extent,
    /// For each view that is a text, the offset of its slot.
    pub texts: Vec<u32>,
}

/// An item of a collection, laid out as the only parameter of a hook would be.
pub struct ItemLayout {
    pub ty: &'static Type,
    /// It is shown as `Some` of the item, because a look-up may find none.
    pub is_some: bool,
    pub layout: Layout,
}

pub enum View {
    /// Its parts are in the order of their offsets. Between them is padding, which reads as zero.
    Record {
        size: usize,
        parts: Vec<Part>,
    },
    Str {
        slot: usize,
    },
    Bytes {
        slot: usize,
    },
    Collection {
        slot: usize,
        shape: Shape,
    },
}

#[derive(Clone, Copy)]
pub struct Part {
    pub offset: usize,
    /// At most a word.
    pub size: usize,
    pub source: Source,
}

#[derive(Clone, Copy)]
pub enum Source {
    Zero,
    Word(usize),
    /// The address of a view; at other times, NULL.
    Pointer {
        view: u32,
        when: When,
    },
}

#[derive(Clone, Copy)]
pub enum When {
    Always,
    /// This word is not zero.
    Set(usize),
    /// An enum's value is the case with this index.
    Case {
        word: usize,
        index: u32,
    },
}

impl When {
    #[inline]
    pub fn holds(self, words: &[u64]) -> bool {
        match self {
            Self::Always => true,
            Self::Set(word) => words[word] != 0,
            Self::Case { word, index } => words[word] == u64::from(index),
        }
    }
}

impl Layout {
    /// `declared` are `parameters`, in C.
    pub fn new(parameters: &[Field], declared: &[Member<()>]) -> Self {
        let mut layout = Self {
            views: Vec::new(),
            extent: Extent::default(),
            texts: Vec::new(),
        };
        layout.record(8 * (parameters.len() + 1), |layout, parts| {
            for (parameter, member) in parameters.iter().zip(declared) {
                let source = match (parameter.ty, member.ty) {
                    (ty @ Type::Option(_), c) => layout.pointer(ty, c),
                    (ty, c) if is_pointer(&ty) => layout.pointer(ty, c),
                    (ty, CType::Pointer(&c)) => Source::Pointer {
                        view: layout.pointee(ty, c),
                        when: When::Always,
                    },
                    _ => Source::Word(layout.word()),
                };
                parts.push(Part::word(8 * parts.len(), source));
            }
            // The previous program's result.
            parts.push(Part::word(8 * parts.len(), Source::Zero));
        });
        // Compiled code loads these words unchecked.
        assert_eq!(layout.extent, Extent::of_all(parameters));
        let text = |view: &View| match *view {
            View::Str { slot } | View::Bytes { slot } => {
                block::slot_offset(layout.extent, slot) as u32
            }
            View::Record { .. } | View::Collection { .. } => NO_TEXT,
        };
        layout.texts = layout.views.iter().map(text).collect();
        layout
    }

    pub fn count(&self) -> usize {
        self.views.len()
    }

    #[inline]
    pub fn view(&self, number: u32) -> Option<&View> {
        self.views.get(number as usize)
    }

    #[inline]
    pub fn extent(&self) -> Extent {
        self.extent
    }

    fn word(&mut self) -> usize {
        self.extent.words += 1;
        self.extent.words - 1
    }

    fn add(&mut self, view: View) -> u32 {
        self.views.push(view);
        self.views.len() as u32 - 1
    }

    fn record(&mut self, size: usize, fill: impl FnOnce(&mut Self, &mut Vec<Part>)) -> u32 {
        let mut parts = Vec::new();
        // It takes its number before the views that it points to.
        let number = self.add(View::Record {
            size,
            parts: Vec::new(),
        });
        fill(self, &mut parts);
        self.views[number as usize] = View::Record { size, parts };
        number
    }

    fn pointee(&mut self, ty: Type, c: CType) -> u32 {
        self.record(c.size(), |layout, parts| layout.place(ty, c, 0, parts))
    }

    /// A text, a collection or an option.
    fn pointer(&mut self, ty: Type, c: CType) -> Source {
        let (ty, when) = match ty {
            Type::Option(&inner) => (inner, When::Set(self.word())),
            other => (other, When::Always),
        };
        let slot = self.extent.slots;
        let view = match (ty, c) {
            (Type::Str, _) => View::Str { slot },
            (Type::Bytes, _) => View::Bytes { slot },
            (_, CType::Pointer(CType::Record(record))) if is_pointer(&ty) => {
                let shape = shape(ty, record.members);
                View::Collection { slot, shape }
            }
            (_, CType::Pointer(&c)) => {
                let view = self.pointee(ty, c);
                return Source::Pointer { view, when };
            }
            _ => unreachable!("an option is declared as a pointer"),
        };
        self.extent = self.extent.and(Extent::of(&ty));
        let view = self.add(view);
        Source::Pointer { view, when }
    }

    fn place(&mut self, ty: Type, c: CType, offset: usize, parts: &mut Vec<Part>) {
        match (ty, c) {
            (Type::Struct { fields, .. }, CType::Record(record)) => {
                for (field, (within, member)) in fields.iter().zip(record.layout()) {
                    self.place(field.ty, member.ty, offset + within, parts);
                }
            }
            (Type::Tagged { cases, .. }, CType::Record(record)) => {
                let word = self.extent.words;
                self.place_plain(record.members[0].ty, offset, parts);
                let cases = (0..).zip(cases).filter(|(_, case)| !case.fields.is_empty());
                for ((index, case), (within, member)) in cases.zip(record.layout().skip(1)) {
                    let CType::Pointer(&c) = member.ty else {
                        unreachable!("a case is declared as a pointer");
                    };
                    let (name, fields) = (case.name, case.fields);
                    let view = self.pointee(Type::Struct { name, fields }, c);
                    let when = When::Case { word, index };
                    parts.push(Part::word(offset + within, Source::Pointer { view, when }));
                }
            }
            (_, CType::Pointer(_)) => parts.push(Part::word(offset, self.pointer(ty, c))),
            _ => self.place_plain(c, offset, parts),
        }
    }

    /// Each member starts a new word.
    fn place_plain(&mut self, c: CType, offset: usize, parts: &mut Vec<Part>) {
        if let CType::Record(record) = c {
            for (within, member) in record.layout() {
                self.place_plain(member.ty, offset + within, parts);
            }
            return;
        }
        parts.extend((0..c.size()).step_by(8).map(|within| Part {
            offset: offset + within,
            size: (c.size() - within).min(8),
            source: Source::Word(self.word()),
        }));
    }
}

/// `declared` are the members of the collection's struct: its item, then any value.
fn shape(collection: Type, declared: &[Member<()>]) -> Shape {
    let (item, value) = match collection {
        Type::List(item) | Type::Set(item) => (item, None),
        Type::Map { key, value } => (key, Some(value)),
        _ => unreachable!("only a collection has items"),
    };
    let views = |ty: &'static Type, is_some, declared| -> Box<dyn ItemViews> {
        let shown = if is_some { Type::Option(ty) } else { *ty };
        let layout = Layout::new(&[Field::new("", shown)], declared);
        Box::new(ItemLayout {
            ty,
            is_some,
            layout,
        })
    };
    Shape {
        is_indexed: matches!(collection, Type::List(_)),
        item_type: item,
        item: views(item, false, declared),
        value: value.map(|value| views(value, true, &declared[1..])),
    }
}

impl Part {
    fn word(offset: usize, source: Source) -> Self {
        Self {
            offset,
            size: 8,
            source,
        }
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.offset + self.size
    }
}
