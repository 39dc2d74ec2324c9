//! A sink's writer goes on while its committer is at work, until it is full.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use streamdsl::prelude::*;
use streamdsl_runtime::connector::{
    Committer, IntoSink, Prepared, Recovery, Result, Rows, Saved, Site, WriteContext, Writer,
};

/// What the test sees of its sink.
struct Seen {
    written: AtomicUsize,
    committed: Mutex<Vec<u32>>,
    /// Each commit of some rows says that it has begun, and then waits until the test has dropped the
    /// sender of `release`.
    begun: Sender<()>,
    release: Mutex<Receiver<()>>,
}

struct Staging {
    seen: Arc<Seen>,
    staged: Vec<u32>,
    capacity: usize,
}

impl IntoSink<u32> for Staging {
    type Encoder = Rows;
    type Writer = Self;

    fn into_sink_parts(self, _site: Site) -> (Rows, Self) {
        (Rows, self)
    }
}

impl Writer<Vec<(u32, u32)>> for Staging {
    type Pending = Vec<u32>;

    fn describe(&self) -> String {
        "a staging sink".into()
    }

    fn recovery(&self) -> Recovery {
        Recovery::Commits("staged numbers")
    }

    fn committer<'w>(&self) -> Option<Box<dyn Committer<Vec<u32>> + 'w>> {
        Some(Box::new(HeldCommits(self.seen.clone())))
    }

    fn write(&mut self, batch: &mut Vec<(u32, u32)>, _context: WriteContext<'_>) -> Result<()> {
        self.seen.written.fetch_add(batch.len(), SeqCst);
        self.staged.extend(batch.drain(..).map(|(_, number)| number));
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.staged.len() >= self.capacity
    }

    fn prepare(&mut self) -> Result<Prepared<Vec<u32>>> {
        let staged = std::mem::take(&mut self.staged);
        Ok(Prepared {
            state: Some(Saved::of(&staged)?),
            pending: Some(staged).filter(|rows| !rows.is_empty()),
        })
    }
}

struct HeldCommits(Arc<Seen>);

impl Committer<Vec<u32>> for HeldCommits {
    fn commit(&mut self, rows: Vec<u32>) -> Result<()> {
        let _ = self.0.begun.send(());
        let _ = self.0.release.lock().unwrap().recv();
        self.0.committed.lock().unwrap().extend(rows);
        Ok(())
    }
}

const ROWS: u32 = 5000;

/// Runs `during` while the commit of the first row hangs and all other rows are there to be read, and
/// then checks that each row is committed once, in order.
fn with_hanging_commit(capacity: usize, during: impl FnOnce(&Seen)) {
    let ((begun, has_begun), (release, released), (more, wait_for_more)) =
        (channel(), channel(), channel::<()>());
    let seen = Arc::new(Seen {
        written: 0.into(),
        committed: Mutex::default(),
        begun,
        release: released.into(),
    });
    let numbers = (0..ROWS).inspect(move |&number| _ = (number == 1).then(|| wait_for_more.recv()));
    let job = stream!({
        source(replayable(numbers)).sink(Staging {
            seen: seen.clone(),
            staged: Vec::new(),
            capacity,
        });
    });
    let state = tempfile::tempdir().unwrap();
    let job = job.threads(1).pin(false).batch_size(10).checkpoint_dir(state.path());
    let running = job.checkpoint_every(Span::from_millis(10)).spawn().unwrap();
    has_begun.recv().unwrap();
    drop(more);
    during(&seen);
    assert!(seen.committed.lock().unwrap().is_empty());
    drop(release);
    running.wait().unwrap();
    assert_eq!(*seen.committed.lock().unwrap(), Vec::from_iter(0..ROWS));
}

fn wait_for_rows(seen: &Seen, rows: usize) {
    let start = Instant::now();
    while seen.written.load(SeqCst) < rows {
        assert!(start.elapsed() < Duration::from_secs(60), "the writer has stopped");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn the_only_worker_writes_on_during_a_commit() {
    with_hanging_commit(usize::MAX, |seen| wait_for_rows(seen, ROWS as usize));
}

#[test]
fn a_full_writer_gets_no_more_rows_until_the_commit_is_over() {
    with_hanging_commit(100, |seen| {
        wait_for_rows(seen, 101);
        std::thread::sleep(Duration::from_millis(200));
        assert!(seen.written.load(SeqCst) <= 111);
    });
}
