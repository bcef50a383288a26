//! One call through each dispatcher. The rows differ only in how they reach a module.

use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::hint::black_box;
use core::time::Duration;

use super::call::Compared;
use super::comparison::{Comparison, Dispatcher, Timed, Untimed};
use super::entry::{End, Entry};
use super::tools::Case;
use super::tools::list::{HAS_RETPOLINE, List};
use super::tools::timing::{self, Samples};
use super::waiter::{Stalled, Waiter};
use crate::dispatch::chains::Chains;
use crate::dispatch::link::Link;
use crate::dispatch::stack::Stack;
use crate::set::hook::Declared;
use crate::set::outcome::Outcome;

/// The body of `compare!`.
pub fn compare<'m, C: Compared<'m>>(call: C, budget: Duration, debug_build: bool) -> Comparison {
    let (set, hook) = (C::Set::NAME, C::Set::HOOKS[C::INDEX].name);
    let Some(stack) = Stack::<C::Set>::booted() else {
        return Comparison(Err(Untimed::NotBooted { set }));
    };
    let links = stack.chains.links(C::INDEX);
    let entries = links.iter().map(|link| (C::entry(link.awaited()), link));
    let rows = Rows {
        chains: &stack.chains,
        watched: stack.chains.is_watched(C::INDEX),
        links,
        list: entries.collect::<Vec<_>>().into(),
        waiter: Waiter::new(),
        call: RefCell::new(call),
        stalled: Cell::new(false),
    };
    let samples = match links.iter().any(|link| link.flag().is_some()) {
        true => rows.time::<true>(budget),
        false => rows.time::<false>(budget),
    };
    if rows.stalled.get() {
        return Comparison(Err(Untimed::Stalled { set, hook }));
    }
    Comparison(Ok(Timed {
        set,
        hook: stack.hook_report(C::INDEX).clone(),
        on: links.iter().map(Link::is_on).collect(),
        samples,
        debug_build,
    }))
}

struct Rows<'m, C: Compared<'m>> {
    chains: &'m Chains<C::Set>,
    watched: bool,
    links: &'m [Link<C::Set>],
    list: List<(C::Entry, &'m Link<C::Set>)>,
    waiter: Waiter,
    call: RefCell<C>,
    stalled: Cell<bool>,
}

/// Why a row's loop over the modules ended early.
enum Halt {
    Stopped,
    Stalled,
}

impl From<Stalled> for Halt {
    fn from(_: Stalled) -> Self {
        Self::Stalled
    }
}

/// No row pays for testing switches unless the hook is `SWITCHED`.
impl<'m, C: Compared<'m>> Rows<'m, C> {
    fn time<const SWITCHED: bool>(&self, budget: Duration) -> Vec<Samples> {
        let mut cases = Vec::from([
            self.case(Dispatcher::Booted, Self::booted),
            self.case(Dispatcher::Portable, Self::portable::<SWITCHED>),
            self.case(Dispatcher::List, Self::listed::<SWITCHED, false>),
        ]);
        if HAS_RETPOLINE {
            cases.push(self.case(Dispatcher::Retpoline, Self::listed::<SWITCHED, true>));
        }
        timing::interleave(&mut cases, budget)
    }

    fn case<'a>(
        &'a self,
        dispatcher: Dispatcher,
        once: impl Fn(&Self, &mut C) -> Result<(), Halt> + 'a,
    ) -> Case<'a> {
        Case::new(dispatcher.name(), move |iterations| {
            if self.stalled.get() {
                // The timer cannot be stopped, so let it run out without calling any more modules.
                return std::thread::sleep(timing::SLICE);
            }
            let call = &mut *self.call.borrow_mut();
            // From here on the compiler must take each `black_box` to change the arguments and lists.
            black_box((self, &mut *call));
            for _ in 0..iterations {
                black_box(());
                if let Err(Halt::Stalled) = once(self, call) {
                    return self.stalled.set(true);
                }
            }
        })
    }

    #[inline(always)]
    fn booted(&self, call: &mut C) -> Result<(), Halt> {
        Ok(call.as_booted(&self.waiter)?)
    }

    #[inline(always)]
    fn portable<const SWITCHED: bool>(&self, call: &mut C) -> Result<(), Halt> {
        for link in self.links {
            if !SWITCHED || link.is_on() {
                let end = call.on_object(link.hooks(), link.awaited(), &self.waiter);
                self.judge(call, link, end)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn listed<const SWITCHED: bool, const RETPOLINE: bool>(
        &self,
        call: &mut C,
    ) -> Result<(), Halt> {
        self.list.walk(|(entry, link)| {
            if SWITCHED && !link.is_on() {
                return Ok(());
            }
            let end = entry.follow::<RETPOLINE>(call, &self.waiter);
            self.judge(call, link, end)
        })
    }

    /// Ends the call if the module stopped it and is not permissive, once the observers know.
    #[inline(always)]
    fn judge(&self, call: &C, link: &Link<C::Set>, end: End<C::Output>) -> Result<(), Halt> {
        let outcome = end?;
        if !outcome.stops() {
            return Ok(());
        }
        if self.watched {
            return self.observe(call, link, outcome);
        }
        discard(outcome);
        Err(Halt::Stopped)
    }

    /// Out of line, as in a site, or every module's result would be put in memory for the observers.
    #[cold]
    #[inline(never)]
    fn observe(&self, call: &C, link: &Link<C::Set>, outcome: C::Output) -> Result<(), Halt> {
        match self.chains.observe(call, link.position, &outcome) {
            true => Err(Halt::Stopped),
            false => Ok(()),
        }
    }
}

/// Has a result made in full, as for a host that uses it. The test of whether it stops is the host's too.
#[inline(always)]
pub fn discard<T: Outcome>(outcome: T) {
    if outcome.stops() {
        black_box(outcome);
    }
}
