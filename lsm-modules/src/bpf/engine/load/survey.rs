//! Everything that can be learnt of an object short of compiling it, with all that is wrong.

use std::collections::HashSet;
use std::sync::Arc;

use object::SymbolKind;

use super::core_relocations::{Key, Relocations};
use super::data::Data;
use super::elf::{Elf, Role, Section};
use super::host::Host;
use super::link::{Linked, Linker};
use super::relocate::{self, Functions};
use super::{positions, review};
use crate::bpf::engine::btf::Btf;
use crate::bpf::engine::check::{Examined, Source};
use crate::bpf::engine::environment::Environment;
use crate::bpf::engine::error::{Error, Printable};
use crate::bpf::engine::isa::decode::Raw;
use crate::bpf::engine::isa::insn::Insn;
use crate::bpf::engine::limits;
use crate::bpf::engine::object::Object;
use crate::bpf::engine::pins::{self, Pins};
use crate::bpf::engine::schema::NoViews;

/// What the caller chooses.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub globals: Vec<(String, Vec<u8>)>,
    pub assignments: Vec<String>,
    pub skip_other_programs: bool,
}

pub struct Survey {
    /// With no program yet.
    pub object: Object,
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
        if cfg!(target_endian = "big") {
            return Err(Error::Unsupported("the host is big-endian".into()));
        }
        let elf = Elf::parse(bytes)?;
        let damaged = |name| Error::Malformed(format!("section {name} is damaged"));
        let types = elf.named(".BTF")?;
        let btf = types.map(|types| Btf::parse(types).ok_or_else(|| damaged(".BTF")));
        let btf = btf.transpose()?;
        let core = btf.as_ref().map(|btf| Relocations::parse(&elf, btf));
        let (core, types) = (core.transpose()?, types.unwrap_or_default());
        let pins = elf.named(pins::SECTION)?;
        let pins = pins.map(|pins| Pins::parse(pins).ok_or_else(|| damaged(pins::SECTION)));
        let pins = pins.transpose()?;

        let mut findings = Findings::default();
        let mut entries = findings.entry_points(&elf, host, choices);
        let mut functions = functions(&elf, &entries)?;
        let relocated =
            (core.as_ref()).map(|core| relocate::apply(&mut functions, core, types, host.types));
        if let Some(Err(obstacle)) = relocated {
            findings.obstruct(obstacle);
            entries.clear();
        }

        let data = Data::new(&elf, btf.as_ref())?;
        let env = Arc::new(Environment {
            maps: data.storage,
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

        let linker = Linker {
            elf: &elf,
            functions: &functions,
            core: core.as_ref(),
            addresses: &data.addresses,
        };
        let (mut programs, mut total) = (Vec::new(), 0);
        for entry in &entries {
            let linked = linker.link(entry.key)?;
            total += linked.raw.len();
            let most = limits::OBJECT_INSTRUCTIONS;
            Error::check_limit("instructions in an object", total, most)?;
            let built = (btf.as_ref(), pins.as_ref());
            programs.extend(findings.examine(entry, &linked, host, built, &env));
        }
        object.warnings = findings.warnings;
        Ok(Self {
            object,
            programs,
            obstacles: findings.obstacles,
        })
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
                _ if section.starts_with('?') => {
                    self.warn(name, &format!("not loaded: `{section}` is optional"));
                }
                _ if choices.skip_other_programs => {
                    self.warn(name, &format!("not loaded: `{section}` is not an LSM hook"));
                }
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
        host: &Host<'_>,
        (types, pins): (Option<&Btf<'_>>, Option<&Pins<'_>>),
        env: &Environment,
    ) -> Option<Candidate> {
        let (hook_name, views) = hook.map_or(("", &NoViews as _), |hook| host.hooks[hook]);
        let source = Source {
            name,
            raw: &linked.raw,
            unresolved: &linked.unresolved,
        };
        let examined = source.examine(Some(views), env);
        let examined = examined.map_err(|why| self.obstruct(why)).ok()?;
        let keeps_to = |words| positions::keeps_to(linked, (&examined, env), words);
        for why in pins
            .iter()
            .flat_map(|pins| pins.differences(&host.btf, hook_name, keeps_to))
        {
            self.obstruct(Error::Unsupported(format!("program `{name}`: {why}")));
        }
        let moved = pins.map(|pins| pins.moved(&host.btf, hook_name));
        let (moved, target) = (moved.unwrap_or_default(), (&host.btf, hook_name));
        if let Some(pc) = positions::first_read(linked, (&examined, env), types, target, &moved) {
            let reason = "the host has moved fields of a struct that it may read by position, as a \
                          whole copy or a build without CO-RE does: rebuild it with the host's header";
            self.obstruct(source.refuse(pc, reason.into()));
        }
        let is_excused = |pc: usize| {
            let insn = examined.code.insns[pc];
            hook.is_none()
                && matches!(insn, Insn::Missing(number) if host.has_helper(number as u32))
        };
        let missing = source
            .obstacles(&examined)
            .filter(|&(pc, _)| !is_excused(pc));
        let mistaken = review::mistaken_pointers(linked, &examined, views, &host.btf);
        for (pc, reason) in missing.chain(mistaken) {
            if self.obstacles.len() < limits::FINDINGS && self.seen.insert((key, reason.clone())) {
                self.obstruct(source.refuse(pc, reason));
            }
        }
        for doubt in review::doubts(linked, &examined, views) {
            if self.seen.insert((key, doubt.clone())) {
                self.warn(name, &doubt);
            }
        }
        if let Some(pc) = examined.analysis.kept_pointers.first() {
            let why = "it is the same for every object, so use the object's number or storage";
            self.warn(
                name,
                &format!("instruction {pc} gives a map a pointer to an argument: {why}"),
            );
        }
        Some(Candidate {
            name: name.into(),
            hook: hook?,
            examined,
        })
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
