//! The watched paths, as a tree of components, and by device and inode.
//!
//! A lookup costs the same however many paths are watched. It resolves `.`, `..` and repeated
//! slashes as it walks, so it needs no buffer.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::compact::{Entry, Span};
use crate::FileId;

const ROOT: u32 = 0;
/// The root is nobody's child, so its number marks a free bucket.
const FREE: u32 = ROOT;

/// The rules on one path, in list order.
#[derive(Default)]
pub(super) struct Watched {
    pub(super) file: Vec<Entry>,
    pub(super) tree: Vec<Entry>,
    pub(super) id: Option<FileId>,
}

pub(super) struct Watches {
    nodes: Box<[Node]>,
    names: Box<[u8]>,
    /// Nodes by parent and name: open addressing, at most half full.
    buckets: Box<[u32]>,
    by_id: HashMap<FileId, Span>,
    /// One bit for each inode number in `by_id`, modulo 64.
    inode_bits: u64,
}

#[derive(Default)]
struct Node {
    /// One bit for the first byte of each child's name, modulo 64.
    initials: u64,
    parent: u32,
    /// The nearest ancestor that is watched as a tree, or else the root.
    tree_above: u32,
    name: Span,
    /// The rules for this very path, and those among them that also cover what is below it.
    here: Span,
    below: Span,
}

/// A node, and how many components below it a path has left the tree.
#[derive(Clone, Copy)]
struct Place {
    node: u32,
    beyond: usize,
}

impl Watches {
    pub(super) fn new(watched: &BTreeMap<&str, Watched>, entries: &mut Vec<Entry>) -> Self {
        let (mut nodes, mut names) = (vec![Node::default()], Vec::new());
        let mut children = BTreeMap::new();
        let mut by_id = HashMap::<_, Vec<Entry>>::default();
        for (path, rules) in watched {
            let mut node = ROOT;
            for name in path.split('/').filter(|name| !name.is_empty()) {
                let parent = node;
                node = *children.entry((parent, name)).or_insert_with(|| {
                    nodes[parent as usize].initials |= bit(name.as_bytes()[0].into());
                    nodes.push(Node {
                        parent,
                        name: Span::push(&mut names, name.bytes()),
                        ..Node::default()
                    });
                    nodes.len() as u32 - 1
                });
            }
            let here = [&rules.file[..], &rules.tree[..]].concat();
            if let Some(id) = rules.id {
                by_id.entry(id).or_default().extend(&here);
            }
            nodes[node as usize].here = push_in_order(entries, here);
            nodes[node as usize].below = Span::push(entries, rules.tree.iter().copied());
        }

        let mut buckets = vec![FREE; (2 * nodes.len()).next_power_of_two()];
        // A parent comes before its children.
        for node in 1..nodes.len() {
            let parent = nodes[node].parent;
            nodes[node].tree_above = match &nodes[parent as usize] {
                above if above.below.is_empty() => above.tree_above,
                _ => parent,
            };
            let (_, mut bucket) = first_component(parent, &names[nodes[node].name.range()]);
            while buckets[bucket % buckets.len()] != FREE {
                bucket += 1;
            }
            let bucket = bucket % buckets.len();
            buckets[bucket] = node as u32;
        }
        Self {
            nodes: nodes.into(),
            names: names.into(),
            buckets: buckets.into(),
            inode_bits: by_id.keys().fold(0, |bits, id| bits | bit(id.ino)),
            by_id: (by_id.into_iter())
                .map(|(id, rules)| (id, push_in_order(entries, rules)))
                .collect(),
        }
    }

    /// The rules that watch the file with this identity, under any name.
    #[inline]
    pub(super) fn by_id(&self, id: FileId) -> Option<Span> {
        if self.inode_bits & bit(id.ino) == 0 {
            return None;
        }
        self.by_id.get(&id).copied()
    }

    /// Visits the rules that watch `path`, and those that watch each tree that holds it.
    #[inline]
    pub(super) fn by_text(&self, cwd: Option<&[u8]>, path: &[u8], mut visit: impl FnMut(Span)) {
        let Some(Place { mut node, beyond }) = self.place(cwd, path) else {
            return;
        };
        let found = &self.nodes[node as usize];
        let mut rules = if beyond == 0 { found.here } else { found.below };
        loop {
            if !rules.is_empty() {
                visit(rules);
            }
            if node == ROOT {
                return;
            }
            node = self.nodes[node as usize].tree_above;
            rules = self.nodes[node as usize].below;
        }
    }

    /// The rules that watch exactly `path`.
    pub(super) fn exactly(&self, cwd: Option<&[u8]>, path: &[u8]) -> Option<Span> {
        let place = self.place(cwd, path).filter(|place| place.beyond == 0)?;
        Some(self.nodes[place.node as usize].here).filter(|rules| !rules.is_empty())
    }

    #[inline]
    fn place(&self, cwd: Option<&[u8]>, path: &[u8]) -> Option<Place> {
        let root = Place {
            node: ROOT,
            beyond: 0,
        };
        match (path, cwd) {
            ([b'/', rest @ ..], _) => Some(self.walk(root, rest, false)),
            ([_, ..], Some([b'/', cwd @ ..])) => {
                Some(self.walk(self.walk(root, cwd, true), path, false))
            }
            _ => None,
        }
    }

    /// Unless `count_all`, it stops counting components once the path cannot return to the tree.
    fn walk(&self, mut place: Place, mut rest: &[u8], count_all: bool) -> Place {
        while let [initial, ..] = *rest {
            let length = match rest {
                [b'/', ..] => 0,
                [b'.'] | [b'.', b'/', ..] => 1,
                [b'.', b'.'] | [b'.', b'.', b'/', ..] => {
                    match place.beyond {
                        0 => place.node = self.nodes[place.node as usize].parent,
                        _ => place.beyond -= 1,
                    }
                    2
                }
                _ => {
                    let known = place.beyond == 0
                        && self.nodes[place.node as usize].initials & bit(initial.into()) != 0;
                    if known && let Some((child, length)) = self.child(place.node, rest) {
                        place.node = child;
                        length
                    } else {
                        place.beyond += 1;
                        if place.beyond == 1 && !count_all && !has_two_dots(rest) {
                            break;
                        }
                        rest.iter().take_while(|&&byte| byte != b'/').count()
                    }
                }
            };
            rest = rest.get(length + 1..).unwrap_or_default();
        }
        place
    }

    /// The child that `path` starts with, and the length of its name.
    #[inline]
    fn child(&self, parent: u32, path: &[u8]) -> Option<(u32, usize)> {
        let (length, mut bucket) = first_component(parent, path);
        loop {
            let candidate = self.buckets[bucket & (self.buckets.len() - 1)];
            if candidate == FREE {
                return None;
            }
            let node = &self.nodes[candidate as usize];
            if node.parent == parent && self.names[node.name.range()] == path[..length] {
                return Some((candidate, length));
            }
            bucket += 1;
        }
    }
}

fn push_in_order(entries: &mut Vec<Entry>, mut rules: Vec<Entry>) -> Span {
    rules.sort_by_key(|entry| entry.rule);
    Span::push(entries, rules)
}

#[inline]
fn bit(number: u64) -> u64 {
    1 << (number % 64)
}

/// The length and hash of the first component. Only the rules fill the table, so a caller's choice
/// of names cannot lengthen its chains.
#[inline]
fn first_component(parent: u32, path: &[u8]) -> (usize, usize) {
    let (mut length, mut hash) = (0, u64::from(parent) << 8);
    while let Some(&byte) = path.get(length).filter(|&&byte| byte != b'/') {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        length += 1;
    }
    (length, (hash >> 33) as usize)
}

/// Whether two dots stand side by side, tested eight bytes at a time.
#[inline]
fn has_two_dots(mut text: &[u8]) -> bool {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let in_word = |word: &[u8; 8]| {
        let not_dots = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'.'));
        // A zero byte for each of the seven pairs that is two dots.
        let pairs = not_dots | not_dots >> 8 | 0xff << 56;
        pairs.wrapping_sub(ONES) & !pairs & ONES << 7 != 0
    };
    let Some(last) = text.last_chunk() else {
        return text.windows(2).any(|pair| pair == b"..");
    };
    while let Some(word) = text.first_chunk() {
        if in_word(word) {
            return true;
        }
        text = &text[7..];
    }
    in_word(last)
}

#[cfg(test)]
mod tests {
    use super::has_two_dots;

    #[test]
    fn two_dots_are_found_at_every_offset() {
        for length in 0..18 {
            for dots in 0..1_u32 << length {
                let text: Vec<u8> = (0..length)
                    .map(|i| b"/."[(dots >> i & 1) as usize])
                    .collect();
                assert_eq!(has_two_dots(&text), dots & dots >> 1 != 0, "{dots:b}");
            }
        }
    }
}
