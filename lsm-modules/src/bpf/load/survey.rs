//! Everything that can be learnt of an object short of compiling it, with all that is wrong.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use object::SymbolKind;

use super::core_relocations::{Key, Relocations};
use super::data::Data;
use super::elf::{Elf, Role, Section};
use super::fields::Layouts;
use super::host::Host;
use super::link::{Linked, Linker};
use super::previous::Previous;
use super::relocate::{self, Functions};
use super::review;
use super::trace::{self, Budget, Objection, Reads, Store, Subject};
use crate::bpf::check::program::{Examined, Source};
use crate::bpf::error::{Error, Printable};
use crate::bpf::isa::decode::Raw;
use crate::bpf::isa::insn::Insn;
use crate::bpf::limits;
use crate::bpf::loaded::object::Object;
use crate::bpf::maps::environment::Environment;
use crate::bpf::schema::NoViews;
use crate::bpf::types::btf::Btf;
use crate::bpf::types::pins::{self, Pins};

/// What the caller chooses.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub globals: Vec<(String, Vec<u8>)>,
    pub assignments: Vec<String>,
    pub previous: Option<Previous>,
    pub skip_other_programs: bool,
    pub allow_addresses: bool,
    pub allow_fixed_offsets: bool,
    pub allow_no_header: bool,
    pub allow_missing_bits: bool,
    pub allow_private_maps: bool,
}

pub struct Survey {
    /// With no program yet.
    pub object: Object<()>,
    pub programs: Vec<Candidate>,
    pub obstacles: Vec<Error>,
}

/// A program that may run, if the object has no obstacle.
pub struct Candidate {
    pub name: String,
    /// A place among the host's hooks.
    pub hook: usize,
    pub examined: Examined,
}

struct Entry<'a> {
    name: &'a str,
    hook: Option<usize>,
    key: Key,
}

/// What every program of an object is judged with.
struct Setting<'a> {
    host: &'a Host<'a>,
    choices: &'a Choices,
    pins: Option<&'a Pins<'a>>,
    layouts: &'a Layouts<'a>,
    env: &'a Environment,
    globals: &'a HashMap<u8, Vec<i32>>,
}

/// A program whose pointers have been followed.
struct Traced {
    key: Key,
    program: Candidate,
    found: trace::Findings,
    has_moved_structs: bool,
}

#[derive(Default)]
struct Findings {
    obstacles: Vec<Error>,
    warnings: Vec<String>,
    /// Each reason is given once for a program.
    seen: HashSet<(Key, String)>,
}

impl Survey {
    /// Fails only where there is no going on.
    pub fn new(bytes: &[u8], host: &Host<'_>, choices: &Choices) -> Result<Self, Error> {
        let survey = Self::sharing(bytes, host, choices, choices.previous.as_ref())?;
        // Only now is it known what the new programs may leave in the maps that they share.
        match (choices.previous.as_ref()).and_then(|old| old.withholding(&survey.object.maps)) {
            Some(previous) => {
                drop(survey);
                Self::sharing(bytes, host, choices, Some(&previous))
            }
            None => Ok(survey),
        }
    }

    fn sharing(
        bytes: &[u8],
        host: &Host<'_>,
        choices: &Choices,
        previous: Option<&Previous>,
    ) -> Result<Self, Error> {
        if cfg!(target_endian = "big") {
            return Err(Error::Unsupported("the host is big-endian".into()));
        }
        let elf = Elf::parse(bytes)?;
        let damaged = |name| Error::Malformed(format!("section {name} is damaged"));
        let types = elf.named(".BTF")?;
        let btf = types.map(|types| Btf::parse(types).ok_or_else(|| damaged(".BTF")));
        let btf = btf.transpose()?;
        let layouts = Layouts::new(&host.btf, btf.as_ref());
        let core = btf
            .as_ref()
            .map(|btf| Relocations::parse(&elf, btf, &layouts));
        let (core, types) = (core.transpose()?, types.unwrap_or_default());
        let pins = elf.named(pins::SECTION)?;
        let pins = pins.map(|pins| Pins::parse(pins).ok_or_else(|| damaged(pins::SECTION)));
        let pins = pins.transpose()?;

        let mut findings = Findings::default();
        let mut entries = findings.entry_points(&elf, host, choices);
        if host.conventions.is_none() && pins.is_none() && !choices.allow_no_header {
            findings.obstruct(Error::Unsupported(
                "the object was built without the host's header, so nothing checks its parameters \
                 and types: include that, or choose `allow_no_header`"
                    .into(),
            ));
        }
        let mut functions = functions(&elf, &entries)?;
        let relocated =
            (core.as_ref()).map(|core| relocate::apply(&mut functions, core, types, host.types));
        if let Some(Err(obstacle)) = relocated {
            findings.obstruct(obstacle);
            entries.clear();
        }

        let data = Data::new(&elf, btf.as_ref(), &choices.assignments, previous)?;
        let env = Arc::new(Environment {
            maps: data.storage,
            cpus: previous.map_or_else(Default::default, |old| old.cpus.clone()),
            ..Environment::default()
        });
        let mut object = Object::new(env.clone(), data.maps, data.globals, types);
        if data.obstacles.is_empty() {
            // Before the analysis, which takes constants as they are.
            let globals = (choices.globals.iter()).map(|(name, value)| object.preset(name, value));
            let assigned = choices
                .assignments
                .iter()
                .map(|text| object.preassign(text));
            let errors = globals.chain(assigned).filter_map(Result::err);
            errors.for_each(|error| findings.obstruct(error));
        }
        (data.obstacles.into_iter()).for_each(|error| findings.obstruct(error));
        (data.pinned.iter()).for_each(|map| findings.pinned(map, choices));
        findings.warnings.extend(data.warnings);

        let linker = Linker {
            elf: &elf,
            functions: &functions,
            core: core.as_ref(),
            addresses: &data.addresses,
        };
        let setting = Setting {
            host,
            choices,
            pins: pins.as_ref(),
            layouts: &layouts,
            env: &env,
            globals: &data.variables,
        };
        let (mut traced, mut total, mut budget) = (Vec::new(), 0, Budget::default());
        for entry in &entries {
            let linked = linker.link(entry.key)?;
            total += linked.raw.len();
            let most = limits::OBJECT_INSTRUCTIONS;
            Error::check_limit("instructions in an object", total, most)?;
            let program = findings.examine(entry, &linked, &setting);
            traced.extend(
                program.map(|program| setting.trace(entry.key, program, &linked, &mut budget)),
            );
        }
        // What one program leaves in a map, any other may find.
        let found = traced.iter().map(|traced| &traced.found);
        let reads = Reads::new(found.clone());
        let is_global = |map| data.variables.contains_key(&map);
        let made_up = trace::made_up_stores(found, &data.pointers, is_global);
        let declared: Vec<_> = object.maps.iter().map(|map| map.storage.clone()).collect();
        for (index, map) in object.maps.iter_mut().enumerate() {
            map.has_made_up_values = made_up.iter().any(|store| store.may_be(index, &declared));
        }
        let programs = (traced.into_iter())
            .map(|traced| findings.judge(traced, &reads, &setting))
            .collect();
        object.warnings = findings.warnings;
        Ok(Self {
            object,
            programs,
            obstacles: findings.obstacles,
        })
    }
}

impl Setting<'_> {
    fn trace(
        &self,
        key: Key,
        program: Candidate,
        linked: &Linked<'_>,
        budget: &mut Budget,
    ) -> Traced {
        let (host, (hook, views)) = (self.host, self.host.hooks[program.hook]);
        let (_, prototype) = (host.btf.hooks().find(|&(name, _)| name == hook))
            .expect("a host's BTF declares its hooks");
        let moved = self.pins.map(|pins| pins.moved(&host.btf, hook));
        let subject = Subject {
            linked,
            examined: &program.examined,
            env: self.env,
            globals: self.globals,
            host,
            prototype,
            views,
            layouts: self.layouts,
            moved: moved.as_ref(),
        };
        Traced {
            key,
            found: trace::trace(&subject, budget),
            program,
            has_moved_structs: moved.is_some_and(|moved| !moved.is_empty()),
        }
    }
}

impl Findings {
    fn obstruct(&mut self, obstacle: Error) {
        if self.obstacles.len() < limits::FINDINGS {
            self.obstacles.push(obstacle);
        }
    }

    fn warn(&mut self, program: &str, text: &str) {
        if self.warnings.len() < limits::FINDINGS {
            let (program, text) = (Printable(program), Printable(text));
            self.warnings.push(format!("program `{program}`: {text}"));
        }
    }

    fn pinned(&mut self, map: &str, choices: &Choices) {
        let what = "is pinned, but objects share no maps here";
        if choices.allow_private_maps {
            (self.warnings).push(format!("map `{}` {what}", Printable(map)));
        } else {
            self.obstruct(Error::Unsupported(format!(
                "map `{map}` {what}: put its programs in one object and remove `pinning`, \
                 or choose `allow_private_maps`"
            )));
        }
    }

    /// The programs to examine. One on a hook that the host lacks may lack more.
    fn entry_points<'a>(
        &mut self,
        elf: &Elf<'a>,
        host: &Host<'_>,
        choices: &Choices,
    ) -> Vec<Entry<'a>> {
        let mut entries = Vec::new();
        for (index, symbol) in elf.defined(SymbolKind::Text, &[Role::Programs]) {
            let section = elf.section(index).map_or("", |section| section.name);
            let (name, key) = (symbol.name, (index, symbol.offset));
            match section.split_once('/') {
                Some(("lsm" | "lsm.s", hook)) => {
                    let hook = host.find(hook).map_err(|why| self.obstruct(why)).ok();
                    entries.push(Entry { name, hook, key });
                }
                _ if choices.skip_other_programs => {
                    let why = match section.starts_with('?') {
                        true => "is optional",
                        false => "is not an LSM hook",
                    };
                    self.warn(name, &format!("not loaded: `{section}` {why}"));
                }
                // Whether it runs was for the author's own loader to say.
                _ if section.starts_with('?') => self.obstruct(Error::Unsupported(format!(
                    "section `{section}` is optional: remove the `?`, or ask for other programs \
                     to be skipped"
                ))),
                _ => self.obstruct(Error::Unsupported(format!(
                    "section `{section}` is not supported: use SEC(\"lsm/HOOK\"), or ask for \
                     other programs to be skipped"
                ))),
            }
        }
        if entries.is_empty() && self.obstacles.is_empty() {
            let reason = "the object has no program: mark one with SEC(\"lsm/HOOK\")";
            self.obstruct(Error::Unsupported(reason.into()));
        }
        entries
    }

    fn examine(
        &mut self,
        &Entry { name, hook, key }: &Entry<'_>,
        linked: &Linked<'_>,
        &Setting { host, env, .. }: &Setting<'_>,
    ) -> Option<Candidate> {
        let views = hook.map_or(&NoViews as _, |hook| host.hooks[hook].1);
        let source = Source {
            name,
            raw: &linked.raw,
            unresolved: &linked.unresolved,
        };
        let examined = source.examine(Some(views), env);
        let examined = examined.map_err(|why| self.obstruct(why)).ok()?;
        let is_excused = |pc: usize| {
            let insn = examined.code.insns[pc];
            hook.is_none()
                && matches!(insn, Insn::Missing(number) if host.has_helper(number as u32))
        };
        let missing = source
            .obstacles(&examined)
            .filter(|&(pc, _)| !is_excused(pc));
        missing.for_each(|(pc, reason)| self.refuse((key, name), pc, reason));
        for doubt in review::doubts(linked, &examined, views) {
            self.warn_once((key, name), doubt);
        }
        Some(Candidate {
            name: name.into(),
            hook: hook?,
            examined,
        })
    }

    /// Refuses a program for what its pointers do, unless the caller has allowed that.
    fn judge(&mut self, traced: Traced, reads: &Reads, setting: &Setting<'_>) -> Candidate {
        let Traced {
            key,
            program,
            mut found,
            has_moved_structs,
        } = traced;
        let (whose, Setting { host, choices, .. }) = ((key, &*program.name), setting);
        for ((place, kind), pc) in std::mem::take(&mut found.kept) {
            if reads.may_see(&place, |map| setting.globals.contains_key(&map)) {
                let what = match kind {
                    Objection::Missing => "bits that the host may leave out",
                    _ => "an address",
                };
                found.object(pc, kind, || {
                    format!("it keeps {what} outside its stack, where a program may read it")
                });
            } else if kind == Objection::Address && place.0 != Store::Records {
                let text = "it gives the host an address in a map, and addresses here are made up";
                self.warn_once(whose, text.into());
            }
        }
        let mut escapes = (found.objections.keys())
            .filter(|(_, kind)| matches!(kind, Objection::Address | Objection::Lost));
        let escape = escapes.next().map(|&(pc, _)| pc);
        let keeps_to = |words| escape.is_none() && found.context_bytes as usize <= 8 * words;
        let hook = host.hooks[program.hook].0;
        for why in
            (setting.pins.iter()).flat_map(|pins| pins.differences(&host.btf, hook, keeps_to))
        {
            self.obstruct(Error::Unsupported(format!(
                "program `{}`: {why}",
                program.name
            )));
        }
        for ((pc, kind), what) in found.objections {
            let (is_allowed, advice) = match kind {
                Objection::Misread => (false, ""),
                Objection::Address => (
                    choices.allow_addresses,
                    ": addresses here are made up, so check the program's parameters and use an \
                     object's number or storage, or choose `allow_addresses`",
                ),
                Objection::Position => (
                    choices.allow_fixed_offsets,
                    ": name each field and build with CO-RE, or choose `allow_fixed_offsets`",
                ),
                Objection::Missing => (
                    choices.allow_missing_bits,
                    ": mask the value with known bits, or choose `allow_missing_bits`",
                ),
                Objection::Lost => (
                    choices.allow_addresses && choices.allow_fixed_offsets,
                    ": simplify it, or choose both `allow_addresses` and `allow_fixed_offsets`",
                ),
            };
            match is_allowed {
                true => self.warn_once(whose, what),
                false => self.refuse(whose, pc, what + advice),
            }
        }
        if let Some(pc) = escape.filter(|_| has_moved_structs) {
            let reason = "the host has moved fields, and it may read them by position through a \
                          pointer that cannot be followed: rebuild it with the host's header";
            self.refuse(whose, pc, reason.into());
        }
        program
    }

    fn refuse(&mut self, (key, name): (Key, &str), instruction: usize, reason: String) {
        if self.obstacles.len() < limits::FINDINGS && self.seen.insert((key, reason.clone())) {
            let program = name.into();
            self.obstruct(Error::Program {
                program,
                instruction,
                reason,
            });
        }
    }

    fn warn_once(&mut self, (key, name): (Key, &str), text: String) {
        if self.warnings.len() < limits::FINDINGS && self.seen.insert((key, text.clone())) {
            self.warn(name, &text);
        }
    }
}

/// The entry points, and the functions that they may call.
fn functions(elf: &Elf<'_>, entries: &[Entry<'_>]) -> Result<Functions, Error> {
    let sections: HashSet<_> = entries.iter().map(|entry| entry.key.0).collect();
    let mut functions = Functions::new();
    for (index, symbol) in elf.defined(SymbolKind::Text, &[Role::Programs, Role::Functions]) {
        let wanted = |s: &&Section<'_>| s.role == Role::Functions || sections.contains(&index);
        let Some(section) = elf.section(index).filter(wanted) else {
            continue;
        };
        let code = &section.data[symbol.offset as usize..][..symbol.size as usize];
        let ((code @ [_, ..], []), 0) = (code.as_chunks(), symbol.offset % 8) else {
            let name = symbol.name;
            return Err(Error::Malformed(format!("function `{name}` is damaged")));
        };
        let raw = code.iter().map(Raw::from_bytes).collect();
        functions.insert((index, symbol.offset), raw);
    }
    Ok(functions)
}
