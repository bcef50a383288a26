//! Decides which modules run, and in what order.

use alloc::string::String;
use alloc::vec::Vec;

use super::list;
use crate::error::Error;
use crate::report::{ModuleReport, Status};
use crate::set::module::Placement;

/// What the order depends on about one module.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    pub(crate) name: String,
    pub(crate) placement: Placement,
    pub(crate) exclusive: bool,
    pub(crate) registered: bool,
}

/// What the host asked for.
#[derive(Debug, Default)]
pub(crate) struct Request {
    pub(crate) list: Option<String>,
    pub(crate) required: Vec<String>,
    pub(crate) permissive: Vec<String>,
    pub(crate) ignore_unknown: bool,
}

/// A report for every module and every skipped name. Those that run come first, in order.
/// The `modules` must have passed [`check_names`].
pub(crate) fn resolve(request: &Request, modules: &[&Profile]) -> Result<Vec<ModuleReport>, Error> {
    let mut skipped = Vec::new();
    let mut chosen = Vec::new();
    match &request.list {
        None => chosen.extend(modules.iter().copied().filter(|module| !module.registered)),
        Some(text) => {
            let listed = |module: &Profile| module.placement == Placement::Listed;
            for name in list::parse(text)? {
                match modules.iter().find(|module| module.name == name) {
                    Some(module) => chosen.extend(listed(module).then_some(*module)),
                    None if request.ignore_unknown => skipped.push(name),
                    None => return Err(unknown(name, modules)),
                }
            }
            chosen.extend(modules.iter().copied().filter(|module| !listed(module)));
        }
    }
    chosen.sort_by_key(|module| module.placement);

    // A module that always runs keeps its claim against a listed one, even from last place.
    let exclusives = chosen.iter().filter(|module| module.exclusive);
    let winner = exclusives
        .clone()
        .min_by_key(|module| module.placement == Placement::Listed);
    if request.list.is_none() && exclusives.clone().count() > 1 {
        let names = exclusives.map(|module| module.name.clone()).collect();
        return Err(Error::ExclusiveWithoutList { names });
    }
    let status = |module: &Profile| match (winner, module.placement) {
        (Some(winner), _) if module.exclusive && winner.name != module.name => Status::Excluded {
            by: winner.name.clone(),
        },
        (_, Placement::First) => Status::First,
        (_, Placement::Last) => Status::Last,
        (_, Placement::Listed) if request.list.is_some() => Status::Listed,
        (_, Placement::Listed) => Status::Given,
    };

    let mut reports: Vec<_> = chosen
        .iter()
        .map(|module| ModuleReport::new(module.name.clone(), status(module)))
        .collect();
    reports.sort_by_key(|report| !report.status().is_on());
    for module in modules {
        if !chosen.iter().any(|other| other.name == module.name) {
            reports.push(ModuleReport::new(module.name.clone(), Status::NotListed));
        }
    }
    let always = modules.iter().filter(|m| m.placement != Placement::Listed);
    let required = request.required.iter().chain(always.map(|m| &m.name));
    check_required(required, &reports, modules)?;
    mark_permissive(&request.permissive, &mut reports, modules)?;
    let skipped = skipped.into_iter();
    reports.extend(skipped.map(|name| ModuleReport::new(name, Status::Unknown)));
    Ok(reports)
}

pub(crate) fn check_names<'a>(
    modules: impl Iterator<Item = &'a Profile> + Clone,
) -> Result<(), Error> {
    for (index, module) in modules.clone().enumerate() {
        let name = module.name.clone();
        if !list::is_valid_name(&name) {
            return Err(Error::InvalidName { name });
        }
        if modules
            .clone()
            .take(index)
            .any(|earlier| earlier.name == name)
        {
            return Err(Error::DuplicateName { name });
        }
    }
    Ok(())
}

fn check_required<'a>(
    required: impl Iterator<Item = &'a String>,
    reports: &[ModuleReport],
    modules: &[&Profile],
) -> Result<(), Error> {
    for name in required.map(|name| name.to_ascii_lowercase()) {
        let Some(report) = reports.iter().find(|report| report.name() == name) else {
            return Err(unknown(name, modules));
        };
        if !report.status().is_on() {
            let status = report.status().clone();
            return Err(Error::RequiredModuleOff { name, status });
        }
    }
    Ok(())
}

fn mark_permissive(
    names: &[String],
    reports: &mut [ModuleReport],
    modules: &[&Profile],
) -> Result<(), Error> {
    for name in names.iter().map(|name| name.to_ascii_lowercase()) {
        let Some(report) = reports.iter_mut().find(|report| report.name() == name) else {
            return Err(unknown(name, modules));
        };
        if *report.status() == Status::First {
            return Err(Error::PermissiveFirst { name });
        }
        report.permissive = report.status().is_on();
    }
    Ok(())
}

fn unknown(name: String, modules: &[&Profile]) -> Error {
    let mut known: Vec<String> = modules.iter().map(|module| module.name.clone()).collect();
    known.sort();
    let suggestion = known
        .iter()
        .map(|candidate| (edit_distance(&name, candidate), candidate))
        .filter(|(distance, candidate)| *distance <= candidate.len().div_ceil(3).max(2))
        .filter(|(distance, candidate)| *distance < candidate.len())
        .min()
        .map(|(_, candidate)| candidate.clone());
    Error::UnknownModule {
        name,
        known,
        suggestion,
    }
}

/// Levenshtein distance. The crates that have it need `std`.
fn edit_distance(a: &str, b: &str) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, a) in a.bytes().enumerate() {
        let mut diagonal = core::mem::replace(&mut row[0], i + 1);
        for (j, b) in b.bytes().enumerate() {
            let best = (diagonal + usize::from(a != b)).min(row[j].min(row[j + 1]) + 1);
            diagonal = core::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}
