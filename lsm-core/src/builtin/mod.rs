//! Built-in modules: types that the hook set names, so that each site can call them by name.
//!
//! On each hook, the longest prefix of the chain that follows the `builtin` list runs in line, and
//! the back end calls the rest. Boot tells the sites which those are through the hook's *route*.

mod list;
mod routes;
mod word;

use alloc::vec::Vec;
use core::any::TypeId;

pub use list::{End, List, Then};
pub use routes::{RouteTable, Routes, call};
use word::Entry;
pub(crate) use word::Wiring;

use crate::chains::{Chains, Cursor};
use crate::{HookSet, Stack};

/// Decides which modules of a stack that is about to be booted will run in line.
pub(crate) fn put_in_line<S: HookSet>(stack: &mut Stack<S>) {
    let types = S::__routes().types();
    for (hook, report) in stack.report.hooks.iter_mut().enumerate() {
        let in_line = entries(&stack.chains, hook, &types).len();
        stack.chains.put_in_line(hook, in_line);
        let modules = stack.chains.links(hook, Cursor::START).enumerate();
        // An async hook looks at each module's type as it comes to it, so the order does not matter.
        let called_by_name = modules.filter(|(place, (module, _))| {
            *place < in_line || report.awaited && types.contains(&module.module_type())
        });
        report.in_line = called_by_name
            .map(|(_, (module, _))| module.name.clone())
            .collect();
    }
}

/// Lets the sites call the booted stack's built-in modules.
pub(crate) fn connect<S: HookSet>(stack: &'static Stack<S>) -> &'static Stack<S> {
    let (routes, chains) = (S::__routes(), &stack.chains);
    let types = routes.types();
    routes.connect(chains, |hook| entries(chains, hook, &types));
    stack
}

/// The entry of `types` that calls each of the hook's first modules, for as long as they are in order.
fn entries<S: HookSet>(chains: &Chains<S>, hook: usize, types: &[TypeId]) -> Vec<Entry> {
    if S::HOOKS[hook].awaited {
        return Vec::new();
    }
    let mut later = Entry::all().zip(types);
    let entries = chains.links(hook, Cursor::START).map_while(|(module, _)| {
        later.find_map(|(entry, listed)| (*listed == module.module_type()).then_some(entry))
    });
    entries.collect()
}
