//! Resolves one list over what each hook set was offered: which instances to make, in what order,
//! and which sets each serves. One set alone is the simplest case.

use alloc::string::String;
use alloc::vec::Vec;
use core::any::TypeId;

use super::candidate::{Offer, Source};
use super::order::{self, Profile, Request};
use super::registry;
use crate::error::Error;
use crate::report::{ModuleReport, Status};
use crate::set::hook::SetId;

/// What one set's builder was given.
pub(super) struct Offered {
    pub(super) set: SetId,
    pub(super) offers: Vec<Offer>,
    /// The types of module that the set is meant to do without.
    pub(super) without: Vec<TypeId>,
}

impl Offered {
    fn profiles(&self) -> impl Iterator<Item = &Profile> + Clone {
        self.offers.iter().map(|offer| &offer.profile)
    }

    fn named(&self, name: &str) -> Option<&Offer> {
        self.offers.iter().find(|offer| offer.profile.name == name)
    }
}

pub(super) struct Plan {
    pub(super) modules: Vec<ModuleReport>,
    pub(super) steps: Vec<Step>,
}

/// One instance to make. Sets are known by their places among those joined.
pub(super) struct Step {
    pub(super) name: String,
    pub(super) permissive: bool,
    /// The set whose offer makes it.
    pub(super) maker: usize,
    pub(super) serves: Vec<usize>,
}

/// `requests` has one for each of `sets`.
pub(super) fn plan(sets: &[Offered], requests: &[Request]) -> Result<Plan, Error> {
    for set in sets {
        order::check_names(set.profiles())?;
    }
    let profiles = merge_profiles(sets)?;
    let mut modules = order::resolve(&merge_requests(requests)?, &profiles)?;
    let any_skipped = modules.iter().any(|m| *m.status() == Status::Unknown);

    let mut steps = Vec::new();
    for module in &mut modules {
        let offers = sets.iter().enumerate();
        let offers = offers.filter_map(|(at, set)| Some((at, set.named(module.name())?)));
        let offers: Vec<_> = offers.collect();
        module.sets = offers.iter().map(|&(at, _)| sets[at].set.name).collect();
        for &(at, offer) in &offers {
            check_reach(module, offer, &requests[at], sets[at].set, any_skipped)?;
        }
        let instances = instances(module, &offers)?;
        if module.status().is_on() {
            for &(at, offer) in &offers {
                check_serves_all(offer, sets)?;
                if offer.source == Source::SetUp && instances.iter().all(|step| step.maker != at) {
                    module.unused_set_ups.push(sets[at].set.name);
                }
            }
            steps.extend(instances);
        }
    }
    Ok(Plan { modules, steps })
}

fn merge_requests(requests: &[Request]) -> Result<Request, Error> {
    let mut all = Request::default();
    for request in requests {
        if let Some(list) = &request.list
            && all.list.get_or_insert_with(|| list.clone()) != list
        {
            return Err(Error::TwoLists);
        }
        all.required.extend_from_slice(&request.required);
        all.permissive.extend_from_slice(&request.permissive);
        all.ignore_unknown |= request.ignore_unknown;
    }
    Ok(all)
}

/// One profile for each name. They keep each builder's own order, unless builders disagree.
fn merge_profiles(sets: &[Offered]) -> Result<Vec<&Profile>, Error> {
    let given = sets
        .iter()
        .map(|set| set.profiles().filter(|p| !p.registered));
    let mut queues: Vec<Vec<_>> = given.map(Iterator::collect).collect();
    let mut merged: Vec<&Profile> = Vec::new();
    loop {
        let mut heads = queues.iter().filter_map(|queue| queue.first().copied());
        let behind = queues.iter().flat_map(|queue| queue.iter().skip(1));
        let is_free = |head: &&Profile| behind.clone().all(|other| other.name != head.name);
        let Some(next) = heads.clone().find(is_free).or_else(|| heads.next()) else {
            break;
        };
        merged.push(next);
        for queue in &mut queues {
            queue.retain(|profile| profile.name != next.name);
        }
    }
    // This adds the names that are only registered.
    for profile in sets.iter().flat_map(Offered::profiles) {
        match merged.iter().find(|other| other.name == profile.name) {
            None => merged.push(profile),
            Some(other)
                if (other.placement, other.exclusive) == (profile.placement, profile.exclusive) => {
            }
            Some(_) => {
                let name = profile.name.clone();
                return Err(Error::DeclaredDifferently { name });
            }
        }
    }
    Ok(merged)
}

/// Refuses to let an option that was given before the join weaken a set that it was not given to.
fn check_reach(
    module: &ModuleReport,
    offer: &Offer,
    own: &Request,
    set: SetId,
    any_skipped: bool,
) -> Result<(), Error> {
    let name = module.name();
    let asked = |asked: &String| asked.eq_ignore_ascii_case(name);
    let would_have_run = own.list.is_none() && !offer.profile.registered;
    let is_unlisted = *module.status() == Status::NotListed;
    let option = if is_unlisted && would_have_run {
        "order"
    } else if is_unlisted && any_skipped && !own.ignore_unknown {
        // The name that was skipped may be this one, misspelt.
        "ignore_unknown"
    } else if module.is_permissive() && !own.permissive.iter().any(asked) {
        "permissive"
    } else {
        return Ok(());
    };
    let (name, set) = (name.into(), set.name);
    Err(Error::GivenBeforeJoin { option, name, set })
}

/// An instance for each type among the `offers` of one name.
fn instances(module: &ModuleReport, offers: &[(usize, &Offer)]) -> Result<Vec<Step>, Error> {
    let name = || String::from(module.name());
    let mut steps = Vec::new();
    let mut left = offers.to_vec();
    while let Some(&(first, like)) = left.first() {
        let alike: Vec<_>;
        (alike, left) = (left.iter()).partition(|(_, offer)| offer.is_of_same_module(like));
        if !left.is_empty() && !offers.iter().all(|(_, offer)| offer.per_set) {
            return Err(Error::DuplicateName { name: name() });
        }
        let sources = alike.iter().map(|&(at, offer)| (offer.source, at));
        let (source, maker) = sources.clone().fold((like.source, first), Ord::min);
        let is_rival = |(other, _)| other != source && other <= Source::SetUp;
        if matches!(source, Source::Made(_)) && sources.clone().any(is_rival) {
            return Err(Error::MadeTwice { name: name() });
        }
        steps.push(Step {
            name: name(),
            permissive: module.is_permissive(),
            maker,
            serves: sources.map(|(_, at)| at).collect(),
        });
    }
    Ok(steps)
}

/// Refuses to run a module while the hooks that it has for another set would never be called.
fn check_serves_all(offer: &Offer, sets: &[Offered]) -> Result<(), Error> {
    for set in sets {
        let covers = |other: &Offer| {
            other.is_of_same_module(offer)
                || other.module_type == offer.module_type && !other.profile.registered
        };
        if !set.offers.iter().any(covers)
            && !set.without.contains(&offer.module_type)
            && registry::is_known_to_serve(offer.module_type, set.set)
        {
            let (name, set) = (offer.profile.name.clone(), set.set.name);
            return Err(Error::NotOffered { name, set });
        }
    }
    Ok(())
}
