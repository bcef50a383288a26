//! A folder with all that a part's cases need, and the ways to run it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::answers::{self, Answers};
use crate::logs;
use crate::machine::{self, Machine};
use crate::operations::Operation;
use crate::parts::{Case, Part, Who};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/linux/job");
const GUEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/guest");
const FILE_CLASSES: &str = "file lnk_file chr_file blk_file fifo_file sock_file";
const STRANGER: u32 = 999;

pub struct Job {
    part: Part,
    folder: PathBuf,
    cases: Vec<Case>,
}

impl Job {
    /// `name` tells its folder from those of the part's other jobs.
    pub fn new(part: Part, name: &str) -> Self {
        let plans = part.plans();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("linux");
        let mut job = Self {
            part,
            folder: folder.join(part.name()).join(name),
            cases: Vec::new(),
        };
        if job.folder.exists() {
            fs::remove_dir_all(&job.folder).unwrap();
        }
        fs::create_dir_all(job.folder.join("out")).unwrap();
        for (number, plan) in plans.into_iter().enumerate() {
            let lines = String::from_iter(plan.cases.iter().map(plan_line));
            job.write(&format!("{number:02}.plan"), &lines);
            if let Some(rules) = &plan.rules {
                job.write(&format!("{number:02}.rules"), rules);
            }
            job.cases.extend(plan.cases);
        }
        job.write("operations.h", &Operation::header());
        job.sh(
            r#"cp "$SOURCES"/*.sh .; gcc -Wall -Werror -static -I. -o calls "$SOURCES/calls.c""#,
        );
        match part.programs() {
            Some(source) => job.build_programs(source),
            None => job.build_policy(),
        }
        job
    }

    pub fn through_mount(&self) -> Answers {
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_lsm"), self.folder.join("lsm")).unwrap();
        let probes = String::from_iter(machine::probes().iter().map(plan_line));
        self.write("probes", &probes);
        self.sh(match env::var_os("LSM_MOUNT_ON") {
            Some(_) => r#""$GUEST" "$LSM_MOUNT_ON" . through-mount.sh"#,
            None => {
                "timeout -s KILL 1200 unshare --mount-proc --pid --kill-child sh through-mount.sh"
            }
        });
        let answers = logs::answers(self.part, &self.cases, &self.folder.join("out"));
        self.write("answers.txt", &answers::to_text(&answers));
        answers
    }

    /// The machine that the mount ran on.
    pub fn machine(&self) -> Machine {
        Machine::new(&self.read("out/kernel"), &self.read("out/probed"))
    }

    /// Gives the release of the kernel too.
    pub fn on_linux(&self) -> (String, Answers) {
        self.sh(match self.part.programs() {
            Some(_) => {
                r#"gcc -Wall -Werror -o attach "$SOURCES/attach.c" -lbpf
                "$GUEST" "$LSM_RECORD" . on-linux.sh lsm=capability,bpf"#
            }
            None => r#""$GUEST" "$LSM_RECORD" . on-linux.sh lsm=capability,selinux audit=1"#,
        });
        let answers = logs::answers(self.part, &self.cases, &self.folder.join("out"));
        (self.read("out/kernel").trim().into(), answers)
    }

    fn build_programs(&self, source: &str) {
        self.write("programs.c", source);
        self.sh(r#"clang-19 -O2 -g -target bpf -I"$SOURCES" -I/usr/include/x86_64-linux-gnu -c programs.c"#);
        self.write("flags", "--lsm bpf --bpf programs.o");
    }

    fn build_policy(&self) {
        let lacks = BTreeSet::from_iter(self.cases.iter().filter_map(Case::lacks));
        let domains = String::from_iter(lacks.into_iter().map(domain_lacking));
        let policy = include_str!("job/policy.conf").replace("$LACKING", &domains);
        self.write("policy.conf", &policy.replace("$FILES", FILE_CLASSES));
        self.sh("checkpolicy -M -U allow -c 33 -o policy policy.conf");

        self.write("file_contexts", "/.* sys_u:object_r:top_t:s0\n");
        let context = |case: &Case| format!("--context {}={}\n", case.user, case.context);
        let contexts = String::from_iter(BTreeSet::from_iter(self.cases.iter().map(context)));
        let flags = "--lsm selinux --selinux-policy policy --file-contexts file_contexts \
                     --context sys_u:usr_r:sys_t:s0-s0:c0.c3";
        self.write("flags", &format!("{flags}\n{contexts}"));
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.join(name), text).unwrap();
    }

    #[track_caller]
    fn sh(&self, script: &str) {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.folder);
        shell.envs([("SOURCES", SOURCES), ("GUEST", GUEST)]);
        shell.env("GUEST_SECONDS", "7200");
        let output = shell.output().unwrap();
        let [out, error] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success(), "{script}\n{out}{error}");
    }
}

/// As `job/calls.c` reads it.
fn plan_line(case: &Case) -> String {
    let Case { user, context, .. } = case;
    let owner = if case.who == Who::Owner {
        *user
    } else {
        STRANGER
    };
    let is_privileged = u8::from(case.who == Who::Caps);
    let watched = case.needs_watched_folder().then_some("d");
    let paths = Vec::from_iter(case.operation.strings().chain(watched)).join(",");
    let (name, operation) = (case.name(), case.operation.name);
    format!("{name} {operation} {user} {owner} {is_privileged} {context} ,{paths},\n")
}

/// What a domain lacks on `file`, it lacks on every other kind but `dir`.
fn domain_lacking((class, permission): (&str, &str)) -> String {
    let domain = format!("no_{class}_{permission}_t");
    let mut rules = format!("type {domain}, domain;\n");
    for each in FILE_CLASSES
        .split(' ')
        .chain(["dir", "capability", "capability2"])
    {
        let is_lacking = each == class
            || (class == "file" && each.ends_with("file") && permission != "execute_no_trans");
        let target = if each.starts_with("capability") {
            "self"
        } else {
            "tested"
        };
        rules += &match is_lacking {
            true => format!("allow {domain} {target}:{each} ~{permission};\n"),
            false => format!("allow {domain} {target}:{each} *;\n"),
        };
    }
    rules
}
