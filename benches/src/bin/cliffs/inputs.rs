//! The behaviour file, rewritten for the changes that are about the input.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use streamdsl::BoxError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    Plain,
    /// One user in ten is empty, and so is one category in ten.
    EmptyFields,
    /// Every field is in quotes.
    Quoted,
    Crlf,
    /// One record in 200 is up to 2 min behind.
    Late,
}

impl Input {
    /// The path of this form of `plain`. It is written to `folder`, unless it is there already.
    pub fn prepare(self, plain: &Path, folder: &Path) -> Result<PathBuf, BoxError> {
        if self == Self::Plain {
            return Ok(plain.into());
        }
        let path = folder.join(format!("{self:?}.csv"));
        if !path.exists() {
            let mut out = BufWriter::new(File::create(&path)?);
            let mut random = fastrand::Rng::with_seed(1);
            for line in BufReader::new(File::open(plain)?).lines() {
                self.rewrite(&line?, &mut random, &mut out)?;
            }
            out.flush()?;
        }
        Ok(path)
    }

    fn rewrite(
        self,
        line: &str,
        random: &mut fastrand::Rng,
        out: &mut impl Write,
    ) -> Result<(), BoxError> {
        let [user, item, category, behavior, seconds] = Vec::from_iter(line.split(','))[..] else {
            return Err(format!("not a behaviour row: {line}").into());
        };
        match self {
            Self::Plain => writeln!(out, "{line}")?,
            Self::EmptyFields => {
                let [user, category] =
                    [user, category].map(|field| if random.u8(..10) == 0 { "" } else { field });
                writeln!(out, "{user},{item},{category},{behavior},{seconds}")?;
            }
            Self::Quoted => writeln!(out, "\"{}\"", line.replace(',', "\",\""))?,
            Self::Crlf => write!(out, "{line}\r\n")?,
            Self::Late => {
                let behind = if random.u8(..200) == 0 { random.i64(1..=120) } else { 0 };
                let seconds = seconds.parse::<i64>()? - behind;
                writeln!(out, "{user},{item},{category},{behavior},{seconds}")?;
            }
        }
        Ok(())
    }
}
