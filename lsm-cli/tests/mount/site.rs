//! A scratch directory with its own mount namespace, and a server in it.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Gives scripts `alice COMMAND` and `bob COMMAND`. Only Alice is in group 2000. `trace FLAGS`
/// attaches strace to the server until `untrace`; `hold CALL` stops each thread that makes the call.
/// `stall_alice` syncs `mnt/1`, `mnt/2` and so on until she holds her share of threads: a sync that
/// arrives while other requests run may be queued instead.
/// `fails COMMAND` stands for `! COMMAND`, whose status `set -e` ignores.
/// strace is ended with `SIGKILL`, since its own detaching can hang on a server that is exiting.
const PRELUDE: &str = r#"
set -eu -o pipefail
umask 022
alice() { setpriv --reuid 1001 --regid 1001 --groups 2000 bash -eu -o pipefail -c "$1"; }
bob() { setpriv --reuid 1002 --regid 1002 --clear-groups bash -eu -o pipefail -c "$1"; }
refused() { local why=$1 out; shift; ! out=$("$@" 2>&1) && [[ $out == *"$why"* ]] || { echo "$*: wanted '$why', got '$out'" >&2; exit 1; }; }
fails() { if "$@"; then echo "$*: wanted a failure" >&2; exit 1; fi; }
denied() { refused 'Permission denied' "$@"; }
label() { getfattr -h --only-values -n security.selinux "$1" | cut -d: -f3; }
has_reloaded() { (( $(grep -c '^lsm: reload' stderr) > $1 )); }
reload() { local n; n=$(grep -c '^lsm: reload' stderr || true); kill -HUP "$(cat server.pid)"; await has_reloaded $n; }
await() { local end=$((SECONDS + 60)); until "$@"; do (( SECONDS < end )) || { echo "never: $*" >&2; exit 1; }; sleep 0.02; done; }
is_traced() { ! grep -qx 'TracerPid:.0' /proc/"$(<server.pid)"/task/*/status; }
trace() { strace -qq -f -o trace "$@" -p "$(<server.pid)" &>/dev/null & tracer=$!; await is_traced; }
untrace() { kill -KILL $tracer; wait $tracer 2>/dev/null || true; tracer=; }
hold() { trace -e trace=$1 -e inject=$1:delay_enter=120s; }
held() { (( $(grep -c '(' trace) >= $1 )); }
sync_another() { synced=$((${synced-0} + 1)); alice "sync mnt/$synced" & sleep 0.1; held 8; }
stall_alice() { hold fsync; await sync_another; }
trap '[[ -z ${tracer-} ]] || kill -KILL $tracer 2>/dev/null || true' EXIT
export -f fails refused denied label await
"#;

/// Scripts run in a directory that holds `src`, which is served, and the mount point `mnt`.
pub struct Site {
    dir: TempDir,
    namespace: Child,
}

impl Site {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o755)).unwrap();
        let mut namespace = Command::new("unshare")
            .args([
                "--mount",
                "--propagation",
                "private",
                "sh",
                "-c",
                "echo; exec cat",
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let entered = namespace.stdout.as_mut().unwrap().read_exact(&mut [0]);
        let site = Self { dir, namespace };
        entered.expect("these tests need root, for a mount namespace");
        // Other users may be unable to reach the build directory.
        site.sh(&format!(
            "mkdir src mnt; touch lsm; mount --bind '{}' lsm",
            env!("CARGO_BIN_EXE_lsm")
        ));
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("nsenter");
        command
            .args(["--mount", "--target", &self.namespace.id().to_string()])
            .args(["bash", "-c", &format!("{PRELUDE}cd \"$SITE\"\n{script}")])
            .env_remove("LSM")
            .envs([("SITE", self.dir.path()), ("HOME", self.dir.path())])
            .env("LC_ALL", "C")
            .stdin(Stdio::null());
        command
    }

    /// Runs a script as root, and gives its output. Every command in it must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let traced = format!("trap 'echo \"failed: $BASH_COMMAND\" >&2' ERR\n{script}");
        let output = self.shell(&traced).output().unwrap();
        let [out, error] =
            [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        let server = fs::read_to_string(self.path("stderr")).unwrap_or_default();
        assert!(
            output.status.success(),
            "{out}\n{error}\nthe server said:\n{server}"
        );
        out.into_owned()
    }

    /// Serves `src` to every user. The server's messages go to the file `stderr`.
    #[track_caller]
    pub fn mount(&self, flags: &str) -> Server {
        self.serve(&format!("./lsm mount src mnt --allow-other {flags}"))
    }

    #[track_caller]
    pub fn serve(&self, command: &str) -> Server {
        let script = format!("echo $$ >server.pid; exec {command} 2>stderr");
        let mut child = self.shell(&script).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut server = Server {
            child,
            report: String::new(),
        };
        while !server.report.contains("\nserving ") {
            let line = lines
                .next()
                .unwrap_or_else(|| panic!("no mount: {}", self.read("stderr")));
            server.report += &(line.unwrap() + "\n");
        }
        server
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.namespace.wait().unwrap();
    }
}

pub struct Server {
    child: Child,
    pub report: String,
}

impl Server {
    pub fn stop(self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.wait()
    }

    pub fn wait(mut self) -> ExitStatus {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                return status;
            }
            assert!(Instant::now() < deadline, "the server did not exit");
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// Flags for Debian's reference policy, with Bob as the web server and everyone else unconfined.
pub fn reference_policy() -> String {
    let policies = env::var_os("LSM_TEST_POLICIES").expect("LSM_TEST_POLICIES is not set");
    let dir = Path::new(&policies).join("default");
    let dir = dir.display();
    format!(
        "--selinux-policy '{dir}/policy.33' --file-contexts '{dir}/file_contexts' \
         --context unconfined_u:unconfined_r:unconfined_t:s0 \
         --context 1002=system_u:system_r:httpd_t:s0"
    )
}
