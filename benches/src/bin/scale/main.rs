//! Generates a host of Linux's size, compiles it, and measures its boot and its code.
//!
//! Fails if the host does not boot patched, or if any of its sites gives a wrong verdict.

mod generate;

use anyhow::{Context, Result, bail, ensure};
use benches::timing::Estimate;
use benches::{Table, machine};
use generate::{Host, MODULES};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, elf};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

const USAGE: &str = "usage: scale [--sites N]

Builds a host with N call sites (2000 by default, at least 270), and one with ten times as many.";

const HOOKS: usize = 270;
const BOOTS: usize = 21;

fn main() -> Result<()> {
    let sites = match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => 2000,
        [option, sites] if option == "--sites" => sites.parse().context(USAGE)?,
        _ => bail!(USAGE),
    };
    ensure!((HOOKS..=20_000).contains(&sites), USAGE);

    // The smallest host gives the bytes that are there whatever the size, and builds lsm-core.
    let least = Host {
        name: "scale_least",
        hooks: 1,
        sites: vec![1],
    };
    let host = Host {
        name: "scale_host",
        hooks: HOOKS,
        sites: vec![sites, 10 * sites],
    };
    let fixed = Package::write(&least)?.program(1)?;
    let package = Package::write(&host)?;
    let library_time = package.build(&["--lib"])?;
    let programs = [package.program(sites)?, package.program(10 * sites)?];

    let mut boots = [Vec::new(), Vec::new()];
    for _ in 0..BOOTS {
        for (program, boots) in programs.iter().zip(&mut boots) {
            boots.push(program.boot_millis()?);
        }
    }

    let implementations: usize = host.implementations().iter().map(Vec::len).sum();
    println!("{}\n", machine());
    println!(
        "{HOOKS} hooks and {MODULES} modules, with {implementations} hook methods, compile in {:.1} s.\n",
        library_time.as_secs_f64()
    );
    let mut table = Table::new([
        "Sites",
        "Boot, ms (95% interval)",
        "Boot, µs per site",
        "Compile, s",
        "Code, KiB",
    ]);
    for (program, boots) in programs.iter().zip(boots) {
        let boot = Estimate::median_of(boots);
        table.row([
            program.sites.to_string(),
            boot.to_string(),
            format!("{:.2}", boot.value * 1000.0 / program.sites as f64),
            format!("{:.1}", program.compile_time.as_secs_f64()),
            format!("{:.0}", program.code / 1024.0),
        ]);
    }
    print!("{table}\n{}", sizes(&fixed, &programs));
    Ok(())
}

/// Splits the programs' growth between sites and hooks.
fn sizes(fixed: &Program, [small, large]: &[Program; 2]) -> Table {
    let split = |bytes: fn(&Program) -> f64| {
        let per_site = (bytes(large) - bytes(small)) / (large.sites - small.sites) as f64;
        let hooks = bytes(small) - bytes(fixed) - per_site * small.sites as f64;
        [per_site, hooks / HOOKS as f64].map(|bytes| format!("{bytes:.0}"))
    };
    let (code, data) = (split(|program| program.code), split(|program| program.data));
    let mut table = Table::new(["Bytes in the executable", "Code", "Other loaded data"]);
    table.row(["Per site, with its arguments and `?`", &code[0], &data[0]]);
    table.row(["Per hook, with its modules' methods", &code[1], &data[1]]);
    table
}

/// A host's source on disk.
struct Package<'a> {
    host: &'a Host,
    folder: PathBuf,
    /// The workspace's own, so that the macros' dependencies are not built twice.
    target: PathBuf,
}

impl<'a> Package<'a> {
    fn write(host: &'a Host) -> Result<Self> {
        let executable = env::current_exe()?;
        let target = executable.ancestors().nth(2).context("no target folder")?;
        let folder = target.join("scale").join(host.name);
        host.write(&folder, &Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
        Ok(Self {
            host,
            folder,
            target: target.to_owned(),
        })
    }

    fn build(&self, selection: &[&str]) -> Result<Duration> {
        eprintln!("Compiling {} {}", self.host.name, selection.join(" "));
        let start = Instant::now();
        let status = Command::new(env!("CARGO"))
            .args(["build", "--release", "--offline", "--quiet", "--target-dir"])
            .arg(&self.target)
            .args(selection)
            .current_dir(&self.folder)
            .status()
            .context("cannot run cargo")?;
        ensure!(
            status.success(),
            "{} did not compile",
            self.folder.display()
        );
        Ok(start.elapsed())
    }

    fn program(&self, sites: usize) -> Result<Program> {
        let name = self.host.program(sites);
        let compile_time = self.build(&["--bin", &name])?;
        let path = self.target.join("release").join(name);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let file = ElfFile64::<Endianness>::parse(&*bytes).map_err(anyhow::Error::msg)?;
        let endian = file.endian();
        let loaded = |executable| {
            let segments = file.elf_program_headers().iter().filter(|segment| {
                segment.p_type(endian) == elf::PT_LOAD
                    && (segment.p_flags(endian) & elf::PF_X != 0) == executable
            });
            segments
                .map(|segment| segment.p_filesz(endian) as f64)
                .sum()
        };
        Ok(Program {
            sites,
            compile_time,
            code: loaded(true),
            data: loaded(false),
            path,
        })
    }
}

/// A compiled host.
struct Program {
    path: PathBuf,
    sites: usize,
    compile_time: Duration,
    code: f64,
    data: f64,
}

impl Program {
    fn boot_millis(&self) -> Result<f64> {
        let output = Command::new(&self.path).stderr(Stdio::inherit()).output()?;
        ensure!(
            output.status.success(),
            "{} failed: {}",
            self.path.display(),
            output.status
        );
        Ok(str::from_utf8(&output.stdout)?.trim().parse::<f64>()? / 1e6)
    }
}
