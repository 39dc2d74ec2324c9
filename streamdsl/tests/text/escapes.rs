//! Users' text stays text: in messages it is escaped, and in a file it keeps its bytes.

use streamdsl::prelude::*;

use crate::support::{Folder, USUAL, rows, says, write, written};

const RAW: &str = "a\nb\u{1b}[2J\u{9b}\u{202e}é";
const SHOWN: &str = r"a\nb\u{1b}[2J\u{9b}\u{202e}é";

#[track_caller]
fn is_escaped(message: impl ToString) {
    let message = message.to_string();
    assert!(message.contains(SHOWN) && !message.contains(char::is_control), "{message:?}");
}

#[test]
fn a_user_s_error_or_panic_is_escaped_and_its_cause_is_not() {
    let job = stream!({
        source([1]).try_map(|_| Err::<u8, _>(RAW)).for_each(drop);
    });
    let error = USUAL.run(job).unwrap_err();
    assert_eq!(error.cause().unwrap().to_string(), RAW);
    is_escaped(format!("{error:?}"));
    is_escaped(error);
    let job = stream!({
        source([1]).for_each(|_| std::panic::resume_unwind(Box::new(RAW)));
    });
    is_escaped(USUAL.run(job).unwrap_err());
}

#[test]
#[cfg(unix)]
fn a_file_s_name_is_escaped() {
    let folder = Folder::new();
    let run = |input: streamdsl::io::Csv<u8>| {
        USUAL.run(stream!({
            source(input).for_each(drop);
        }))
    };
    is_escaped(run(csv(folder.path(RAW))).unwrap_err());
    let file = folder.file(RAW, "1\nx\n");
    is_escaped(run(csv(&file)).unwrap_err());
    let report = run(csv(&file).skip_bad_records()).unwrap();
    is_escaped(&report.warnings()[0]);
    let bad = report.first_bad.unwrap();
    assert!(bad.position().input().ends_with(RAW));
    is_escaped(bad);

    let job = || {
        stream!({
            source(csv::<u8>(&file)).for_each(drop);
        })
    };
    let check = job()
        .checkpoint_dir(folder.path(&format!("{RAW}.state")))
        .check_restore();
    is_escaped(check.unwrap().to_string().trim_end());
    let plan = job().explain().unwrap().to_string();
    assert!(plan.contains(SHOWN) && !plan.contains('\u{1b}'), "{plan:?}");
}

#[test]
fn a_line_keeps_its_bytes_or_is_an_error() {
    let (folder, texts) = (Folder::new(), ["a\tb\u{1b}[0m\\n", "", "é\u{2028}"]);
    let text = written(&texts, |path| lines(path));
    assert_eq!(rows(|| lines(folder.file("in", &text))), texts);
    for torn in ["a\nb", "a\rb", "a\n"] {
        let error = write(&[(1, "a"), (2, torn)], lines(folder.path("out")), USUAL).unwrap_err();
        says(error, &["record 2", "newline"]);
    }
}

/// A row with too few fields or too many is at fault as a whole, and is quoted.
#[test]
fn an_error_in_a_csv_row_quotes_no_field_but_the_one_at_fault() {
    let folder = Folder::new();
    for row in ["1,hunter2,x", "\"1,hunter2,2", "\"1\n1,hunter2,2"] {
        let file = folder.file("in", format!("1,a,2\n{row}\n"));
        let error = crate::support::read(|| csv::<(u8, String, u8)>(&file)).1.unwrap();
        assert!(error.contains("line 2, column") && !error.contains("hunter2"), "{error}");
    }
}
