//! The writer of every format that has a line for each row, and no header.

use std::path::Path;

use super::{EncodedRows, FileOptions, FileOutput, Location};
use crate::base::Result;
use crate::checkpoint::{Facts, RestoreContext, Saved, Section};
use crate::connector::{Ending, OpenContext, Recovery, WriteContext, Writer};

pub struct LineWriter {
    name: String,
    format_name: &'static str,
    output: FileOutput,
}

impl LineWriter {
    pub(crate) fn new(format_name: &'static str, options: FileOptions) -> Self {
        let output = FileOutput::new(options);
        Self { name: format!("{format_name} {}", output.location()), format_name, output }
    }

    pub(crate) fn standard() -> Self {
        let output = FileOutput::new(FileOptions::new(Location::STANDARD));
        Self { name: "standard output".into(), format_name: "print", output }
    }
}

impl Writer<EncodedRows> for LineWriter {
    fn describe(&self) -> String {
        self.name.clone()
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        self.output.open(&[], context)
    }

    fn close(&mut self) -> Result<()> {
        self.output.close()
    }

    fn conclude(&mut self, ending: Ending) -> Result<Option<String>> {
        self.output.conclude(ending)
    }

    fn check_start(&self, directory: &Path, overwrites: bool) -> Result<()> {
        self.output.check_start(&[], directory, overwrites)
    }

    fn facts(&self) -> Facts {
        self.output.facts(self.format_name)
    }

    fn recovery(&self) -> Recovery {
        self.output.recovery()
    }

    fn save(&mut self) -> Result<Option<Saved>> {
        self.output.save(None, &[])
    }

    fn restore(&mut self, section: &Section, restore_context: &RestoreContext<'_>) -> Result<()> {
        self.output.restore(section, Some(&[]), restore_context).map(drop)
    }

    fn write(&mut self, batch: &mut EncodedRows, piece: WriteContext<'_>) -> Result<()> {
        self.output.write(batch, piece.now)
    }
}
