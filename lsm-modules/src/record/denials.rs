//! A record for each denial, on any hook set.

use lsm_core::{HookSet, Stop};

use super::arguments::{add_shown, field_for};
use super::{Log, Message, Outcome};

impl Log {
    /// An observer for [`on_stop`](lsm_core::Builder::on_stop) that writes a `TRUSTED_APP`
    /// [`Message`] for each denial: the hook, the module, the error, the [part](Stop::part) that
    /// denied as `by`, if it is named, and the arguments.
    ///
    /// ```
    /// use lsm_core::{Stack, hooks, module};
    /// use lsm_modules::record::Log;
    ///
    /// #[hooks(Security, inspect)]
    /// trait Hooks {
    ///     fn set(&self, key: &str, size: usize) -> Result<(), &'static str>;
    /// }
    ///
    /// struct Quota;
    ///
    /// #[module(name = "quota")]
    /// impl Hooks for Quota {
    ///     fn set(&self, _: &str, _: usize) -> Result<(), &'static str> { Err("full") }
    /// }
    ///
    /// let (log, records) = Log::to_consumer();
    /// let stack = Stack::<Security>::builder().module(Quota).on_stop(log.denials()).build()?;
    /// assert!(stack.hooks().set("a", 9).is_err());
    ///
    /// let fields = r#"hook=set module=quota permissive=0 error="full" key="a" size=9 res=failed'"#;
    /// assert!(records.recv().unwrap().body().ends_with(fields));
    /// # Ok::<(), lsm_core::Error>(())
    /// ```
    ///
    /// A struct gives a field for each of its own, such as `client.id`. A value that cannot be shown
    /// is `?`.
    ///
    /// A permissive module's denial does not fail the call, so it has `permissive=1` and
    /// `res=success`. The answer to a query leaves no record.
    pub fn denials<S: HookSet>(&self) -> impl Fn(Stop<'_, S>) + Send + Sync + use<S> {
        let log = self.clone();
        move |stop| {
            if stop.is_denial() {
                log.write_from(None, &describe(&stop));
            }
        }
    }
}

fn describe<S: HookSet>(stop: &Stop<'_, S>) -> Message {
    let mut message = Message::new(match stop.enforced() {
        true => Outcome::Failure,
        false => Outcome::Success,
    });
    message
        .field("hook", stop.hook())
        .field("module", stop.module())
        .field("permissive", u8::from(!stop.enforced()));
    add_shown(&mut message, "error", stop.result());
    if let Some(part) = stop.part() {
        message.text("by", part);
    }
    for (name, argument) in stop.arguments() {
        add_shown(&mut message, &field_for(name), argument);
    }
    message
}
