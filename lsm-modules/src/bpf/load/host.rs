//! What an object is judged against: a host's hooks, or just their BTF.

use std::panic;

use object::Endianness;

use crate::bpf::error::Error;
use crate::bpf::limits;
use crate::bpf::schema::{Conventions, NoViews, Schema, Views};
use crate::bpf::types::btf::Btf;

pub struct Host<'a> {
    pub btf: Btf<'a>,
    /// The same, for CO-RE relocations to be resolved against.
    pub types: &'a aya_obj::btf::Btf,
    pub hooks: Vec<(&'a str, &'a dyn Views)>,
    pub conventions: Option<&'a dyn Conventions>,
}

impl<'a> Host<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        let hooks = schema.hooks().iter();
        Self {
            btf: Btf::parse(schema.btf()).expect("`encode` writes valid BTF"),
            types: schema.types(),
            hooks: hooks.map(|hook| (hook.name, &*hook.views)).collect(),
            conventions: schema.conventions(),
        }
    }

    /// Lends the host that exported `bytes`. Programs can be examined for it, but not run.
    pub fn exported<T>(bytes: &[u8], with: impl FnOnce(&Host<'_>) -> T) -> Result<T, Error> {
        let btf = (bytes.len() <= limits::OBJECT_BYTES).then(|| Btf::parse(bytes));
        let btf = btf.flatten().ok_or(Error::HostTypes)?;
        let types = panic::catch_unwind(|| aya_obj::btf::Btf::parse(bytes, Endianness::Little));
        let hooks = btf.hooks().map(|(name, _)| (name, &NoViews as &dyn Views));
        let hooks: Vec<_> = hooks.collect();
        match &types {
            Ok(Ok(types)) if !hooks.is_empty() => Ok(with(&Host {
                btf,
                types,
                hooks,
                conventions: None,
            })),
            _ => Err(Error::HostTypes),
        }
    }

    /// A hook's place, or why there is none.
    pub fn find(&self, name: &str) -> Result<usize, Error> {
        let ours = self.hooks.iter().map(|&(name, _)| name);
        if let Some(index) = ours.clone().position(|hook| hook == name) {
            return Ok(index);
        }
        if self.conventions.is_some_and(|kernel| kernel.has_hook(name)) {
            let reason = format!("Linux has a hook `{name}`, but this host does not");
            return Err(Error::Unsupported(reason));
        }
        let distance = |hook| (strsim::osa_distance(hook, name), hook);
        let nearest = ours.map(distance).min();
        let nearest = nearest.filter(|&(edits, _)| edits <= name.len().div_ceil(5).min(3));
        let hint = nearest.map(|(_, hook)| format!(": did you mean `{hook}`?"));
        let hint = hint.unwrap_or_default();
        Err(Error::Unsupported(format!("unknown hook `{name}`{hint}")))
    }

    pub fn has_helper(&self, number: u32) -> bool {
        (self.hooks.iter()).any(|(_, views)| views.helper(number).is_some())
    }
}
