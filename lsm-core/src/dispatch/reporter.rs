//! A module's own line to its stack's observers.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::{Arc, Weak};
use core::any::Any;
use core::fmt;
use core::sync::atomic::{AtomicBool, Ordering};

use once_cell::race::OnceBox;

use crate::observe::stop::blame::{Author, PartName};
use crate::observe::stop::{Effect, Observer, Origin, Show, Stop};
use crate::set::hook::HookId;

/// A stack's observers.
pub(super) struct Observers<S>(pub(super) Box<[Observer<S>]>);

impl<S> Observers<S> {
    /// Tells each of a stop, whose arguments and result `show` gives.
    #[inline(always)]
    pub(super) fn tell(&self, origin: &Origin<'_, S>, show: impl FnOnce(&mut Show<'_>)) {
        if self.0.is_empty() {
            return;
        }
        show(&mut |arguments, result| {
            for observer in &self.0 {
                observer(Stop {
                    origin,
                    arguments,
                    result,
                });
            }
        });
    }
}

/// Lets a module that has many parts, such as programs or rules, say which of them denied. Made by
/// [`Init::reporter`](crate::Init::reporter).
///
/// A name is cut short after 128 bytes. Nothing here takes a lock or allocates.
#[derive(Clone, Default)]
pub struct Reporter(Arc<OnceBox<Audience>>);

/// Set once the module is in its stack.
struct Audience {
    module: String,
    /// `None` if the module is not of the type that the reporter speaks for.
    author: Option<Author>,
    /// Whether the stack has an observer or a follower. A later module may be the first.
    is_heard: Arc<AtomicBool>,
    /// Its set's [`Observers`]. Weak, since one of them may own a part of the module.
    observers: Weak<dyn Any + Send + Sync>,
}

impl Reporter {
    /// Names the denial that the module is about to return, for [`Stop::part`].
    ///
    /// Call it from a hook that [can deny](crate::HookKind::can_deny), and only once the denial is
    /// certain: a name that is not followed by its denial may be given to the module's next unnamed
    /// one. In an async hook, do not await between the two. Without the feature `std`, this does nothing.
    #[inline]
    pub fn blame(&self, part: &str) {
        if let Some(audience) = self.0.get()
            && audience.is_heard.load(Ordering::Relaxed)
            && let Some(author) = audience.author
        {
            author.leave(part);
        }
    }

    /// Tells the observers of a denial that is not enforced.
    pub(crate) fn waive<S: 'static>(
        &self,
        hook: HookId<S>,
        part: &str,
        show: impl FnOnce(&mut Show<'_>),
    ) {
        if let Some(audience) = self.0.get()
            && let Some(observers) = audience.observers.upgrade()
            && let Some(observers) = observers.downcast_ref::<Observers<S>>()
        {
            let part = PartName::new(part);
            let origin = Origin {
                hook,
                module: &audience.module,
                part: Some(part.as_str()),
                effect: Effect::WouldDeny,
            };
            observers.tell(&origin, show);
        }
    }

    pub(super) fn connect<S: 'static>(
        &self,
        module: &str,
        author: Option<Author>,
        is_heard: &Arc<AtomicBool>,
        observers: &Arc<Observers<S>>,
    ) {
        let observers: Weak<Observers<S>> = Arc::downgrade(observers);
        self.0.get_or_init(|| {
            Box::new(Audience {
                module: module.into(),
                author,
                is_heard: Arc::clone(is_heard),
                observers,
            })
        });
    }
}

// Nothing of ours is half changed while an observer runs.
impl core::panic::RefUnwindSafe for Reporter {}
impl core::panic::UnwindSafe for Reporter {}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reporter").finish_non_exhaustive()
    }
}
