//! Where in a call's block each byte that a program can read comes from.

use lsm_core::inspect::{Field, Type};

use super::block::Extent;
use super::declarations::CType;
use crate::bpf::types::ctype::Member;

/// One hook's views, by number. The context comes first.
pub struct Layout {
    views: Vec<View>,
    /// Every word and text that a view names is within this.
    extent: Extent,
}

pub enum View {
    /// Its parts are in the order of their offsets. Between them is padding, which reads as zero.
    Record {
        size: usize,
        parts: Vec<Part>,
    },
    Str {
        text: usize,
    },
    Bytes {
        text: usize,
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
    /// The address of a view; or NULL, if the word `present` is zero.
    Pointer {
        view: u32,
        present: Option<usize>,
    },
}

impl Layout {
    /// `declared` are `parameters`, in C.
    pub fn new(parameters: &[Field], declared: &[Member<()>]) -> Self {
        let mut layout = Self {
            views: Vec::new(),
            extent: Extent::default(),
        };
        layout.record(8 * (parameters.len() + 1), |layout, parts| {
            for (parameter, member) in parameters.iter().zip(declared) {
                let source = match (parameter.ty, member.ty) {
                    (ty @ (Type::Str | Type::Bytes | Type::Option(_)), c) => layout.pointer(ty, c),
                    (ty, CType::Pointer(&c)) => Source::Pointer {
                        view: layout.pointee(ty, c),
                        present: None,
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
        layout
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

    /// A text or an option.
    fn pointer(&mut self, ty: Type, c: CType) -> Source {
        let (ty, present) = match ty {
            Type::Option(&inner) => (inner, Some(self.word())),
            text => (text, None),
        };
        let text = self.extent.texts;
        let view = match (ty, c) {
            (Type::Str, _) => self.add_text(View::Str { text }),
            (Type::Bytes, _) => self.add_text(View::Bytes { text }),
            (_, CType::Pointer(&c)) => self.pointee(ty, c),
            _ => unreachable!("an option is declared as a pointer"),
        };
        Source::Pointer { view, present }
    }

    fn add_text(&mut self, view: View) -> u32 {
        self.extent.texts += 1;
        self.add(view)
    }

    fn place(&mut self, ty: Type, c: CType, offset: usize, parts: &mut Vec<Part>) {
        match (ty, c) {
            (Type::Struct { fields, .. }, CType::Record(record)) => {
                for (field, (within, member)) in fields.iter().zip(record.layout()) {
                    self.place(field.ty, member.ty, offset + within, parts);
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
