//! A loopback proxy that breaks connections when the server's hooks say so, and can answer a landed push with 502.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use super::faults::{Fault, Switches};

struct Shared {
    switches: Switches,
    open: Mutex<Vec<Weak<Link>>>,
}

struct Link {
    client: TcpStream,
    server: TcpStream,
    /// The reply to a push is read to its end before any of it is passed on.
    holds_reply: AtomicBool,
}

/// Forwards a new port, which it returns, to `port` until the test program ends.
pub fn forward(port: u16, switches: Switches) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (own, shared) = (listener.local_addr().unwrap().port(), Arc::new(Shared { switches, open: Mutex::default() }));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { continue };
            let _ = (client.set_nodelay(true), server.set_nodelay(true));
            let link = Arc::new(Link { client, server, holds_reply: AtomicBool::new(false) });
            shared.open.lock().unwrap().push(Arc::downgrade(&link));
            for direction in [Link::requests, Link::replies] {
                let (link, shared) = (link.clone(), shared.clone());
                thread::spawn(move || direction(&link, &shared));
            }
        }
    });
    own
}

impl Link {
    fn requests(&self, shared: &Shared) {
        each_chunk(&self.client, |chunk| {
            let line = chunk.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
            if line.ends_with(b"/git-receive-pack HTTP/1.1\r\n") && shared.switches.is_armed(Fault::BadGateway) {
                self.holds_reply.store(true, Ordering::SeqCst);
                return (&self.server).write_all(&[line, b"Connection: close\r\n", &chunk[line.len()..]].concat());
            }
            (&self.server).write_all(chunk)
        });
        let _ = self.server.shutdown(Shutdown::Write);
    }

    fn replies(&self, shared: &Shared) {
        let mut held = Vec::new();
        each_chunk(&self.server, |chunk| {
            shared.cut_if_asked();
            if self.holds_reply.load(Ordering::SeqCst) {
                held.write_all(chunk)
            } else {
                (&self.client).write_all(chunk)
            }
        });
        if String::from_utf8_lossy(&held).contains("ok refs/heads/") && shared.switches.take(Fault::BadGateway) {
            held = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".to_vec();
        }
        let _ = ((&self.client).write_all(&held), self.client.shutdown(Shutdown::Both));
    }
}

impl Shared {
    /// A hook cannot name its connection, so all go. The lock keeps its reply from slipping past meanwhile.
    fn cut_if_asked(&self) {
        let mut open = self.open.lock().unwrap();
        if self.switches.take_cut() {
            for link in open.drain(..).filter_map(|link| link.upgrade()) {
                let _ = (link.client.shutdown(Shutdown::Both), link.server.shutdown(Shutdown::Both));
            }
        }
    }
}

fn each_chunk(mut from: &TcpStream, mut pass: impl FnMut(&[u8]) -> std::io::Result<()>) {
    let mut buffer = [0; 1 << 14];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if pass(&buffer[..length]).is_err() {
            return;
        }
    }
}
