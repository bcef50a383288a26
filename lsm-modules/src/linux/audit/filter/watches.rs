//! The watched paths, as a tree of components, and by device and inode.
//!
//! A lookup costs the same however many paths are watched. It resolves `.`, `..` and repeated
//! slashes as it walks, so it needs no buffer.

use std::collections::BTreeMap;
use std::iter;

use foldhash::HashMap;

use super::compact::{Entry, Span};
use super::words::{Component, has_two_dots};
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
    /// The bytes, modulo 64, that can follow the first slash of a watched path with no `..`.
    initials: u64,
}

#[derive(Default)]
struct Node {
    /// One bit for the first byte of each child's name, modulo 64.
    initials: u64,
    parent: u32,
    /// The nearest ancestor that is watched as a tree.
    tree_above: Option<u32>,
    name: Span,
    /// [`Component::last_word`] of the name.
    last_word: u64,
    /// The rules for this very path, and those among them that also cover what is below it.
    here: Span,
    below: Span,
}

/// The last node on a path, and whether the path goes on below it.
#[derive(Clone, Copy)]
struct Place {
    node: u32,
    beyond: bool,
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
                _ => Some(parent),
            };
            let name = Component::at(&names[nodes[node].name.range()], 0, parent);
            nodes[node].last_word = name.last_word;
            let mut bucket = name.hash;
            while buckets[bucket % buckets.len()] != FREE {
                bucket += 1;
            }
            let bucket = bucket % buckets.len();
            buckets[bucket] = node as u32;
        }
        let initials = match nodes[ROOT as usize].here.is_empty() {
            true => nodes[ROOT as usize].initials | bit(b'/'.into()) | bit(b'.'.into()),
            false => u64::MAX,
        };
        Self {
            initials,
            nodes: nodes.into(),
            names: names.into(),
            buckets: buckets.into(),
            inode_bits: by_id.keys().fold(0, |bits, id| bits | bit(id.ino)),
            by_id: (by_id.into_iter())
                .map(|(id, rules)| (id, push_in_order(entries, rules)))
                .collect(),
        }
    }

    /// A quick test that most files which are not watched fail, if few are.
    #[inline(always)]
    pub(super) fn may_be(&self, id: FileId) -> bool {
        self.inode_bits & bit(id.ino) != 0
    }

    /// The rules that watch the file with this identity, under any name.
    #[inline]
    pub(super) fn by_id(&self, id: FileId) -> Option<Span> {
        self.by_id.get(&id).copied()
    }

    /// A quick test that most paths outside every watch fail, by their first letter.
    #[inline(always)]
    pub(super) fn may_hold(&self, path: &[u8]) -> bool {
        match *path {
            [b'/', initial, ..] if self.initials & bit(initial.into()) == 0 => has_two_dots(path),
            _ => true,
        }
    }

    /// The rules that watch `path`, and those that watch each tree that holds it; `None` if there
    /// are none.
    #[inline(always)]
    pub(super) fn by_text(
        &self,
        cwd: Option<&[u8]>,
        path: &[u8],
    ) -> Option<impl Iterator<Item = Span>> {
        let Place { node, beyond } = self.place(cwd, path)?;
        let found = &self.nodes[node as usize];
        let rules = if beyond { found.below } else { found.here };
        if rules.is_empty() && found.tree_above.is_none() {
            return None;
        }
        let tree = |node: Option<u32>| node.map(|node| &self.nodes[node as usize]);
        let trees = iter::successors(tree(found.tree_above), move |node| tree(node.tree_above));
        Some(iter::once(rules).chain(trees.map(|node| node.below)))
    }

    /// The rules that watch exactly `path`.
    pub(super) fn exactly(&self, cwd: Option<&[u8]>, path: &[u8]) -> Option<Span> {
        let place = self.place(cwd, path).filter(|place| !place.beyond)?;
        Some(self.nodes[place.node as usize].here).filter(|rules| !rules.is_empty())
    }

    #[inline(always)]
    fn place(&self, cwd: Option<&[u8]>, path: &[u8]) -> Option<Place> {
        match path {
            [b'/', ..] if !has_two_dots(path) => Some(self.descend(ROOT, path, 1)),
            _ => self.place_slowly(cwd, path),
        }
    }

    #[inline(never)]
    fn place_slowly(&self, cwd: Option<&[u8]>, path: &[u8]) -> Option<Place> {
        let start = match (path, cwd) {
            ([b'/', ..], _) => &[],
            ([_, ..], Some(cwd @ [b'/', ..])) => cwd,
            _ => return None,
        };
        if has_two_dots(start) || has_two_dots(path) {
            return Some(self.wander([start, path]));
        }
        Some(match self.descend(ROOT, start, 1) {
            place if place.beyond => place,
            place => self.descend(place.node, path, 0),
        })
    }

    /// Follows `path[at..]`, which has no `..`, and so can stop at the first name that is unknown.
    #[inline(always)]
    fn descend(&self, mut node: u32, path: &[u8], mut at: usize) -> Place {
        while let Some(&initial) = path.get(at) {
            if self.nodes[node as usize].initials & bit(initial.into()) != 0
                && let Some((child, length)) = self.child(node, path, at)
            {
                (node, at) = (child, at + length + 1);
            } else if matches!(path[at..], [b'/', ..] | [b'.'] | [b'.', b'/', ..]) {
                at += 1;
            } else {
                return Place { node, beyond: true };
            }
        }
        let beyond = false;
        Place { node, beyond }
    }

    /// Follows paths that may leave the tree and come back.
    #[cold]
    fn wander(&self, paths: [&[u8]; 2]) -> Place {
        let (mut node, mut outside) = (ROOT, 0_usize);
        for name in paths
            .iter()
            .flat_map(|path| path.split(|&byte| byte == b'/'))
        {
            match (name, outside) {
                (b"" | b".", _) => {}
                (b"..", 0) => node = self.nodes[node as usize].parent,
                (b"..", _) => outside -= 1,
                (_, 1..) => outside += 1,
                (_, 0) => match self.child(node, name, 0) {
                    Some((child, _)) => node = child,
                    None => outside = 1,
                },
            }
        }
        let beyond = outside > 0;
        Place { node, beyond }
    }

    /// The child that `path[at..]` starts with, and the length of its name.
    #[inline(always)]
    fn child(&self, parent: u32, path: &[u8], at: usize) -> Option<(u32, usize)> {
        let wanted = Component::at(path, at, parent);
        let mut bucket = wanted.hash;
        loop {
            let candidate = self.buckets[bucket & (self.buckets.len() - 1)];
            if candidate == FREE {
                return None;
            }
            let node = &self.nodes[candidate as usize];
            if node.last_word == wanted.last_word
                && node.parent == parent
                && node.name.range().len() == wanted.length
                && (wanted.length < 8 || self.is_name_of(node, &path[at..]))
            {
                return Some((candidate, wanted.length));
            }
            bucket += 1;
        }
    }

    #[inline(never)]
    fn is_name_of(&self, node: &Node, path: &[u8]) -> bool {
        path.starts_with(&self.names[node.name.range()])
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
