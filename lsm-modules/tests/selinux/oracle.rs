//! Answers compared with libsepol's.

use crate::tools::{HERE, checkpolicy, data, debian, extend_embedded, oracle, peer, run, seed};
use fastrand::Rng;
use lsm_modules::Protocol;
use lsm_modules::selinux::Policy;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCE: &str = include_str!("features.conf");

fn assert_decisions(policy: &Policy, answers: &str) {
    assert!(!answers.is_empty());
    for line in answers.lines() {
        let fields: Vec<_> = line.splitn(4, '\t').collect();
        let ours = match (
            policy.context(fields[0]),
            policy.context(fields[1]),
            policy.class(fields[2]),
        ) {
            (Ok(source), Ok(target), Ok(class)) => {
                let decision = policy.decide(&source, &target, &class).unwrap();
                let lists: [Vec<_>; 3] = [
                    decision.allowed().collect(),
                    decision.audit_allow().collect(),
                    decision.dont_audit().collect(),
                ];
                lists
                    .map(|list| {
                        if list.is_empty() {
                            "-".into()
                        } else {
                            list.join(",")
                        }
                    })
                    .join("\t")
            }
            (Ok(_), Ok(_), Err(_)) => "unknown-class".into(),
            _ => "invalid".into(),
        };
        assert_eq!(ours, fields[3], "{line}");
    }
}

fn inverted(policy: &Policy) -> Policy {
    let values: Vec<_> = policy
        .booleans()
        .map(|(name, value)| (name, !value))
        .collect();
    let mut policy = policy.clone();
    policy.set_booleans(&values).unwrap();
    policy
}

/// Compares the answers to `scontext tcontext class name` lines, and returns them.
fn assert_transitions(path: &Path, queries: &[String]) -> Vec<String> {
    let policy = Policy::open(path).unwrap();
    let answers: Vec<_> = peer("transition", path, &queries.join("\n"))
        .lines()
        .map(String::from)
        .collect();
    assert_eq!(answers.len(), queries.len());
    for (query, answer) in queries.iter().zip(&answers) {
        let fields: Vec<_> = query.split(' ').collect();
        let [source, target] = [0, 1].map(|index| policy.context(fields[index]).unwrap());
        let name = (fields[3] != "-").then_some(fields[3].as_bytes());
        let ours = policy.transition(&source, &target, &policy.class(fields[2]).unwrap(), name);
        assert_eq!(
            ours.map_or("invalid".into(), |new| new.to_string()),
            *answer,
            "{query}"
        );
    }
    answers
}

#[test]
#[ignore = "needs the test data and Debian's policies"]
fn the_answer_files_match() {
    let [default, mls] =
        ["default", "mls"].map(|name| Policy::open(debian(name, "policy.33")).unwrap());
    let answers = |name| fs::read_to_string(data(name)).unwrap();
    assert_decisions(&default, &answers("default.tsv"));
    assert_decisions(
        &inverted(&default),
        &answers("default-booleans-inverted.tsv"),
    );
    assert_decisions(&default, &answers("edge.tsv"));
    assert_decisions(&mls, &answers("mls.tsv"));
}

#[test]
#[ignore = "needs the test data and xz"]
fn the_answers_for_version_35_match() {
    let mut xz = Command::new("xz");
    let unpacked = xz.arg("-dc").arg(data("v35/policy.35.xz")).output();
    let policy = Policy::from_bytes(&unpacked.unwrap().stdout).unwrap();
    let answers = fs::read_to_string(data("v35/answers.tsv")).unwrap();
    assert_decisions(&policy, &answers);
    // The module starts on it.
    crate::host::Host::new(lsm_modules::selinux::Config::new(policy));
}

#[test]
#[ignore = "needs Debian's policies, libsepol and setools"]
fn fresh_queries_match() {
    for flavour in ["default", "mls"] {
        let path = debian(flavour, "policy.33");
        let mut generator = Command::new("/usr/bin/python3");
        let queries = run(
            generator
                .arg(format!("{}/queries.py", crate::tools::HERE))
                .arg(&path)
                .arg(seed().to_string()),
            "",
        );
        let policy = Policy::open(&path).unwrap();
        assert_decisions(&policy, &run(&mut oracle(&path), &queries));
        assert_decisions(
            &inverted(&policy),
            &run(oracle(&path).arg("--flip-bools"), &queries),
        );
    }
}

#[test]
#[ignore = "needs the test data, Debian's policies and checkpolicy"]
fn debians_policy_matches_as_version_30() {
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut convert = Command::new("checkpolicy");
    run(
        convert
            .args(["-b", "-M", "-c", "30", "-o"])
            .arg(output.path())
            .arg(debian("default", "policy.33")),
        "",
    );
    assert_decisions(
        &Policy::open(output.path()).unwrap(),
        &fs::read_to_string(data("default.tsv")).unwrap(),
    );
}

#[test]
#[ignore = "needs Debian's policies and libsepol"]
fn transitions_match_on_debians_policies() {
    let users = [
        "system_u",
        "root",
        "staff_u",
        "sysadm_u",
        "unconfined_u",
        "user_u",
    ];
    let roles = ["system_r", "sysadm_r", "staff_r", "unconfined_r", "user_r"];
    let ranges = [
        "s0",
        "s0-s0:c0.c1023",
        "s0:c1-s0:c1,c2,c64.c70",
        "s0-s15:c0.c1023",
        "s1:c5-s2:c5,c9",
    ];
    let mut rng = Rng::with_seed(seed());
    for flavour in ["default", "mls"] {
        let path = debian(flavour, "policy.33");
        let policy = Policy::open(&path).unwrap();
        let listing = peer("rules", &path, "");
        let rules: Vec<Vec<_>> = listing
            .lines()
            .map(|line| line.split(' ').collect())
            .collect();
        // libsepol does not know, as Linux does, that a socket takes after its creator.
        let rules: Vec<_> = rules
            .iter()
            .filter(|rule| !rule[2].ends_with("socket"))
            .collect();
        let context = |rng: &mut Rng, ty: &str, roles: &[&str]| {
            let mut candidates = (0..30).map(|_| {
                let [user, role, range] =
                    [&users[..], roles, &ranges].map(|list| *rng.choice(list).unwrap());
                format!("{user}:{role}:{ty}:{range}")
            });
            candidates
                .find(|text| policy.context(text).is_ok())
                .unwrap_or(format!("root:object_r:{ty}:s0"))
        };
        let query = |_| {
            let mut rule = (*rng.choice(&rules).unwrap()).clone();
            if let Some(part) = Some(rng.usize(..16)).filter(|&part| part < 4) {
                rule[part] = rng.choice(&rules).unwrap()[part];
            }
            let (source, target) = (
                context(&mut rng, rule[0], &roles),
                context(&mut rng, rule[1], &["object_r"]),
            );
            let name = if rule[2] == "process" { "-" } else { rule[3] };
            format!("{source} {target} {} {name}", rule[2])
        };
        let queries: Vec<_> = (0..5000).map(query).collect();
        let answers = assert_transitions(&path, &queries);

        let field = |text: &str, index| text.split([' ', ':']).nth(index).map(String::from);
        let pairs = || {
            queries
                .iter()
                .zip(&answers)
                .filter(|(query, answer)| query.contains(" process ") && *answer != "invalid")
        };
        assert!(
            pairs().any(|(query, answer)| field(query, 1) != field(answer, 1)),
            "no role changed"
        );
        assert!(
            pairs().any(|(query, answer)| field(query, 3) != field(answer, 3)),
            "no range changed"
        );
        assert!(
            queries
                .iter()
                .filter(|query| !query.ends_with(" -"))
                .count()
                > 200
        );
        assert!(BTreeSet::from_iter(&answers).len() > 1000);
    }
}

#[test]
#[ignore = "needs Debian's policies and libsepol"]
fn ports_match_on_debians_policy() {
    let path = debian("default", "policy.33");
    let policy = Policy::open(&path).unwrap();
    let ports = || (0..1100).chain((1100..=u16::MAX).step_by(37));
    let queries: Vec<_> = [6, 17, 33, 132]
        .into_iter()
        .flat_map(|protocol| ports().map(move |port| (protocol, port)))
        .collect();
    let input: String = queries
        .iter()
        .map(|(protocol, port)| format!("{protocol} {port}\n"))
        .collect();
    let ours = queries
        .iter()
        .map(|&(protocol, port)| policy.port(Protocol(protocol), port).unwrap().to_string());
    assert!(ours.eq(peer("port", &path, &input).lines()));
}

/// `features.conf` in every version, with and without MLS, from checkpolicy and through secilc.
fn feature_policies(dir: &Path) -> Vec<(PathBuf, bool)> {
    let plain = run(
        Command::new("sed")
            .arg("-Ef")
            .arg(Path::new(HERE).join("without-mls.sed")),
        SOURCE,
    );
    let mut policies = Vec::new();
    for (source, flags, mls) in [(SOURCE, &["-M"][..], true), (&plain, &[], false)] {
        let cil = dir.join("policy.cil");
        checkpolicy(source, &[flags, &["-C"]].concat(), &cil);
        for version in ["30", "31", "32", "33"] {
            let [first, second] =
                ["checkpolicy", "secilc"].map(|tool| dir.join(format!("{tool}-{mls}.{version}")));
            checkpolicy(source, &[flags, &["-c", version]].concat(), &first);
            let mut secilc = Command::new("secilc");
            run(
                secilc
                    .args(["-c", version, "-f"])
                    .arg(dir.join("fc"))
                    .arg("-o")
                    .arg(&second)
                    .arg(&cil),
                "",
            );
            policies.extend([(first, mls), (second, mls)]);
        }
    }
    policies
}

fn feature_context(rng: &mut Rng, subject: bool, mls: bool) -> String {
    let domains = [
        "admin_t",
        "app_t",
        "old_app_t",
        "child_t",
        "lax_t",
        "grandchild_t",
    ];
    // libsepol 3.4 crashes on a source whose bound has a bound, so `grandchild_t` is only a target.
    let domains = &domains[..domains.len() - usize::from(subject)];
    let objects = ["data_t", "data_t", "child_data_t", "log_t", "exec_t"];
    let lows = [
        "s0",
        "s0",
        "s0",
        "s0:c1",
        "s1",
        "secret:red,c2",
        "s1:c0",
        "s0:c4",
        "s1:c2.c0",
    ];
    let highs = ["", "", "-s1:c0.c2", "-s1:c1", "-s2:c0.c4", "-s2:c0,c3"];
    let roles = ["admin_r", "app_r", "app_r", "object_r"];
    let is_domain = subject || rng.u8(..4) == 0;
    let (roles, types) = if is_domain {
        (&roles[..], domains)
    } else {
        (&roles[3..], &objects[..])
    };
    let lists = [&["admin_u", "app_u"][..], roles, types, &lows, &highs];
    let [user, role, ty, low, high] = lists.map(|list| *rng.choice(list).unwrap());
    if mls {
        format!("{user}:{role}:{ty}:{low}{high}")
    } else {
        format!("{user}:{role}:{ty}")
    }
}

#[test]
#[ignore = "needs the test data, checkpolicy, secilc and libsepol"]
fn features_match_in_every_version() {
    let dir = tempfile::tempdir().unwrap();
    let mut rng = Rng::with_seed(seed());
    for (path, mls) in feature_policies(dir.path()) {
        let mut policy = Policy::open(&path).unwrap();
        let mut pair = || [true, false].map(|subject| feature_context(&mut rng, subject, mls));
        let classes = ["file", "dir", "process", "db_table", "db_row"];
        let queries: String = (0..1500)
            .map(|n| format!("{} {}\n", pair().join(" "), classes[n % 5]))
            .collect();

        let classes = [
            "file",
            "dir",
            "process",
            "db_table",
            "db_row",
            "db_view",
            "db_blob",
            "db_proc",
            "db_column",
            "db_schema",
        ];
        let valid = std::iter::repeat_with(pair)
            .filter(|pair| pair.iter().all(|text| policy.context(text).is_ok()));
        let query = |(n, pair): (usize, [String; 2])| {
            format!(
                "{} {} {}",
                pair.join(" "),
                classes[n % 10],
                ["-", "app.log", "other"][n % 3]
            )
        };
        assert_transitions(
            &path,
            &Vec::from_iter(valid.enumerate().map(query).take(1500)),
        );

        for _ in 0..3 {
            let values = ["a", "b", "c"].map(|name| (name, rng.bool()));
            policy.set_booleans(&values).unwrap();
            let options = values
                .map(|(name, value)| ["--bool".into(), format!("{name}={}", u8::from(value))]);
            assert_decisions(
                &policy,
                &run(oracle(&path).args(options.as_flattened()), &queries),
            );
        }
    }
}

#[test]
#[ignore = "needs checkpolicy"]
fn compiled_policies_agree_with_their_sources() {
    let output = tempfile::NamedTempFile::new().unwrap();
    extend_embedded("", output.path());
    assert!(
        fs::read(output.path()).unwrap() == crate::EMBEDDED,
        "run src/selinux/embedded/build.sh"
    );
    checkpolicy(SOURCE, &["-M", "-c", "33"], output.path());
    assert!(
        fs::read(output.path()).unwrap() == crate::FEATURES,
        "recompile features.33"
    );
}
