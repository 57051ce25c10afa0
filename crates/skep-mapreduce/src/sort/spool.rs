//! Pieces of bytes that a task reads again later: in memory while there is room, then on disk.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use bytes::Bytes;

pub(crate) struct Spool {
    room: usize,
    file: Option<File>,
    file_length: u64,
}

#[derive(Clone)]
pub(crate) enum Stored {
    Memory(Bytes),
    Disk { offset: u64, length: usize },
}

impl Spool {
    pub fn new(memory: usize) -> Self {
        Self { room: memory, file: None, file_length: 0 }
    }

    pub fn put(&mut self, bytes: &[u8]) -> io::Result<Stored> {
        if let Some(room) = self.room.checked_sub(bytes.len()) {
            self.room = room;
            return Ok(Stored::Memory(Bytes::copy_from_slice(bytes)));
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let offset = self.file_length;
        file.write_all_at(bytes, offset)?;
        self.file_length += bytes.len() as u64;
        Ok(Stored::Disk { offset, length: bytes.len() })
    }

    pub fn get(&self, stored: &Stored) -> io::Result<Bytes> {
        match (stored, &self.file) {
            (Stored::Memory(bytes), _) => Ok(bytes.clone()),
            (Stored::Disk { offset, length }, Some(file)) => {
                let mut bytes = vec![0; *length];
                file.read_exact_at(&mut bytes, *offset)?;
                Ok(bytes.into())
            }
            (Stored::Disk { .. }, None) => Err(io::ErrorKind::NotFound.into()),
        }
    }
}
