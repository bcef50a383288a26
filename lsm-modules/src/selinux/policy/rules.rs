//! The index of access rules.
//!
//! Rules are grouped in rows by source and class. A decision visits one row per attribute of the
//! source. There it tests the rules on attributes against the target's attribute bitmap, and
//! finds the rules on the target itself by binary search.

use super::bitmap::has_bit;
use super::condition::Guard;
use super::sort::sort_by_number;
use super::symbols::{ClassId, Id, Table, TypeId, TypeInfo};
use crate::selinux::HashMap;
use alloc::vec;
use alloc::vec::Vec;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Allow,
    AuditAllow,
    DontAudit,
}

#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub source: TypeId,
    pub target: TypeId,
    pub class: ClassId,
    pub effect: Effect,
    pub guard: Guard,
    pub permissions: u32,
}

/// Which attributes each type has.
pub(super) struct Attributes {
    /// For an attribute, its bit in a type's bitmap.
    bit: Vec<Option<u16>>,
    words_per_type: usize,
    bitmaps: Vec<u64>,
    /// For each type, itself and its attributes, at `lists[starts[type]..starts[type + 1]]`.
    lists: Vec<TypeId>,
    starts: Vec<usize>,
}

impl Attributes {
    /// Bounds the bitmaps, which grow as the product of two counts, to 32 MiB.
    pub const MAX_PAIRS: usize = 1 << 28;

    /// Returns `None` past [`Self::MAX_PAIRS`].
    pub fn new(types: &Table<TypeId, TypeInfo>) -> Option<Self> {
        let mut next = 0..u16::MAX;
        let number = |info: &TypeInfo| if info.is_concrete { None } else { next.next() };
        let bit = types.items.iter().map(number).collect();
        let count = usize::from(next.start);
        (count * types.len() <= Self::MAX_PAIRS).then(|| Self {
            bit,
            words_per_type: count.div_ceil(64),
            bitmaps: Vec::new(),
            lists: Vec::new(),
            starts: vec![0],
        })
    }

    /// Adds the next type. Returns `None` if `members` holds anything but it and attributes.
    pub fn push(&mut self, members: impl Iterator<Item = usize>) -> Option<()> {
        let own = self.starts.len() - 1;
        let base = self.bitmaps.len();
        self.bitmaps.resize(base + self.words_per_type, 0);
        if self.bit[own].is_none() {
            self.lists.push(TypeId::new(own as u16));
            for member in members.filter(|&member| member != own) {
                let bit = usize::from((*self.bit.get(member)?)?);
                self.bitmaps[base + bit / 64] |= 1 << (bit % 64);
                self.lists.push(TypeId::new(member as u16));
            }
        }
        self.starts.push(self.lists.len());
        Some(())
    }
}

/// Rules on attributes are at `start..split`, and rules on types at `split..end`.
struct Row {
    start: u32,
    split: u32,
    end: u32,
}

pub(super) struct RuleIndex {
    attributes: Attributes,
    rows: HashMap<u32, Row>,
    rules: Vec<Rule>,
    /// Each rule's target, as an attribute's bit or a type's index. Apart, so that scans are dense.
    targets: Vec<u16>,
}

#[inline]
fn row_key(source: TypeId, class: ClassId) -> u32 {
    (source.index() << 16 | class.index()) as u32
}

impl RuleIndex {
    pub fn new(mut rules: Vec<Rule>, attributes: Attributes) -> Self {
        let bit = |rule: &Rule| attributes.bit[rule.target.index()];
        let key = |rule: &Rule| row_key(rule.source, rule.class);
        rules.shrink_to_fit();
        sort_by_number(&mut rules, |rule| {
            u64::from(key(rule)) << 32
                | u64::from(bit(rule).is_none()) << 16
                | rule.target.index() as u64
        });
        let target = |rule: &Rule| bit(rule).unwrap_or(rule.target.index() as u16);
        let targets = rules.iter().map(target).collect();

        let mut rows = HashMap::default();
        let mut start = 0;
        for row in rules.chunk_by(|a, b| key(a) == key(b)) {
            let split = start + row.partition_point(|rule| bit(rule).is_some()) as u32;
            let end = start + row.len() as u32;
            rows.insert(key(&row[0]), Row { start, split, end });
            start = end;
        }
        Self {
            attributes,
            rows,
            rules,
            targets,
        }
    }

    /// Whether a rule that names `named` covers the type `ty`.
    pub fn covers(&self, named: TypeId, ty: TypeId) -> bool {
        let Attributes { lists, starts, .. } = &self.attributes;
        lists[starts[ty.index()]..starts[ty.index() + 1]].contains(&named)
    }

    /// Calls `visit` with every rule, enabled or not, that covers the two types and the class.
    #[inline]
    pub fn for_each(
        &self,
        source: TypeId,
        target: TypeId,
        class: ClassId,
        mut visit: impl FnMut(&Rule),
    ) {
        let Attributes {
            words_per_type,
            bitmaps,
            lists,
            starts,
            ..
        } = &self.attributes;
        let target_attributes = &bitmaps[target.index() * words_per_type..][..*words_per_type];
        let target = target.index() as u16;
        for &source in &lists[starts[source.index()]..starts[source.index() + 1]] {
            let Some(row) = self.rows.get(&row_key(source, class)) else {
                continue;
            };
            let (start, split, end) = (row.start as usize, row.split as usize, row.end as usize);
            for (&bit, rule) in self.targets[start..split]
                .iter()
                .zip(&self.rules[start..split])
            {
                if has_bit(target_attributes, bit.into()) {
                    visit(rule);
                }
            }
            let types = &self.targets[split..end];
            let first = types.partition_point(|&other| other < target);
            let matches = types[first..].iter().take_while(|&&other| other == target);
            for (_, rule) in matches.zip(&self.rules[split + first..]) {
                visit(rule);
            }
        }
    }
}
