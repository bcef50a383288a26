//! `lsm bpf`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use lsm_modules::bpf::{self, Engine, Loader, MapKind, Report};

use crate::loader_flags::CheckFlags;

/// More than any program that loads, so that an endless input ends in an error.
const MOST_INPUT_BYTES: u64 = 32 << 20;

#[derive(Subcommand)]
pub enum Command {
    /// Print the vmlinux.h that programs include
    #[command(after_help = "\
Example:
  lsm bpf header > vmlinux.h
  clang -O2 -g -target bpf -c policy.bpf.c -o policy.bpf.o")]
    Header,
    /// List an object's programs, hooks and maps, or every reason why it cannot load
    #[command(after_help = "\
Examples:
  lsm bpf check policy.bpf.o
  lsm bpf check --btf server.btf policy.bpf.o
  lsm bpf check --set 'denied[::1]=0' policy.bpf.o")]
    Check {
        /// Judge it against the BTF that a host exports, not the standard hooks
        #[arg(long, value_name = "FILE")]
        btf: Option<PathBuf>,
        /// Try setting a map's entry or a global variable
        #[arg(long, value_name = "MAP[KEY]=VALUE")]
        set: Vec<String>,
        #[command(flatten)]
        flags: CheckFlags,
        /// Accept an object that was built without the header of the host in --btf
        #[arg(long, requires = "btf")]
        allow_no_header: bool,
        /// The output of `clang -O2 -g -target bpf -c`
        #[arg(value_name = "FILE.o")]
        file: PathBuf,
    },
    /// Run bytecode, read as hex from standard input, and print r0 in hex
    #[command(after_help = "\
r1 points to the memory and r2 holds its length. Helper 5 returns its first argument.

Example:
  echo '71 10 01 00 00 00 00 00  95 00 00 00 00 00 00 00' | lsm bpf run 'aa bb cc'")]
    Run {
        /// Use the interpreter, not the JIT
        #[arg(long)]
        interpret: bool,
        /// The program's memory; spaces are allowed
        #[arg(value_name = "MEMORY_HEX")]
        memory: Vec<String>,
    },
}

pub fn run(command: Command) -> Result<ExitCode> {
    let output = match command {
        Command::Header => bpf::header(),
        Command::Check {
            btf,
            set,
            flags,
            allow_no_header,
            file,
        } => {
            let mut loader = (set.iter()).fold(flags.loader(), |loader, text| loader.assign(text));
            if allow_no_header {
                loader = loader.allow_no_header();
            }
            let report = check(&loader, btf.as_deref(), &file)?;
            let mut stderr = io::stderr();
            for warning in &report.warnings {
                writeln!(stderr, "lsm: {}: warning: {warning}", file.display())?;
            }
            for obstacle in &report.obstacles {
                writeln!(stderr, "lsm: {}: {obstacle}", file.display())?;
            }
            if !report.obstacles.is_empty() {
                return Ok(ExitCode::FAILURE);
            }
            listing(&report)
        }
        Command::Run { interpret, memory } => run_bytecode(interpret, &memory.join(" "))?,
    };
    io::stdout().write_all(output.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn check(loader: &Loader, btf: Option<&Path>, object: &Path) -> Result<Report> {
    let name = |path: &Path| path.display().to_string();
    let Some(btf) = btf else {
        return loader.check(object).with_context(|| name(object));
    };
    let types = File::open(btf).map_err(Into::into).and_then(read);
    match loader.check_against(&types.with_context(|| name(btf))?, object) {
        Err(error @ bpf::Error::HostTypes) => Err(error).context(name(btf)),
        report => report.with_context(|| name(object)),
    }
}

fn listing(report: &Report) -> String {
    let programs = report.programs.iter().map(|program| {
        let (name, hook) = (program.name.escape_debug(), program.hook.escape_debug());
        let size = program.instructions;
        format!("program {name}: hook {hook}, {size} instructions\n")
    });
    let maps = report.maps.iter().map(|map| {
        let (name, kind, most) = (map.name().escape_debug(), map.kind(), map.max_entries());
        let (key, value) = (map.key_size(), map.value_size());
        match kind {
            MapKind::RingBuffer => format!("map {name}: {kind}, {most} bytes\n"),
            MapKind::PerfEventArray => format!("map {name}: {kind}\n"),
            MapKind::TaskStorage | MapKind::InodeStorage => {
                format!("map {name}: {kind}, value {value} bytes\n")
            }
            _ => format!(
                "map {name}: {kind}, key {key} bytes, value {value} bytes, max_entries {most}\n"
            ),
        }
    });
    programs.chain(maps).collect()
}

fn run_bytecode(interpret: bool, memory: &str) -> Result<String> {
    let mut memory = from_hex(memory).context("the memory is not hex")?;
    let text = String::from_utf8(read(io::stdin())?).context("the program is not hex in UTF-8")?;
    let bytecode = from_hex(&text).context("the program is not hex")?;
    let loader = match interpret {
        true => Loader::new().engine(Engine::Interpreter),
        false => Loader::new(),
    };
    let program = loader.load_bytecode(&bytecode)?;
    let r0 = program.run(&mut memory).context("the program faulted")?;
    Ok(format!("{r0:#x}\n"))
}

fn read(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MOST_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    let most = MOST_INPUT_BYTES >> 20;
    ensure!(
        bytes.len() as u64 <= MOST_INPUT_BYTES,
        "the input is larger than {most} MiB"
    );
    Ok(bytes)
}

fn from_hex(text: &str) -> Result<Vec<u8>> {
    let digits: String = text
        .trim_start_matches('\u{feff}')
        .split_whitespace()
        .collect();
    if let Some(other) = digits.chars().find(|c| !c.is_ascii_hexdigit()) {
        bail!("{other:?} is not a hex digit");
    }
    Ok(hex::decode(digits)?)
}
