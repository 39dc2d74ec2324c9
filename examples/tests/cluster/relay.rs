//! Stands between the two processes of a test, on loopback, and records or alters their frames.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// What the caller and the listener send before their first frame.
const GREETINGS: [usize; 2] = [16 + 48, 16 + 4 + 48];

/// One of the four streams of bytes: each way on each of two connections.
pub type Lane = usize;

/// Gives what to pass on for a frame, from its lane, its number and its bytes.
pub type Edit = Box<dyn Fn(Lane, usize, Vec<u8>) -> Vec<u8> + Send + Sync>;

pub struct Relay(Vec<JoinHandle<Vec<u8>>>);

impl Relay {
    /// Takes the calls of process 1 at the address of process 0, then makes way for that process,
    /// which `start` must start, and passes the calls on.
    pub fn start(address: &str, mut start: impl FnMut(usize), edit: Edit) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        start(1);
        let calls = [(); 2].map(|()| listener.accept().unwrap().0);
        drop(listener);
        // Another test's child holds a copy of the listener between its fork and its exec. It would
        // take the relay's calls and drop them, and process 1 would call again past the relay.
        while TcpStream::connect(address).is_ok() {
            thread::sleep(Duration::from_millis(2));
        }
        start(0);

        let (edit, mut lanes) = (std::sync::Arc::new(edit), Vec::new());
        for caller in calls {
            let listener = connect(address);
            for (from, to) in [(&caller, &listener), (&listener, &caller)] {
                let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                let (lane, edit) = (lanes.len(), edit.clone());
                lanes.push(thread::spawn(move || {
                    let mut seen = Vec::new();
                    let _ = pass(&from, &to, lane, &edit, &mut seen);
                    let _ = to.shutdown(Shutdown::Write);
                    seen
                }));
            }
        }
        Self(lanes)
    }

    /// The bytes that came on each lane, once all have ended.
    pub fn recording(self) -> Vec<Vec<u8>> {
        self.0.into_iter().map(|lane| lane.join().unwrap()).collect()
    }
}

pub fn connect(address: &str) -> TcpStream {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match TcpStream::connect(address) {
            Ok(stream) => return stream,
            Err(why) => assert!(Instant::now() < deadline, "{why}"),
        }
        thread::sleep(Duration::from_millis(2));
    }
}

fn pass(
    mut from: &TcpStream,
    mut to: &TcpStream,
    lane: Lane,
    edit: &Edit,
    seen: &mut Vec<u8>,
) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut take = |count: usize| {
        let mut bytes = vec![0; count];
        from.read_exact(&mut bytes)?;
        seen.extend(&bytes);
        io::Result::Ok(bytes)
    };
    to.write_all(&take(16)?)?;
    to.write_all(&take(GREETINGS[lane % 2] - 16)?)?;
    for number in 0.. {
        let mut frame = take(2)?;
        frame.extend(take(u16::from_be_bytes([frame[0], frame[1]]).into())?);
        to.write_all(&edit(lane, number, frame))?;
    }
    Ok(())
}
