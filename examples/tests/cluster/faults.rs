//! Peers that are missing, dead, frozen or not peers at all.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use crate::crew::{Crew, SECRET, exits, fails, rows, signal};
use crate::rig::{HOT_ITEMS, Rig, TOP2, clicks, kill, watch};

/// Three processes that have written rows, and wait for more of the first one's standard input.
fn running(rig: &Rig, crew: &Crew<'_>, flags: &str) -> [Child; 3] {
    let flags = &format!("--input - --threads 1 {flags}");
    let mut children = [0, 1, 2]
        .map(|process| crew.command(process, flags).stdin(Stdio::piped()).spawn().unwrap());
    children[0]
        .stdin
        .as_mut()
        .unwrap()
        .write_all(clicks(3000).as_bytes())
        .unwrap();
    watch(&mut children[0], || rig.path("out-2").metadata().is_ok_and(|out| out.len() > 100));
    children
}

#[test]
fn a_killed_process_is_named_by_all_the_others() {
    for victim in [0, 2] {
        let rig = Rig::new(HOT_ITEMS, "");
        let crew = Crew::new(&rig, 3);
        let mut children = Vec::from(running(&rig, &crew, ""));
        assert!(kill(children.remove(victim)));
        let name = format!("process {victim} ({}) has gone", crew.hosts[victim]);
        children.into_iter().for_each(|child| fails(child, &name));
    }
}

#[test]
fn a_frozen_process_is_named_by_all_the_others_and_fails_when_it_thaws() {
    for victim in [0, 1] {
        let rig = Rig::new(HOT_ITEMS, "");
        let crew = Crew::new(&rig, 3);
        let mut children = Vec::from(running(&rig, &crew, "--peer-timeout 4s"));
        let frozen = children.remove(victim);
        signal(&frozen, "STOP");
        let name = format!("process {victim} ({}) has been silent for 4s", crew.hosts[victim]);
        children.into_iter().for_each(|child| fails(child, &name));
        signal(&frozen, "CONT");
        exits(frozen, 1);
    }
}

#[test]
fn a_signal_to_one_process_stops_them_all() {
    let rig = Rig::new(HOT_ITEMS, "");
    let crew = Crew::new(&rig, 3);
    let [first, second, third] = running(&rig, &crew, "");
    signal(&second, "TERM");
    assert!(exits(second, 143).contains("stopped after"));
    let why = format!("process 1 ({}) was told to stop", crew.hosts[1]);
    [first, third].into_iter().for_each(|child| fails(child, &why));
}

#[test]
fn a_missing_process_is_named_and_no_output_is_touched() {
    let rig = Rig::new(HOT_ITEMS, "");
    let crew = Crew::new(&rig, 3);
    let [first, third] = [0, 2].map(|process| crew.spawn(process, "--peer-timeout 2s"));
    fails(first, &format!("process 1 ({}) has not connected", crew.hosts[1]));
    fails(third, &format!("process 1 ({}) cannot be reached", crew.hosts[1]));
    assert!(!rig.path("out-0").exists());
}

#[test]
fn there_is_no_start_without_the_secret() {
    let rig = Rig::new(HOT_ITEMS, "");
    let crew = Crew::new(&rig, 2);
    fails(crew.command(0, "").env_remove(SECRET).spawn().unwrap(), SECRET);
    fails(crew.command(0, "").env(SECRET, "").spawn().unwrap(), SECRET);
    fails(crew.command(0, "").env(SECRET, "x".repeat(15)).spawn().unwrap(), "at least 16 bytes");

    let first = crew.spawn(0, "--peer-timeout 5s");
    fails(
        crew.command(1, "")
            .env(SECRET, "a guess of some length")
            .spawn()
            .unwrap(),
        "has another STREAMDSL",
    );
    let stderr = exits(first, 1);
    assert!(stderr.contains("process 1") && stderr.contains(SECRET), "{stderr}");
    assert!(!stderr.contains("a guess of some length") && !stderr.contains("the secret of a test"));
}

#[test]
fn another_job_is_refused_by_both() {
    let (rig, top2) = (Rig::new(HOT_ITEMS, ""), Rig::new(TOP2, ""));
    for (other, flags, why) in [
        (&top2, "--threads 1", "its binary differs"),
        (&rig, "--threads 1 --max-delay 1s", "compare `--explain`"),
        (&rig, "--threads 2", "the same `--threads`"),
        (&rig, "--threads 1 --checkpoint-dir state", "having checkpoints"),
    ] {
        let (crew, mut strangers) = (Crew::new(&rig, 2), Crew::new(other, 2));
        strangers.hosts.clone_from(&crew.hosts);
        let children = [crew.spawn(0, "--threads 1"), strangers.spawn(1, flags)];
        children.into_iter().for_each(|child| fails(child, why));
    }
}

#[test]
fn strangers_at_the_port_harm_nothing() {
    let rig = Rig::new(HOT_ITEMS, "");
    let (alone, crew) = ([rig.run("", 0).0], Crew::new(&rig, 2));
    let mut first = crew.spawn(0, "--peer-timeout 100s");
    let call = || TcpStream::connect(&crew.hosts[0]);
    watch(&mut first, || call().is_ok());

    let mut random = fastrand::Rng::with_seed(1);
    let noise = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(100_000));
    let lookalike = [&b"streamdsl peer 2"[..], &noise[..226]].concat();
    for junk in [&b"GET / HTTP/1.1\r\nHost: x\r\n\r\n"[..], &noise, &[0; 48], &lookalike] {
        let (mut stream, mut answer) = (call().unwrap(), Vec::new());
        let _ = stream.write_all(junk).and_then(|()| stream.read_to_end(&mut answer));
        assert!(answer.len() <= 20, "it gets a name and a refusal, and no more");
    }
    let _silent = [(); 20].map(|()| call().unwrap());
    fails(
        crew.command(1, "")
            .env(SECRET, "a guess of some length")
            .spawn()
            .unwrap(),
        SECRET,
    );

    exits(crew.spawn(1, ""), 0);
    exits(first, 0);
    assert!(rows(&crew.parts()) == rows(&alone));
}

#[test]
fn wrong_flags_are_explained() {
    let rig = Rig::new(HOT_ITEMS, "");
    for (flags, words) in [
        ("--hosts a:1,b:2", "--process"),
        ("--process 0", "--hosts"),
        ("--hosts a:1,b:2 --process 2", "no process 2 among 2 hosts"),
        ("--hosts a:1,b --process 0", "\"b\" is not HOST:PORT"),
        ("--hosts a:1,a:1 --process 0", "given twice"),
        ("--hosts a:1,b:2 --process 0 --threads 200", "but is 400"),
    ] {
        let (_, stderr) = rig.run(&format!("{flags} --explain"), 2);
        assert!(stderr.contains(words), "{flags}: {stderr}");
    }
}
