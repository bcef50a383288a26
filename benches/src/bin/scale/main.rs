//! Generates a host of Linux's size, compiles it, and measures its boot and its code.
//!
//! Fails if boot patches only some of the sites, or if any of them gives a wrong verdict.

mod generate;

use anyhow::{Context, Result, bail, ensure};
use benches::timing::Estimate;
use benches::{Table, machine};
use generate::{Host, MODULES};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, elf};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, mem};

const USAGE: &str = "usage: scale [--sites N]

Builds a host with N call sites (2000 by default, at least 270), and one with ten times as many.
With `builtin` modules, it builds one with N and one with twice as many.";

const HOOKS: usize = 270;
const BOOTS: usize = 21;
/// The most milliseconds that boot should take with `DEFAULT_SITES`.
const TARGET: f64 = 10.0;
const DEFAULT_SITES: usize = 2000;

/// Each code writer's name in the report, and the arguments that lead a host to it.
const WRITERS: [(&str, &[&str]); 2] = [("ProcMem", &[]), ("Remap", &["--refuse-forced-writes"])];

fn main() -> Result<()> {
    let sites = match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => DEFAULT_SITES,
        [option, sites] if option == "--sites" => sites.parse().context(USAGE)?,
        _ => bail!(USAGE),
    };
    ensure!((HOOKS..=20_000).contains(&sites), USAGE);

    // The smallest host gives the bytes that are there whatever the size, and builds lsm-core.
    let least = Host {
        name: "scale_least",
        hooks: 1,
        sites: vec![1],
        builtin: false,
    };
    let fixed = Package::write(&least)?.program(1)?;
    let builds = [
        Build::new("scale_host", false, [sites, 10 * sites])?,
        Build::new("scale_builtin", true, [sites, 2 * sites])?,
    ];

    let methods: usize = builds[0].host.implementations().iter().map(Vec::len).sum();
    println!(
        "{}. {HOOKS} hooks and {MODULES} modules, with {methods} hook methods.\n",
        machine()
    );
    print_boots(&builds)?;
    print!("{}\n{}", compilation(&builds), sizes(&fixed, &builds));
    Ok(())
}

/// A host's library, and a smaller and a larger program.
struct Build {
    host: Host,
    library_time: Duration,
    programs: [Program; 2],
}

impl Build {
    fn new(name: &'static str, builtin: bool, sites: [usize; 2]) -> Result<Self> {
        let host = Host {
            name,
            hooks: HOOKS,
            sites: sites.into(),
            builtin,
        };
        let package = Package::write(&host)?;
        Ok(Self {
            library_time: package.build(&["--lib"])?,
            programs: [package.program(sites[0])?, package.program(sites[1])?],
            host,
        })
    }

    fn form(&self) -> &'static str {
        if self.host.builtin {
            "Built in"
        } else {
            "Slots"
        }
    }
}

/// Every program, with its row's title.
fn programs(builds: &[Build]) -> impl Iterator<Item = (String, &Build, &Program)> {
    builds.iter().flat_map(|build| {
        let title = |program: &Program| format!("{}, {} sites", build.form(), program.sites);
        build
            .programs
            .iter()
            .map(move |program| (title(program), build, program))
    })
}

fn print_boots(builds: &[Build]) -> Result<()> {
    let mut table = Table::new(["Boot, ms (95% interval)", "`/proc/self/mem`", "Remapping"]);
    let mut notes = BTreeSet::new();
    let mut slowest = None::<f64>;
    for (title, _, program) in programs(builds) {
        let mut millis = WRITERS.map(|_| Vec::new());
        for _ in 0..BOOTS {
            for ((writer, arguments), millis) in WRITERS.iter().zip(&mut millis) {
                match program.boot(arguments)? {
                    (time, used) if used == *writer => millis.push(time),
                    (_, other) => {
                        _ = notes.insert(format!("No figure for {writer}. Boot reported: {other}."))
                    }
                }
            }
        }
        let boots = millis.map(|millis| (!millis.is_empty()).then(|| Estimate::median_of(millis)));
        if program.sites == DEFAULT_SITES {
            let medians = boots.iter().flatten().map(|boot| boot.value);
            slowest = medians.chain(slowest).reduce(f64::max);
        }
        let cells = boots.map(|boot| boot.map_or_else(String::new, |boot| boot.to_string()));
        table.row([title].into_iter().chain(cells));
    }
    println!("{table}");
    for note in notes {
        println!("{note}\n");
    }
    if let Some(slowest) = slowest {
        let result = if slowest < TARGET { "met" } else { "MISSED" };
        println!(
            "Target: boot under {TARGET} ms with {DEFAULT_SITES} sites. The slowest took {slowest:.2}: {result}.\n"
        );
    }
    Ok(())
}

fn compilation(builds: &[Build]) -> Table {
    let mut table = Table::new([
        "Host",
        "Compile the library, CPU s",
        "Compile the program, CPU s",
        "Code, KiB",
    ]);
    for (title, build, program) in programs(builds) {
        table.row([
            title,
            format!("{:.1}", build.library_time.as_secs_f64()),
            format!("{:.1}", program.compile_time.as_secs_f64()),
            format!("{:.0}", program.code / 1024.0),
        ]);
    }
    table
}

/// Splits the programs' growth between sites and hooks.
fn sizes(fixed: &Program, builds: &[Build]) -> Table {
    let mut table = Table::new([
        "Bytes",
        "Code per site",
        "Data per site",
        "Code per hook",
        "Data per hook",
    ]);
    for build in builds {
        let [small, large] = &build.programs;
        let split = |bytes: fn(&Program) -> f64| {
            let per_site = (bytes(large) - bytes(small)) / (large.sites - small.sites) as f64;
            let hooks = bytes(small) - bytes(fixed) - per_site * small.sites as f64;
            [per_site, hooks / HOOKS as f64].map(|bytes| format!("{bytes:.0}"))
        };
        let (code, data) = (split(|program| program.code), split(|program| program.data));
        table.row([build.form(), &code[0], &data[0], &code[1], &data[1]]);
    }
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
        let before = time_of_children()?;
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
        Ok(time_of_children()? - before)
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

/// The processor time of the children waited for so far. Unlike the time that passes, it does not
/// depend on how many cores the compiler gets.
#[allow(unsafe_code)]
fn time_of_children() -> io::Result<Duration> {
    // SAFETY: `rusage` holds only integers.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: the call writes only `usage`.
    if unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) } != 0 {
        return Err(io::Error::last_os_error());
    }
    let duration = |time: libc::timeval| {
        Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
    };
    Ok(duration(usage.ru_utime) + duration(usage.ru_stime))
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
    /// The milliseconds that boot took, and the code writer or why there was none.
    fn boot(&self, arguments: &[&str]) -> Result<(f64, String)> {
        let output = Command::new(&self.path)
            .args(arguments)
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(
            output.status.success(),
            "{} failed: {}",
            self.path.display(),
            output.status
        );
        let line = str::from_utf8(&output.stdout)?.trim();
        let (nanos, writer) = line.split_once(' ').context("the host printed no result")?;
        Ok((nanos.parse::<f64>()? / 1e6, writer.to_owned()))
    }
}
