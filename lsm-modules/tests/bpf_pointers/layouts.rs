//! Reads of Linux's structs that name no field, and fields that the host has in another form.

use lsm_modules::bpf::Loader;

use crate::{EVERY_CPU, build, check_all, loader, refusal};

/// `___linux` marks a struct as a kernel's header has it.
const PRELUDE: &str = r#"
    #define RELOCATED __attribute__((preserve_access_index))
    struct file___linux { unsigned f_lock, f_mode; };
    struct qstr___linux { __u32 hash, len; const char *name; } RELOCATED;
    struct dentry___linux { long d_flags; struct qstr___linux d_name; } RELOCATED;
    struct path___linux { void *mnt; struct dentry___linux *dentry; } RELOCATED;
    struct own_address { __u16 family, port; __u32 ip; };
    struct iattr___linux { unsigned ia_valid, ia_uid, ia_mode, ia_gid; long ia_size; } RELOCATED;
    volatile __u32 n;
    #define ON(hook, ...) SEC("lsm/" #hook) int BPF_PROG(p, __VA_ARGS__)
    #define OPEN ON(file_open, struct file *f)
    #define NAME ON(inode_readlink, struct dentry___linux *d)
    static __noinline __u32 word(void *of, int at) { return ((__u32 *)of)[at]; }
"#;

#[test]
#[ignore = "needs clang"]
fn a_read_by_a_position_that_nothing_checks_is_refused() {
    let cases = [
        (
            "-g",
            "ON(file_open, struct file___linux *f) { return f->f_mode & 2 ? -1 : 0; }",
        ),
        (
            "-g0",
            "ON(file_open, struct file___linux *f) { return f->f_mode & 2 ? -1 : 0; }",
        ),
        ("-g0", "OPEN { return f->f_mode & 2 ? -1 : 0; }"),
        (
            "-g",
            "OPEN { return f->f_flags && ((__u32 *)f)[5] ? -1 : 0; }",
        ),
        ("-g", "OPEN { return word(f->f_inode, 1) ? -1 : 0; }"),
        (
            "-g",
            "OPEN { return word(bpf_get_current_task_btf(), n) ? -1 : 0; }",
        ),
        (
            "-g",
            "OPEN { return (*(struct inode **)((char *)f + 8))->i_ino ? -1 : 0; }",
        ),
        (
            "-g",
            "OPEN { __u32 v; bpf_probe_read_kernel(&v, 4, (char *)f + 20); return v ? -1 : 0; }",
        ),
        ("-g", "OPEN { return (&f->f_flags)[1] ? -1 : 0; }"),
        (
            "-g",
            "OPEN { __u32 v[2]; bpf_core_read(v, 8, &f->f_flags); return v[1] ? -1 : 0; }",
        ),
        ("-g", "OPEN { n = ((__u32 *)f)[5]; return 0; }"),
        ("-g", "ON(inode_setattr, void *map, void *d, struct iattr *a) {
            return a->ia_valid + ((__u64 *)a)[0] + ((__u64 *)a)[2] ? -1 : 0; }"),
        ("-g", "struct iattr___linux kept;
            ON(inode_setattr, void *map, void *d, struct iattr___linux *a) { kept = *a; return a->ia_valid ? -1 : 0; }"),
        (
            "-g",
            "NAME { struct qstr___linux q = BPF_CORE_READ(d, d_name); return word(&q, 1) ? -1 : 0; }",
        ),
    ];
    check_all(cases, |(options, program)| {
        let object = build(options, &[PRELUDE, program].concat());
        // A kernel's offset may be that of a pointer here, which is a second obstacle.
        let loader = loader().allow_addresses().allow_missing_bits();
        let found =
            [loader.clone(), loader.allow_fixed_offsets()].map(|loader| refusal(&loader, &object));
        (
            found[0].contains("by position") && found[1].is_empty(),
            found.join("; "),
        )
    });
}

#[test]
#[ignore = "needs clang"]
fn a_read_that_is_right_in_any_layout_or_in_the_declared_one_loads() {
    let programs = [
        "NAME { struct qstr___linux q = BPF_CORE_READ(d, d_name); return q.len + q.name[0] ? -1 : 0; }",
        "ON(inode_getattr, struct path___linux *path) { struct path___linux copy;
            bpf_probe_read_kernel(&copy, sizeof(copy), path); return copy.dentry->d_name.len ? -1 : 0; }",
        "OPEN { kuid_t uid = BPF_CORE_READ(f, f_inode, i_uid); return word(&uid, 0) ? -1 : 0; }",
        "OPEN { struct qstr q = f->f_path.dentry->d_name; return word(&q, 0) ? -1 : 0; }",
        "OPEN { struct task_struct *t = bpf_get_current_task_btf();
            for (int i = 0; i < n; i++) if (t->comm[i] == 'x') return -1;
            return bpf_strncmp(t->comm, 16, \"sh\") ? 0 : -1; }",
        "struct iattr kept;
            ON(inode_setattr, void *map, void *d, struct iattr *a) { kept = *a; return a->ia_mode & 04000 ? -1 : 0; }",
        "ON(socket_connect, void *sock, struct own_address *to) { return to->port == 80 ? -1 : 0; }",
        "ON(socket_sendmsg, void *sock, struct msghdr *m) { return word(m->msg_name, 1) ? -1 : 0; }",
        "ON(socket_connect, struct socket *s) { return word(&s->sk->__sk_common.skc_v6_daddr, n) ? -1 : 0; }",
    ];
    let cases = programs
        .into_iter()
        .flat_map(|program| EVERY_CPU.map(|cpu| (cpu, program)));
    // Its types are in the object, since a function takes them.
    let declared = "__noinline int mode(struct file *f) { return f->f_mode; } OPEN { return mode(f) & 2 ? -1 : 0; }";
    check_all(
        cases.chain([("-g -DBPF_NO_PRESERVE_ACCESS_INDEX", declared)]),
        |(options, program)| {
            let found = refusal(&loader(), &build(options, &[PRELUDE, program].concat()));
            (found.is_empty(), found)
        },
    );
}

#[test]
#[ignore = "needs clang"]
fn one_struct_is_never_read_as_another() {
    let programs = [
        r#"SEC("lsm/file_open") int p(struct file *f) { return f->f_mode ? -1 : 0; }"#,
        "ON(inode_getattr, struct file *f) { return f->f_inode ? -1 : 0; }",
        "ON(inode_setattr, struct dentry *d) { return BPF_CORE_READ(d, d_name.len) ? -1 : 0; }",
        "OPEN { struct dentry *d = f->f_path.dentry; for (int i = 0; i < n; i++) d = d->d_parent;
            return ((struct inode *)d)->i_ino ? -1 : 0; }",
    ];
    check_all(programs, |program| {
        let loader = loader().allow_addresses().allow_fixed_offsets();
        let found = refusal(&loader, &build("-g", &[PRELUDE, program].concat()));
        (found.contains("compare the program's parameters"), found)
    });
}

#[test]
#[ignore = "needs clang"]
fn a_type_that_the_host_lacks_hides_no_other_obstacle() {
    let source = r#"
        struct mount { int mnt_id; } RELOCATED;
        struct inode___wide { long i_mode; } RELOCATED;
        void *bpf_rdonly_cast(const void *, __u32) __ksym;
        OPEN {
            struct mount *m = bpf_rdonly_cast(f, bpf_core_type_id_kernel(struct mount));
            return m->mnt_id + ((struct inode___wide *)f->f_inode)->i_mode + bpf_jiffies64();
        }
        SEC("lsm/capable") int guarded(void *ctx) {
            return bpf_core_type_exists(struct mount) ? bpf_core_type_size(struct mount) : 0;
        }"#;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, build("-g", &[PRELUDE, source].concat())).unwrap();
    let obstacles = Loader::new().check(&file).unwrap().obstacles;
    let found: Vec<_> = obstacles.iter().map(ToString::to_string).collect();
    let expected = [
        "unknown type `struct mount`",
        "`bpf_rdonly_cast` is not defined",
        "unknown field `mnt_id` of `struct mount`",
        "field `i_mode` of `struct inode___wide` has 2 bytes here, not 8",
        "`bpf_jiffies64`",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    check_all(expected, |name| {
        (
            found.iter().any(|line| line.contains(name)),
            found.join("; "),
        )
    });
}
