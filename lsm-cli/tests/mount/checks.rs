//! The hooks get what Linux gives them, when Linux does, and audit records the call that was made.

use rustix::process::Signal;

use crate::bpf::site_with;
use crate::site::{Site, reference_policy};

/// `CAP_NET_RAW`, as `setcap` stores it.
const GRANT: &str = "setfattr -n security.capability -v 0x0000000200200000000000000000000000000000";

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_new_files_mode_is_judged_before_the_umask() {
    let site = site_with(&[(
        "private",
        r#"#define NO_ONE_ELSE(hook) SEC("lsm/" #hook) int BPF_PROG(hook, void *dir, void *new, umode_t mode) { return mode & 2 ? -1 : 0; }
        NO_ONE_ELSE(inode_create) NO_ONE_ELSE(inode_mkdir) NO_ONE_ELSE(inode_mknod)"#,
    )]);
    let _server = site.mount("--bpf private.o");
    site.sh("for make in touch mkdir mkfifo; do fails $make mnt/new; [[ ! -e src/new ]]; done; mkdir -m 755 mnt/new");
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn capabilities_and_path_hooks_come_before_the_inode_hooks() {
    let site = site_with(&[(
        "order",
        r#"#define NEVER(hook) SEC("lsm/" #hook) int BPF_PROG(hook) { return -EXFULL; }
        #define EXFULL 54
        NEVER(inode_setxattr) NEVER(inode_removexattr) NEVER(inode_mknod) NEVER(path_rmdir)
        SEC("lsm/capable") int BPF_PROG(none) { return -1; }"#,
    )]);
    site.sh("mkdir -p src/closed/dir");
    let _server = site.mount("--bpf order.o");
    site.sh(&format!(
        "for change in 'setfattr -n security.x' 'setfattr -x security.x' '{GRANT}'; do
           refused 'not permitted' $change mnt/file
         done
         refused 'not permitted' mknod mnt/null c 1 3; refused 'Exchange full' bob 'rmdir mnt/closed/dir'"
    ));
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn no_set_id_bit_or_capability_goes_without_inode_setattr() {
    let site = site_with(&[(
        "kept",
        r#"SEC("lsm/inode_setattr") int BPF_PROG(kept, void *idmap, void *name, struct iattr *attr)
        { return attr->ia_valid & (1 | 1 << 14) ? -1 : 0; }"#,
    )]);
    site.sh(&format!(
        "for file in set-id granting; do install -o 1001 /dev/null src/$file; done; chmod u+s src/set-id; {GRANT} src/granting"
    ));
    let _server = site.mount("--bpf kept.o");
    site.sh(r#"
        for file in set-id granting; do
          for change in 'echo x >>' ': >' 'truncate -s 9' 'fallocate -l 9' 'perl -e "chown -1, -1, shift or die \$!"'; do
            refused 'not permitted' alice "$change mnt/$file"
          done
        done
        [[ -u src/set-id && ! -s src/set-id ]]; getfattr -n security.capability src/granting"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_file_loses_its_capabilities_with_a_change_and_only_then() {
    let site = Site::new();
    site.sh("install -o 1001 /dev/null src/file");
    let _server = site.mount("");
    site.sh(&format!(
        r#"for change in 'perl -e "truncate shift, 1 or die"' 'chgrp 2000' 'fallocate -l 9' 'echo x >>'; do
          {GRANT} src/file
          refused 'not permitted' bob 'chgrp 1002 mnt/file'; getfattr -n security.capability mnt/file
          alice "$change mnt/file"; fails getfattr -n security.capability src/file
        done"#
    ));
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn an_opens_flags_and_a_programs_name_are_the_callers_or_unknown() {
    let site = site_with(&[(
        "given",
        r#"SEC("lsm/file_open") int BPF_PROG(no_creat, struct file *file) { return file->f_flags & 0100 ? -13 : 0; }
        SEC("lsm/bprm_check_security") int BPF_PROG(name, struct linux_binprm *bprm)
        { bpf_printk("runs %s", bprm->filename); return 0; }"#,
    )]);
    site.sh("cp /bin/true src/tool; ln -s tool src/link; mkfifo src/pipe");
    let _server = site.mount("--bpf given.o");
    site.sh(r#"
        cat mnt/file; denied bash -c ': >>mnt/file'; denied bash -c ': <>mnt/pipe'
        "$SITE/mnt/tool"; grep -q 'runs /tool$' stderr; mnt/./tool; grep -q 'runs mnt/./tool$' stderr
        [[ $(<stderr) != *faulted* ]]
        refused 'not permitted' mnt/link; grep -q '`name`.*faulted' stderr
        # `openat2` has its flags in memory.
        refused 'not permitted' perl -e '($path, $how) = ("mnt/file", "\0" x 24); syscall(437, -100, $path, $how, 24) < 0 and die $!'
        grep -q '`no_creat`.*faulted' stderr"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn chdir_is_no_access_and_only_stat_needs_getattr() {
    let site = site_with(&[(
        "blind",
        r#"SEC("lsm/inode_permission") int BPF_PROG(stay, struct inode *inode, int mask) { return mask & 0x40 ? -13 : 0; }
        SEC("lsm/inode_getattr") int BPF_PROG(blind) { return -1; }"#,
    )]);
    site.sh("cp /bin/true src/tool");
    let _server = site.mount("--bpf blind.o");
    site.sh(r#"
        denied perl -e 'chdir "mnt" or die $!'; perl -MPOSIX -e 'access "mnt", X_OK or die $!'
        refused 'not permitted' stat mnt/file; mnt/tool
        perl -MPOSIX -e 'lseek(POSIX::open("mnt/file"), 0, SEEK_END) == 5 or die $!'"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_record_has_the_call_that_was_made_and_the_inode_that_it_found() {
    let site = Site::new();
    site.sh(r#"
        install -o 1001 /dev/null src/taken; touch src/{text,spared}; mkfifo src/pipe; mkdir -m 700 src/closed
        cat >audit.rules <<END
-a always,exit -F perm=a -F obj_uid=1001 -k taken
-a always,exit -F perm=a -F obj_type=data_t -F obj_uid=0 -k relabelled
-w /pipe -p w -k pipe
-w /text -p x -k run
-w /spared -p w -k spared
-a always,exit -S openat -F a2&0100 -F exit=-EACCES -k creating
-a always,exit -S openat -F a2&03 -F exit=-EACCES -k writing
-a always,exit -S unlink,rename -F exit=-ENOENT -k absent
END"#);
    let server = site.mount("--audit-rules audit.rules --audit-log audit.log");
    site.sh(r#"
        chown 0 mnt/taken; setfattr -n security.selinux -v system_u:object_r:etc_t:s0 mnt/taken
        : <>mnt/pipe; denied mnt/text; denied bob ': >>mnt/text'; denied bob 'mv -f mnt/text mnt/spared'
        denied bob 'perl -e "sysopen F, q(mnt/closed/file), 1 or die \$!"'
        perl -e 'syscall 87, $path = "mnt/absent"; rename "mnt/absent", "mnt/new"; rename "mnt/text", "mnt/new"'"#);
    assert!(server.stop(Signal::TERM).success());
    let keys = site.sh(r#"sed -n 's/^type=SYSCALL.* key="\(.*\)"/\1/p' audit.log | xargs"#);
    assert_eq!(
        keys,
        "taken relabelled pipe run creating writing absent absent\n"
    );
}

#[test]
#[ignore = "needs root, /dev/fuse and LSM_TEST_POLICIES"]
fn a_label_is_listed_and_one_that_the_policy_lacks_reads_as_unlabelled() {
    let site = Site::new();
    site.sh(
        "touch src/file; setfattr -n trusted.lsm.label -v system_u:object_r:nosuch_t:s0 src/file",
    );
    let _server = site.mount(&reference_policy());
    site.sh("[[ $(alice 'label mnt/file') == unlabeled_t ]]; getfattr -m - mnt/file | grep -x security.selinux");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn access_leaves_capabilities_to_a_real_root() {
    let site = Site::new();
    site.sh("install -m 600 /dev/null src/file");
    let _server = site.mount("");
    site.sh(r#"
        capable() { setpriv --reuid 1002 --regid 1002 --clear-groups --inh-caps +dac_override --ambient-caps +dac_override "$@"; }
        capable cat mnt/file; denied capable perl -MPOSIX -e 'access "mnt/file", R_OK or die $!'"#);
}
