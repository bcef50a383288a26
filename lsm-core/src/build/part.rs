//! One hook set's part in a build, and the making of a stack for each part.

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::{Any, TypeId};
use core::cell::RefCell;

use super::candidate::{AnyModule, Candidate, Offer, Source};
use super::init::{Common, Init, Inits};
use super::order::Request;
use super::plan::{self, Offered, Plan, Step};
use super::registry;
use crate::blobs::{Blueprints, Layouts};
use crate::dispatch::chains::Chains;
use crate::dispatch::stack::{AnyStack, HookSet, Stack};
use crate::dispatch::switch::Switchboard;
use crate::error::{BoxError, Error};
use crate::observe::stop::Observer;
use crate::report::ModuleReport;
use crate::set::hook::SetId;

/// Sets the chosen modules up, each once, and makes a stack for each of the `parts`, in their order.
/// Each has a report on its own hooks, until they are [united](Stack::unite).
pub(super) fn assemble(
    mut parts: Vec<Box<dyn AnyPart>>,
    requests: &[Request],
    portable: bool,
) -> Result<Vec<Box<dyn AnyStack>>, Error> {
    let Plan { modules, steps } = plan::plan(&gather(&mut parts)?, requests)?;
    let assemblies = parts.into_iter().enumerate().map(|(set, part)| {
        let steps = steps.iter().filter(|step| step.serves.contains(&set));
        part.begin(&steps.map(|step| &*step.name).collect::<Vec<_>>())
    });
    let mut assemblies: Vec<_> = assemblies.collect();

    let layouts = Rc::new(RefCell::new(Layouts::default()));
    for (index, step) in steps.iter().enumerate() {
        let common = Common {
            module: step.name.clone(),
            is_last_instance: (steps.get(index + 1)).is_none_or(|next| next.name != step.name),
            portable,
            layouts: Rc::clone(&layouts),
        };
        let init = |&set: &usize| assemblies[set].init(common.clone());
        let mut inits = Inits(step.serves.iter().map(init).collect());
        let made = assemblies[step.maker].set_up(&step.name, &mut inits);
        let module = made.map_err(|cause| Error::Setup {
            module: step.name.clone(),
            cause,
        })?;
        for &set in &step.serves {
            assemblies[set].push(step, Arc::clone(&module), &mut inits)?;
        }
    }
    let blueprints = layouts.take().freeze();
    let finish = |set: Box<dyn AnyAssembly>| set.finish(blueprints.clone(), modules.clone());
    Ok(assemblies.into_iter().map(finish).collect())
}

/// Completes each part with the registered modules, and with those that it takes from the others.
fn gather(parts: &mut [Box<dyn AnyPart>]) -> Result<Vec<Offered>, Error> {
    parts.iter_mut().for_each(|part| part.add_registered());
    let all: Vec<_> = parts.iter().map(|part| part.offered()).collect();
    let completed = parts.iter_mut().map(|part| {
        part.add_joined(&all)?;
        Ok(part.offered())
    });
    completed.collect()
}

/// What a builder has been given for the set `S` alone.
pub(super) struct Part<S: HookSet> {
    pub(super) candidates: Vec<Candidate<S>>,
    pub(super) without: Vec<TypeId>,
    pub(super) observers: Vec<Observer<S>>,
}

/// A [`Part`] for any set.
pub(super) trait AnyPart {
    fn offered(&self) -> Offered;
    fn add_registered(&mut self);
    /// Replaces each joined candidate with one for every name under which another set has its type.
    fn add_joined(&mut self, all: &[Offered]) -> Result<(), Error>;
    /// Starts a stack that will have the modules of these names, and drops the other candidates.
    fn begin(self: Box<Self>, modules: &[&str]) -> Box<dyn AnyAssembly>;
}

impl<S: HookSet> AnyPart for Part<S> {
    fn offered(&self) -> Offered {
        Offered {
            set: SetId::of::<S>(),
            offers: self.candidates.iter().map(|c| c.offer.clone()).collect(),
            without: self.without.clone(),
        }
    }

    fn add_registered(&mut self) {
        for registered in registry::registered::<S>() {
            let mut given = self.candidates.iter().map(|candidate| &candidate.offer);
            let offer = &registered.offer;
            if !given.any(|given| given.source != Source::Joined && given.is_of_same_module(offer))
                && !self.without.contains(&offer.module_type)
            {
                self.candidates.push(registered);
            }
        }
    }

    fn add_joined(&mut self, all: &[Offered]) -> Result<(), Error> {
        let others = all.iter().filter(|other| other.set != SetId::of::<S>());
        let theirs = others.flat_map(|other| &other.offers);
        let is_joined = |candidate: &Candidate<S>| candidate.offer.source == Source::Joined;
        // From the end, so that what is inserted is not met again.
        for at in (0..self.candidates.len()).rev() {
            if !is_joined(&self.candidates[at]) {
                continue;
            }
            let wanted = self.candidates.remove(at);
            let is_wanted = |offer: &&Offer| {
                offer.module_type == wanted.offer.module_type && offer.source != Source::Joined
            };
            let offers: Vec<_> = theirs.clone().filter(is_wanted).collect();
            if offers.is_empty() {
                let name = wanted.offer.profile.name;
                return Err(Error::NothingToJoin { name, set: S::NAME });
            }
            for offer in offers.into_iter().rev() {
                // A placeholder that is yet to be replaced does not count.
                let mut present = self.candidates.iter().enumerate();
                if !present.any(|(place, other)| {
                    (place >= at || !is_joined(other)) && other.offer.is_of_same_module(offer)
                }) {
                    self.candidates.insert(at, wanted.following(offer));
                }
            }
        }
        Ok(())
    }

    fn begin(mut self: Box<Self>, modules: &[&str]) -> Box<dyn AnyAssembly> {
        (self.candidates).retain(|candidate| modules.contains(&&*candidate.offer.profile.name));
        let switchboard = Arc::new(Switchboard::new(S::HOOKS.len(), modules.len()));
        Box::new(Assembly {
            candidates: self.candidates,
            chains: Chains::new(Arc::clone(&switchboard), self.observers),
            switchboard,
        })
    }
}

/// A stack that modules are being added to.
struct Assembly<S: HookSet> {
    candidates: Vec<Candidate<S>>,
    chains: Chains<S>,
    switchboard: Arc<Switchboard>,
}

/// An [`Assembly`] for any set.
pub(super) trait AnyAssembly {
    /// The set's [`Init`] for its next module.
    fn init(&self, common: Common) -> Box<dyn Any>;
    /// Makes the module called `name` by this set's offer.
    fn set_up(&mut self, name: &str, inits: &mut Inits) -> Result<AnyModule, BoxError>;
    fn push(&mut self, step: &Step, module: AnyModule, inits: &mut Inits) -> Result<(), Error>;
    fn finish(self: Box<Self>, _: Blueprints, _: Vec<ModuleReport>) -> Box<dyn AnyStack>;
}

impl<S: HookSet> Assembly<S> {
    fn candidate(&mut self, name: &str) -> &mut Candidate<S> {
        let found = (self.candidates.iter_mut()).find(|c| c.offer.profile.name == name);
        found.expect("the plan has only what was offered")
    }
}

impl<S: HookSet> AnyAssembly for Assembly<S> {
    fn init(&self, common: Common) -> Box<dyn Any> {
        let switchboard = Arc::clone(&self.switchboard);
        Box::new(Init::<S>::new(common, self.chains.next(), switchboard))
    }

    fn set_up(&mut self, name: &str, inits: &mut Inits) -> Result<AnyModule, BoxError> {
        let set_up = self.candidate(name).set_up.take();
        inits.lend(set_up.expect("the plan runs a set-up once"))
    }

    fn push(&mut self, step: &Step, module: AnyModule, inits: &mut Inits) -> Result<(), Error> {
        let mut instance = (self.candidate(&step.name).instance)(step.name.clone(), module);
        instance.permissive = step.permissive;
        self.chains.push(instance, inits.take::<S>().finish())
    }

    fn finish(
        self: Box<Self>,
        blueprints: Blueprints,
        modules: Vec<ModuleReport>,
    ) -> Box<dyn AnyStack> {
        Box::new(Stack::new(self.chains, blueprints, modules))
    }
}
