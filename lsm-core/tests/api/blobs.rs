//! Per-object state.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use lsm_core::{Blobs, Builder, Error, Init, Key, Stack, module};

use crate::allocations;
use crate::fixture::{Hooks, Security};

struct Task;
struct Inode;

/// A module that only holds its keys.
struct Keys<K>(K);

#[module(name = "keys")]
impl<K> Hooks for Keys<K> {}

fn with_keys<K: Send + Sync + 'static>(
    reserve: impl FnOnce(&mut Init<Security>) -> K + 'static,
) -> Builder<Security> {
    Stack::builder().module_with(|cx| Ok::<_, Infallible>(Keys(reserve(cx))))
}

fn stack_and_keys<K: Copy + Send + Sync + 'static>(
    reserve: impl FnOnce(&mut Init<Security>) -> K + 'static,
) -> (Stack<Security>, K) {
    let stack = with_keys(reserve).build().unwrap();
    let keys = stack.module::<Keys<K>>().unwrap().0;
    (stack, keys)
}

#[test]
fn all_state_shares_one_aligned_allocation() {
    #[derive(Default)]
    #[repr(align(256))]
    struct Aligned(u8);
    let (stack, (byte, aligned, unit, counter)) = stack_and_keys(|cx| {
        let byte = cx.blob_with::<Task, u8, Infallible>(|| Ok(7));
        let aligned = cx.blob::<Task, Aligned>();
        (
            byte,
            aligned,
            cx.blob::<Task, ()>(),
            cx.blob::<Task, AtomicU32>(),
        )
    });
    let (count, mut blobs) = allocations::during(|| stack.blobs::<Task>().unwrap());
    assert_eq!((count, size_of_val(&blobs)), (1, size_of::<usize>()));

    aligned.get_mut(&mut blobs).0 = 9;
    counter.get(&blobs).store(!0, Ordering::Relaxed);
    assert_eq!((*byte.get(&blobs), aligned.get(&blobs).0), (7, 9));
    assert_eq!(unit.try_get(&blobs), Some(&()));
    assert_eq!(std::ptr::from_ref(aligned.get(&blobs)).addr() % 256, 0);
    assert_eq!(aligned.get(&stack.blobs().unwrap()).0, 0);
}

#[test]
fn nothing_is_allocated_for_a_type_that_no_running_module_asked_for() {
    let (stack, _) = stack_and_keys(|cx| cx.blob::<Task, u64>());
    assert_eq!(allocations::during(|| stack.blobs::<Inode>().unwrap()).0, 0);
    let inactive = with_keys(|cx| cx.blob::<Task, u64>())
        .order("none")
        .build()
        .unwrap();
    assert_eq!(
        allocations::during(|| inactive.blobs::<Task>().unwrap()).0,
        0
    );
}

#[test]
fn a_key_opens_no_other_stacks_blobs() {
    let (first, key): (_, Key<Task, u64>) = stack_and_keys(Init::blob);
    assert_eq!(key.try_get(&first.blobs().unwrap()), Some(&0));
    // Dropped first, so that the second layout is likely to have the first one's address.
    drop(first);
    let (second, _): (_, Key<Task, u64>) = stack_and_keys(Init::blob);
    for mut foreign in [second.blobs().unwrap(), Blobs::empty()] {
        assert_eq!(key.try_get(&foreign), None);
        catch_unwind(AssertUnwindSafe(|| *key.get(&foreign))).unwrap_err();
        catch_unwind(AssertUnwindSafe(|| *key.get_mut(&mut foreign))).unwrap_err();
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    Fails,
    Panics,
    PanicsInDrop,
}

struct Tracked {
    number: u8,
    fault: Fault,
    dropped: Arc<Mutex<Vec<u8>>>,
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.dropped.lock().unwrap().push(self.number);
        assert!(self.fault != Fault::PanicsInDrop);
    }
}

/// Builds and drops four states, the third with `fault`. Gives the error or panic, and the drops.
fn build_and_drop(fault: Fault) -> (Option<Result<(), Error>>, Vec<u8>) {
    let log = Arc::new(Mutex::new(Vec::new()));
    let dropped = Arc::clone(&log);
    let (stack, ()) = stack_and_keys(move |cx| {
        for (number, fault) in (0..).zip([Fault::None, Fault::None, fault, Fault::None]) {
            let dropped = Arc::clone(&dropped);
            cx.blob_with::<Task, _, _>(move || match fault {
                Fault::Fails => Err("no label"),
                Fault::Panics => panic!(),
                _ => Ok(Tracked {
                    number,
                    fault,
                    dropped: Arc::clone(&dropped),
                }),
            });
        }
    });
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let blobs = stack.blobs::<Task>()?;
        drop(stack);
        assert!(log.lock().unwrap().is_empty());
        drop(blobs);
        Ok(())
    }));
    (outcome.ok(), log.lock().unwrap().clone())
}

#[test]
fn state_is_dropped_once_and_may_outlive_the_stack() {
    let (outcome, dropped) = build_and_drop(Fault::None);
    assert!(matches!(outcome, Some(Ok(()))));
    assert_eq!(dropped, [3, 2, 1, 0]);
}

#[test]
fn only_what_was_built_is_dropped_when_building_fails_or_panics() {
    let (outcome, dropped) = build_and_drop(Fault::Fails);
    let message = outcome.unwrap().unwrap_err().to_string();
    assert_eq!(message, "module `keys` could not build its state: no label");
    assert_eq!(dropped, [1, 0]);

    let (outcome, dropped) = build_and_drop(Fault::Panics);
    assert!(outcome.is_none());
    assert_eq!(dropped, [1, 0]);
}

#[test]
fn a_panic_in_one_drop_does_not_skip_the_others() {
    let (outcome, dropped) = build_and_drop(Fault::PanicsInDrop);
    assert!(outcome.is_none());
    assert_eq!(dropped, [3, 2, 1, 0]);
}
