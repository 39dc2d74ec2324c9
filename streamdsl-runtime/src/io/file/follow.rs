//! Reads a file that grows.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::bytes::Watch;
use super::open_file::OpenFile;

const PAUSE: Duration = Duration::from_millis(20);

pub(super) struct Follow {
    pub(super) file: Arc<OpenFile>,
    pub(super) watch: Arc<Watch>,
}

impl Read for Follow {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut is_replaced = false;
        while !self.watch.is_abandoned.load(Relaxed) {
            match self.file.read(buffer)? {
                0 if is_replaced => {
                    return Err(io::Error::other("the file was replaced while it was followed"));
                }
                0 => {}
                read => return Ok(read),
            }
            if !self.watch.has_met_end.swap(true, SeqCst) {
                self.watch.wake.get().inspect(|wake| wake());
            }
            is_replaced = self.file.is_replaced()?;
            std::thread::sleep(PAUSE);
        }
        Err(io::Error::other("the job has ended"))
    }
}
