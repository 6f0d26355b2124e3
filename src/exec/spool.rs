//! Bytes that wait in a temporary file once there are many of them.

use std::io::{self, BufWriter, Read, Seek, Write};

use anyhow::Context;
use tempfile::SpooledTempFile;

use crate::base::Result;

const IN_MEMORY: usize = 1 << 20;
const BUFFER: usize = 1 << 16;

/// It keeps its first failure until it is read.
pub struct Spool(io::Result<BufWriter<SpooledTempFile>>);

impl Default for Spool {
    fn default() -> Self {
        Self(Ok(BufWriter::with_capacity(BUFFER, SpooledTempFile::new(IN_MEMORY))))
    }
}

impl Spool {
    pub fn push(&mut self, bytes: &[u8]) {
        if let Ok(file) = &mut self.0
            && let Err(error) = file.write_all(bytes)
        {
            self.0 = Err(error);
        }
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let read = || -> io::Result<Vec<u8>> {
            let mut file = self.0?.into_inner()?;
            let mut bytes = vec![0; file.stream_position()? as usize];
            file.rewind()?;
            file.read_exact(&mut bytes)?;
            Ok(bytes)
        };
        Ok(read().context("could not use a temporary file")?)
    }
}
