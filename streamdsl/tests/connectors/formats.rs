//! A format that implements only the methods for one record works in a file, with all of a file's options.

use streamdsl::io::FormattedFile;
use streamdsl::prelude::*;
use streamdsl_runtime::connector::Result;
use streamdsl_runtime::formats::{Format, ReadFormat, WriteFormat};

/// `name=number`.
struct Assignments;

impl Format for Assignments {
    fn name(&self) -> &'static str {
        "assignments"
    }
}

impl ReadFormat for Assignments {
    type Item = (String, u32);
    type Scratch = ();

    fn decode_record(&self, bytes: &[u8], _scratch: &mut ()) -> Result<Self::Item, String> {
        let text = String::from_utf8_lossy(bytes);
        let (name, number) = text.split_once('=').ok_or("it has no `=`")?;
        Ok((name.into(), number.parse().map_err(|_| "it has no number")?))
    }
}

impl WriteFormat<(String, u32)> for Assignments {
    fn encode_record(&self, (name, number): &(String, u32), out: &mut Vec<u8>) -> Result<()> {
        out.extend(format!("{name}={number}").bytes());
        Ok(())
    }
}

#[test]
fn a_file_gives_it_lines_and_its_bad_records_their_positions() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    std::fs::write(&input, "\u{feff}a title\r\na=1\r\nb\r\nc=3").unwrap();
    let mut bad_records = Vec::new();
    let job = stream!({
        let (good, bad) =
            source(FormattedFile::new(&input, Assignments).skip_lines(1)).with_bad_records();
        good.sink(FormattedFile::new(&output, Assignments));
        bad.map(|bad| (bad.position().line(), bad.reason().to_owned(), bad.raw().to_vec()))
            .collect(&mut bad_records);
    });
    job.run().unwrap();
    assert_eq!(std::fs::read_to_string(output).unwrap(), "a=1\nc=3\n");
    assert_eq!(bad_records, [(3, "it has no `=`".into(), b"b".into())]);
}

#[test]
fn a_row_that_would_be_read_back_as_two_lines_is_refused() {
    let output = tempfile::NamedTempFile::new().unwrap();
    let job = stream!({
        source([("a=1\nb".to_owned(), 2)]).sink(FormattedFile::new(&output, Assignments));
    });
    let error = job.run().unwrap_err().to_string();
    assert!(error.contains("would be read as two lines"), "{error}");
}
