//! What BPF programs see through the mount, and what it says of them.

use std::fs;

use crate::site::Site;

const HEAD: &str = r#"
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>
char LICENSE[] SEC("license") = "Dual MIT/GPL";
"#;

/// Compiles `source` to `NAME.o`, and gives a site whose SOURCE holds `file`.
pub fn site_with(programs: &[(&str, &str)]) -> Site {
    let site = Site::new();
    site.sh("./lsm bpf header >vmlinux.h; chmod 777 src; install -m 666 <(echo text) src/file");
    for (name, source) in programs {
        fs::write(site.path("program.c"), [HEAD, source].concat()).unwrap();
        site.sh(&format!(
            "clang-19 -O2 -g -target bpf -c program.c -o {name}.o"
        ));
    }
    site
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_program_sees_the_name_of_a_file_that_is_made_without_one_and_then_linked() {
    let site = site_with(&[(
        "named",
        r#"SEC("lsm/inode_init_security")
        int BPF_PROG(by_name, struct inode *new, struct inode *dir, const struct qstr *name)
        { return name->len == 6 ? -1 : 0; }"#,
    )]);
    site.sh("mount -t tmpfs none src; mkdir src/dir; chattr +a src/dir");
    let _server = site.mount("--bpf named.o");
    site.sh("touch mnt/dir/file; refused 'not permitted' touch mnt/dir/barred; [[ $(ls src/dir) == file ]]");
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_program_sees_the_directory_above_a_file() {
    let site = site_with(&[(
        "parent",
        r#"SEC("lsm/file_open") int BPF_PROG(by_parent, struct file *file)
        { return (file->f_path.dentry->d_parent->d_inode->i_mode & 0777) == 0711 ? -1 : 0; }"#,
    )]);
    site.sh("mkdir -m 711 src/dir; touch src/dir/file");
    let _server = site.mount("--bpf parent.o");
    site.sh(r#"
        cat mnt/file; refused 'not permitted' cat mnt/dir/file; refused 'not permitted' tee mnt/dir/new
        [[ -e src/dir/new ]]; rm src/dir/new; chmod 755 src/dir; cat mnt/dir/file; touch mnt/dir/new
        grep -q 'denied by bpf at file_open.*parent.o: program `by_parent`.*returned EPERM' stderr"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn only_an_open_has_may_open() {
    let site = site_with(&[(
        "open",
        r#"SEC("lsm/inode_permission") int BPF_PROG(p, struct inode *inode, int mask)
        { return (mask & 0x20) && (mask & 2) ? -1 : 0; }
        SEC("lsm/inode_init_security") int BPF_PROG(nothing_to_store) { return -95; }"#,
    )]);
    let _server = site.mount("--bpf open.o");
    site.sh(r#"
        cat mnt/file; refused 'not permitted' bash -c ': >>mnt/file'
        setfattr -n user.x -v 1 mnt/file; perl -e 'truncate "mnt/file", 1 or die $!'; test -w mnt/file; : >mnt/new"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_program_that_forbids_an_open_closes_a_pipe_too() {
    let site = site_with(&[(
        "pipes",
        r#"SEC("lsm/file_open") int BPF_PROG(no_bob, struct file *file)
        { return (file->f_inode->i_mode & 0170000) == 0010000 && (__u32)bpf_get_current_uid_gid() == 1002 ? -13 : 0; }"#,
    )]);
    site.sh("mkfifo -m 666 src/pipe");
    let _server = site.mount("--bpf pipes.o");
    site.sh(r#"
        alice ': <>mnt/pipe'; denied bob ': <>mnt/pipe'; bob 'stat mnt/pipe; rm mnt/pipe'
        grep -q 'denied by bpf at file_open: lookup "/pipe" uid=1002' stderr"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, strace, clang-19 and libbpf's headers"]
fn reading_ahead_gains_nothing_from_what_its_caller_becomes() {
    let site = site_with(&[(
        "named",
        r#"SEC("lsm/file_permission") int BPF_PROG(only_cat)
        { char comm[16] = {}; bpf_get_current_comm(comm, sizeof(comm)); return comm[0] == 'c' ? 0 : -13; }"#,
    )]);
    site.sh("touch src/{1..40}; mkfifo -m 666 never");
    let _server = site.mount("--bpf named.o");
    // The read waits behind her syncs until she has become `cat`.
    // Perl's own `open` would wait too, in an `ioctl`.
    site.sh(r#"
        alice 'exec 3<mnt/file; cat <&3'
        export ADVISE='use POSIX (); $file = POSIX::open "mnt/file" or die; syscall $ARGV[0], $file + 0, 0, 0, 3; print STDERR $$; exec "cat", "never"'
        fadvise=$(echo SYS_fadvise64 | cc -E -P -include sys/syscall.h - | tail -n 1)
        stall_alice
        alice "perl -e \"\$ADVISE\" $fadvise" >/dev/null 2>pid & exec 3>never
        untrace; await grep -q "denied by bpf at file_permission: read .* pid=$(<pid) " stderr
        exec 3>&-; wait"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, strace, clang-19 and libbpf's headers"]
fn a_request_that_is_checked_again_keeps_no_capability_from_before_a_reload() {
    let site = site_with(&[
        (
            "now",
            r#"SEC("lsm/inode_unlink") int BPF_PROG(idle) { return 0; }"#,
        ),
        (
            "next",
            r#"SEC("lsm/capable") int BPF_PROG(no_privilege) { return -1; }"#,
        ),
    ]);
    site.sh("install -d -o 1001 src/home src/home/dir");
    let _server = site.mount("--bpf now.o");
    // Root needs `CAP_DAC_OVERRIDE` in her directory.
    site.sh(r#"
        hold getdents64; mv mnt/home/dir mnt/home/moved & mover=$!; await held 1
        cp next.o now.o; reload
        untrace; if wait $mover; then exit 1; fi; test -d src/home/dir"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_program_for_an_older_kernels_hook_does_not_allow_in_silence() {
    let site = site_with(&[(
        "old",
        r#"SEC("lsm/inode_setattr") int BPF_PROG(no_chmod, struct dentry *dentry, struct iattr *attr)
        { return dentry && attr && (attr->ia_valid & 1) ? -1 : 0; }"#,
    )]);
    site.sh("refused no_chmod timeout 60 ./lsm mount src mnt --bpf old.o");
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_program_that_would_never_run_is_refused_at_the_start_and_by_a_reload() {
    let site = site_with(&[
        (
            "now",
            r#"SEC("lsm/file_open") int BPF_PROG(closed) { return -13; }"#,
        ),
        (
            "socket",
            r#"SEC("lsm/socket_bind") int BPF_PROG(offline) { return -1; }"#,
        ),
    ]);
    site.sh("refused '`offline`: this host never calls `socket_bind`; --bpf-skip-uncalled' timeout 60 ./lsm mount src mnt --bpf socket.o");
    let _server = site.mount("--bpf now.o");
    site.sh(r#"
        cp socket.o now.o; reload; grep -q 'never calls `socket_bind`' stderr
        denied cat mnt/file"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn what_the_loader_cannot_vouch_for_needs_a_flag_of_its_own() {
    let site = site_with(&[
        (
            "address",
            r#"SEC("lsm/file_open") int BPF_PROG(by_address, struct file *file)
            { return (long)file->f_inode == 64 ? -1 : 0; }"#,
        ),
        (
            "offset",
            r#"SEC("lsm/file_open") int BPF_PROG(by_offset, char *file)
            { return *(int *)(file + 16) & 1 ? -13 : 0; }"#,
        ),
    ]);
    site.sh(r#"
        refused --bpf ./lsm mount src nowhere --bpf-allow-addresses
        refused by_address timeout 60 ./lsm mount src mnt --bpf address.o --bpf-allow-fixed-offsets
        refused by_offset timeout 60 ./lsm mount src mnt --bpf offset.o --bpf-allow-addresses"#);
    let _server = site
        .mount("--bpf address.o --bpf offset.o --bpf-allow-addresses --bpf-allow-fixed-offsets");
    site.sh("cat mnt/file; denied bash -c ': >>mnt/file'");
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_result_on_d_instantiate_is_ignored() {
    let site = site_with(&[(
        "seven",
        r#"SEC("lsm/d_instantiate") int BPF_PROG(seven) { bpf_printk("ran"); return 7; }"#,
    )]);
    let _server = site.mount("--bpf seven.o");
    site.sh("cat mnt/file; grep -q 'seven.o: ran' stderr");
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_fault_and_a_program_that_never_runs_are_named() {
    let site = site_with(&[
        (
            "unset",
            r#"SEC("lsm/inode_getattr") int BPF_PROG(show, const struct path *path)
            { char *text; bpf_d_path((struct path *)path, text, 64); return 0; }"#,
        ),
        (
            "socket",
            r#"SEC("lsm/socket_connect") int BPF_PROG(offline) { return -1; }"#,
        ),
    ]);
    let _server = site.mount("--bpf unset.o --bpf socket.o --bpf-skip-uncalled");
    site.sh(r#"
        grep -q 'warning: program "offline" will never run.*socket_connect' stderr
        refused 'not permitted' stat mnt/file
        grep -q 'denied by bpf at inode_getattr.*unset.o: program `show`.*faulted: .' stderr"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_program_sees_the_callers_program_parent_and_namespaces() {
    let site = site_with(&[(
        "caller",
        r#"SEC("lsm/file_open") int BPF_PROG(tell, struct file *file)
        {
            struct task_struct *task = bpf_get_current_task_btf();
            bpf_printk("owner=%u mnt=%u", task->mm->exe_file->f_inode->i_uid.val, task->nsproxy->mnt_ns->ns.inum);
            bpf_printk("parent=%d uid=%u", task->real_parent->tgid, task->real_parent->cred->uid.val);
            bpf_printk("cgroup=%llu", bpf_get_current_cgroup_id());
            return 0;
        }"#,
    )]);
    site.sh("install -o 1002 /bin/cat outside; install -o 1003 /bin/cat src/inside");
    let _server = site.mount("--bpf caller.o");
    site.sh(r#"
        ./outside mnt/file; mnt/inside mnt/file
        mnt=$(stat -L -c %i /proc/self/ns/mnt); cgroup=$(findmnt -n -f -t cgroup2 -o TARGET)$(sed -n 's/^0:://p' /proc/self/cgroup)
        for said in "owner="{1002,1003}" mnt=$mnt" "parent=$$ uid=0" "cgroup=$(stat -c %i "$cgroup")"; do
          grep -qx "lsm: caller.o: $said" stderr
        done
        [[ $(<stderr) != *warning* ]]"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_program_sees_the_host_name_and_network_of_a_container() {
    let site = site_with(&[(
        "container",
        r#"SEC("lsm/file_open") int BPF_PROG(tell)
        {
            struct nsproxy *spaces = bpf_get_current_task_btf()->nsproxy;
            char host[65];
            bpf_probe_read_kernel_str(host, sizeof(host), spaces->uts_ns->name.nodename);
            bpf_printk("%s %llu", host, spaces->net_ns->net_cookie);
            return 0;
        }"#,
    )]);
    let teller = r#"
        #include <stdio.h>
        #include <sys/socket.h>
        #include <sys/utsname.h>
        int main(void)
        {
            struct utsname names;
            unsigned long long cookie;
            socklen_t len = sizeof(cookie);
            uname(&names);
            getsockopt(socket(AF_UNIX, SOCK_DGRAM, 0), SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &len);
            printf("lsm: container.o: %s %llu\n", names.nodename, cookie);
            return !fopen("mnt/file", "r");
        }"#;
    fs::write(site.path("tell.c"), teller).unwrap();
    let _server = site.mount("--bpf container.o");
    site.sh(r#"
        cc tell.c -o tell; ./tell >expected
        unshare --uts --net sh -c 'hostname box; ./tell' >>expected
        grep -q box expected; diff expected stderr"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn task_storage_lasts_as_long_as_the_thread() {
    let site = site_with(&[(
        "twice",
        r#"struct {
            __uint(type, BPF_MAP_TYPE_TASK_STORAGE); __uint(map_flags, BPF_F_NO_PREALLOC);
            __type(key, int); __type(value, int);
        } opens SEC(".maps");
        SEC("lsm/file_open") int BPF_PROG(twice, struct file *file)
        {
            int *count = bpf_task_storage_get(&opens, bpf_get_current_task_btf(), 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
            return count && ++*count <= 2 ? 0 : -1;
        }"#,
    )]);
    let _server = site.mount("--bpf twice.o");
    // More callers come between than the server keeps descriptors for.
    site.sh(r#"
        : <mnt/file; : <mnt/file
        for n in {1..100}; do (: <mnt/file; : <mnt/file); done
        if true <mnt/file; then exit 1; fi"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn maps_are_filled_from_the_command_line_and_again_by_a_reload() {
    let site = site_with(&[
        (
            "users",
            r#"struct {
                __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 8); __type(key, __u32); __type(value, __u8);
            } banned SEC(".maps");
            int error = 1;
            SEC("lsm/file_open") int BPF_PROG(by_user, struct file *file)
            { __u32 uid = bpf_get_current_uid_gid(); return bpf_map_lookup_elem(&banned, &uid) ? -error : 0; }"#,
        ),
        (
            "mixed",
            r#"SEC("lsm/file_open") int BPF_PROG(guard) { return 0; }
            SEC("tracepoint/sched/sched_process_exit") int tidy(void *ctx) { return 0; }"#,
        ),
    ]);
    site.sh(r#"
        refused 'no --bpf object has' ./lsm mount src mnt --bpf users.o --bpf users.o --bpf-set 'baned[1]=1'
        refused 'banned' ./lsm mount src mnt --bpf users.o --bpf-set 'banned[1]=256'
        refused tracepoint ./lsm mount src mnt --bpf mixed.o"#);
    let _server = site.mount(
        "--bpf mixed.o --bpf users.o --bpf-skip-other-programs --bpf-set 'banned[1002]=1' --bpf-set error=13",
    );
    site.sh(r#"
        grep -q 'warning: mixed.o: .*tidy' stderr
        for round in 1 2; do alice 'cat mnt/file'; denied bob 'cat mnt/file'; reload; done"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_permissive_program_is_reported_and_the_other_modules_still_deny() {
    let site = site_with(&[(
        "all",
        r#"SEC("lsm/inode_permission") int BPF_PROG(nothing) { return -1; }"#,
    )]);
    site.sh("mkdir src/etc; touch src/etc/shadow");
    let _server = site.mount(
        "--lsm bpf,selinux --bpf all.o --permissive=bpf --context 1001=user_u:user_r:user_t:s0",
    );
    site.sh(r#"
        cat mnt/file; grep -q 'bpf would deny at inode_permission: openat "/file".*program `nothing`' stderr
        denied alice 'cat mnt/etc/shadow'; grep -qx 'lsm: denied by selinux .* comm="cat"' stderr
        [[ $(<stderr) != *'denied by bpf'* ]]"#);
}
