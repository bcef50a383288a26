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
        order::check_names(set.offers.iter().map(|offer| &offer.profile))?;
    }
    let profiles = merge_profiles(sets)?;
    let mut modules = order::resolve(&merge_requests(requests)?, &Vec::from_iter(&profiles))?;

    let mut steps = Vec::new();
    for module in &mut modules {
        let offers = sets.iter().enumerate();
        let offers = offers.filter_map(|(at, set)| Some((at, set.named(module.name())?)));
        let offers: Vec<_> = offers.collect();
        module.sets = offers.iter().map(|&(at, _)| sets[at].set.name).collect();
        for &(at, offer) in &offers {
            check_reach(module, offer, &requests[at], sets[at].set)?;
        }
        let instances = instances(module, &offers)?;
        if module.status().is_on() {
            for (_, offer) in offers {
                check_serves_all(offer, sets)?;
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

/// One profile for each name. They keep each builder's own order, unless two builders disagree.
fn merge_profiles(sets: &[Offered]) -> Result<Vec<Profile>, Error> {
    let mut merged: Vec<Profile> = Vec::new();
    // A name that is both given and registered counts as given.
    for registered in [false, true] {
        for set in sets {
            let profiles = set.offers.iter().map(|offer| &offer.profile);
            let mut next = merged.len();
            for profile in profiles.filter(|p| p.registered == registered).rev() {
                let Some(at) = merged.iter().position(|other| other.name == profile.name) else {
                    merged.insert(next, profile.clone());
                    continue;
                };
                let other = &merged[at];
                if (other.placement, other.exclusive) != (profile.placement, profile.exclusive) {
                    let name = profile.name.clone();
                    return Err(Error::DeclaredDifferently { name });
                }
                if !registered {
                    next = next.min(at);
                }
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
) -> Result<(), Error> {
    let name = module.name();
    let asked = |asked: &String| asked.eq_ignore_ascii_case(name);
    let would_have_run = own.list.is_none() && !offer.profile.registered;
    let option = if would_have_run && *module.status() == Status::NotListed {
        "order"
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
