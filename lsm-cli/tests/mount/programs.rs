//! Ordinary programs behave as on a plain directory.

use crate::site::Site;

/// Makes `tree`, owned by Alice, with every kind of entry and awkward names.
const TREE: &str = r#"
mkdir tree; chown 1001:1001 tree
alice '
  cd tree; mkdir -p a/b/c empty; seq 300000 >a/large; : >a/b/nothing; truncate -s 3M sparse; echo end >>sparse
  echo odd >"$(printf "new\nline \377\"")"; printf "\043!/bin/sh\necho ran\n" >script; chmod 750 script
  ln a/large a/b/linked; ln -s a/large relative; ln -s /nowhere dangling; mkfifo pipe
  echo fixed >read-only; chmod 444 read-only; setfattr -n user.colour -v blue script; setfattr -n user.long -v $(seq -s, 200) a
  touch -d "1960-01-02 03:04:05.678" a/b/nothing; touch -h -d 2001-01-01 dangling; chmod 2750 empty'
install -d -o 1001 -g 1001 src/home
"#;

/// Defines `describe DIR`, which prints all that a faithful copy keeps.
const DESCRIBE: &str = r#"
describe() (
  cd "$1"
  find . -printf '%p %y %m %U:%G %n %T@ %l\n' | sort
  find . -type f -exec sha256sum {} + | sort
  find . -print0 | sort -z | xargs -0 getfattr -h -d
)
export -f describe
"#;

#[test]
#[ignore = "needs root and /dev/fuse"]
fn cp_and_tar_keep_every_byte_and_attribute() {
    let site = Site::new();
    site.sh(TREE);
    let _server = site.mount("");
    site.sh(&format!(
        r#"{DESCRIBE}
        alice 'cp -a tree mnt/home/copy'
        cp -a tree mnt/by-root
        alice 'mkdir mnt/home/unpacked; tar -C mnt/home/copy --format=posix --xattrs --xattrs-exclude=security.selinux -c . | tar -C mnt/home/unpacked --xattrs -xp'
        for copy in {{mnt,src}}/{{home/copy,home/unpacked,by-root}}; do diff -a <(describe tree) <(describe $copy); done
        [[ $(alice mnt/home/copy/script) == ran ]]
        bob 'cmp tree/a/large mnt/home/copy/relative'
        alice 'rm -rf mnt/home/*'
        [[ -z $(ls -A src/home) ]]"#
    ));
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn git_clones_commits_and_checks() {
    let site = Site::new();
    site.sh(TREE);
    site.sh(r#"
        printf '[user]\nname=A\nemail=a@example.org\n[safe]\ndirectory=*\n' >.gitconfig
        install -d -o 1002 src/bob
        alice 'cd tree; rm pipe; git init -q; git add .; git commit -qm one'"#);
    let _server = site.mount("");
    site.sh(r#"
        alice 'git clone -q --no-local tree mnt/home/clone; cd mnt/home/clone; git fsck --strict; git diff --quiet'
        diff -r --no-dereference -x .git -x c -x empty tree mnt/home/clone
        alice 'cd mnt/home/clone; git mv a moved; git commit -qm two; git gc -q; git fsck --strict'
        bob 'git clone -q --no-local mnt/home/clone mnt/bob/clone; git -C mnt/bob/clone fsck --strict'
        cmp tree/a/large src/bob/clone/moved/large
        denied bob 'git clone -q --no-local tree mnt/home/intruder'"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn open_files_outlive_their_names() {
    let site = Site::new();
    let _server = site.mount("");
    site.sh(r#"
        cd mnt; mkdir dir; echo one >dir/file; exec 3<>dir/file
        mv dir moved; [[ $(stat -L -c %s /dev/fd/3) == 4 ]]
        echo other >new; mv new moved/file; [[ $(cat /dev/fd/3) == one ]]
        chmod 600 /dev/fd/3; [[ $(stat -L -c '%a %h' /dev/fd/3) == '600 0' ]]
        echo two >a; ln a b; exec 4<a; rm a; [[ $(stat -L -c %i /dev/fd/4) == $(stat -c %i ../src/b) ]]
        rm ../src/b; [[ $(stat -L -c %h /dev/fd/4) == 0 && $(cat <&4) == two ]]
        cp /bin/echo program; chmod 711 program; [[ $(bob './program runs') == runs ]]"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_tree_may_have_more_files_than_the_server_has_descriptors() {
    let site = Site::new();
    site.sh("mkdir src/many; cd src/many; touch $(seq 500)");
    let _server = site.serve("prlimit --nofile=64 ./lsm mount src mnt");
    site.sh("[[ $(find mnt/many -type f -size 0 | wc -l) == 500 ]]; cp -al mnt/many mnt/more; rm -r mnt/many");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn concurrent_clients_lose_no_append_and_see_no_gap_in_a_replaced_file() {
    let site = Site::new();
    site.sh("chmod 777 src; install -m 666 /dev/null src/log; echo 0 >src/current");
    let _server = site.mount("");
    site.sh(r#"
        alice 'for i in $(seq 100); do echo $i >mnt/next; mv -f mnt/next mnt/current; echo a >>mnt/log; done' & writer=$!
        bob 'for i in $(seq 300); do read -r line <mnt/current; echo b >>mnt/log; done'
        wait $writer
        [[ $(wc -l <src/log) == 400 ]]"#);
}
