//! From an object file to an [`Object`], or to a [`Report`] of why it would not load.
//!
//! Both come from one `survey`. It reads the file (`elf`), makes the maps (`data`), gives fields the
//! host's offsets (`relocate`), joins each program to its functions (`link`), and follows its
//! pointers (`trace`). Loading then compiles the programs.

mod core_relocations;
mod data;
mod elf;
mod fields;
mod host;
mod link;
mod previous;
mod relocate;
pub mod report;
mod review;
mod survey;
mod trace;

use std::path::Path;
use std::sync::Arc;

pub use self::host::Host;
use self::previous::Previous;
use self::report::{Listing, Report};
use self::survey::{Candidate, Choices, Survey};
use crate::base::read_bounded;
use crate::bpf::check::program::{Checked, Source};
use crate::bpf::error::Error;
use crate::bpf::isa::decode::Raw;
use crate::bpf::limits;
use crate::bpf::loaded::object::Object;
use crate::bpf::loaded::program::{Bytecode, Denial, Observer, Program};
use crate::bpf::run::executable::{Engine, Executable};
use crate::bpf::schema::Schema;

/// The settings for loading programs.
#[derive(Clone, Debug)]
#[must_use]
pub struct Loader {
    engine: Option<Engine>,
    fuel: u32,
    choices: Choices,
    observer: Option<Observer>,
}

impl Default for Loader {
    fn default() -> Self {
        Self {
            engine: None,
            fuel: limits::DEFAULT_FUEL,
            choices: Choices::default(),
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
        self.choices.globals.push((name.into(), value.into()));
        self
    }

    /// Sets a map's entry or a global variable as the object loads, from the text that
    /// [`Object::assign`] takes. This can set a `volatile const` too.
    pub fn assign(mut self, text: &str) -> Self {
        self.choices.assignments.push(text.into());
        self
    }

    /// Has the new object share each map of `old` that it declares alike, so that counts and rate
    /// limits survive a reload. Loading never writes to them, whether or not it succeeds.
    ///
    /// Alike means the same name, type, size, and layout of key and value, down to the members'
    /// names. A map that differs starts empty, with a [warning](Object::warnings). So does one in
    /// which either object's programs may leave an [address](Self::allow_addresses) or
    /// [missing bits](Self::allow_missing_bits).
    ///
    /// What is part of the policy always comes from the new object: global variables, maps that
    /// programs cannot write, and maps to which either load [gave entries](Self::assign).
    pub fn keep_maps_of<S>(mut self, old: &Object<S>) -> Self {
        self.choices.previous = Some(Previous::of(old));
        self
    }

    /// Leaves out programs of other types, such as tracepoints, and optional ones, which are in
    /// `SEC("?..")`, instead of refusing the object.
    /// [`Object::warnings`] lists them. Whatever they would have put in the maps is missing.
    pub fn skip_other_programs(mut self) -> Self {
        self.choices.skip_other_programs = true;
        self
    }

    /// Loads a program whose result may depend on the number that a pointer is, instead of refusing
    /// it. Addresses here are made up: one file's is every other's too.
    pub fn allow_addresses(mut self) -> Self {
        self.choices.allow_addresses = true;
        self
    }

    /// Loads a program that reads a struct by positions that nothing checks, instead of refusing
    /// it. It reads the right fields only if it was built with this host's header.
    pub fn allow_fixed_offsets(mut self) -> Self {
        self.choices.allow_fixed_offsets = true;
        self
    }

    /// Loads an object for a host's own hooks that was built without that host's header, instead
    /// of refusing it. Nothing then notices if a parameter has moved or a type has changed.
    pub fn allow_no_header(mut self) -> Self {
        self.choices.allow_no_header = true;
        self
    }

    /// Loads a program whose result may depend on bits that Linux sets and this host may not, such
    /// as `FMODE_CREATED`, instead of refusing it. It finds them clear.
    pub fn allow_missing_bits(mut self) -> Self {
        self.choices.allow_missing_bits = true;
        self
    }

    /// Gives the object a copy of its own of each map that it pins, instead of refusing it. The
    /// copy starts empty, and no other object sees it.
    pub fn allow_private_maps(mut self) -> Self {
        self.choices.allow_private_maps = true;
        self
    }

    /// Has `observer` told of each run that denies or faults: which program it was, and why.
    ///
    /// It is called on the thread that called the hook, before the hook returns.
    pub fn on_denial(mut self, observer: impl Fn(&Denial<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Some(Observer(Arc::new(observer)));
        self
    }

    /// Every way to load an object ends here. `schema` must be that of `S`.
    pub(crate) fn load_for<S>(
        &self,
        schema: &'static Schema,
        elf: &[u8],
    ) -> Result<Object<S>, Error> {
        self.compile(schema, elf).map(Object::for_hooks)
    }

    fn compile(&self, schema: &'static Schema, elf: &[u8]) -> Result<Object<()>, Error> {
        Error::check_limit("units of fuel", self.fuel, limits::MOST_FUEL)?;
        let survey = Survey::new(elf, &Host::new(schema), &self.choices)?;
        survey.obstacles.into_iter().next().map_or(Ok(()), Err)?;
        let mut object = survey.object;
        for Candidate {
            name,
            hook,
            examined,
        } in survey.programs
        {
            let program = Checked {
                code: examined.code,
                hook: &schema.hooks()[hook],
                env: object.env.clone(),
                fuel: self.fuel,
            };
            #[allow(unsafe_code)]
            // SAFETY: it was examined with the views at the same place in the schema.
            let executable = unsafe { Executable::new(program, &examined.analysis, self.engine) }?;
            let program = Program::new(&name, schema, executable, self.observer.clone());
            object.programs.push(program);
        }
        Ok(object)
    }

    /// [Checks](Self::check) an object file against the BTF that a host exports for its own hooks.
    ///
    /// # Errors
    ///
    /// [`Error::HostTypes`] if `btf` is not that, and otherwise as for `check`.
    pub fn check_against(&self, btf: &[u8], path: impl AsRef<Path>) -> Result<Report, Error> {
        Host::exported(btf, |host| self.report(host, path.as_ref()))?
    }

    pub(crate) fn report(&self, host: &Host<'_>, path: &Path) -> Result<Report, Error> {
        let survey = Survey::new(&read(path)?, host, &self.choices)?;
        let listing = |program: Candidate| Listing {
            name: program.name,
            hook: host.hooks[program.hook].0.into(),
            instructions: program.examined.code.insns.len(),
        };
        Ok(Report {
            programs: survey.programs.into_iter().map(listing).collect(),
            maps: survey.object.maps,
            warnings: survey.object.warnings,
            obstacles: survey.obstacles,
        })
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
        let globals = self.choices.globals.iter().map(|(name, _)| name);
        if let Some(global) = globals.chain(&self.choices.assignments).next() {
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

pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    read_bounded(path, limits::OBJECT_BYTES).map_err(Error::Read)
}
