//! Running a child to its end and collecting what it prints.

use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

#[derive(Debug)]
pub struct Finished {
    /// `None` if it was ended for staying silent too long.
    pub status: Option<ExitStatus>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }
}

enum Chunk {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
}

/// Runs `command` on `input`. With `patience`, it is ended after printing nothing for that long.
pub fn capture(command: &mut Command, input: Option<Vec<u8>>, patience: Option<Duration>) -> io::Result<Finished> {
    const POLL: Duration = Duration::from_millis(20);
    // A group of its own lets us end a hung ssh too, but would keep a password prompt from the terminal.
    let own_group = patience.is_some() && !has_terminal();
    #[cfg(unix)]
    if own_group {
        std::os::unix::process::CommandExt::process_group(command, 0);
    }
    let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
    let mut child = command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    if let Some((mut pipe, input)) = child.stdin.take().zip(input) {
        thread::spawn(move || pipe.write_all(&input));
    }
    let (sender, chunks) = mpsc::channel();
    forward(child.stdout.take(), sender.clone(), Chunk::Stdout);
    forward(child.stderr.take(), sender, Chunk::Stderr);

    let mut finished = Finished { status: None, stdout: Vec::new(), stderr: Vec::new() };
    let (mut last_heard, mut polls_since_exit) = (Instant::now(), 0);
    // A daemon that the child left, such as ssh's control master, can hold the pipes open for good.
    while polls_since_exit < 50 {
        match chunks.recv_timeout(POLL) {
            Ok(Chunk::Stdout(bytes)) => finished.stdout.extend(bytes),
            Ok(Chunk::Stderr(bytes)) => finished.stderr.extend(bytes),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                if child.try_wait()?.is_some() {
                    polls_since_exit += 1;
                } else if patience.is_some_and(|patience| last_heard.elapsed() > patience) {
                    kill(&mut child, own_group);
                    return child.wait().map(|_| finished);
                }
                continue;
            }
        }
        last_heard = Instant::now();
    }
    finished.status = Some(child.wait()?);
    Ok(finished)
}

fn forward(pipe: Option<impl Read + Send + 'static>, sender: Sender<Chunk>, wrap: fn(Vec<u8>) -> Chunk) {
    let Some(mut pipe) = pipe else { return };
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 15];
        loop {
            match pipe.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(length @ 1..) if sender.send(wrap(buffer[..length].to_vec())).is_ok() => {}
                _ => return,
            }
        }
    });
}

fn has_terminal() -> bool {
    cfg!(not(unix)) || std::fs::File::open("/dev/tty").is_ok()
}

fn kill(child: &mut Child, whole_group: bool) {
    #[cfg(unix)]
    if whole_group {
        let _ =
            rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL);
    }
    let _ = (whole_group, child.kill());
}
