//! Makes a doctest of each Rust example in the manual. This is the one library that sees every module.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    core_readme: "lsm-core/README.md",
    audit: "docs/audit.md",
    bpf: "docs/bpf.md",
    bpf_linux: "docs/bpf-linux.md",
    bpf_own: "docs/bpf-own.md",
    capability: "docs/capability.md",
    cel: "docs/cel.md",
    checks: "docs/checks.md",
    contributing: "docs/contributing.md",
    dispatch: "docs/dispatch.md",
    hosts: "docs/hosts.md",
    inspect: "docs/inspect.md",
    kernel: "docs/kernel.md",
    modules: "docs/modules.md",
    mount: "docs/mount.md",
    own_hooks: "docs/own-hooks.md",
    patching: "docs/patching.md",
    performance: "docs/performance.md",
    security: "docs/security.md",
    selinux: "docs/selinux.md",
    servers: "docs/servers.md",
    several_sets: "docs/several-sets.md",
    standard_hooks: "docs/standard-hooks.md",
    tutorial: "docs/tutorial.md",
}
