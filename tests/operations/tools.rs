//! An operator's means: the maintenance commands, signals and a bare socket.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::server::{Server, lookalike};

/// All that a command printed, as `Ok` if it succeeded.
pub fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.code().is_some() && !printed.contains("panicked"), "{}: {printed}", output.status);
    if output.status.success() { Ok(printed) } else { Err(printed) }
}

pub fn verify(data: &Path) -> Result<String, String> {
    outcome(lookalike().args(["verify", "--data"]).arg(data))
}

pub fn repair(data: &Path) -> Result<String, String> {
    outcome(lookalike().args(["verify", "--repair", "--data"]).arg(data))
}

pub fn backup(server: &Server, file: &Path) -> Result<String, String> {
    outcome(lookalike().args(["backup", "--url", &server.url]).arg(file))
}

pub fn restore(file: &Path, data: &Path) -> Result<String, String> {
    outcome(lookalike().arg("restore").arg(file).arg("--data").arg(data))
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in: {text}");
}

pub fn pid(server: &Server) -> Pid {
    Pid::from_child(server.child.as_ref().unwrap())
}

pub fn signal(server: &Server, signal: Signal) {
    kill_process(pid(server), signal).unwrap();
}

/// A connection on which a test writes HTTP by hand.
pub struct Wire(pub TcpStream);

impl Wire {
    pub fn open(server: &Server, start: &str) -> Self {
        let stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(300))).unwrap();
        let mut wire = Self(stream);
        wire.send(start.as_bytes());
        wire
    }

    /// Sends the head of a request whose body has `length` bytes.
    pub fn request(server: &Server, line: &str, length: usize) -> Self {
        let head =
            format!("{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n");
        Self::open(server, &head)
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
    }

    /// All that arrives until the server closes the connection.
    pub fn rest(mut self) -> String {
        let mut text = String::new();
        self.0.read_to_string(&mut text).unwrap();
        text
    }
}
