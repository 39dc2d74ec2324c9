//! Each process reads its own part of a file, and together they read what one process would.

use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;
use streamdsl::prelude::*;
use streamdsl::testing::TestSink;

use crate::embedded::run;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Note {
    id: u32,
    text: String,
}

/// Rows of which some are bad, some are longer than a range, and many have quoted line ends that look
/// like the ends of records.
fn notes(random: &mut Rng, header: &str, line_end: &str) -> String {
    let mut file = format!("{header}{line_end}");
    for id in 0..random.u32(8000..10_000) {
        let text = match random.u16(..2000) {
            0 => "x".repeat(random.usize(5000..20_000)),
            1..20 => "one,too many".into(),
            20..400 => format!("\"a{line_end}7,b{line_end}8,\"\"c\"\"\""),
            _ => "plain".repeat(random.usize(1..8)),
        };
        let is_flipped = header.ends_with("id");
        let written =
            if is_flipped { write!(file, "{text},{id}") } else { write!(file, "{id},{text}") };
        written.unwrap();
        file += line_end;
    }
    file.truncate(file.len() - usize::from(random.bool()) * line_end.len());
    file
}

/// The good rows, and the position and the bytes of each bad one.
type Outcome = (Vec<Note>, Vec<(String, Vec<u8>)>);

fn read_all(folder: &Path, processes: usize, batch_size: usize) -> Outcome {
    let (rows, bad_rows) = (TestSink::new(), TestSink::new());
    let pattern = folder.join("*.csv").display().to_string();
    let job = || {
        stream!({
            let (good, bad) = source(csv::<Note>(glob(&pattern)).header()).with_bad_records();
            good.sink(rows.clone());
            bad.map(|bad| (bad.position().to_string(), bad.raw().to_vec()))
                .sink(bad_rows.clone());
        })
    };
    if processes == 1 {
        job().run().unwrap();
    } else {
        for report in run(processes, |_| job().threads(2).batch_size(batch_size)) {
            assert!(report.unwrap().records_in > 1000, "every process has its share");
        }
    }
    let mut outcome = (rows.take(), bad_rows.take());
    outcome.0.sort();
    outcome.1.sort();
    outcome
}

#[test]
fn awkward_files_give_the_rows_and_the_line_numbers_of_one_process() {
    let (folder, random) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(18));
    let utf16 = |text: String| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let files = [
        notes(random, "id,text", "\n").into_bytes(),
        format!("\u{feff}{}", notes(random, "text,id", "\r\n")).into_bytes(),
        b"id,text\n".into(),
        notes(random, "id,text", "\r").into_bytes(),
        utf16(format!("\u{feff}{}", notes(random, "id,text", "\n"))),
        notes(random, "text,id", "\n").into_bytes(),
    ];
    for (number, bytes) in files.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{number}.csv")), bytes).unwrap();
    }
    let alone = read_all(folder.path(), 1, 0);
    assert!(alone.0.len() > 39_000 && alone.1.len() > 200);
    for (processes, batch_size) in [(2, 256), (3, 300), (2, 2000), (3, 32_768)] {
        assert!(
            read_all(folder.path(), processes, batch_size) == alone,
            "{processes} and {batch_size}"
        );
    }
}

#[cfg(target_os = "linux")]
mod counted {
    use std::process::Child;
    use std::time::Duration;

    use crate::crew::{Crew, exits, fails};
    use crate::rig::{HOT_ITEMS, Rig, clicks};

    /// The bytes that each process has read, as the kernel last showed them before it ended.
    fn bytes_read(children: &mut [Child]) -> Vec<usize> {
        let mut counts = vec![0; children.len()];
        while children.iter_mut().any(|child| child.try_wait().unwrap().is_none()) {
            for (child, count) in children.iter().zip(&mut counts) {
                let io =
                    std::fs::read_to_string(format!("/proc/{}/io", child.id())).unwrap_or_default();
                let read = io.lines().find_map(|line| line.strip_prefix("rchar: ")?.parse().ok());
                *count = read.unwrap_or(*count);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        counts
    }

    #[test]
    fn no_process_reads_the_whole_file() {
        let input = clicks(300_000).replace("pv", "buy");
        let rig = Rig::new(HOT_ITEMS, &input);
        let mut children = Crew::new(&rig, 3).spawn_all("--input in.csv --threads 1");
        // Each process also reads its own binary, to compare that with the others'.
        let binary = std::fs::metadata(HOT_ITEMS).unwrap().len() as usize;
        let counts = Vec::from_iter(bytes_read(&mut children).iter().map(|all| all - binary));
        children.into_iter().for_each(|child| drop(exits(child, 0)));
        let fair_part = input.len() / 5..input.len() * 3 / 5;
        assert!(
            counts.iter().all(|count| fair_part.contains(count)),
            "{counts:?} of {}",
            input.len()
        );
    }

    #[test]
    fn a_copy_whose_lines_have_moved_far_from_either_end_is_refused() {
        let same = clicks(100_000).replace("pv", "buy");
        let (start, end) = (same.len() / 3, same.len() * 2 / 3);
        let moved = format!("{}0{}{}", &same[..start], &same[start..end], &same[end + 1..]);
        let (rig, elsewhere) = (Rig::new(HOT_ITEMS, &same), Rig::new(HOT_ITEMS, &moved));
        let (crew, flags) = (Crew::new(&rig, 2), "--input in.csv");
        let first = crew.spawn(0, flags);
        let second = crew
            .command(1, flags)
            .current_dir(elsewhere.path("."))
            .spawn()
            .unwrap();
        for child in [first, second] {
            fails(child, "all must see the same files");
        }
    }
}
