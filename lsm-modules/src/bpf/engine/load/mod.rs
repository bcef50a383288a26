//! From an object file to checked programs and their maps.

mod core_relocations;
mod data;
mod elf;
mod link;

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;

use object::SymbolKind;

use self::core_relocations::Relocations;
use self::data::Data;
use self::elf::{Elf, Role};
use self::link::Linker;
use super::btf::Btf;
use super::check::{Checked, Source};
use super::environment::Environment;
use super::error::Error;
use super::executable::{Engine, Executable};
use super::isa::decode::Raw;
use super::limits;
use super::map::Map;
use super::object::{Object, Variable};
use super::pins::{self, Pins};
use super::program::{Bytecode, Denial, Observer, Program};
use super::schema::{Hook, Schema};
use crate::input::read_bounded;

/// The settings for loading programs.
#[derive(Clone, Debug)]
#[must_use]
pub struct Loader {
    engine: Option<Engine>,
    fuel: u32,
    globals: Vec<(String, Vec<u8>)>,
    observer: Option<Observer>,
}

impl Default for Loader {
    fn default() -> Self {
        Self {
            engine: None,
            fuel: limits::DEFAULT_FUEL,
            globals: Vec::new(),
            observer: None,
        }
    }
}

impl Loader {
    /// The default settings: the JIT where it can be had and the interpreter elsewhere.
    pub fn new() -> Self {
        Self::default()
    }

    /// Insists on one engine.
    pub fn engine(mut self, engine: Engine) -> Self {
        self.engine = Some(engine);
        self
    }

    /// Bounds each run, in units of about one instruction. The default is 2<sup>22</sup>, and the
    /// most is 2<sup>30</sup>.
    pub fn fuel(mut self, fuel: u32) -> Self {
        self.fuel = fuel;
        self
    }

    /// Gives a global variable its first value. This is how a `volatile const` is set.
    pub fn global(mut self, name: &str, value: &[u8]) -> Self {
        self.globals.push((name.into(), value.into()));
        self
    }

    /// Has `observer` told of each run that denies or faults: which program it was, and why.
    ///
    /// It is called on the thread that called the hook, before the hook returns.
    pub fn on_denial(mut self, observer: impl Fn(&Denial<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Some(Observer(Arc::new(observer)));
        self
    }

    pub(crate) fn load_for(&self, schema: &'static Schema, elf: &[u8]) -> Result<Object, Error> {
        Error::check_limit("units of fuel", self.fuel, limits::MOST_FUEL)?;
        if cfg!(target_endian = "big") {
            return Err(Error::Unsupported("the host is big-endian".into()));
        }
        let bytes = core_relocations::without_line_info(elf)?;
        let elf = Elf::parse(&bytes)?;
        let has_maps = elf.named(".maps")?.is_some();
        let entries = entry_points(&elf, schema)?;
        let damaged = || Error::malformed("section .BTF is damaged");
        let btf = elf
            .named(".BTF")?
            .map(|s| Btf::parse(s).ok_or_else(damaged));
        let btf = btf.transpose()?;
        let core = match &btf {
            Some(btf) => {
                btf.check_maps()?;
                Some(Relocations::parse(&elf, btf)?)
            }
            None if has_maps => {
                return Err(Error::malformed("its maps have no BTF; compile with `-g`"));
            }
            None => None,
        };
        let parsed = parse_and_relocate(&bytes, schema.types())?;
        let damaged = || Error::Malformed(format!("section {} is damaged", pins::SECTION));
        let pins = elf
            .named(pins::SECTION)?
            .map(|s| Pins::parse(s).ok_or_else(damaged));
        let pins = pins.transpose()?.zip(Btf::parse(schema.btf()));

        let data = Data::new(&elf, btf.as_ref(), &parsed.maps)?;
        for (name, value) in &self.globals {
            let variable = Variable::find(&data.globals, name, value)?;
            (data.maps[variable.map].values).write(variable.offset, value.len(), value);
        }
        let env = Arc::new(Environment {
            maps: data.maps,
            ..Environment::default()
        });

        let linker = Linker {
            elf: &elf,
            functions: &parsed.functions,
            core: core.as_ref(),
            addresses: &data.addresses,
        };
        let (mut programs, mut total) = (Vec::new(), 0);
        for (name, hook, key) in entries {
            let linked = linker.link(key)?;
            total += linked.raw.len();
            Error::check_limit(
                "instructions in an object",
                total,
                limits::OBJECT_INSTRUCTIONS,
            )?;
            let source = Source {
                name,
                raw: &linked.raw,
                unresolved: &linked.unresolved,
            };
            let examined = source.examine(Some(&*hook.views), &env)?;
            if let Some((pins, host)) = &pins
                && let Some(why) = pins
                    .differences(host, hook.name, examined.context_words())
                    .first()
            {
                return Err(Error::Unsupported(format!("program `{name}`: {why}")));
            }
            source.obstacles(&examined).next().map_or(Ok(()), Err)?;
            let program = Checked {
                code: examined.code,
                hook,
                env: env.clone(),
                fuel: self.fuel,
            };
            let executable = Executable::new(program, &examined.analysis, self.engine)?;
            programs.push(Program::new(
                name,
                schema,
                executable,
                self.observer.clone(),
            ));
        }
        let map = |(index, name): (usize, String)| Map {
            name: name.into(),
            env: env.clone(),
            index,
        };
        Ok(Object {
            programs,
            maps: data.names.into_iter().enumerate().map(map).collect(),
            globals: data.globals,
            env,
        })
    }

    pub(crate) fn open_for(
        &self,
        schema: &'static Schema,
        path: impl AsRef<Path>,
    ) -> Result<Object, Error> {
        let bytes = read_bounded(path.as_ref(), limits::OBJECT_BYTES).map_err(Error::Read)?;
        self.load_for(schema, &bytes)
    }

    /// Loads bare little-endian instructions, to run outside any hook. Their only helper is
    /// number 5, which returns its first argument, as the BPF conformance suite expects.
    ///
    /// # Errors
    ///
    /// If the instructions are invalid or too many, or a setting cannot be honoured.
    pub fn load_bytecode(&self, bytecode: &[u8]) -> Result<Bytecode, Error> {
        let name = "bytecode";
        let (instructions, rest) = bytecode.as_chunks();
        let (count, most) = (instructions.len(), limits::PROGRAM_INSTRUCTIONS);
        Error::check_limit("instructions in a program", count, most)?;
        if !rest.is_empty() {
            return Err(Error::Program {
                program: name.into(),
                instruction: count,
                reason: format!("an instruction has 8 bytes, not {}", rest.len()),
            });
        }
        if let Some((global, _)) = self.globals.first() {
            return Err(Error::NoSuchGlobal(global.clone()));
        }
        let source = Source {
            name,
            raw: &instructions.iter().map(Raw::from_bytes).collect::<Vec<_>>(),
            unresolved: &[],
        };
        Bytecode::new(&source, self.engine, self.fuel)
    }
}

/// Each program's name, hook and place.
fn entry_points<'a>(
    elf: &Elf<'a>,
    schema: &'static Schema,
) -> Result<Vec<(&'a str, &'static Hook, link::Key)>, Error> {
    let symbols = elf.defined(SymbolKind::Text, &[Role::Programs]);
    let mut entries = Vec::new();
    for (index, section) in elf
        .sections
        .iter()
        .filter(|(_, s)| s.role == Role::Programs)
    {
        let Some(("lsm" | "lsm.s", hook)) = section.name.split_once('/') else {
            let name = section.name;
            let reason = format!("section `{name}` is not supported: use SEC(\"lsm/HOOK\")");
            return Err(Error::Unsupported(reason));
        };
        let signature = schema
            .hooks()
            .iter()
            .find(|signature| signature.name == hook);
        let unknown = || Error::Unsupported(format!("unknown hook `{hook}`"));
        let signature = signature.ok_or_else(unknown)?;
        let here = symbols.iter().filter(|(section, _)| section == index);
        entries.extend(here.map(|(_, symbol)| (symbol.name, signature, (*index, symbol.offset))));
    }
    if entries.is_empty() {
        let reason = "the object has no program: mark one with SEC(\"lsm/HOOK\")";
        return Err(Error::Unsupported(reason.into()));
    }
    Ok(entries)
}

/// Has aya-obj read the functions and the maps, and apply the CO-RE relocations.
fn parse_and_relocate(bytes: &[u8], host: &aya_obj::btf::Btf) -> Result<aya_obj::Object, Error> {
    let parse = AssertUnwindSafe(|| {
        let mut object = aya_obj::Object::parse(bytes).map_err(|e| Error::Malformed(causes(&e)))?;
        let relocated = object.relocate_btf(host);
        relocated.map_err(|error| Error::Unsupported(causes(&error)))?;
        Ok(object)
    });
    // The checks made so far are meant to leave it no reason to panic. This is the second line.
    panic::catch_unwind(parse).unwrap_or_else(|_| Err(Error::malformed("it is inconsistent")))
}

fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let messages: Vec<_> = chain.map(ToString::to_string).collect();
    messages.join(": ")
}
