//! Git's smart HTTP on loopback: a real `git http-backend` behind the least server that git will talk to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use crate::support::Dir;

pub const PASSWORD: &str = "s3cret-token";
/// `robot:` and [`PASSWORD`], in Base64.
const AUTHORIZATION: &str = "Basic cm9ib3Q6czNjcmV0LXRva2Vu";

/// Serves the repositories in `dir` until the tests end, and returns its URL with the credentials.
pub fn serve(dir: Dir) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://robot:{PASSWORD}@{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(|stream| answer(&dir, &stream.unwrap())));
    url
}

fn answer(dir: &Dir, mut stream: &TcpStream) {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or("");
    let mut body = vec![0; header("Content-Length").parse().unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    if header("Authorization") != AUTHORIZATION {
        let refusal = "HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"\r\n\r\n";
        return stream.write_all(refusal.as_bytes()).unwrap();
    }
    let request: Vec<&str> = head[0].split([' ', '?']).collect();
    let variables = [
        ("GIT_PROJECT_ROOT", dir.path.to_str().unwrap()),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "robot"),
        ("REQUEST_METHOD", request[0]),
        ("PATH_INFO", request[1]),
        ("QUERY_STRING", request[2]),
        ("CONTENT_TYPE", header("Content-Type")),
        ("HTTP_CONTENT_ENCODING", header("Content-Encoding")),
        ("GIT_PROTOCOL", header("Git-Protocol")),
    ];
    let mut backend = dir.command("git").arg("http-backend").envs(variables).stdin(Stdio::piped()).spawn().unwrap();
    backend.stdin.take().unwrap().write_all(&body).unwrap();
    let reply = backend.wait_with_output().unwrap().stdout;
    let reply = reply.strip_prefix(b"Status: ").map_or_else(|| [b"200 OK\r\n", &reply[..]].concat(), <[u8]>::to_vec);
    stream.write_all(&[b"HTTP/1.0 ", &reply[..]].concat()).unwrap();
}
