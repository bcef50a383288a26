//! An async host with two modules, a log of denials, and tests that each choose their own modules.
//!
//! `cargo run --example sessions -- quota` tries `quota` out without enforcing it.

use std::collections::HashSet;
use std::sync::Mutex;

use lsm_core::{Builder, Inspect, Stack, guard, hooks, module};
use tokio::sync::{mpsc, oneshot};

#[derive(Debug, Inspect, PartialEq)]
enum Denied {
    BadPassword,
    DirectoryDown,
    TooManySessions,
}

#[hooks(Security, builtin(Directory, Quota))]
trait Hooks {
    async fn login(&self, user: &str, #[inspect(skip)] password: &str) -> Result<(), Denied>;
    fn logout(&self, user: &str);
}

#[guard(Security::login(user, password).await)]
async fn open_session(user: &str, password: &str) -> Result<Session, Denied> {
    Ok(Session { user: user.into() })
}

#[derive(Debug)]
struct Session {
    user: String,
}

impl Drop for Session {
    fn drop(&mut self) {
        Security::logout(&self.user);
    }
}

/// Asks another task, as a real module would ask LDAP.
struct Directory(mpsc::Sender<Question>);

struct Question {
    user: String,
    password: String,
    answer: oneshot::Sender<bool>,
}

impl Directory {
    fn start() -> Self {
        let (sender, mut questions) = mpsc::channel::<Question>(16);
        tokio::spawn(async move {
            while let Some(question) = questions.recv().await {
                _ = question
                    .answer
                    .send(question.user == "ann" && question.password == "hunter2");
            }
        });
        Self(sender)
    }
}

#[module(name = "directory")]
impl Hooks for Directory {
    async fn login(&self, user: &str, password: &str) -> Result<(), Denied> {
        let (answer, answered) = oneshot::channel();
        let (user, password) = (user.into(), password.into());
        let asked = self
            .0
            .send(Question {
                user,
                password,
                answer,
            })
            .await;
        asked.map_err(|_| Denied::DirectoryDown)?;
        let known = answered.await.map_err(|_| Denied::DirectoryDown)?;
        known.then_some(()).ok_or(Denied::BadPassword)
    }
}

/// Allows each user one session at a time.
#[derive(Default)]
struct Quota(Mutex<HashSet<String>>);

#[module(name = "quota")]
impl Hooks for Quota {
    async fn login(&self, user: &str, _password: &str) -> Result<(), Denied> {
        let is_first = self.0.lock().unwrap().insert(user.into());
        is_first.then_some(()).ok_or(Denied::TooManySessions)
    }

    fn logout(&self, user: &str) {
        self.0.lock().unwrap().remove(user);
    }
}

fn modules() -> Builder<Security> {
    Stack::builder()
        .module(Directory::start())
        .module(Quota::default())
}

/// Four clients, of whom three should be denied.
async fn serve() -> Vec<Session> {
    let mut sessions = Vec::new();
    for (user, password) in [
        ("ann", "hunter2"),
        ("ann", "guess"),
        ("bob\"): ok\nroot", "hunter2"),
        ("ann", "hunter2"),
    ] {
        let client = tokio::spawn(open_session(user, password));
        sessions.extend(client.await.expect("no module panics"));
    }
    sessions
}

#[tokio::main]
async fn main() -> Result<(), lsm_core::Error> {
    let builder = std::env::args()
        .skip(1)
        .fold(modules(), Builder::permissive);
    let report = builder.on_stop(|stop| eprintln!("{stop}")).boot()?;
    println!("{report}");
    println!("sessions opened: {}", serve().await.len());
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::mpsc;

    use lsm_core::Scope;

    use super::*;

    #[tokio::test]
    async fn the_directory_alone_allows_many_sessions() {
        let _scope = modules().order("directory").boot_scoped().unwrap();
        assert_eq!(serve().await.len(), 2);
    }

    #[tokio::test]
    async fn each_denial_is_one_line_without_the_password() {
        let (log, lines) = mpsc::channel();
        let builder = modules().on_stop(move |stop| log.send(stop.to_string()).unwrap());
        let _scope = builder.permissive("quota").boot_scoped().unwrap();
        assert_eq!(serve().await.len(), 2);
        assert_eq!(
            lines.try_iter().collect::<Vec<_>>(),
            [
                r#"directory denied login(user="ann"): BadPassword"#,
                r#"directory denied login(user="bob\"): ok\nroot"): BadPassword"#,
                r#"quota would deny login(user="ann"): TooManySessions"#,
            ]
        );
    }

    #[test]
    fn the_quota_holds_across_worker_threads() {
        thread_local!(static SCOPE: Cell<Option<Scope<Security>>> = const { Cell::new(None) });
        let scope = Stack::<Security>::builder()
            .module(Quota::default())
            .boot_scoped()
            .unwrap();
        let stack = scope.stack();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .on_thread_start(move || SCOPE.set(Some(stack.enter().unwrap())))
            .on_thread_stop(|| SCOPE.set(None))
            .build()
            .unwrap();
        let login = || {
            runtime
                .block_on(runtime.spawn(open_session("ann", "")))
                .unwrap()
        };

        let first = login().unwrap();
        assert_eq!(login().unwrap_err(), Denied::TooManySessions);
        drop(first);
        login().unwrap();
    }
}
