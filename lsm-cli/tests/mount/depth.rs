//! What the server keeps for an entry does not grow with the entry's depth.

use crate::site::Site;

/// Defines `deep CODE`, which runs Perl 160 directories below `$TOP`, each with a 255-byte name.
/// There `kept` gives how many kilobytes the server has had at most.
const DEEP: &str = r#"
deep() { perl -e '
  sub kept { open my $status, "</proc/$ENV{SERVER}/status" or die $!; (map /VmHWM:\s*(\d+)/, <$status>)[0] }
  chdir $ENV{TOP} or die $!; for (1..160) { mkdir "d" x 255; chdir "d" x 255 or die $! }'"$1"; }
"#;

#[test]
#[ignore = "needs root and /dev/fuse"]
fn deep_files_take_no_more_memory_for_being_made_found_opened_removed_or_moved() {
    let site = Site::new();
    site.sh(&format!(
        r#"{DEEP} mkdir src/top; echo '/.* system_u:object_r:data_t:s0' >contexts
        TOP=src/top deep 'for (1..200) {{ open F, ">old$_" and mkdir "dir$_" or die $! }}'"#
    ));
    // With an arena for each of its threads, glibc would keep what each one has used and freed.
    let _server = site.serve("env MALLOC_ARENA_MAX=1 ./lsm mount src mnt --file-contexts contexts");
    // A path for each of 200 entries would take 8,000 KB.
    let grown = site.sh(&format!(
        r#"{DEEP} export SERVER=$(<server.pid) TOP=mnt/top
        deep '
          sub step {{ my $before = kept; $_[1]->() or die "$_[0]: $!" for 1..$_[2] // 200; print kept() - $before, " $_[0]\n" }}
          step "made", sub {{ open my $file, ">new$_" }};
          step "found", sub {{ stat "old$_" }};
          step "opened", sub {{ open $held[$_], "+<old$_" and syswrite $held[$_], "text" }};
          step "removed", sub {{ unlink "old$_" and stat $held[$_] }};
          step "moved", sub {{ rename "$ENV{{SITE}}/mnt/top", "$ENV{{SITE}}/mnt/moved" }}, 1'
        rm -r mnt/moved; [[ -z $(ls -A src) ]]"#
    ));
    let is_small = |line: &&str| line.split(' ').next().unwrap().parse::<i32>().unwrap() < 3_000;
    assert_eq!(grown.lines().filter(is_small).count(), 5, "{grown}");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_deep_open_file_is_still_checked_and_named_by_its_path() {
    let site = Site::new();
    site.sh(&format!(
        r#"{DEEP} TOP=src deep 'open F, ">file" or die $!'
        echo '/.* system_u:object_r:data_t:s0' >contexts"#
    ));
    let _server = site.mount("--file-contexts contexts --context user_u:user_r:user_t:s0");
    site.sh(&format!(
        r#"{DEEP} coproc TOP=mnt deep '$| = 1; open F, "<file" or die $!; print defined sysread(F, $_, 1) ? "read\n" : "$!\n" while <STDIN>'
        next_read_is() {{ echo >&"${{COPROC[1]}}"; read -r answer <&"${{COPROC[0]}}"; [[ $answer == "$1" ]]; }}
        next_read_is read; echo '/.*/file system_u:object_r:secret_t:s0' >>contexts; reload
        next_read_is 'Permission denied'
        grep -qE 'file_permission: read "\.\.\.[d/]+/file"' stderr"#
    ));
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_removed_file_keeps_its_label_wherever_its_directory_goes() {
    let site = Site::new();
    site.sh("mkdir -p src/etc src/a src/b; touch src/etc/shadow src/a/file");
    let _server = site.mount("");
    site.sh(r#"
        held() { getfattr --absolute-names --only-values -n security.selinux /dev/fd/3 | cut -d: -f3; }
        exec 3<mnt/etc/shadow; rm mnt/etc/shadow; mv mnt/etc mnt/pub; [[ $(held) == secret_t ]]
        rmdir mnt/pub; reload; [[ $(held) == secret_t ]]
        # The kernel forgets the directory of its last name.
        exec 3<mnt/a/file; ln mnt/a/file mnt/b; rm mnt/a/file; rm -r mnt/b; [[ $(held) == data_t ]]"#);
}
