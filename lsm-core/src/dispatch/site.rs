//! A plain hook's call, from top to bottom. All but the cold functions are inlined into each site.

#![allow(unsafe_code)]

use core::hint::{assert_unchecked, unreachable_unchecked};
use core::mem::MaybeUninit;
use core::ops::ControlFlow;

use super::in_line::InLine;
use super::link::Link;
use super::patch::{self, Path};
use super::routes::{Route, Routes};
use super::shim::{End, Frame};
use super::stack::{HookSet, InForce, Source, Stack, before_boot};
use super::word::{Ending, Entry, Word};
use crate::observe::stop::Observed;
use crate::set::call::{Call, PlainCall};
use crate::set::outcome::{Outcome, unlikely};

/// A call that a site can make.
pub trait SiteCall<'m>: PlainCall<'m> + Observed + Call<Set: HookSet> {}

impl<'m, C: PlainCall<'m> + Observed + Call<Set: HookSet>> SiteCall<'m> for C {}

/// Calls a hook on the stack in force: `Security::file_open(..)`.
#[inline(always)]
pub fn call<'m, C: SiteCall<'m>, L: InLine<'m, C>, const HOOKS: usize, const ENTRIES: usize>(
    routes: &'static Routes<C::Set, L, HOOKS, ENTRIES>,
    call: C,
) -> C::Output {
    let route: &Route<_> = &routes.hooks[C::INDEX];
    if const { patch::PATCHES && L::LAST.is_none() } {
        // Once patched, a hook with no module ends here, after one instruction.
        if patch::is_bypassed::<C>() {
            return C::Output::proceed();
        }
        return through_slots::<C, true>(route, call);
    }
    // SAFETY: static routes lead only to the booted stack, which is never dropped, and the list is `L`.
    unsafe { by_the_word::<C, L, _>(InForce, route, call) }
}

/// Calls a hook on `stack`: `stack.hooks().file_open(..)`. The set's routes only give their type.
#[inline(always)]
pub fn call_on<'m, C: SiteCall<'m>, L: InLine<'m, C>, const HOOKS: usize, const ENTRIES: usize>(
    _: &Routes<C::Set, L, HOOKS, ENTRIES>,
    stack: &'m Stack<C::Set>,
    call: C,
) -> C::Output {
    let route = &stack.routes::<L, HOOKS, ENTRIES>().hooks[C::INDEX];
    // SAFETY: a stack's own routes lead to its modules, and their list is `L`.
    unsafe { by_the_word::<C, L, _>(stack, route, call) }
}

/// Runs the modules that are in line, and then the rest.
///
/// # Safety
///
/// `route` must be that of `C` in a table whose list is `L`, and what it leads to must live for `'m`.
#[inline(always)]
unsafe fn by_the_word<'m, C: SiteCall<'m>, L: InLine<'m, C>, K: Source<'m, C::Set>>(
    source: K,
    route: &Route<C::Set>,
    mut call: C,
) -> C::Output {
    // One load decides everything. Two could fall on either side of boot, and skip a module.
    let word = route.word();
    let (module, outcome) = 'watched: {
        macro_rules! run_in_line {
            ($word:expr) => {
                // SAFETY: this word runs no entry that the route's own does not.
                match unsafe { L::run(&mut call, $word, route, 0) } {
                    ControlFlow::Continue(()) => {}
                    ControlFlow::Break(stop) if route.is_watched() => break 'watched stop,
                    ControlFlow::Break((_, outcome)) => return outcome,
                }
            };
        }
        // A small module's time goes on branches, so the last entry shares one with the test for the rest.
        if let Some(last) = const { Entry::at_some(L::LAST) } {
            run_in_line!(word.without(last));
            match word.ending(last) {
                Ending::Last => {
                    run_in_line!(Word::only(last));
                    return C::Output::proceed();
                }
                Ending::Nothing => return C::Output::proceed(),
                Ending::Unsettled if word.runs(last) => run_in_line!(Word::only(last)),
                Ending::Unsettled => {}
            }
            unlikely();
        } else {
            run_in_line!(word);
            if word.is_settled() {
                return C::Output::proceed();
            }
        }

        if const { patch::PATCHES && K::HAS_SLOTS } {
            if word.is_connected() {
                return through_slots::<C, false>(route, call);
            }
        } else if word.rest_is_on() {
            // SAFETY: the word says so, and the caller promises that the links live.
            return unsafe { through_objects(source, route, call) };
        }
        // Moved, so that the arguments are put in memory only on this path.
        return through_chains(source, word, &mut { call });
    };
    watched_stop(source, module, &mut { call }, outcome)
}

/// Calls the modules that follow those in line, as a `Vec<Box<dyn>>` would.
///
/// # Safety
///
/// The route's word must have said that they are all on, and they must live for `'m`.
#[inline(always)]
unsafe fn through_objects<'m, C: SiteCall<'m>>(
    source: impl Source<'m, C::Set>,
    route: &Route<C::Set>,
    mut call: C,
) -> C::Output {
    // SAFETY: the caller's promise.
    let mut next = Some(unsafe { route.rest() });
    while let Some(at) = next {
        // SAFETY: it is in a chain that lives for `'m`.
        let link: &'m Link<C::Set> = unsafe { &*at };
        let outcome = call.invoke(link.hooks());
        if outcome.stops() {
            return match link.watched {
                true => watched_stop(source, link.module(), &mut { call }, outcome),
                false => outcome,
            };
        }
        // SAFETY: as above, and the route's pointer is to the whole chain.
        next = unsafe { Link::next(at) };
    }
    C::Output::proceed()
}

/// Calls the modules that follow those in line, through the code that boot has patched in.
#[inline(always)]
fn through_slots<'m, C: SiteCall<'m>, const MAY_BE_IDLE: bool>(
    route: &Route<C::Set>,
    call: C,
) -> C::Output {
    let mut frame = Frame {
        end: MaybeUninit::uninit(),
        call,
    };
    // SAFETY: this is the frame for `C`, and it is ours alone.
    match unsafe { patch::call_slots::<C>((&raw mut frame).cast()) } {
        Path::Passed => return C::Output::proceed(),
        Path::Stopped => {}
        Path::NotPatched if MAY_BE_IDLE && route.word().is_settled() => {
            return C::Output::proceed();
        }
        Path::NotPatched => _ = frame.end.write(End::NotPatched),
    }
    // Every way to stop leaves its result in the frame, since each copy of this code would be in
    // every site.
    // SAFETY: `end` has been written. It is `Stopped` unless `finish` says that the
    // call passed, and then holds an outcome that stops, which is moved out once.
    unsafe {
        if !matches!(frame.end.assume_init_ref(), End::Stopped(_)) && finish(&mut frame) {
            return C::Output::proceed();
        }
        let End::Stopped(outcome) = frame.end.assume_init_ref() else {
            unreachable_unchecked()
        };
        assert_unchecked(outcome.stops());
        core::ptr::read(outcome)
    }
}

/// Ends a call that the module at `module` has stopped, if that may be observed or permissive.
#[cold]
#[inline(never)]
fn watched_stop<'m, C: SiteCall<'m>>(
    source: impl Source<'m, C::Set>,
    module: *const (),
    call: &mut C,
    outcome: C::Output,
) -> C::Output {
    source.connected().chains.stopped(call, module, outcome)
}

/// Does what is left of a call that the slots did not settle. True if it passed, and otherwise
/// `frame.end` is now [`End::Stopped`].
///
/// A site that was not patched calls its shims from here. In line, that loop would make every site a
/// third larger.
///
/// # Safety
///
/// `frame.end` must be initialised. It is moved out.
#[cold]
#[inline(never)]
unsafe fn finish<'m, C: SiteCall<'m>>(frame: &mut Frame<C>) -> bool {
    let route = C::Set::__routes().0.route(C::INDEX);
    // SAFETY: the caller's promise. The shims are for `C`. The word says that the rest are on, and
    // static routes lead only to the booted stack.
    unsafe {
        if matches!(frame.end.assume_init_ref(), End::NotPatched)
            && route.word().rest_is_on()
            && patch::owns_its_index::<C>()
        {
            let first = route.rest();
            if Link::next(first).is_some() {
                unlikely();
                return finish_several(frame, first);
            }
            if (*first).shim_passes((&raw mut *frame).cast()) {
                return true;
            }
        }
        finish_in_chains(frame)
    }
}

/// [`finish`], for the shims from `link` on. Apart, so that a lone module's call saves one register.
///
/// # Safety
///
/// As for `finish`. The shims must be for `C`, and `link` as for [`Link::next`], but not the last.
#[inline(never)]
unsafe fn finish_several<'m, C: SiteCall<'m>>(
    frame: &mut Frame<C>,
    mut link: *const Link<C::Set>,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        while (*link).shim_passes((&raw mut *frame).cast()) {
            link = link.add(1);
            if Link::next(link).is_none() {
                return (*link).shim_passes((&raw mut *frame).cast()) || finish_in_chains(frame);
            }
        }
        finish_in_chains(frame)
    }
}

/// [`finish`], with the same promise, once a module has stopped the call or if none could be called.
#[cold]
#[inline(never)]
unsafe fn finish_in_chains<'m, C: SiteCall<'m>>(frame: &mut Frame<C>) -> bool {
    // SAFETY: the caller's promise.
    let outcome = match unsafe { frame.end.assume_init_read() } {
        End::Stopped(outcome) => outcome,
        End::Watched(outcome, module) => watched_stop(InForce, module, &mut frame.call, outcome),
        // A site gets here with nothing left to run in line, in a scope too.
        End::NotPatched => match Stack::<C::Set>::booted() {
            Some(stack) => stack
                .chains
                .run(&mut frame.call, stack.chains.rest(C::INDEX)),
            None => before_boot::<C>(),
        },
        #[cfg(feature = "std")]
        End::Panicked(payload) => std::panic::resume_unwind(payload),
    };
    let passed = !outcome.stops();
    frame.end.write(End::Stopped(outcome));
    passed
}

/// The general loop: before boot, in a scope, and while the hook is followed or only some of its
/// modules are switched on.
#[cold]
#[inline(never)]
fn through_chains<'m, C: SiteCall<'m>>(
    source: impl Source<'m, C::Set>,
    word: Word,
    call: &mut C,
) -> C::Output {
    match source.stack() {
        Some(stack) => stack.chains.run(call, stack.links_left(C::INDEX, word)),
        None => before_boot::<C>(),
    }
}
