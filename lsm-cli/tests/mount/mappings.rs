//! What a client stores in a shared mapping reaches SOURCE, or the server says that it did not.

use rustix::process::Signal;

use crate::site::{Server, Site};

/// Maps a file and closes it. Copies each line of its input there, and answers with an empty one.
const CLIENT: &str = r#"
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    int file = open("mnt/file", O_RDWR);
    char line[8], *pages = mmap(NULL, 8192, PROT_WRITE, MAP_SHARED, file, 0);

    if (pages == MAP_FAILED)
        return 1;
    close(file);
    while (fgets(line, sizeof(line), stdin)) {
        memcpy(pages, line, strlen(line));
        memcpy(pages + 4096, line, strlen(line));
        write(1, "\n", 1);
    }
}
"#;

/// Has Alice store `stored`, and keep her mapping until the script ends.
const STORE: &str = r#"
coproc alice ./client
store() { echo "$1" >&"${COPROC[1]}"; read -r <&"${COPROC[0]}"; }
is_saved() { [[ $(tr -d '\0' <src/file) == $'stored\nstored' ]]; }
has_exited() { [[ $(cut -d' ' -f3 /proc/"$(<server.pid)"/stat) == Z ]]; }
stop() { kill -TERM "$(<server.pid)"; await has_exited; }
store stored
"#;

fn site_with_a_mappable_file() -> (Site, Server) {
    let site = Site::new();
    std::fs::write(site.path("client.c"), CLIENT).unwrap();
    site.sh(r#"
        cc client.c -o client; truncate -s 8192 src/file; chmod 666 src/file
        echo '/.* system_u:object_r:data_t:s0' >contexts"#);
    let server = site.mount("--file-contexts contexts --context 1001=user_u:user_r:user_t:s0");
    (site, server)
}

#[test]
#[ignore = "needs root, /dev/fuse and cc"]
fn stored_bytes_reach_source_before_a_stop_a_reload_or_a_relabel() {
    for change in [
        "",
        "echo '/file system_u:object_r:etc_t:s0' >>contexts; reload; is_saved",
        "setfattr -n security.selinux -v system_u:object_r:etc_t:s0 mnt/file; is_saved",
    ] {
        let (site, server) = site_with_a_mappable_file();
        site.sh(&format!("{STORE}{change}\nstop; is_saved"));
        assert!(server.wait().success(), "{}", site.read("stderr"));
        assert!(!site.read("stderr").contains("SOURCE"), "{change}");
    }
}

#[test]
#[ignore = "needs root, /dev/fuse, cc and strace"]
fn bytes_that_do_not_reach_source_are_reported_and_fail_the_server() {
    for (mishap, message) in [
        (
            "setfattr -n trusted.lsm.label -v system_u:object_r:etc_t:s0 src/file; stat mnt/file; stop",
            "mapping of \"/file\" did not reach SOURCE: Permission denied",
        ),
        (
            "trace -e trace=pwritev2 -e inject=pwritev2:error=ENOSPC; reload; untrace; stop",
            "mapping of \"/file\" did not reach SOURCE: No space",
        ),
        (
            "hold pwritev2; kill -TERM $(<server.pid); await grep -q 'may not' stderr; [[ -z $(ls mnt) ]]; untrace",
            "may not have reached SOURCE",
        ),
        (
            "fails umount -f mnt; await has_exited",
            "may not have reached SOURCE",
        ),
        (
            "umount -fl mnt; await has_exited",
            "may not have reached SOURCE",
        ),
        (
            "umount -fl mnt; kill -TERM $(<server.pid); await has_exited",
            "may not have reached SOURCE",
        ),
    ] {
        let (site, server) = site_with_a_mappable_file();
        site.sh(&format!("{STORE}{mishap}"));
        assert_eq!(server.wait().code(), Some(1), "{mishap}");
        let said = site.read("stderr");
        assert!(said.contains(message), "{said}");
    }
}

#[test]
#[ignore = "needs root, /dev/fuse and cc"]
fn bytes_stored_once_that_is_forbidden_do_not_reach_source() {
    let (site, server) = site_with_a_mappable_file();
    site.sh(&format!(
        "{STORE}echo '/file system_u:object_r:etc_t:s0' >>contexts; reload; store late; stop; is_saved"
    ));
    assert_eq!(server.wait().code(), Some(1));
}

#[test]
#[ignore = "needs root, /dev/fuse and cc"]
fn a_store_that_succeeds_while_the_server_stops_is_saved() {
    let (site, server) = site_with_a_mappable_file();
    site.sh(r#"
        (seq 999999 | alice ./client >answers) 2>/dev/null & await test -s answers
        kill -TERM "$(<server.pid)"; wait $! || true"#);
    assert!(server.wait().success(), "{}", site.read("stderr"));
    site.sh(r#"(( $(tail -c 4096 src/file | head -n 1) == $(wc -l <answers) ))"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, cc and strace"]
fn a_short_write_back_is_finished() {
    let (site, server) = site_with_a_mappable_file();
    // The injected call writes nothing, and claims the first byte.
    site.sh(&format!(
        r#"{STORE}trace -e trace=pwritev2 -e inject=pwritev2:retval=1:when=1; reload; untrace
        [[ $(tr -d '\0' <src/file) == tored$'\n'?(s)tored ]]"#
    ));
    assert!(server.stop(Signal::TERM).success());
}

#[test]
#[ignore = "needs root, /dev/fuse and cc"]
fn an_unmount_that_cuts_off_no_mapping_is_clean() {
    for script in [
        "echo stored | alice ./client; umount mnt",
        "exec 3<>mnt/file; echo stored >&3; umount -fl mnt",
    ] {
        let (site, server) = site_with_a_mappable_file();
        site.sh(&format!("{script}; grep -q stored src/file"));
        assert!(server.wait().success(), "{}", site.read("stderr"));
    }
}

#[test]
#[ignore = "needs root, /dev/fuse and cc"]
fn so_is_one_that_overtakes_the_close() {
    let (site, server) = site_with_a_mappable_file();
    // With nothing left to write back, the client ends without waiting for the server.
    site.sh(&format!(
        r#"{STORE}reload; kill -STOP $(<server.pid)
        exec {{COPROC[1]}}>&-; wait; timeout 60 umount -ci mnt; kill -CONT $(<server.pid); is_saved"#
    ));
    assert!(server.wait().success(), "{}", site.read("stderr"));
}

#[test]
#[ignore = "needs root, /dev/fuse and cc"]
fn so_is_one_that_overtakes_the_close_of_a_handle_that_fetched_no_page() {
    let (site, server) = site_with_a_mappable_file();
    site.sh(r#"
        exec 3<>mnt/file; echo stored | alice ./client 3>&-
        is_alone() { (( $(readlink /proc/$(<server.pid)/fd/* | grep -c src/file) == 1 )); }; await is_alone
        kill -STOP $(<server.pid); exec 3>&-; timeout 60 umount -ci mnt; kill -CONT $(<server.pid)"#);
    assert!(server.wait().success(), "{}", site.read("stderr"));
}

#[test]
#[ignore = "needs root, /dev/fuse, cc and strace"]
fn so_is_one_of_a_server_that_may_not_copy_its_mount() {
    let (site, server) = site_with_a_mappable_file();
    site.sh(&format!(
        r#"trace -e trace=open_tree -e inject=open_tree:error=EPERM
        {STORE}grep -q INJECTED trace; untrace; reload; kill -STOP $(<server.pid)
        exec {{COPROC[1]}}>&-; wait; timeout 60 umount -cil mnt; kill -CONT $(<server.pid); is_saved"#
    ));
    assert!(server.wait().success(), "{}", site.read("stderr"));
}
