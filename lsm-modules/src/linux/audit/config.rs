//! What a host chooses before boot.

use std::path::Path;
use std::{fmt, fs};

use lsm_core::Init;

use super::{Audit, Error, RuleSet};
use crate::record::{Log, Loss};
use crate::{FileId, Security};

pub(super) type Locate = Box<dyn Fn(&Path) -> Option<FileId> + Send + Sync>;
pub(super) type LossHandler = Box<dyn Fn(Loss) + Send + Sync>;

/// The makings of an [`Audit`] module.
pub struct Config {
    pub(super) log: Log,
    pub(super) rules: RuleSet,
    pub(super) locate: Locate,
    pub(super) on_loss: Option<LossHandler>,
    pub(super) on_panic: Option<LossHandler>,
}

impl Config {
    /// A module with no rules that writes to `log`. Give SELinux a clone of the same log.
    pub fn new(log: Log) -> Self {
        Self {
            log,
            rules: RuleSet::new(),
            locate: Box::new(|path| Some((&fs::symlink_metadata(path).ok()?).into())),
            on_loss: None,
            on_panic: None,
        }
    }

    /// The rules and settings to start with.
    #[must_use]
    pub fn rules(self, rules: RuleSet) -> Self {
        Self { rules, ..self }
    }

    /// How to find the file that a rule's path names, so that its other names match too.
    ///
    /// The default asks this machine's file system. A host whose paths mean something else must
    /// replace it; `|_| None` matches by text alone. It is called when rules change, and from
    /// `syscall_exit` when a rule's file may have been replaced. It must not call the module.
    #[must_use]
    pub fn locate_with(
        self,
        locate: impl Fn(&Path) -> Option<FileId> + Send + Sync + 'static,
    ) -> Self {
        let locate = Box::new(locate);
        Self { locate, ..self }
    }

    /// Called for each loss of records under `-f 1` (the default) and `-f 2`, where Linux prints a
    /// message. It runs on the thread that met the loss, which may be the log's writer.
    /// Without it, and for a loss that a handler itself causes, the [`Log`] reports for itself.
    #[must_use]
    pub fn on_loss(mut self, handler: impl Fn(Loss) + Send + Sync + 'static) -> Self {
        self.on_loss = Some(Box::new(handler));
        self
    }

    /// Called after [`on_loss`](Self::on_loss) under `-f 2`, where Linux panics. It should stop the
    /// host. Without it, rules that say `-f 2` are refused.
    #[must_use]
    pub fn on_panic(mut self, handler: impl Fn(Loss) + Send + Sync + 'static) -> Self {
        self.on_panic = Some(Box::new(handler));
        self
    }

    /// Makes the module: `.module_with(|cx| config.init(cx))`. The log gets a `CONFIG_CHANGE`
    /// record for each rule.
    ///
    /// # Errors
    ///
    /// [`Error::NoPanicHandler`] or [`Error::LogInUse`].
    pub fn init(self, cx: &mut Init<Security>) -> Result<Audit, Error> {
        Audit::new(self, cx)
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("log", &self.log)
            .field("rules", &self.rules.rules().count())
            .finish_non_exhaustive()
    }
}
