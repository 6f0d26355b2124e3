//! A real `git daemon` on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::Duration;

use super::Dir;

pub struct Daemon {
    child: Child,
    pub port: u16,
}

impl Daemon {
    /// Serves every repository under `dir`, for pushing too.
    pub fn serve(dir: &Dir) -> Self {
        // Run directly: ending the `git` wrapper would leave the daemon behind.
        let program = format!("{}/git-daemon", dir.git(&["--exec-path"]));
        for _ in 0..5 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let mut command = dir.command(&program);
            command.args([
                "--listen=127.0.0.1",
                "--reuseaddr",
                "--export-all",
                "--enable=receive-pack",
                "--max-connections=0",
            ]);
            command.args([format!("--port={port}"), format!("--base-path={}", dir.path.display())]);
            let mut daemon = Self { child: command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), port };
            // Another test may take the port first; the daemon then exits.
            while daemon.child.try_wait().unwrap().is_none() {
                if TcpStream::connect(("127.0.0.1", port)).is_ok() {
                    return daemon;
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        panic!("git daemon did not start");
    }

    pub fn url(&self, repository: &str) -> String {
        format!("git://127.0.0.1:{}/{repository}", self.port)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
