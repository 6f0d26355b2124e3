//! Text for a terminal. Everything passes through [`text::printable`], so users' text cannot steer it.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};

use crate::base::text;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const NAME: Style = AnsiColor::Cyan.on_default();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Collects output until [`Out::flush`].
pub struct Out {
    stream: Stream,
    pub color: bool,
    buffer: Vec<u8>,
    scratch: String,
    /// The first failure to write, other than a reader that has gone.
    pub failure: Option<io::Error>,
}

impl Out {
    pub fn new(stream: Stream) -> Self {
        Self { stream, color: false, buffer: Vec::new(), scratch: String::new(), failure: None }
    }

    pub fn is_terminal(&self) -> bool {
        if self.stream == Stream::Stdout { io::stdout().is_terminal() } else { io::stderr().is_terminal() }
    }

    pub fn put(&mut self, value: impl Display) -> &mut Self {
        self.scratch.clear();
        let _ = write!(self.scratch, "{value}");
        self.buffer.extend(text::printable(&self.scratch).as_bytes());
        self
    }

    pub fn styled(&mut self, style: Style, value: impl Display) -> &mut Self {
        self.in_style(style, |out| out.put(value))
    }

    /// Whatever `write` puts, in one style.
    pub fn in_style(&mut self, style: Style, write: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        if !self.color {
            return write(self);
        }
        let _ = style.write_to(&mut self.buffer);
        let _ = style.write_reset_to(&mut write(self).buffer);
        self
    }

    /// `text` and spaces up to `width` bytes. Over thousands of rows it is several times quicker than a format string.
    pub fn cell(&mut self, text: &str, width: usize) -> &mut Self {
        self.buffer.extend(text::printable(text).as_bytes());
        self.buffer.extend(std::iter::repeat_n(b' ', width.saturating_sub(text.len())));
        self
    }

    /// Ends the line.
    pub fn end(&mut self) -> &mut Self {
        self.buffer.push(b'\n');
        self
    }

    pub fn line(&mut self, value: impl Display) -> &mut Self {
        self.put(value).end()
    }

    /// A title over a list, after a blank line unless it comes first.
    pub fn heading(&mut self, title: impl Display) -> &mut Self {
        if !self.buffer.is_empty() {
            self.end();
        }
        self.styled(BOLD, title).end()
    }

    /// Text that keeps its line breaks, each line after `indent`.
    pub fn lines(&mut self, indent: &str, text: &str) -> &mut Self {
        for line in text.lines() {
            self.put(if line.is_empty() { "" } else { indent }).line(line);
        }
        self
    }

    /// Bytes that the caller has already made safe: a document, or escape codes of our own.
    pub fn raw(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.buffer.extend(bytes.as_ref());
        self
    }

    /// One JSON value on one line.
    pub fn json(&mut self, value: &impl serde::Serialize) -> &mut Self {
        let start = self.buffer.len();
        serde_json::to_writer(&mut self.buffer, value)
            .expect("our types have string keys and cannot fail to serialize");
        // JSON escapes only the first 32 control characters. These bytes start the others.
        if memchr::memchr3(0x7f, 0xc2, 0xe2, &self.buffer[start..]).is_some() {
            for c in String::from_utf8_lossy(&self.buffer.split_off(start)).chars() {
                let _ = if text::is_unprintable(c) {
                    write!(self.buffer, "\\u{:04x}", c as u32)
                } else {
                    self.buffer.write_all(c.encode_utf8(&mut [0; 4]).as_bytes())
                };
            }
        }
        self.end()
    }

    /// False if the output could not be delivered, as when `head` has read enough.
    pub fn flush(&mut self) -> bool {
        let written = match self.stream {
            Stream::Stdout => io::stdout().write_all(&self.buffer).and_then(|()| io::stdout().flush()),
            Stream::Stderr => io::stderr().write_all(&self.buffer),
        };
        self.buffer.clear();
        written
            .map_err(|error| {
                self.failure = self.failure.take().or((error.kind() != io::ErrorKind::BrokenPipe).then_some(error))
            })
            .is_ok()
    }
}
