//! What other crates charge for a site that is switched off: the peers of a hook with no module.
// The macros of static-keys expand to unsafe code.
#![allow(unsafe_code)]

use super::modules::{Rule, function};
use super::{Cell, Dispatcher, Shape};
use benches::list::Spare;

const EMPTY: Shape = Shape {
    hooks: 1,
    modules: 0,
};

static_keys::define_static_key_false!(ENABLED);

pub fn cells() -> [Cell; 2] {
    static_keys::global_init();
    let rule = Rule::new(0);
    [
        Cell::new(Dispatcher::StaticKey, EMPTY, move |request, iterations| {
            request.repeat(iterations, &rule, |rule, task, file, mask| {
                if static_keys::static_branch_unlikely!(ENABLED) {
                    return function::<0, 0>(Spare::uninit(), rule, task, file, mask);
                }
                Ok(())
            })
        }),
        // With no subscriber the event stops at its first and cheapest test, the global level.
        Cell::new(Dispatcher::Tracing, EMPTY, |request, iterations| {
            request.repeat(iterations, &(), |(), task, file, mask| {
                tracing::trace!(task.uid, file.class, mask);
                Ok(())
            })
        }),
    ]
}
