//! A set of hooks that take programs.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{LazyLock, OnceLock};

use object::Endianness;

use super::conventions::Conventions;
use super::views::{NoViews, Views};
use crate::Errno;

/// What an object is loaded for.
pub struct Schema {
    btf: Vec<u8>,
    parsed: OnceLock<aya_obj::btf::Btf>,
    hooks: Vec<Hook>,
    conventions: Option<&'static dyn Conventions>,
}

impl Schema {
    /// `btf` comes from [`btf::encode`](crate::bpf::types::btf::encode).
    pub fn new(
        btf: Vec<u8>,
        hooks: Vec<Hook>,
        conventions: Option<&'static dyn Conventions>,
    ) -> Self {
        let parsed = OnceLock::new();
        Self {
            btf,
            parsed,
            hooks,
            conventions,
        }
    }

    pub fn btf(&self) -> &[u8] {
        &self.btf
    }

    pub fn hooks(&self) -> &[Hook] {
        &self.hooks
    }

    pub fn conventions(&self) -> Option<&'static dyn Conventions> {
        self.conventions
    }

    /// What CO-RE relocations are resolved against.
    pub fn types(&self) -> &aya_obj::btf::Btf {
        let parse = || aya_obj::btf::Btf::parse(&self.btf, Endianness::Little);
        (self.parsed).get_or_init(|| parse().expect("`encode` writes valid BTF"))
    }
}

/// A name that can follow `lsm/`.
pub struct Hook {
    pub name: &'static str,
    /// Which of the module's switches must be on for it to be called. Hooks may share one.
    pub switch: usize,
    /// Whether a program's result counts. Otherwise it only observes.
    pub decides: bool,
    /// A result that means the same as 0.
    pub neutral: Option<Errno>,
    /// A load through a NULL argument gives 0 and a helper gives `EFAULT`. Otherwise both fault.
    pub null_reads_zero: bool,
    pub views: Box<dyn Views>,
}

// A description never changes.
impl RefUnwindSafe for Hook {}
impl UnwindSafe for Hook {}

impl Hook {
    pub fn switches(&self) -> impl Iterator<Item = usize> + use<> {
        std::iter::once(self.switch).chain(self.views.second_switch())
    }

    /// Stands in for the hook of bare bytecode.
    pub fn none() -> &'static Self {
        static NONE: LazyLock<Hook> = LazyLock::new(|| Hook {
            name: "",
            switch: 0,
            decides: false,
            neutral: None,
            null_reads_zero: false,
            views: Box::new(NoViews),
        });
        &NONE
    }
}
