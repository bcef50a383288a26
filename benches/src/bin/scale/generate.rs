//! Writes the source of a host: a library of hooks and modules, and programs full of call sites.

use anyhow::Result;
use std::fmt::Write;
use std::fs;
use std::path::Path;

/// The share of the hooks that each module implements, in percent: a few large and many small.
const COVERAGE: [usize; 12] = [7, 75, 45, 30, 11, 9, 6, 3, 2, 2, 1, 1];
pub const MODULES: usize = COVERAGE.len();

pub const SITES_PER_FUNCTION: usize = 10;
/// rustc divides its work between threads by module.
const FUNCTIONS_PER_MODULE: usize = 50;

/// A hook's parameters after the task, and the arguments that a site gives for them.
fn signature(hook: usize, site: usize) -> (&'static str, String) {
    match hook % 3 {
        0 => ("_mask: u32", format!("{site}")),
        1 => ("_other: &Task, _mask: u32", format!("task, {site}")),
        _ => ("_path: &str, _mask: u32", format!("\"/etc\", {site}")),
    }
}

/// A package with a library of `hooks` hooks, and one program for each number of sites.
pub struct Host {
    pub name: &'static str,
    pub hooks: usize,
    pub sites: Vec<usize>,
    /// Whether the hook set lists every module as `builtin`.
    pub builtin: bool,
}

impl Host {
    pub fn program(&self, sites: usize) -> String {
        format!("{}_{sites}", self.name)
    }

    /// Writes the package into `folder`, with the dependencies of the workspace at `root`.
    pub fn write(&self, folder: &Path, root: &Path) -> Result<()> {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        fs::create_dir_all(folder.join("src/bin"))?;
        let manifest = format!(
            "[package]\nname = {:?}\nedition = \"2024\"\n\n\
             [dependencies]\nlibc = \"0.2\"\nlsm-core = {{ path = {:?} }}\n\n[workspace]\n",
            self.name,
            root.join("lsm-core")
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        fs::write(folder.join("src/lib.rs"), self.library()?)?;
        for &sites in &self.sites {
            let file = format!("src/bin/{}.rs", self.program(sites));
            fs::write(folder.join(file), self.call_sites(sites)?)?;
        }
        Ok(())
    }

    /// The hooks of each module.
    pub fn implementations(&self) -> [Vec<usize>; MODULES] {
        let mut random = fastrand::Rng::with_seed(0);
        COVERAGE.map(|percent| {
            random.choose_multiple(0..self.hooks, (self.hooks * percent).div_ceil(100))
        })
    }

    fn library(&self) -> Result<String> {
        let header = |hook| {
            format!(
                "fn hook_{hook}(&self, task: &Task, {}) -> Verdict",
                signature(hook, 0).0
            )
        };
        let mut code = include_str!("host/support.rs").to_owned();
        let types: Vec<_> = (0..MODULES)
            .map(|module| format!("Module{module}"))
            .collect();
        let options = match self.builtin {
            true => format!(", builtin({})", types.join(", ")),
            false => String::new(),
        };
        writeln!(code, "#[hooks(Security{options})]\npub trait Hooks {{")?;
        for hook in 0..self.hooks {
            writeln!(code, "    {};", header(hook))?;
        }
        writeln!(code, "}}")?;

        let mut modules_on_hook = vec![0_u32; self.hooks];
        let mut builder = "Stack::<Security>::builder()".to_owned();
        for (module, hooks) in self.implementations().into_iter().enumerate() {
            writeln!(code, "struct Module{module}(u16);")?;
            writeln!(
                code,
                "#[module(name = \"module{module}\")]\nimpl Hooks for Module{module} {{"
            )?;
            for hook in hooks {
                writeln!(
                    code,
                    "    {} {{ decide(task, self.0, {hook}) }}",
                    header(hook)
                )?;
                modules_on_hook[hook] |= 1 << module;
            }
            writeln!(code, "}}")?;
            write!(builder, ".module(Module{module}({module}))")?;
        }
        writeln!(
            code,
            "fn builder() -> lsm_core::Builder<Security> {{ {builder} }}"
        )?;
        writeln!(code, "const MODULES: u32 = {MODULES};")?;
        writeln!(
            code,
            "const MODULES_ON_HOOK: &[u32] = &{modules_on_hook:?};"
        )?;
        Ok(code)
    }

    /// Every site passes its own number, so that the compiler can merge no two functions.
    fn call_sites(&self, sites: usize) -> Result<String> {
        let sites: Vec<_> = (0..sites).collect();
        let functions: Vec<_> = sites.chunks(SITES_PER_FUNCTION).collect();
        let (mut code, mut operations) = (String::new(), String::new());
        for (part, functions) in functions.chunks(FUNCTIONS_PER_MODULE).enumerate() {
            writeln!(
                code,
                "mod part{part} {{\nuse {}::{{Security, Task, Verdict}};",
                self.name
            )?;
            for (function, sites) in functions.iter().enumerate() {
                writeln!(
                    code,
                    "pub fn operation{function}(task: &Task) -> Verdict {{"
                )?;
                let hooks: Vec<_> = sites.iter().map(|site| site % self.hooks).collect();
                for (&site, &hook) in sites.iter().zip(&hooks) {
                    writeln!(
                        code,
                        "    Security::hook_{hook}(task, {})?;",
                        signature(hook, site).1
                    )?;
                }
                writeln!(code, "    Ok(())\n}}")?;
                writeln!(
                    operations,
                    "    (part{part}::operation{function}, &{hooks:?}),"
                )?;
            }
            writeln!(code, "}}")?;
        }
        let name = self.name;
        writeln!(
            code,
            "static OPERATIONS: &[{name}::Operation] = &[\n{operations}];"
        )?;
        writeln!(code, "fn main() {{ {name}::run(OPERATIONS) }}")?;
        Ok(code)
    }
}
