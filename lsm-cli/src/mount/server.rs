//! What all requests share.

use std::sync::{Arc, OnceLock};

use super::caller::Proc;
use super::claims::Scope;
use super::descriptors::Descriptors;
use super::handles::Handles;
use super::identity::Identity;
use super::kernel::Kernel;
use super::loaded::Loaded;
use super::modules::Modules;
use super::tree::Tree;
use super::turns::Turns;

pub struct Server {
    pub modules: Modules,
    pub tree: Tree,
    pub handles: Handles,
    pub descriptors: &'static Descriptors,
    pub turns: Turns,
    pub identity: Identity,
    pub proc: Arc<Proc>,
    pub kernel: OnceLock<Kernel>,
}

impl Server {
    pub fn kernel(&self) -> &Kernel {
        self.kernel
            .get()
            .expect("it is set before the first request")
    }

    /// Puts `loaded` in force between two requests, wholly or not at all.
    pub fn reload(&self, loaded: Loaded) -> anyhow::Result<()> {
        let claim = self.tree.claims.take(vec![Scope::Everything]);
        self.modules.replace(loaded)?;
        let open = self.tree.relabel();
        drop(claim);
        for number in open {
            self.kernel().drop_pages(number);
        }
        Ok(())
    }
}
