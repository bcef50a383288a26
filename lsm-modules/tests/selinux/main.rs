//! The SELinux engine, server and module.
#![cfg(feature = "selinux")]

mod audit_rules;
mod changes;
mod corruption;
mod coverage;
mod debian;
mod denials;
mod exec;
mod exercise;
mod file_contexts;
mod heap;
mod hooks;
mod host;
mod labels;
mod oracle;
mod patterns;
mod policy;
mod selabel;
mod server;
mod sockets;
mod tools;
mod user_avc;
mod versions;

use lsm_modules::record::Log;
use lsm_modules::selinux::Policy;
use std::sync::{Arc, Mutex};

/// `features.conf`, compiled by `checkpolicy -M -c 33`.
const FEATURES: &[u8] = include_bytes!("features.33");
/// The same, after `version-35.sed`.
const FEATURES_35: &[u8] = include_bytes!("features.35");
const EMBEDDED: &[u8] = include_bytes!("../../src/selinux/embedded/policy.33");

fn features() -> Policy {
    Policy::from_bytes(FEATURES).unwrap()
}

/// A compiled policy with its `handle_unknown` setting replaced.
fn with_unknown(policy: &[u8], setting: &str) -> Policy {
    let mut bytes = policy.to_vec();
    bytes[20] = 1 | match setting {
        "deny" => 0,
        "reject" => 2,
        _ => 4,
    };
    Policy::from_bytes(&bytes).unwrap()
}

/// The lines that a log has been sent.
#[derive(Clone, Default)]
struct Records(Arc<Mutex<Vec<String>>>);

impl Records {
    fn log(&self) -> Log {
        let lines = self.0.clone();
        Log::to_fn(move |record| lines.lock().unwrap().push(record.to_string()))
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// Takes the AVC records, each as `source target:class permissions`.
    fn take_checks(&self) -> Vec<String> {
        let summary = |line: &String| {
            let field = |name| {
                line.split(' ')
                    .find_map(|word| word.strip_prefix(name))
                    .unwrap()
            };
            let type_of = |name| field(name).split(':').nth(2).unwrap();
            let permissions = line.split(['{', '}']).nth(1).unwrap().trim();
            format!(
                "{} {}:{} {permissions}",
                type_of("scontext="),
                type_of("tcontext="),
                field("tclass=")
            )
        };
        self.take()
            .iter()
            .filter(|line| line.starts_with("type=AVC "))
            .map(summary)
            .collect()
    }
}
