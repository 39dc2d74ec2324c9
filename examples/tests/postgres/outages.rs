//! A job waits through the restart of its server and the loss of a connection, and can stop meanwhile.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use streamdsl::prelude::*;
use tempfile::TempDir;

use crate::relay::relay;
use crate::sink::{EVENTS, append, events};
use crate::support::*;

#[test]
fn a_restart_or_a_crash_of_the_server_is_waited_through() {
    for has_checkpoints in [true, false] {
        let server = notes("INSERT INTO notes SELECT generate_series(1, 100)");
        let (state, job) = (TempDir::new().unwrap(), copy_notes(&server.url()));
        let job = if has_checkpoints { job.checkpoint_dir(state.path()) } else { job };
        let mut job = await_copy(&server, job.spawn().unwrap());
        for (round, mode) in ["fast", "immediate"].into_iter().enumerate() {
            server.run("UPDATE notes SET n = n + 1");
            server.stop(mode);
            if round == 0 {
                eventually(|| job.status().to_string().contains("trying again"), true);
            }
            server.start();
            server.run(&format!("DELETE FROM notes WHERE id % 10 = {round}"));
            job = await_copy(&server, job);
        }
        eventually(|| job.status().to_string().contains("trying again"), false);
        stop(job);
    }
}

#[test]
fn rows_are_appended_once_though_commits_and_their_answers_are_lost() {
    for has_checkpoints in [true, false] {
        let server = Server::with(EVENTS);
        let ((url, faults), state) = (relay(&server), TempDir::new().unwrap());
        faults.spoils_commits.store(true, SeqCst);
        let job = append(postgres(url).table("events"), 4_000, &Arc::default());
        let job = if has_checkpoints { job.checkpoint_dir(state.path()) } else { job };
        job.checkpoint_every(Span::from_millis(10)).run().unwrap();
        assert_eq!(events(&server), "4000|t");
        assert!(faults.commits.load(SeqCst) >= 3);
    }
}

#[test]
fn a_job_stops_while_its_server_is_silent_and_loses_nothing() {
    let server = notes("INSERT INTO notes VALUES (1)");
    let ((url, faults), state) = (relay(&server), TempDir::new().unwrap());
    let job = |from: &str| {
        let job = mirror::<Note>(&postgres(from), "notes", postgres(&url).table("copy"));
        job.checkpoint_dir(state.path())
    };
    catch_up(job(&url), &state);

    // The server is silent while the job runs, and then at its start.
    await_readers(&server, 0);
    let running = job(&url).spawn().unwrap();
    await_readers(&server, 1);
    faults.is_silent.store(true, SeqCst);
    stop(running);
    stop(job(&url).spawn().unwrap());

    // Only the sink's server is silent, while it has a row to write.
    faults.is_silent.store(false, SeqCst);
    let running = job(&server.url())
        .stop_timeout(Span::from_millis(300))
        .spawn()
        .unwrap();
    server.run("INSERT INTO notes VALUES (2)");
    let running = await_copy(&server, running);
    faults.is_silent.store(true, SeqCst);
    server.run("INSERT INTO notes VALUES (3)");
    eventually(|| running.status().report.records_out, 2);
    running.stop();
    assert_eq!(running.wait().unwrap_err().kind(), streamdsl::ErrorKind::Stopped);

    faults.is_silent.store(false, SeqCst);
    catch_up(job(&url), &state);
    assert_eq!(differences(&server, "notes", "copy"), "0");
}
