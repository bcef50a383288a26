//! Debian's reference policy, labels, BPF programs and audit rules, through the mount.

use rustix::fs::{RenameFlags, renameat_with};
use rustix::process::Signal;

use crate::site::{Site, reference_policy};

/// Unix permissions allow everything here, so that every refusal is a module's.
fn web_server_site() -> Site {
    let site = Site::new();
    site.sh(r#"
        mkdir -p src/etc/ssl/private src/var/www/html src/tmp
        echo page >src/var/www/html/index.html; echo hashes >src/etc/shadow
        chmod -R a+rwX src"#);
    site
}

#[test]
#[ignore = "needs root, /dev/fuse, ausearch and LSM_TEST_POLICIES"]
fn the_web_server_reads_its_pages_but_not_the_passwords() {
    let site = web_server_site();
    site.sh("echo '-w /etc/shadow -p r -k passwords' >audit.rules");
    let server = site.mount(&format!(
        "{} --audit-rules audit.rules --audit-log audit.log",
        reference_policy()
    ));
    site.sh(r#"
        [[ $(bob 'cat mnt/var/www/html/index.html') == page && $(cat mnt/etc/shadow) == hashes ]]
        denied bob 'cat mnt/etc/shadow'
        denied bob 'stat mnt/etc/shadow'
        denied bob 'echo defaced >mnt/var/www/html/index.html'
        denied bob cat <mnt/etc/shadow
        bob 'touch mnt/tmp/upload'; [[ $(label mnt/tmp/upload) == httpd_tmp_t ]]"#);
    assert!(server.stop(Signal::TERM).success());

    assert!(
        site.read("stderr")
            .contains("denied by selinux at inode_permission: openat \"/etc/shadow\" uid=1002")
    );
    let event = site.sh("ausearch -if audit.log -k passwords --success no -m AVC --raw");
    for part in [
        "type=AVC",
        "denied  { read }",
        "shadow_t",
        "type=SYSCALL",
        "exit=-13",
        " uid=1002",
        "comm=\"cat\"",
        "name=\"/etc/shadow\"",
    ] {
        assert!(event.contains(part), "no {part} in {event}");
    }
    assert_eq!(site.sh("ausearch -if audit.log -k passwords --success yes -sc openat --raw | grep -c type=SYSCALL"), "2\n");
}

#[test]
#[ignore = "needs root, /dev/fuse and LSM_TEST_POLICIES"]
fn no_link_rename_or_remount_sheds_a_label() {
    let site = web_server_site();
    site.sh("echo hashes >src/etc/gshadow; echo key >src/etc/ssl/private/key; chmod -R a+rwX src");
    let server = site.mount(&reference_policy());
    site.sh(r#"
        cd mnt; ln etc/shadow var/www/html/linked; rm etc/shadow
        mv etc/gshadow var/www/html/moved
        mv etc/ssl var/www/html/ssl"#);
    let check = r#"
        cd mnt/var/www/html
        denied bob 'cat linked'; denied bob 'cat moved'
        [[ $(label linked) == shadow_t && $(label ssl/private/key) == tls_privkey_t ]]"#;
    site.sh(check);
    assert!(server.stop(Signal::TERM).success());

    let _server = site.mount(&reference_policy());
    site.sh(check);
    site.sh(r#"
        [[ $(getfattr --only-values -n trusted.lsm.label src/var/www/html/moved) == system_u:object_r:shadow_t:s0 ]]
        [[ -z $(getfattr -m lsm src/var/www/html/index.html) ]]"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and LSM_TEST_POLICIES"]
fn a_label_changes_only_as_the_policy_allows() {
    let site = web_server_site();
    site.sh("chown 1002 src/etc/shadow");
    let _server = site.mount(&reference_policy());
    site.sh(r#"
        cd mnt; content=system_u:object_r:httpd_sys_content_t:s0
        mv etc/shadow etc/old
        for name in trusted.lsm.label user.lsm.label; do
          refused 'not permitted' setfattr -n $name -v $content etc/old
          refused 'not permitted' setfattr -x $name etc/old
          refused 'No such attribute' getfattr -n $name etc/old
        done
        [[ -z $(getfattr -m lsm etc/old) ]]
        denied setfattr -x security.selinux etc/old
        denied setpriv --reuid 1002 --regid 1002 --clear-groups --inh-caps +sys_admin --ambient-caps +sys_admin \
          setfattr -n security.selinux -v $content etc/old
        [[ $(label etc/old) == shadow_t ]]

        setfattr -n security.selinux -v $content etc/old
        [[ $(bob 'cat etc/old') == hashes ]]"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and LSM_TEST_POLICIES"]
fn a_denial_names_a_caller_that_nothing_else_has_asked_about() {
    let site = web_server_site();
    site.sh("chown -R 1002 src");
    let server = site.mount(&format!("{} --audit-log audit.log", reference_policy()));
    let pid = site.sh("bob 'echo -n $$; exec stat mnt/etc/shadow' || true");
    assert!(server.stop(Signal::TERM).success());

    for file in ["stderr", "audit.log"] {
        let text = site.read(file);
        assert!(
            text.contains(&format!(" pid={pid} comm=\"stat\"")),
            "{text}"
        );
    }
}

#[test]
#[ignore = "needs root, /dev/fuse and LSM_TEST_POLICIES"]
fn permissive_records_what_it_would_deny() {
    let site = web_server_site();
    let server = site.mount(&format!("{} --permissive", reference_policy()));
    site.sh("bob 'cat mnt/etc/shadow'");
    assert!(server.stop(Signal::INT).success());
    let said = site.read("stderr");
    assert!(
        said.contains("shadow_t") && said.contains("permissive=1"),
        "{said}"
    );
    assert!(!said.contains("denied by"), "{said}");
}

#[test]
#[ignore = "needs root, /dev/fuse and LSM_TEST_POLICIES"]
fn a_reload_reaches_open_files_and_a_failed_one_changes_nothing() {
    let site = web_server_site();
    site.sh(r#"
        cp "$LSM_TEST_POLICIES/default/policy.33" .
        echo '/.* system_u:object_r:httpd_sys_content_t:s0' >contexts; : >audit.rules"#);
    let _server = site.mount(
        "--selinux-policy policy.33 --file-contexts contexts --audit-rules audit.rules \
         --context 0=unconfined_u:unconfined_r:unconfined_t:s0 --context 1002=system_u:system_r:httpd_t:s0",
    );
    site.sh(r#"
        denied alice 'ls mnt'
        coproc bob 'exec 3<mnt/etc/shadow; while read -r; do read -r -n 1 <&3 && echo read || echo refused; done'
        next_read_is() { echo >&"${COPROC[1]}"; read -r answer <&"${COPROC[0]}"; [[ $answer == "$1" ]]; }
        next_read_is read
        echo '/etc/shadow system_u:object_r:shadow_t:s0' >>contexts
        echo '-a nonsense' >audit.rules
        reload; grep -q 'reload failed.*audit.rules' stderr
        next_read_is read; bob 'cat mnt/etc/shadow'

        : >audit.rules
        reload; grep -q 'lsm: reloaded' stderr
        next_read_is refused

        truncate -s 1000 policy.33
        reload; grep -q 'reload failed.*policy.33' stderr
        bob 'cat mnt/var/www/html/index.html'; denied bob 'cat mnt/etc/shadow'"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_reload_or_relabel_leaves_sendfile_no_pages_to_read_unchecked() {
    let site = Site::new();
    site.sh("echo text | tee src/{reloaded,relabelled}; echo '/.* system_u:object_r:data_t:s0' >contexts");
    let _server = site.mount("--file-contexts contexts --context 1001=user_u:user_r:user_t:s0");
    site.sh(r#"
        export SENDFILE=$(echo SYS_sendfile | cc -E -P -include sys/syscall.h - | tail -n 1)
        export SEND='$| = 1; open F, shift or die $!; open NULL, ">/dev/null";
          while (<STDIN>) { $at = pack "q", 0; print syscall($ENV{SENDFILE}, fileno NULL, fileno F, $at, 5), "\n" }'
        sends() { echo >&"${COPROC[1]}"; read -r sent <&"${COPROC[0]}"; [[ $sent == "$1" ]]; }
        reloaded() { echo '/reloaded system_u:object_r:secret_t:s0' >>contexts; reload; }
        relabelled() { setfattr -n security.selinux -v system_u:object_r:secret_t:s0 mnt/relabelled; }
        for change in reloaded relabelled; do
          coproc alice "perl -e \"\$SEND\" mnt/$change"
          sends 5; $change; await sends -1; exec {COPROC[1]}>&-; wait
        done"#);
}

/// Refuses to open or run `TARGET`, with `ERROR`.
const DENY_ONE_PATH: &str = r#"
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static int check(struct file *file)
{
    const char target[] = TARGET;
    char path[32] = {};

    bpf_d_path(&file->f_path, path, sizeof(path));
    for (int i = 0; i < sizeof(target); i++)
        if (path[i] != target[i])
            return 0;
    bpf_printk("refusing %s", path);
    return -ERROR;
}

#ifdef EXEC
SEC("lsm/bprm_check_security")
int BPF_PROG(deny, struct linux_binprm *bprm) { return check(bprm->file); }
#else
SEC("lsm/file_open")
int BPF_PROG(deny, struct file *file) { return check(file); }
#endif
"#;

#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_program_attached_by_sighup_takes_effect() {
    let site = web_server_site();
    std::fs::write(site.path("deny.c"), DENY_ONE_PATH).unwrap();
    site.sh(r#"
        cp /bin/true src/tmp/tool
        ./lsm bpf header >vmlinux.h
        clang-19 -O2 -g -target bpf -c deny.c -o live.o -DTARGET='"/tmp/tool"' -DERROR=1 -DEXEC
        clang-19 -O2 -g -target bpf -c deny.c -o next.o -DTARGET='"/etc/shadow"' -DERROR=1"#);
    let _server = site.mount("--bpf live.o");
    site.sh(r#"
        alice 'cat mnt/etc/shadow; cmp /bin/true mnt/tmp/tool'; refused 'not permitted' alice mnt/tmp/tool
        cp next.o live.o; reload
        refused 'not permitted' alice 'cat mnt/etc/shadow'; alice mnt/tmp/tool
        truncate -s 100 live.o; reload; grep -q 'reload failed.*live.o' stderr
        refused 'not permitted' bob 'cat mnt/etc/shadow'"#);
    let said = site.read("stderr");
    for line in [
        "denied by bpf at bprm_check_security: execve \"/tmp/tool\" uid=1001",
        "denied by bpf at file_open: openat \"/etc/shadow\" uid=1002",
        "live.o: refusing /etc/shadow",
    ] {
        assert!(said.contains(line), "no {line} in {said}");
    }
}

/// To the kernel, `ENOSYS` means "allow this and every later one", and 512 and up is no reply.
#[test]
#[ignore = "needs root, /dev/fuse, clang-19 and libbpf's headers"]
fn a_denial_holds_whatever_its_error_number() {
    let site = Site::new();
    std::fs::write(site.path("deny.c"), DENY_ONE_PATH).unwrap();
    site.sh(r#"
        touch src/38 src/512; echo text >src/other; install -m 600 /dev/null src/private
        ./lsm bpf header >vmlinux.h
        for n in 38 512; do clang-19 -O2 -g -target bpf -c deny.c -o $n.o -DTARGET="\"/$n\"" -DERROR=$n; done"#);
    let _server = site.mount("--bpf 38.o --bpf 512.o");
    site.sh(r#"
        for n in 38 512; do
          bash -c ": <mnt/$n" &>said &
          timeout 30 tail -s 0.05 --pid $! -f /dev/null; grep 'not supported' said
        done
        [[ $(<mnt/other) == text ]]; denied bob ': <mnt/private'"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_hostile_name_stays_on_its_line() {
    let site = Site::new();
    site.sh("mkdir src/secret; echo '-w /secret -p r' >audit.rules");
    let name = "a\"\nlsm: reloaded\x1b[2J\u{202e}";
    std::fs::write(site.path("src/secret").join(name), "").unwrap();
    std::fs::write(
        site.path("contexts"),
        "/.* system_u:object_r:data_t:s0\n/secret/.+ system_u:object_r:secret_t:s0\n",
    )
    .unwrap();
    let server = site.mount(
        "--context user_u:user_r:user_t:s0 --file-contexts contexts --audit-rules audit.rules",
    );
    site.sh(r#"
        for path in src/secret/*; do name=${path##*/}; done
        cp /bin/cat "$name"; denied "./$name" "mnt/secret/$name""#);
    assert!(server.stop(Signal::TERM).success());

    let said = site.read("stderr");
    assert!(
        said.contains(r#"openat "/secret/a\"\nlsm: reloaded\x1b[2J\xe2\x80\xae" uid=0"#),
        "{said}"
    );
    for start in ["type=AVC", "type=SYSCALL", "type=PATH"] {
        assert!(said.contains(start), "{said}");
    }
    for line in said.lines() {
        assert!(
            line.starts_with("lsm: denied") || line.starts_with("type="),
            "{line:?}"
        );
        assert!(
            line.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
            "{line:?}"
        );
    }
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn locked_audit_rules_stay_and_hold_back_the_rest_only_if_they_change() {
    let site = web_server_site();
    site.sh(r#"printf -- '-w /etc -p w\n-e 2\n' >audit.rules; echo '/.* system_u:object_r:data_t:s0' >contexts"#);
    let _server = site.mount("--audit-rules audit.rules --file-contexts contexts");
    site.sh(r#"
        sed -i s/data_t/etc_t/ contexts; reload; [[ $(label mnt) == etc_t ]]
        sed -i s/etc_t/tmp_t/ contexts; : >audit.rules; reload; [[ $(label mnt) == etc_t ]]
        grep -q 'reload failed' stderr"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn an_exchange_keeps_both_labels() {
    let site = Site::new();
    site.sh("mkdir src/etc src/pub; touch src/etc/shadow src/pub/page");
    let _server = site.mount("");
    let mnt = format!("/proc/{}/cwd/mnt", site.read("server.pid").trim());
    let mnt = std::fs::File::open(mnt).unwrap();
    renameat_with(&mnt, "etc", &mnt, "pub", RenameFlags::EXCHANGE).unwrap();
    site.sh("[[ $(label mnt/pub/shadow) == secret_t && $(label mnt/etc/page) == data_t ]]");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_refused_rename_pins_no_label_and_drops_none() {
    let site = Site::new();
    site.sh(r#"
        chmod 1777 src; mkdir src/dir; touch src/dir/{by-path,stored}
        setfattr -n trusted.lsm.label -v system_u:object_r:etc_t:s0 src/dir/stored
        echo '/.* system_u:object_r:data_t:s0' >contexts"#);
    let _server = site.mount("--file-contexts contexts");
    site.sh(r#"
        refused 'not permitted' alice 'mv mnt/dir mnt/moved'
        sed -i s/data_t/secret_t/ contexts; reload
        [[ $(label mnt/dir) == secret_t && $(label mnt/dir/by-path) == secret_t && $(label mnt/dir/stored) == etc_t ]]"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn what_cannot_keep_its_label_is_not_made_or_moved() {
    let site = Site::new();
    site.sh("mount -t ramfs none src; mkdir src/etc; echo hashes >src/etc/shadow");
    let _server = site.mount("");
    site.sh(r#"
        cd mnt; cat etc/shadow
        for change in 'touch new' 'mkdir new' 'ln etc/shadow new' 'mv etc new'; do refused 'not supported' $change; done
        [[ $(ls ../src) == etc ]]"#);
    assert!(
        site.read("stderr")
            .contains("cannot store the label of \"/etc\"")
    );
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_file_open_for_appending_cannot_be_overwritten() {
    let site = Site::new();
    site.sh("mkdir -p src/var/log; install -m 666 <(echo first) src/var/log/app");
    let _server = site.mount("--context 1001=user_u:user_r:user_t:s0");
    site.sh(r#"
        cd mnt/var/log; alice 'echo second >>app'
        denied alice 'echo gone >app'
        denied alice 'perl -e "truncate STDOUT, 0 or die \$!" >>app'
        denied alice 'perl -MFcntl -e "fcntl STDOUT, F_SETFL, 0; sysseek STDOUT, 0, 0; syswrite STDOUT, q(x) or die \$!" >>app'
        [[ $(<app) == $'first\nsecond' ]]"#);
}
