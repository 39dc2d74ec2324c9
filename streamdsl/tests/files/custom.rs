//! Sources and sinks of one's own, and channels.

use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};

use streamdsl::ErrorKind;
use streamdsl::io::{Sink, Source};
use streamdsl::prelude::*;

use crate::support::{Folder, SETTINGS, USUAL, says, text};

/// A source of 1 to 3, or a sink, that notes its calls and fails at one of them.
#[derive(Clone)]
struct Spy {
    calls: Arc<Mutex<Vec<String>>>,
    fails_at: &'static str,
    count: u8,
}

impl Spy {
    fn new(fails_at: &'static str) -> Self {
        Self { calls: Arc::default(), fails_at, count: 0 }
    }

    fn call(&self, name: impl ToString) -> Result<(), BoxError> {
        self.calls.lock().unwrap().push(name.to_string());
        if name.to_string() == self.fails_at { Err("broken".into()) } else { Ok(()) }
    }

    fn calls(&self) -> String {
        self.calls.lock().unwrap().join(" ")
    }
}

impl Source for Spy {
    type Item = u8;

    fn open(&mut self) -> Result<(), BoxError> {
        self.call("open")
    }

    fn next(&mut self) -> Result<Option<u8>, BoxError> {
        self.count += 1;
        self.call(self.count).map(|()| Some(self.count).filter(|&n| n <= 3))
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.call("close")
    }

    fn describe(&self) -> String {
        "the spy".into()
    }
}

impl Sink<u8> for Spy {
    fn open(&mut self) -> Result<(), BoxError> {
        self.call("open")
    }

    fn write(&mut self, row: u8) -> Result<(), BoxError> {
        self.call(row)
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.call("flush")
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.call("close")
    }
}

#[test]
fn a_source_can_fail_at_any_call() {
    for (fails_at, calls, output, message) in [
        ("", "open 1 2 3 4 close", "1\n2\n3\n", None),
        ("open", "open", "before", Some("cannot open the spy: broken")),
        ("3", "open 1 2 3", "1\n2\n", Some("the spy, record 3: broken")),
        ("close", "open 1 2 3 4 close", "1\n2\n3\n", Some("the spy, record 4: broken")),
    ] {
        for setting in SETTINGS {
            let (folder, spy) = (Folder::new(), Spy::new(fails_at));
            let outcome = setting.run(stream!({
                source(spy.clone()).sink(csv(folder.file("out", "before")));
            }));
            let error = outcome.err().map(|error| error.to_string());
            assert_eq!(error.as_ref().and_then(|error| error.lines().next()), message);
            // A job that fails puts the old output back, and keeps its own rows beside that.
            let is_aside = message.is_some() && output != "before";
            let rows = text(folder.path(if is_aside { "out.incomplete" } else { "out" }));
            assert_eq!((spy.calls(), rows), (calls.into(), output.into()));
            assert_eq!(text(folder.path("out")) == "before", message.is_some());
        }
    }
}

#[test]
fn a_sink_is_flushed_and_closed_and_can_fail_at_any_call() {
    for (fails_at, input, calls, is_ok) in [
        ("", "2\n", "open 1 2 flush close", true),
        ("", "", "open close", true),
        ("", "1\nx\n", "open 1 flush", false),
        ("open", "2\n", "open", false),
        ("1", "2\n", "open 1", false),
        ("flush", "2\n", "open 1 2 flush", false),
        ("close", "2\n", "open 1 2 flush close", false),
    ] {
        let (folder, spy) = (Folder::new(), Spy::new(fails_at));
        let outcome = USUAL.run(stream!({
            source(csv::<u8>(folder.file("in", input)))
                .flat_map(|n| 1..=n)
                .sink(spy.clone());
        }));
        assert_eq!((spy.calls().as_str(), outcome.is_ok()), (calls, is_ok));
        if !fails_at.is_empty() {
            says(outcome.unwrap_err(), &["`sink` at", "broken"]);
        }
    }
}

#[test]
fn try_for_each_stops_at_the_first_error() {
    for setting in SETTINGS {
        let mut seen = Vec::new();
        let job = stream!({
            source([1, 300, 400]).try_for_each(|n: u32| u8::try_from(n).map(|n| seen.push(n)));
        });
        let error = setting.run(job).unwrap_err();
        assert_eq!((error.kind(), seen), (ErrorKind::Function, vec![1]));
        says(error, &["record 2", "`try_for_each`"]);
    }
}

#[test]
fn bounded_channels_carry_rows_in_and_out() {
    for setting in SETTINGS {
        let ((input, numbers), (doubles, output)) = (sync_channel(1), sync_channel(1));
        std::thread::scope(|scope| {
            scope.spawn(move || (0..200u32).for_each(|n| input.send(n).unwrap()));
            scope.spawn(move || {
                let job = stream!({
                    source(numbers).map(|n| 2 * n).sink(doubles);
                });
                setting.run(job).unwrap();
            });
            assert_eq!(Vec::from_iter(output), Vec::from_iter((0..400).step_by(2)));
        });
    }
}
