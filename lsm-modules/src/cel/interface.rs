//! A host's hooks, as something to load rules for.

use std::path::Path;

use lsm_core::inspect::InspectedSet;

use super::description;
use super::error::Error;
use super::file::{self, Source};
use super::hooks::Hooks;
use super::rules::Rules;

/// The hooks that rules can name, and the types of their parameters.
#[derive(Clone, Debug)]
pub struct Interface(Hooks);

impl Interface {
    /// The hooks of a `#[hooks(Security, inspect)]` set.
    pub fn of<S: InspectedSet>() -> Self {
        Self(Hooks::default()).and::<S>()
    }

    /// Adds another set's hooks, so that one folder serves both. A rule calls a hook that both have
    /// by its full name, such as `Kv::get`.
    #[must_use]
    pub fn and<S: InspectedSet>(mut self) -> Self {
        self.0.add::<S>();
        self
    }

    /// Loads a rule file, or a folder's `*.toml` files in the order of their names.
    ///
    /// # Errors
    ///
    /// The first mistake, with its place. A folder with no rule file is an error too, and so is a
    /// file in it that is neither a rule file nor known to be harmless, such as a hidden one.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Rules, Error> {
        Rules::check(&self.0, &file::read(path.as_ref())?)
    }

    /// Loads the contents of one rule file. Errors and [`Rule::place`](super::Rule::place) call it
    /// `name`.
    ///
    /// # Errors
    ///
    /// The first mistake, with its place.
    pub fn parse(&self, name: impl AsRef<Path>, text: impl AsRef<[u8]>) -> Result<Rules, Error> {
        Rules::check(&self.0, &[Source::new(name.as_ref(), text.as_ref())?])
    }

    /// Rules that allow everything, for a host that was given none.
    pub fn no_rules(&self) -> Rules {
        Rules::none(&self.0)
    }

    /// Describes the hooks for `lsm cel check` and `lsm cel try`.
    pub fn to_json(&self) -> String {
        description::write(&self.0)
    }

    /// Reads what [`to_json`](Self::to_json) gave. Rules for it cannot be put in force.
    ///
    /// Only for `lsm cel`, which then exits: the types' memory is never freed.
    ///
    /// # Errors
    ///
    /// If `json` is not such a description.
    #[doc(hidden)]
    pub fn from_json(json: &str) -> Result<Self, Error> {
        description::read(json).map(Self)
    }
}
