//! An operator's means: the maintenance commands, signals and a bare socket.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::server::{Server, lookalike};

/// All that a command printed, as `Ok` if it succeeded.
pub fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy_owned([output.stdout, output.stderr].concat());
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

pub fn flip(path: &Path, byte: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[byte] ^= 1 << (byte % 8);
    fs::write(path, bytes).unwrap();
}

pub fn length(path: &Path) -> usize {
    path.metadata().unwrap().len() as usize
}

pub fn kill_while_starting(server: &Server, after: Duration) {
    let mut command = lookalike();
    command.args(["--listen", "127.0.0.1:0", "--model", "none"]).args(&server.storage).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    std::thread::sleep(after);
    child.kill().unwrap();
    child.wait().unwrap();
}

/// Every path below a folder, with the bytes of each file.
pub fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = walkdir::WalkDir::new(folder).into_iter().flatten().map(walkdir::DirEntry::into_path);
    paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
}

pub fn copy(from: &Path, to: &Path) {
    for (path, bytes) in snapshot(from) {
        let target = to.join(path.strip_prefix(from).unwrap());
        bytes.map_or_else(|| fs::create_dir_all(&target), |bytes| fs::write(&target, bytes)).unwrap();
    }
}

pub fn pid(server: &Server) -> Pid {
    Pid::from_child(server.child.as_ref().unwrap())
}

#[cfg(target_os = "linux")]
pub fn peak_bytes(server: &Server) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", pid(server).as_raw_pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
}

pub fn signal(server: &Server, signal: Signal) {
    kill_process(pid(server), signal).unwrap();
}

/// A connection on which a test writes HTTP by hand.
pub struct Wire(pub TcpStream);

impl Wire {
    pub fn open(server: &Server, start: &str) -> Self {
        let stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_mins(5))).unwrap();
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
