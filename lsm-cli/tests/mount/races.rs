//! Clients at work while names in SOURCE are swapped under them.

use std::thread;
use std::time::Duration;

use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::site::Site;

/// Runs `script` while each pair of names is exchanged over and over, and gives its output.
fn race(site: &Site, pairs: &[[&str; 2]], script: &str) -> String {
    thread::scope(|scope| {
        let client = scope.spawn(|| site.sh(script));
        while !client.is_finished() {
            for pair in pairs {
                let [one, other] = pair.map(|name| site.path(name));
                renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).unwrap();
            }
            thread::sleep(Duration::from_micros(300));
        }
        client.join().unwrap()
    })
}

/// Defines `attempt PATH COMMANDS`, which reads `PATH` and runs `COMMANDS`, 100 times and then
/// until reading has both worked and failed. It prints what it read.
const ATTEMPT: &str = r#"
attempt() {
  local worked=0 failed=0 line
  while (( worked + failed < 100 || !worked || !failed )); do
    (( worked + failed < 5000 ))
    if read -r line <"$1"; then echo "$line"; (( ++worked )); else (( ++failed )); fi
    eval "$2" || true
  done 2>/dev/null
}
"#;

#[test]
#[ignore = "needs root and /dev/fuse"]
fn swapping_in_a_link_never_leads_the_server_out() {
    let site = Site::new();
    // From the mount point the links lead nowhere, so only the server could follow them.
    site.sh(r#"
        cd src; mkdir -p served/dir outside; echo secret >outside/file
        cd served; echo inside | tee dir/file leaf; ln -s ../outside dir-link; ln -s ../outside/file leaf-link"#);
    let outside = "find src/outside -printf '%p %s %m %C@\\n'";
    let before = site.sh(outside);
    let _server = site.serve("./lsm mount src/served mnt");
    let read = race(
        &site,
        &[
            ["src/served/dir", "src/served/dir-link"],
            ["src/served/leaf", "src/served/leaf-link"],
        ],
        &format!("{ATTEMPT} attempt mnt/dir/file 'echo x >>mnt/leaf; echo x >mnt/dir/new$failed'"),
    );
    assert!(read.lines().all(|line| line == "inside"), "{read}");
    assert_eq!(site.sh(outside), before);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn the_file_that_is_checked_is_the_file_that_is_read() {
    let site = Site::new();
    site.sh(r#"
        echo public >src/page; echo secret >src/other
        setfattr -n trusted.lsm.label -v system_u:object_r:secret_t:s0 src/other"#);
    let _server = site.mount("--context user_u:user_r:user_t:s0");
    let read = race(
        &site,
        &[["src/page", "src/other"]],
        &format!("{ATTEMPT} attempt mnt/page :"),
    );
    assert!(read.lines().all(|line| line == "public"), "{read}");
}
