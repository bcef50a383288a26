//! The parts of the comparison, and the cases of each.

use std::collections::BTreeSet;

use crate::answers::{self, Answers};
use crate::differences::matches;
use crate::operations::Operation;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Allowed,
    Lacking,
    Permissions,
    Dontaudit,
    Audit,
    Denying,
    Guards,
    Hooks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Who {
    /// The files' owner.
    Owner,
    /// A stranger.
    Other,
    /// A stranger with capabilities.
    Caps,
}

use Who::{Caps, Other, Owner};

pub struct Case {
    pub operation: Operation,
    pub who: Who,
    /// The permission that is lacking, the rule, or the program that denies.
    variant: Option<String>,
    pub user: u32,
    pub context: String,
}

/// Cases that run under the same audit rules.
pub struct Plan {
    pub cases: Vec<Case>,
    pub rules: Option<String>,
}

/// Each rule's name, the rule, and who tries it. `@` is the case's folder.
#[rustfmt::skip]
const RULES: [(&str, &str, &[Who]); 18] = [
    ("file_r",   "-w @/d/f -p r",    &[Owner, Other]),
    ("file_w",   "-w @/d/f -p w",    &[Owner, Other]),
    ("file_a",   "-w @/d/f -p a",    &[Owner, Other]),
    ("dir_r",    "-w @/d -p r",      &[Owner]),
    ("dir_w",    "-w @/d -p w",      &[Owner, Other]),
    ("dir_x",    "-w @/d -p x",      &[Owner, Other]),
    ("dir_a",    "-w @/d -p a",      &[Owner, Other]),
    ("new",      "-w @/d/new -p wa", &[Owner, Other]),
    ("far_dir",  "-w @/e -p wa",     &[Owner, Other]),
    ("failed",   "-a always,exit -F dir=@ -F success=0", &[Other]),
    ("access",   "-a always,exit -F arch=b64 -S creat,open,openat,open_by_handle_at,truncate,ftruncate -F exit=-EACCES", &[Other]),
    ("perm",     "-a always,exit -F arch=b64 -S chmod,fchmod,fchmodat,chown,fchown,fchownat,lchown \
                  -S setxattr,lsetxattr,fsetxattr,removexattr,lremovexattr,fremovexattr", &[Owner, Other]),
    ("delete",   "-a always,exit -F arch=b64 -S unlink,unlinkat,rename,renameat,rmdir", &[Owner, Other]),
    ("create",   "-a always,exit -F arch=b64 -S openat -F a2&0100 -F exit=-EACCES", &[Other]),
    ("modify",   "-a always,exit -F arch=b64 -S openat -F a2&01003 -F exit=-EACCES", &[Other]),
    ("obj_type", "-a always,exit -F perm=wa -F obj_type=file_t", &[Owner]),
    ("obj_uid",  "-a always,exit -F perm=rwa -C uid!=obj_uid", &[Other]),
    ("fifo",     "-a always,exit -F perm=rwa -F filetype=fifo", &[Owner]),
];

/// Whether a rule is worth trying on an operation.
fn concerns(rule: &str, operation: Operation) -> bool {
    let is = |pattern| matches(pattern, operation.name);
    match rule {
        "file_r" | "file_w" | "file_a" => operation.names("d/f"),
        "dir_x" => is("*exec*,mmap*,access*,chdir,open_r"),
        "new" => operation.names("d/new") || operation.names("d/dangle"),
        "far_dir" => operation.strings().any(|path| path.starts_with("e/")),
        "perm" => is("*chmod*,*chown*,*xattr*,relabel*,*suid*,*cap*"),
        "delete" => is("*unlink*,*rename*,*rmdir*"),
        "create" | "modify" => is("open*,create*,legacy*"),
        "fifo" => operation.names("d/p") || is("mknod*"),
        _ => true,
    }
}

/// Each program of `job/guards.bpf.c`, and an operation that it must deny.
const GUARDS: [(&str, &str); 8] = [
    ("no_file_for_all", "create_w"),
    ("no_file_for_all", "create_open_acl"),
    ("no_folder_for_all", "mkdir_open_acl"),
    ("no_o_creat", "open_wc"),
    ("no_sh", "exec_link"),
    ("no_new_mode", "chmod"),
    ("no_new_mode", "chown_suid_none"),
    ("no_new_mode", "write_suid"),
];

impl Part {
    pub const ALL: [Self; 8] = {
        use Part::*;
        [
            Allowed,
            Lacking,
            Permissions,
            Dontaudit,
            Audit,
            Denying,
            Guards,
            Hooks,
        ]
    };

    /// Its name in `differences.txt` and `answers/`.
    pub fn name(self) -> &'static str {
        self.name_and_title().0
    }

    pub fn title(self) -> &'static str {
        self.name_and_title().1
    }

    #[rustfmt::skip]
    fn name_and_title(self) -> (&'static str, &'static str) {
        match self {
            Self::Allowed => ("allowed", "SELinux, result and resulting files, with every permission"),
            Self::Lacking => ("lacking", "SELinux, result and resulting files, lacking one permission"),
            Self::Permissions => ("permissions", "SELinux, the permissions asked for"),
            Self::Dontaudit => ("dontaudit", "SELinux, the denials recorded under dontaudit"),
            Self::Audit => ("audit", "Audit, whether each rule fires"),
            Self::Denying => ("denying", "BPF, result and resulting files, denying one hook"),
            Self::Guards => ("guards", "BPF, result and resulting files, testing an argument"),
            Self::Hooks => ("hooks", "BPF, the hooks called and their arguments"),
        }
    }

    /// Whether an answer is the result, and then what became of the files.
    pub fn has_results(self) -> bool {
        matches!(
            self,
            Self::Allowed | Self::Lacking | Self::Denying | Self::Guards
        )
    }

    /// The source of its BPF programs. The other parts run under SELinux.
    pub fn programs(self) -> Option<&'static str> {
        match self {
            Self::Denying | Self::Hooks => Some(include_str!("job/hooks.bpf.c")),
            Self::Guards => Some(include_str!("job/guards.bpf.c")),
            _ => None,
        }
    }

    pub fn plans(self) -> Vec<Plan> {
        let cases = match self {
            Self::Allowed | Self::Hooks => by_everyone(Operation::all(), "quiet_t"),
            Self::Permissions => by_everyone(Operation::all(), "trace_t"),
            Self::Dontaudit => {
                let names = ["chdir", "access_f", "access_dir_w", "stat_f"];
                by_everyone(names.map(Operation::named), "hush_t")
            }
            Self::Lacking => lacking(),
            Self::Audit => return RULES.map(audited).into(),
            Self::Denying => denying(),
            Self::Guards => (GUARDS.iter())
                .map(|(program, name)| self.denied_by(program, Operation::named(name), Owner))
                .collect(),
        };
        vec![Plan { cases, rules: None }]
    }

    /// A program knows its user by its own line number.
    fn denied_by(self, program: &str, operation: Operation, who: Who) -> Case {
        let (source, start) = (self.programs().unwrap(), format!("PROGRAM({program},"));
        let line = source.lines().position(|line| line.starts_with(&start));
        Case {
            user: 2001 + line.expect(program) as u32,
            ..Case::new(operation, who, "quiet_t").with(program)
        }
    }
}

impl Case {
    pub fn new(operation: Operation, who: Who, domain: &str) -> Self {
        Self {
            operation,
            who,
            variant: None,
            user: 1000,
            context: format!("usr_u:usr_r:{domain}:s0-s0:c0.c3"),
        }
    }

    fn with(self, variant: &str) -> Self {
        let variant = Some(variant.into());
        Self { variant, ..self }
    }

    /// `OPERATION.WHO`, or `OPERATION.WHO.VARIANT`.
    pub fn name(&self) -> String {
        let who = match self.who {
            Owner => "owner",
            Other => "other",
            Caps => "caps",
        };
        let pieces = [
            Some(self.operation.name),
            Some(who),
            self.variant.as_deref(),
        ];
        Vec::from_iter(pieces.into_iter().flatten()).join(".")
    }

    /// The class and permission that its domain lacks.
    pub fn lacks(&self) -> Option<(&str, &str)> {
        self.variant.as_ref()?.split_once(':')
    }

    /// Whether a rule watches the folder `d`, which must then exist.
    pub fn needs_watched_folder(&self) -> bool {
        let mut rules = RULES.iter();
        rules.any(|(name, rule, _)| self.variant.as_deref() == Some(name) && rule.contains("@/d"))
    }
}

fn by_everyone(operations: impl IntoIterator<Item = Operation>, domain: &str) -> Vec<Case> {
    let cases = |operation| [Owner, Other, Caps].map(|who| Case::new(operation, who, domain));
    operations.into_iter().flat_map(cases).collect()
}

/// What `pick` takes from Linux's answer for each of the owner and the privileged stranger.
fn met(
    answers: &Answers,
    operation: Operation,
    pick: impl Fn(&str) -> Option<String>,
) -> [BTreeSet<String>; 2] {
    [Owner, Caps].map(|who| {
        let answer = answers.get(&Case::new(operation, who, "").name());
        let answer = answer.expect("the operations have changed: record Linux's answers again");
        answer.iter().filter_map(|fact| pick(fact)).collect()
    })
}

/// A case for each permission that Linux asks for.
fn lacking() -> Vec<Case> {
    let (asked, results) = (
        answers::of_linux(Part::Permissions),
        answers::of_linux(Part::Allowed),
    );
    let permission = |fact: &str| match *Vec::from_iter(fact.split(':')) {
        [_, "filesystem", _] => None,
        [_, class, name] if class.ends_with("file") => Some(format!("file:{name}")),
        [_, class, name] => Some(format!("{class}:{name}")),
        _ => panic!("not a permission: {fact}"),
    };
    let mut wanted = Vec::new();
    for operation in Operation::all() {
        let [mut of_owner, mut of_caps] = met(asked, operation, permission);
        // Where the owner simply succeeds, privilege is tried only for what it adds.
        let [result, _] = met(results, operation, |fact| Some(fact.into()));
        if result.contains("ok") && !result.iter().any(|fact| fact.starts_with("saw ")) {
            of_caps = &of_caps - &of_owner;
        }
        // A server could easily ask for these where Linux does not.
        if matches(
            "open_r,open_w,create_w,mkdir_new,stat_f,unlink_f,rename_*",
            operation.name,
        ) {
            of_owner.extend(["dir:read", "dir:getattr", "file:getattr"].map(String::from));
        }
        wanted.extend(of_owner.into_iter().map(|lack| (operation, Owner, lack)));
        wanted.extend(of_caps.into_iter().map(|lack| (operation, Caps, lack)));
    }

    // The mount gives a context to each user.
    let lacks = BTreeSet::from_iter(wanted.iter().map(|(.., lack)| lack));
    let lacking = wanted.iter().map(|(operation, who, lack)| Case {
        user: 1001 + lacks.range::<&String, _>(..lack).count() as u32,
        ..Case::new(
            *operation,
            *who,
            &format!("no_{}_t", lack.replace(':', "_")),
        )
        .with(lack)
    });
    let above_its_level = [
        "create_hi",
        "mkdir_hi",
        "open_hi",
        "relabel_hi",
        "mknod_whiteout",
    ];
    let low = above_its_level.map(|name| Case {
        context: "usr_u:usr_r:quiet_t:s0".into(),
        ..Case::new(Operation::named(name), Owner, "").with("level")
    });
    lacking.chain(low).collect()
}

/// A case for each hook that Linux calls.
fn denying() -> Vec<Case> {
    let hook = |fact: &str| fact.split(' ').next().map(String::from);
    let mut cases = Vec::new();
    for operation in Operation::all() {
        let [mut of_owner, of_caps] = met(answers::of_linux(Part::Hooks), operation, hook);
        let of_caps = &of_caps - &of_owner;
        // It would deny the first step of every path.
        if !operation.has_preparation() {
            of_owner.remove("inode_permission");
        }
        for (who, hooks) in [(Owner, of_owner), (Caps, of_caps)] {
            let case = |hook: &String| Part::Denying.denied_by(hook, operation, who);
            cases.extend(hooks.iter().map(case));
        }
    }
    cases
}

fn audited((name, rule, whos): (&str, &str, &[Who])) -> Plan {
    let operations = Operation::all().filter(|&operation| concerns(name, operation));
    let cases: Vec<_> = operations
        .flat_map(|it| whos.iter().map(move |&who| Case::new(it, who, "quiet_t")))
        .map(|case| case.with(name))
        .collect();
    let in_folder = |case: &Case| rule.replace('@', &format!("/t/{}", case.name())) + " -k rule\n";
    let rules = Some(match rule.contains('@') {
        true => cases.iter().map(in_folder).collect(),
        false => format!("{rule} -F uid=1000 -k rule\n"),
    });
    Plan { cases, rules }
}
