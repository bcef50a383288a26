//! The baseline: a linked list that every call walks, shaped like Linux's exit filter. Each of the
//! four ideas for speeding that up can be switched on by itself.

use std::cell::{Cell, OnceCell};
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use foldhash::HashMap;
use lsm_modules::{FileId, Syscall, Task};

use crate::matching::{Classes, Context, Names, matches};
use crate::rule::{Field, MASK_WORDS, Rule};

pub const PLAIN: u8 = 0;
pub const UNLIKELY_MASK: u8 = 1;
pub const LOCK_FREE_DAEMON: u8 = 2;
pub const INDEXED: u8 = 3;

/// Linux takes each rule from the slab of 512-byte blocks, so that the same field of every rule
/// falls in the same few cache sets.
#[repr(align(512))]
pub struct Block512;

#[repr(align(64))]
pub struct CacheLine;

#[repr(C)]
struct Node<A: 'static> {
    alignment: [A; 0],
    next: OnceCell<&'static Node<A>>,
    position: usize,
    rule: Rule,
}

pub struct List<A: 'static, const IDEA: u8> {
    head: Option<&'static Node<A>>,
    classes: &'static Classes,
    names: Names,
    /// Linux finds the daemon through its connection, which needs a read section.
    connection: Option<Box<AtomicU32>>,
    daemon: AtomicU32,
    index: Index<A>,
}

struct Index<A: 'static> {
    by_call: Vec<Vec<&'static Node<A>>>,
    by_path: HashMap<&'static [u8], Vec<&'static Node<A>>>,
    by_id: HashMap<FileId, Vec<&'static Node<A>>>,
}

impl<A, const IDEA: u8> List<A, IDEA> {
    /// The nodes are never freed.
    pub fn new(rules: Vec<Rule>, classes: &'static Classes, daemon: u32) -> Self {
        let nodes = rules.into_iter().enumerate().map(|(position, rule)| Node {
            alignment: [],
            next: OnceCell::new(),
            position,
            rule,
        });
        let slab: &'static [Node<A>] = Box::leak(nodes.collect());
        for pair in slab.windows(2) {
            pair[0].next.get_or_init(|| &pair[1]);
        }
        Self {
            head: slab.first(),
            classes,
            names: Names::default(),
            connection: Some(Box::new(daemon.into())),
            daemon: daemon.into(),
            index: Index::new(if IDEA == INDEXED { slab } else { &[] }),
        }
    }

    /// The key to record the call with, if it is recorded.
    #[inline(always)]
    pub fn decide(&mut self, task: &Task, call: &Syscall<'_>) -> Option<&'static str> {
        // With no rules, Linux does not enter its filter.
        self.head?;
        self.filter(task, call)
    }

    #[inline(never)]
    fn filter(&mut self, task: &Task, call: &Syscall<'_>) -> Option<&'static str> {
        if self.is_daemon(task) {
            return None;
        }
        self.names.forget();
        let cx = &mut Context {
            task,
            call,
            classes: self.classes,
            names: &mut self.names,
        };
        rcu_read_lock();
        let winner = match IDEA {
            UNLIKELY_MASK => walk_unswitched(self.head, cx),
            INDEXED => self.index.search(cx),
            _ => nodes(self.head).find(|n| in_mask(&n.rule, call.number) && matches(&n.rule, cx)),
        };
        rcu_read_unlock();
        let rule = &winner?.rule;
        rule.always.then_some(&rule.key)
    }

    fn is_daemon(&self, task: &Task) -> bool {
        if IDEA == LOCK_FREE_DAEMON {
            return self.daemon.load(Relaxed) == task.tgid.0;
        }
        rcu_read_lock();
        let found = (self.connection.as_ref()).is_some_and(|pid| pid.load(Relaxed) == task.tgid.0);
        rcu_read_unlock();
        found
    }
}

fn nodes<A>(head: Option<&'static Node<A>>) -> impl Iterator<Item = &'static Node<A>> {
    let mut next = head;
    std::iter::from_fn(move || {
        let node = next?;
        next = node.next.get().copied();
        Some(node)
    })
}

pub fn in_mask(rule: &Rule, number: u32) -> bool {
    (rule.mask.get(number as usize / 32)).is_some_and(|word| word >> (number % 32) & 1 != 0)
}

/// Finds the call's word and bit once, and keeps the work for a rule that names it off the path.
#[inline(always)]
fn walk_unswitched<A>(
    head: Option<&'static Node<A>>,
    cx: &mut Context<'_>,
) -> Option<&'static Node<A>> {
    #[cold]
    fn unlikely() {}

    let (word, bit) = (cx.call.number as usize / 32, 1 << (cx.call.number % 32));
    if word >= MASK_WORDS {
        return None;
    }
    nodes(head).find(|node| {
        node.rule.mask[word] & bit != 0 && {
            unlikely();
            matches(&node.rule, cx)
        }
    })
}

impl<A> Index<A> {
    fn new(slab: &'static [Node<A>]) -> Self {
        let mut index = Self {
            by_call: vec![Vec::new(); if slab.is_empty() { 0 } else { 32 * MASK_WORDS }],
            by_path: HashMap::default(),
            by_id: HashMap::default(),
        };
        for node in slab {
            let watch = node.rule.fields.iter().find_map(|field| match field {
                Field::Watch(target, _) => Some(target),
                _ => None,
            });
            if let Some(target) = watch {
                index.by_path.entry(&target.path).or_default().push(node);
                index.by_id.entry(target.id).or_default().push(node);
                continue;
            }
            (index.by_call.iter_mut().zip(0..))
                .filter(|(_, number)| in_mask(&node.rule, *number))
                .for_each(|(rules, _)| rules.push(node));
        }
        index
    }

    /// Tries the watches first, and then only the rules that come before the best of them.
    fn search(&self, cx: &mut Context<'_>) -> Option<&'static Node<A>> {
        let mut best = None;
        let call = cx.call;
        let mut consider = |rules: Option<&Vec<&'static Node<A>>>, cx: &mut Context<'_>| {
            let bound = best.map_or(usize::MAX, |node: &Node<A>| node.position);
            best = (rules.into_iter().flatten().copied())
                .take_while(|node| node.position < bound)
                .find(|node| in_mask(&node.rule, call.number) && matches(&node.rule, cx))
                .or(best);
        };
        for (item, touched) in call
            .paths
            .iter()
            .enumerate()
            .filter(|_| !self.by_path.is_empty())
        {
            consider(
                touched.inode.and_then(|inode| self.by_id.get(&inode.id()?)),
                cx,
            );
            let mut length = cx.names.get(call, item).len();
            while length > 0 {
                let prefix = &cx.names.get(call, item)[..length];
                let rules = self.by_path.get(prefix);
                let slash = prefix.iter().rposition(|&byte| byte == b'/');
                length = slash.filter(|_| length > 1).map_or(0, |slash| slash.max(1));
                consider(rules, cx);
            }
        }
        consider(self.by_call.get(call.number as usize), cx);
        best
    }
}

thread_local! {
    static READ_DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// In a preemptible kernel, these two are calls that count in the task.
#[inline(never)]
fn rcu_read_lock() {
    READ_DEPTH.set(READ_DEPTH.get() + 1);
}

#[inline(never)]
fn rcu_read_unlock() {
    READ_DEPTH.set(black_box(READ_DEPTH.get() - 1));
}
