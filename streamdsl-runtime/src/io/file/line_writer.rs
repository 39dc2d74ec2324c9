//! The writer of every format that has a line for each row, and no header.

use super::{Encoded, Location, Options, Output};
use crate::checkpoint::{Saved, Section};
use crate::error::Error;
use crate::flow::Flow;
use crate::stage::{Opening, Piece, Recovery, Writer};

pub struct LineWriter {
    name: String,
    output: Output,
}

impl LineWriter {
    pub(in crate::io) fn new(format_name: &str, options: Options) -> Self {
        let output = Output::new(options);
        Self { name: format!("{format_name} {}", output.location()), output }
    }

    pub(crate) fn standard() -> Self {
        let output = Output::new(Options::new(Location::STANDARD));
        Self { name: "standard output".into(), output }
    }
}

impl Writer<Encoded> for LineWriter {
    fn describe(&self) -> String {
        self.name.clone()
    }

    fn open(&mut self, opening: &mut Opening) -> Flow {
        self.output.open(&[], opening)
    }

    fn recovery(&self) -> Recovery {
        self.output.recovery()
    }

    fn save(&mut self) -> Result<Option<Saved>, Error> {
        self.output.save(None, &[])
    }

    fn restore(&mut self, section: &Section) -> Flow {
        self.output.restore(section, Some(&[])).map(drop)
    }

    fn write(&mut self, batch: &mut Encoded, piece: Piece) -> Flow {
        self.output.write(batch, piece.now)
    }
}
