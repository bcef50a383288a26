//! What all requests share.

use std::sync::OnceLock;

use fuser::INodeNo;

use super::kernel::Kernel;
use super::mappings::Mappings;
use crate::mount::caller::Proc;
use crate::mount::disk::identity::Identity;
use crate::mount::inodes::claims::Scope;
use crate::mount::inodes::handles::Handles;
use crate::mount::inodes::tree::Tree;
use crate::mount::security::loaded::Loaded;
use crate::mount::security::modules::Modules;
use crate::mount::shares::descriptors::Descriptors;
use crate::mount::shares::turns::Turns;

pub struct Server {
    pub modules: Modules,
    pub tree: Tree,
    pub handles: Handles,
    pub mappings: Mappings,
    pub descriptors: &'static Descriptors,
    pub turns: &'static Turns,
    pub identity: Identity,
    pub proc: Proc,
    pub kernel: OnceLock<Kernel>,
}

impl Server {
    pub fn kernel(&self) -> &Kernel {
        self.kernel
            .get()
            .expect("it is set before the first request")
    }

    /// Writes what mappings have stored in `files` to SOURCE, and tells whether it ended in time.
    /// A change of the rules goes ahead either way: what they then refuse is reported as lost.
    pub fn write_back(&'static self, files: Vec<INodeNo>) -> bool {
        self.mappings.write_back(self.kernel(), files)
    }

    /// Puts `loaded` in force between two requests, wholly or not at all.
    pub fn reload(&'static self, loaded: Loaded) -> anyhow::Result<()> {
        self.write_back(self.handles.mappable());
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
