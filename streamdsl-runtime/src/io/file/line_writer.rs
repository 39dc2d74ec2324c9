//! The writer of every format that has a line for each row, and no header.

use std::path::Path;

use super::{Encoded, Location, Options, Output};
use crate::base::{Error, Flow};
use crate::checkpoint::{Facts, Saved, Section, Terms};
use crate::connector::{Ending, Opening, Piece, Recovery, Writer};

pub struct LineWriter {
    name: String,
    format_name: &'static str,
    output: Output,
}

impl LineWriter {
    pub(crate) fn new(format_name: &'static str, options: Options) -> Self {
        let output = Output::new(options);
        Self { name: format!("{format_name} {}", output.location()), format_name, output }
    }

    pub(crate) fn standard() -> Self {
        let output = Output::new(Options::new(Location::STANDARD));
        Self { name: "standard output".into(), format_name: "print", output }
    }
}

impl Writer<Encoded> for LineWriter {
    fn describe(&self) -> String {
        self.name.clone()
    }

    fn open(&mut self, opening: &mut Opening) -> Flow {
        self.output.open(&[], opening)
    }

    fn close(&mut self) -> Flow {
        self.output.close()
    }

    fn conclude(&mut self, ending: Ending) -> Result<Option<String>, Error> {
        self.output.conclude(ending)
    }

    fn check_start(&self, directory: &Path, overwrites: bool) -> Flow {
        self.output.check_start(&[], directory, overwrites)
    }

    fn facts(&self) -> Facts {
        self.output.facts(self.format_name)
    }

    fn recovery(&self) -> Recovery {
        self.output.recovery()
    }

    fn save(&mut self) -> Result<Option<Saved>, Error> {
        self.output.save(None, &[])
    }

    fn restore(&mut self, section: &Section, terms: &Terms<'_>) -> Flow {
        self.output.restore(section, Some(&[]), terms).map(drop)
    }

    fn write(&mut self, batch: &mut Encoded, piece: Piece<'_>) -> Flow {
        self.output.write(batch, piece.now)
    }
}
