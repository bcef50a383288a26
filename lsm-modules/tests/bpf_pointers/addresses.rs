//! Results that could depend on a made-up address.

use crate::{EVERY_CPU, build, check_all, loader, refusal};

const PRELUDE: &str = r#"
    MAP(set, HASH, __u64, __u64, 8);
    MAP(pairs, HASH, __u64[2], __u8, 8);
    MAP(scratch, PERCPU_ARRAY, __u32, __u64[4], 1);
    MAP(inodes, INODE_STORAGE, int, __u64, 0);
    RING(events, 4096);
    __u64 global, other, row[8];
    volatile __u32 n;
    __u32 zero;
    #define FUNCTION static __noinline
    #define TASK bpf_get_current_task_btf()
    #define ON(hook, ...) SEC("lsm/" #hook) int BPF_PROG(p, __VA_ARGS__)
    struct walk { struct dentry *at, *before; char text[64]; __u64 sum; };
    FUNCTION __u64 same(__u64 value) { asm volatile("" : "+r"(value)); return value; }
    FUNCTION void put(__u64 *to, __u64 value) { *to = value; }
    FUNCTION __u64 hash(const char *bytes, int len) {
        __u64 sum = 0;
        for (int i = 0; i < len; i++) sum = sum * 31 + bytes[i];
        return sum;
    }
    FUNCTION int depth(struct dentry *d) {
        int levels = 0;
        for (; levels < 100 && d != d->d_parent; d = d->d_parent) levels++;
        return levels;
    }
    static long up(__u32 i, struct walk *w) {
        struct dentry *at = w->at, *parent = BPF_CORE_READ(at, d_parent);
        w->text[i & 63] = w->at->d_name.name[0];
        w->sum += w->text[n & 63];
        if (parent == w->at) return 1;
        w->before = w->at, w->at = parent;
        return 0;
    }
    static long add(__u32 i, struct walk *w) { w->sum += (__u64)w->at; return 0; }
"#;

fn on_open(body: &str) -> String {
    format!("ON(file_open, struct file *f) {{ {body} }}")
}

fn all_refused(programs: impl IntoIterator<Item = String>) {
    check_all(programs, |program| {
        let object = build("-g -mcpu=v3", &[PRELUDE, program].concat());
        let found = [
            loader(),
            loader().allow_fixed_offsets(),
            loader().allow_addresses(),
        ];
        let found = found.map(|loader| refusal(&loader, &object));
        let is_right = found[..2]
            .iter()
            .all(|why| why.contains("`allow_addresses`"));
        (is_right && found[2].is_empty(), found.join("; "))
    });
}

fn all_load(programs: impl IntoIterator<Item = String>) {
    let cases =
        (programs.into_iter()).flat_map(|program| EVERY_CPU.map(|cpu| (cpu, program.clone())));
    check_all(cases, |(cpu, program)| {
        let found = refusal(&loader(), &build(cpu, &[PRELUDE, program].concat()));
        (found.is_empty(), found)
    });
}

#[test]
#[ignore = "needs clang"]
fn an_address_is_no_number_however_it_travels() {
    all_refused(
        [
            "return (__u64)f < 64 ? -1 : 0;",
            "return (__u64)f->f_inode == global ? 0 : -1;",
            "return (long)f < 0 ? -1 : 0;",
            "return (__u32)(__u64)f ? -1 : 0;",
            "return (__u64)f & 8 ? -1 : 0;",
            "return (long)f->f_inode;",
            "return (__u64)TASK == global ? 0 : -1;",
            "return (__u64)ctx > global ? 0 : -1;",
            "return row[((__u64)f >> 32) & 7] ? -1 : 0;",
            "return (char *)f - (char *)f->f_inode > 64 ? -1 : 0;",
            "return same((__u64)f) > 64 ? -1 : 0;",
            "__u64 v; put(&v, (__u64)f); return v > 64 ? -1 : 0;",
            "__u32 half; bpf_core_read(&half, 4, &f->f_inode); return half ? -1 : 0;",
            "__u64 key[2] = { 1, (__u64)f }; return hash((char *)key, n) > 9 ? -1 : 0;",
            "struct inode *i; bpf_core_read(&i, 8, &f->f_inode); return hash((char *)&i, n) > 9 ? -1 : 0;",
            "__u64 all[4] = { 1, 2, (__u64)f }; return all[n & 3] > 9 ? -1 : 0;",
            "__u64 all[4] = {}; all[n & 3] = (__u64)f; return all[2] > 9 ? -1 : 0;",
            "__u64 v = 0; __sync_fetch_and_add(&v, (__u64)f); return v > 9 ? -1 : 0;",
            "struct walk w = { f->f_path.dentry }; bpf_loop(2, add, &w, 0); return w.sum ? -1 : 0;",
            "return bpf_strncmp((char *)&f, 8, \"a\") ? -1 : 0;",
            "char text[8]; return bpf_get_current_comm(text, (__u64)f);",
            "return *(char *)((__u64)f->f_path.dentry->d_name.name & ~7) ? -1 : 0;",
            "__u64 local; return (__u64)&local == global ? 0 : -1;",
        ]
        .map(on_open),
    );
}

#[test]
#[ignore = "needs clang"]
fn an_address_identifies_no_object() {
    let bodies = [
        "__u64 key = (__u64)f->f_inode; return bpf_map_lookup_elem(&set, &key) ? 0 : -1;",
        "__u64 key = (__u64)BPF_CORE_READ(f, f_inode) >> 4; return bpf_map_delete_elem(&set, &key);",
        "__u64 key[2] = { 1, (__u64)TASK }; return bpf_map_lookup_elem(&pairs, key) ? 0 : -1;",
        "__u64 was = global; global = (__u64)f; return was ? -1 : 0;",
        "row[n & 7] = (__u64)f; return row[3] == other ? -1 : 0;",
        "__u64 *s = bpf_map_lookup_elem(&scratch, &zero); if (!s) return 0;
            s[1] = (__u64)f; return bpf_map_lookup_elem(&pairs, s) ? 0 : -1;",
        "__u64 key = 1; bpf_map_update_elem(&set, &key, &f, 0);
            __u64 *v = bpf_map_lookup_elem(&set, &key); return v && *v == other ? 0 : -1;",
        "__u64 *v = bpf_inode_storage_get(&inodes, f->f_inode, &f, 1); return v && *v > 1 ? 0 : -1;",
        "volatile __u64 *r = bpf_ringbuf_reserve(&events, 8, 0); if (!r) return 0;
            *r = (__u64)f; return *r > 9 ? -1 : 0;",
        "return bpf_map_lookup_elem(&set, &f->f_inode) ? 0 : -1;",
    ];
    let across = r#"ON(file_open, struct file *f) { global = (__u64)f; return 0; }
        SEC("lsm/capable") int q(void *ctx) { return global == other ? 0 : -1; }"#;
    all_refused(bodies.map(on_open).into_iter().chain([across.into()]));
}

#[test]
#[ignore = "needs clang"]
fn only_the_listed_pointers_can_be_compared() {
    const RENAME: &str = "ON(inode_rename, struct inode *from, struct dentry *old, struct inode *to, struct dentry *new)";
    const LINK: &str = "ON(inode_link, struct dentry *old, struct inode *dir, struct dentry *new)";
    const OPEN: &str = "ON(file_open, struct file *f)";
    const KILL: &str = "ON(task_kill, struct task_struct *target)";
    const UNLINK: &str = "ON(path_unlink, struct path *dir, struct dentry *name)";
    let program = |(head, test)| format!("{head} {{ return {test} ? -1 : 0; }}");
    all_load(
        [
            (RENAME, "from == to"),
            (
                RENAME,
                "old->d_parent->d_inode == to || new->d_parent->d_inode != from",
            ),
            (RENAME, "depth(old) > depth(new)"),
            (
                LINK,
                "new->d_parent->d_inode == dir && old->d_parent->d_inode == dir",
            ),
            (UNLINK, "name->d_parent->d_inode == dir->dentry->d_inode"),
            (OPEN, "f->f_inode == f->f_path.dentry->d_inode"),
            (KILL, "target == TASK"),
        ]
        .map(program),
    );
    all_refused(
        [
            (RENAME, "from < to"),
            (RENAME, "old == new"),
            (RENAME, "old->d_parent == new->d_parent"),
            (RENAME, "old->d_sb == new->d_sb"),
            (RENAME, "old->d_parent->d_parent->d_inode == to"),
            (OPEN, "f->f_inode == TASK->mm->exe_file->f_inode"),
            (
                OPEN,
                "TASK->nsproxy->mnt_ns == TASK->parent->nsproxy->mnt_ns",
            ),
            (KILL, "target->cred->user_ns == TASK->cred->user_ns"),
            (KILL, "target->real_parent == TASK"),
        ]
        .map(program),
    );
}

#[test]
#[ignore = "needs clang"]
fn a_number_is_no_address() {
    all_refused([
        "ON(file_permission, struct file *f, struct inode *i) { return BPF_CORE_READ(i, i_uid.val) ? -1 : 0; }".into(),
    ]);
}

#[test]
#[ignore = "needs clang"]
fn pointers_that_are_only_followed_tested_or_reported_load() {
    all_load(
        [
            "return !f->f_inode && !TASK->mm ? -1 : 0;",
            "return !f || (unsigned long)f >= (unsigned long)-4095 ? -1 : 0;",
            "return same(f->f_inode->i_ino) > 64 && ((struct file *)same((__u64)f))->f_mode & 2 ? -1 : 0;",
            "struct walk w = { f->f_path.dentry }; bpf_loop(9, up, &w, 0);
            return w.sum > 9 || (w.before && w.before->d_name.len) ? -1 : 0;",
            "const unsigned char *name = f->f_path.dentry->d_name.name, *at = name;
            while (*at && at < name + n) at++;
            return at - name > 9 ? -1 : 0;",
            "char path[128]; struct inode *i = BPF_CORE_READ(f, f_inode);
            long len = bpf_d_path(&f->f_path, path, sizeof(path));
            for (char *at = path + len - 1; at > path; at--) if (*at == '.') return -1;
            return hash(path, len) == BPF_CORE_READ(i, i_ino) ? -1 : 0;",
            "__u64 sum = BPF_CORE_READ(f, f_path.dentry, d_name.len); char text[100];
            for (int i = 0; i < n; i++) text[i] = i;
            return hash(text, n) == sum ? -1 : 0;",
            "struct dentry *chain[8], *d = f->f_path.dentry; int count = 0;
            for (; count < 8 && d != d->d_parent; d = d->d_parent) chain[count++] = d;
            while (count--) if (chain[count]->d_name.len == n) return -1;
            return 0;",
            "char own[16] = \"a\"; return hash(n ? own : TASK->comm, 16) > 9 ? -1 : 0;",
            "__u64 event[2] = { (__u64)f, n }; bpf_printk(\"%p\", f);
            return bpf_ringbuf_output(&events, event, sizeof(event), 0);",
            "__u64 *s = bpf_map_lookup_elem(&scratch, &zero); if (!s) return 0;
            s[1] = (__u64)f; bpf_ringbuf_output(&events, s, 32, 0); return s[0] || s[2] ? -1 : 0;",
            "row[n & 7] = (__u64)f; return global || other ? -1 : 0;",
            "__u64 *v = bpf_inode_storage_get(&inodes, f->f_inode, 0, 1); return v && *v ? -1 : 0;",
            // Text that looks like an address.
            "__u64 key = 0x0a00000000000008; return bpf_map_lookup_elem(&set, &key) ? -1 : 0;",
        ]
        .map(on_open),
    );
}

#[test]
#[ignore = "needs clang"]
fn a_pointer_that_a_helper_copied_stays_an_address() {
    let program = |then| {
        on_open(&format!(
            "struct {{ struct inode *inode; char text[16]; }} id = {{}};
            BPF_CORE_READ_INTO(&id.inode, f, f_inode); {then};
            __u64 key = hash((char *)&id, sizeof(id));
            return bpf_map_lookup_elem(&set, &key) ? 0 : -1;"
        ))
    };
    all_refused(
        [
            "",
            "if (!id.inode) return 0",
            "if (!id.inode) return 0; id.text[n & 15] = 1",
            "if (!id.inode) return 0; for (char *at = id.text + 15; n; at--) *at = n",
            "if (!id.inode) return 0; ((__u64 *)&id)[n & 1] = 0",
            "bpf_probe_read_kernel(&id, n & 15, row)",
            "if (!id.inode) return 0; bpf_probe_read_kernel(&id, n & 15, row)",
            "if (!id.inode) return 0; bpf_probe_read_kernel_str(&id, n & 15, row)",
            "if (!id.inode) return 0; for (int i = 0; i < n; i++) ((char *)&id)[i] = n",
        ]
        .map(program),
    );
    all_refused([program(
        "if (!id.inode) return 0; bpf_probe_read_kernel(&id, n & 15, row);
        if (n) return hash((char *)&id, n) > 9 ? -1 : 0",
    )]);
    // The same with no initialiser, which would have shown that it is a variable.
    let program = |then| {
        on_open(&format!(
            "struct {{ struct inode *inode; __u64 more; }} id;
            BPF_CORE_READ_INTO(&id.inode, f, f_inode);
            if (!id.inode) return 0;
            id.more = 1; bpf_probe_read_kernel(&id, n & 15, row); return {then} ? 0 : -1;"
        ))
    };
    all_refused(
        [
            "bpf_map_lookup_elem(&pairs, &id)",
            "(__u64)id.inode > global",
            "*(__u32 *)&id > 9",
            "hash((char *)&id, sizeof(id)) > 9",
            r#"({ __u64 sum = 0; _Pragma("unroll") for (int i = 0; i < 8; i++) {
                sum = sum * 31 + ((volatile char *)&id)[i]; } sum > 9; })"#,
        ]
        .map(program),
    );
}

#[test]
#[ignore = "needs clang"]
fn a_buffer_may_take_the_slot_of_a_temporary() {
    let program = |fill| {
        on_open(&format!(
            "const unsigned char *name = BPF_CORE_READ(f, f_path.dentry, d_name.name);
            __u32 len = BPF_CORE_READ(f, f_path.dentry, d_name.len);
            {{ char text[32]; if (len > 31) return 0; {fill} ? -1 : 0; }}"
        ))
    };
    all_load(
        [
            "if (len < 4) return 0; bpf_probe_read_kernel(text, len, name);
            return text[0] == '.' && text[3] == 'h'",
            "bpf_probe_read_kernel_str(text, len + 1, name); return !bpf_strncmp(text, 32, \"a\")",
            "for (int i = 0; i < len; i++) text[i] = name[i] | 32; return hash(text, len) == 9",
        ]
        .map(program),
    );
}

#[test]
#[ignore = "needs clang"]
fn a_loop_may_follow_each_pointer_in_an_array() {
    let program = |count| {
        on_open(&format!(
            r#"struct dentry *chain[{count}] = {{}}, *d = f->f_path.dentry;
            _Pragma("unroll") for (int i = 0; i < {count}; i++) chain[i] = d, d = d->d_parent;
            _Pragma("nounroll") for (int i = 0; i < {count}; i++)
                if (chain[i] && chain[i]->d_name.len == n) return -1;
            return 0;"#
        ))
    };
    all_load([3, 4, 9, 20, 40].map(program));
}

/// `s` is a value of a per-CPU array, `t` is another, and `any` may be either.
fn with_scratch(body: &str) -> String {
    let types = "struct pad { char path[128]; struct file *file; struct qstr name; struct dentry *chain[16]; };
        MAP(pads, PERCPU_ARRAY, __u32, struct pad, 2);
        FUNCTION int owner(struct pad *s) { struct file *f = s->file; return BPF_CORE_READ(f, f_inode, i_uid.val); }";
    let program = on_open(&format!(
        "__u32 first = 0, second = 1, some = n; struct dentry *d = f->f_path.dentry;
        struct pad *s = bpf_map_lookup_elem(&pads, &first), *t = bpf_map_lookup_elem(&pads, &second);
        struct pad *any = bpf_map_lookup_elem(&pads, &some);
        if (!s || !t || !any || !d) return 0;
        {body}"
    ));
    [types, &program].concat()
}

const FILL_CHAIN: &str = "int count = 0;
    for (; count < 16 && d != d->d_parent; d = d->d_parent) s->chain[count++] = d;
    same(0);";

#[test]
#[ignore = "needs clang"]
fn a_run_may_read_back_the_pointers_that_it_put_in_scratch() {
    all_load(
        [
            "s->file = f; return owner(s) ? -1 : 0;",
            "BPF_CORE_READ_INTO(&s->name, d, d_name);
            bpf_probe_read_kernel_str(s->path, 64, s->name.name); return s->path[0] == '.' ? -1 : 0;",
            &format!("{FILL_CHAIN} return count && s->chain[(count - 1) & 15]->d_name.len ? -1 : 0;"),
            &format!("{FILL_CHAIN} while (count--) if (s->chain[count]->d_name.len == n) return -1; return 0;"),
            "__builtin_memset(s->chain, 0, sizeof(s->chain)); s->chain[n & 15] = d;
            d = s->chain[n & 15]; return d && d->d_name.len ? -1 : 0;",
            "s->file = f; bpf_d_path(&f->f_path, s->path, 128); int verdict = 0;
            for (int i = 0; i < 127 && s->path[i]; i++) if (s->path[i] == '/' && s->path[i + 1] == '.') verdict = -1;
            return verdict;",
            "any->file = f;
            for (int i = 0; i < 128 && any->path[i]; i++) if (any->path[i] == n) return -1;
            return 0;",
        ]
        .map(with_scratch),
    );
}

#[test]
#[ignore = "needs clang"]
fn scratch_hides_no_address_and_keeps_none_for_a_later_run() {
    all_refused(
        [
            "int was = owner(s); s->file = f; return was ? -1 : 0;",
            "if (n) s->file = f; return owner(s) ? -1 : 0;",
            "s->file = f; return owner(t) ? -1 : 0;",
            "(n ? s : t)->file = f; return owner(s) ? -1 : 0;",
            "any->file = f; return owner(s) ? -1 : 0;",
            "s->file = 0; any->file = f; same(0); return (__u64)s->file > 9 ? -1 : 0;",
            "s->file = f; return bpf_map_lookup_elem(&set, &s->file) ? 0 : -1;",
            "s->file = f; return hash((char *)s, 136) > 9 ? -1 : 0;",
            "s->chain[n & 15] = d; return s->chain[n & 15]->d_name.len ? -1 : 0;",
            &format!("{FILL_CHAIN} return s->chain[count & 15]->d_name.len ? -1 : 0;"),
        ]
        .map(with_scratch),
    );
}
