//! What the mutation tests and the fuzzer do with a damaged copy of `features.conf`'s policy.

use lsm_modules::Protocol;
use lsm_modules::selinux::Policy;

const CONTEXTS: [(&str, &str); 7] = [
    ("admin_u:admin_r:admin_t", ":s0-s2:c0.c4"),
    ("app_u:app_r:app_t", ":s0-secret:red"),
    ("app_u:app_r:grandchild_t", ":s0"),
    ("app_u:object_r:data_t", ":s1:c0,c3"),
    ("admin_u:object_r:log_t", ":s0"),
    ("admin_u:object_r:exec_t", ":s0"),
    ("admin_u:object_r:child_data_t", ":s2"),
];
const CLASSES: [(&str, &str); 7] = [
    ("file", "ioctl"),
    ("tcp_socket", "nlmsg"),
    ("file", "write"),
    ("dir", "write"),
    ("process", "transition"),
    ("db_table", "delete"),
    ("db_row", "delete"),
];

/// Panics if loading takes memory out of proportion to the input.
pub fn load(bytes: &[u8]) -> Option<Policy> {
    let (result, allocated) = crate::heap::measure(|| Policy::from_bytes(bytes));
    assert!(
        allocated < (3 << 20) + 256 * bytes.len(),
        "allocated {allocated} bytes"
    );
    result.ok()
}

/// Returns whether the policy loaded. Panics if it then contradicts itself.
pub fn load_and_question(bytes: &[u8]) -> bool {
    let Some(policy) = load(bytes) else {
        return false;
    };
    let parse = |(plain, level): (&str, &str)| {
        policy
            .context(plain)
            .or_else(|_| policy.context(&format!("{plain}{level}")))
            .ok()
    };
    let mut contexts: Vec<_> = CONTEXTS.into_iter().filter_map(parse).collect();
    contexts.extend(policy.port(Protocol::UDP, 8000));
    for (class, permission) in CLASSES {
        let Ok(class) = policy.class(class) else {
            continue;
        };
        for source in contexts.iter().take(3) {
            for target in &contexts {
                let allowed = policy
                    .decide(source, target, &class)
                    .unwrap()
                    .allows(permission);
                let explanation = policy.explain(source, target, &class, permission);
                assert_eq!(explanation.is_ok_and(|why| why.is_granted()), allowed);
                if let Ok(new) = policy.transition(source, target, &class, Some(b"app.log")) {
                    assert!(new.to_string().contains(':'));
                }
            }
        }
    }
    true
}
