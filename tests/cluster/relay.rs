//! A loopback relay between a server and a service, which a test can break.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Open,
    /// Closes every connection that is used.
    Cut,
    /// Swallows everything.
    Silent,
    /// Passes on the next COMMIT and loses its answer.
    LoseCommit,
    /// Keeps back what comes, until the mode changes.
    Holding,
    /// The same, once something has come.
    Held,
}

pub struct Relay {
    /// The service's URL, through the relay.
    pub url: String,
    mode: Arc<Mutex<Mode>>,
}

impl Relay {
    pub fn to(url: &str) -> Self {
        let target = url[url.find("127.0.0.1:").unwrap()..].split('/').next().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = url.replace(&target, &listener.local_addr().unwrap().to_string());
        let relay = Self { url, mode: Arc::new(Mutex::new(Mode::Open)) };
        let mode = relay.mode.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(service) = TcpStream::connect(&target) else { continue };
                for (from, to) in [(&client, &service), (&service, &client)] {
                    let (from, to, mode) = (from.try_clone().unwrap(), to.try_clone().unwrap(), mode.clone());
                    std::thread::spawn(move || pass(from, to, &mode));
                }
            }
        });
        relay
    }

    pub fn is_holding(&self) -> bool {
        *self.mode.lock() == Mode::Held
    }

    pub fn set(&self, mode: Mode) {
        *self.mode.lock() = mode;
    }
}

fn pass(mut from: TcpStream, mut to: TcpStream, mode: &Mutex<Mode>) {
    let mut buffer = [0; 16_384];
    let _ = to.set_nodelay(true);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        while let mut held = mode.lock()
            && matches!(*held, Mode::Holding | Mode::Held)
        {
            *held = Mode::Held;
            drop(held);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        let (bytes, now) = (&buffer[..length], *mode.lock());
        // PostgreSQL's "command complete" message.
        if now == Mode::LoseCommit && bytes.starts_with(b"C\0\0\0\x0bCOMMIT") {
            *mode.lock() = Mode::Open;
            break;
        }
        if now == Mode::Cut || (now != Mode::Silent && to.write_all(bytes).is_err()) {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
