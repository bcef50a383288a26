//! Each SID's text, readable without a lock: audit's filter asks for one on every call.

use super::sids::{SidIndex, Sids};
use crate::base::rcu::Rcu;
use std::sync::{Arc, OnceLock};

const PAGE_LEN: usize = 256;

type Page<T> = Box<[OnceLock<T>; PAGE_LEN]>;

/// Made on the heap: an array would pass through the stack.
fn page<T>() -> Page<T> {
    let cells: Box<[_]> = (0..PAGE_LEN).map(|_| OnceLock::new()).collect();
    (cells.try_into()).unwrap_or_else(|_| unreachable!("there are PAGE_LEN cells"))
}

pub(super) struct Texts {
    pages: Page<Page<Arc<str>>>,
    /// The one text that an object can have and a reload can change.
    unlabeled: Rcu<Arc<str>>,
}

impl Texts {
    pub fn new(sids: &Sids) -> Self {
        Self {
            pages: page(),
            unlabeled: Rcu::new(sids.text(SidIndex::UNLABELED).clone()),
        }
    }

    pub fn get(&self, sid: SidIndex) -> Arc<str> {
        let index = usize::from(sid.0);
        let text = self.pages[index / PAGE_LEN]
            .get()
            .and_then(|page| page[index % PAGE_LEN].get());
        text.map_or_else(|| self.unlabeled.read().clone(), Arc::clone)
    }

    /// Copies one SID's text from the table.
    pub fn publish(&self, sids: &Sids, sid: SidIndex) {
        let text = || sids.text(sid).clone();
        if sid == SidIndex::UNLABELED {
            return self.unlabeled.replace(text());
        }
        let index = usize::from(sid.0);
        let page = self.pages[index / PAGE_LEN].get_or_init(page);
        page[index % PAGE_LEN].get_or_init(text);
    }
}
