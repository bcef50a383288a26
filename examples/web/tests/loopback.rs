//! The server as its operator and its clients meet it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

const PROGRAM: &str = env!("CARGO_BIN_EXE_web");

struct Server {
    process: Child,
    report: String,
    address: String,
}

impl Server {
    fn start(list: &str) -> Self {
        let mut command = Command::new(PROGRAM);
        command
            .arg(list)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap());
        let (report, address) = Default::default();
        let mut server = Self {
            process,
            report,
            address,
        };
        while server.address.is_empty() {
            let line = read_line(&mut output);
            match line.strip_prefix("serving http://") {
                Some(address) => server.address = address.into(),
                None => server.report += &(line + "\n"),
            }
        }
        server
    }

    fn connect(&self) -> Client {
        Client(BufReader::new(TcpStream::connect(&self.address).unwrap()))
    }

    /// Stops the server, and gives what it has logged.
    fn log(mut self) -> String {
        let stderr = self.process.stderr.take().unwrap();
        drop(self);
        std::io::read_to_string(stderr).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn read_line(input: &mut impl BufRead) -> String {
    input.lines().next().expect("the server has gone").unwrap()
}

/// One connection, kept alive.
struct Client(BufReader<TcpStream>);

impl Client {
    /// The status and the body of the response.
    fn send(&mut self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let length = body.len();
        let text = format!("{request} HTTP/1.1\r\n{headers}content-length: {length}\r\n\r\n{body}");
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
        let status = read_line(&mut self.0)["HTTP/1.1 ".len()..][..3]
            .parse()
            .unwrap();
        let mut body = Vec::new();
        loop {
            let header = read_line(&mut self.0);
            if let Some(length) = header.strip_prefix("content-length: ") {
                body.resize(length.parse().unwrap(), 0);
            } else if header.is_empty() {
                self.0.read_exact(&mut body).unwrap();
                return (status, String::from_utf8(body).unwrap());
            }
        }
    }

    fn get(&mut self, key: &str) -> (u16, String) {
        self.send(&format!("GET /{key}"), "", "")
    }

    fn put(&mut self, key: &str, value: &str) -> u16 {
        self.send(&format!("PUT /{key}"), "", value).0
    }
}

#[test]
fn each_set_enforces_its_modules() {
    let server = Server::start("cors,quota,reserved");
    assert!(
        server
            .report
            .contains("\nhook Http::request: cors,quota\nhook Kv::set: quota,reserved\n")
    );
    let mut client = server.connect();
    assert_eq!(client.put("colour", "red"), 200);
    assert_eq!(client.put("system-colour", "red"), 403);
    assert_eq!(client.get("system-colour").0, 404);

    let mut from = |origin| {
        let headers = format!("origin: {origin}\r\nauthorization: Bearer hunter2\r\n");
        client.send("GET /colour?token=hunter2", &headers, "")
    };
    assert_eq!(from("https://example.org"), (200, "red".into()));
    assert_eq!(from("https://example.com"), (403, String::new()));

    let log = server.log();
    let [store, gate] = log.lines().collect::<Vec<_>>()[..] else {
        panic!("{log}");
    };
    assert_eq!(
        store,
        r#"reserved denied set(key="system-colour", bytes=3): Forbidden"#
    );
    assert!(
        gate.starts_with("cors denied request(") && gate.contains("/colour"),
        "{gate}"
    );
    assert!(!gate.contains("hunter2"), "{gate}");
}

#[test]
fn a_connection_has_one_state_for_both_sets() {
    let server = Server::start("quota");
    let (mut first, mut second) = (server.connect(), server.connect());
    // The store takes 98 of the 100 units, and two requests take the rest.
    let value = "x".repeat(98);
    assert_eq!(first.put("big", &value), 200);
    assert_eq!(first.get("big"), (200, value.clone()));
    assert_eq!(first.get("big").0, 429);

    // Two requests leave too little for the store.
    assert_eq!(second.get("big"), (200, value));
    assert_eq!(second.put("bigger", &"x".repeat(99)), 429);
    assert_eq!(second.get("bigger").0, 404);
    assert_eq!(second.put("system-colour", "not listed"), 200);
}

#[test]
fn a_misspelt_name_stops_the_server() {
    let output = Command::new(PROGRAM).arg("cors,qouta").output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && output.stdout.is_empty());
    assert!(error.contains("(did you mean `quota`?); this program has: cors, quota, reserved"));
}

#[test]
fn the_glue_is_as_short_as_the_manual_says() {
    let lines = include_str!("../src/glue.rs").lines().map(str::trim);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with("//"));
    assert!(code.count() < 60);
}
