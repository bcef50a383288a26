//! A file that gets a removed one's inode number is another file.

use crate::site::Site;

/// A file system with one group of inodes and no other user, so that a freed number is the next given.
const EXT4: &str =
    "mkdir disk; truncate -s 16M image; mkfs.ext4 -q -b 4096 image; mount -o loop image disk";

/// The server closes what a request used only after its reply, and until then the number is not freed.
const LET_GO: &str =
    r#"has_let_go() { [[ $(readlink /proc/"$(<"$SITE/server.pid")"/fd/*) != */src/* ]]; }"#;

/// Alice clings to `old`, a directory and then a file. Root replaces it in SOURCE with one that is
/// closed to her, and looks at that through the mount.
const REPLACE: &str = r#"
export CLING='$| = 1; sysopen F, "mnt/old", 010000000 or die $!; print "held\n";
  while (<STDIN>) { chomp; $path = "/proc/self/fd/" . fileno(F) . $_; print open(G, $path) ? <G> : "$!\n" }'
mkdir -m 700 src/private
for make in mkdir touch; do
  if $REUSES; then await has_let_go; fi
  $make src/old; number=$(stat -c %i src/old)
  coproc alice 'perl -e "$CLING"'; read -r answer <&"${COPROC[0]}"; [[ $answer == held ]]
  if $REUSES; then await has_let_go; fi
  rm -d src/old; $make src/private/new; [[ $make == mkdir ]] && below=/file || below=
  echo secret >src/private/new$below
  if $REUSES; then [[ $(stat -c %i src/private/new) == "$number" ]]; fi
  ls -lR mnt/private
  echo "$below" >&"${COPROC[1]}"; read -r answer <&"${COPROC[0]}"; echo "Alice got: $answer"; [[ $answer == Stale* ]]
  exec {COPROC[1]}>&-; wait; rm -r src/private/new
done"#;

#[test]
#[ignore = "needs root, /dev/fuse and a loop device"]
fn whoever_holds_a_removed_inode_does_not_reach_the_next_of_its_number() {
    let site = Site::new();
    site.sh(&format!("{EXT4}; mount --bind disk src"));
    let _server = site.mount("");
    site.sh(&format!("{LET_GO}; REUSES=true {REPLACE}"));
}

#[test]
#[ignore = "needs root, /dev/fuse, strace and a loop device"]
fn nor_on_a_file_system_without_handles() {
    let site = Site::new();
    site.sh(&format!("{EXT4}; mount --bind disk src"));
    let _server = site.serve(
        "strace -D -qq -o trace -e trace=name_to_handle_at -e inject=name_to_handle_at:error=EOPNOTSUPP \
         ./lsm mount src mnt --allow-other",
    );
    site.sh(&format!("REUSES=false {REPLACE}"));
    site.sh(
        "grep -q INJECTED trace; ln -s nowhere mnt/link; mkfifo mnt/pipe; rm mnt/link mnt/pipe",
    );
}

#[test]
#[ignore = "needs root, /dev/fuse and a loop device"]
fn an_overlay_keeps_its_files_through_a_copy_up_and_tells_new_ones_apart() {
    let site = Site::new();
    site.sh(&format!(
        "{EXT4}; mkdir -p disk/{{lower/dir,upper,work}}; echo one >disk/lower/dir/file
        mount -t overlay -o lowerdir=disk/lower,upperdir=disk/upper,workdir=disk/work none src"
    ));
    let _server = site.mount("");
    site.sh("cd mnt/dir; exec 3<file; echo two >>file; touch new; [[ $(stat -L -c %s /dev/fd/3) == 8 ]]");
    site.sh(&format!("REUSES=false {REPLACE}"));
}

#[test]
#[ignore = "needs root, /dev/fuse and a loop device"]
fn a_new_directory_under_the_old_name_and_number_is_not_the_old_one() {
    let site = Site::new();
    site.sh(&format!("{EXT4}; mount --bind disk src; mkdir src/dir"));
    let _server = site.mount("");
    site.sh(&format!(
        r#"{LET_GO}
        number=$(stat -c %i src/dir); cd mnt/dir; new=$SITE/src/dir; await has_let_go
        rmdir "$new"; mkdir "$new"; echo text >"$new/file"; [[ $(stat -c %i "$new") == "$number" ]]
        refused Stale cat file; cat "$SITE/mnt/dir/file"; refused Stale cat file"#
    ));
}
