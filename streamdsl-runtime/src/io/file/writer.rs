//! The writer of a file in any format: it joins the format's assembler to the file's output.

use std::path::Path;

use super::{FileOptions, FileOutput, Location};
use crate::base::Result;
use crate::checkpoint::{Facts, RestoreContext, Section};
use crate::connector::{Ending, OpenContext, Prepared, Recovery, WriteContext, Writer};
use crate::formats::{Assembler, LineAssembler, SavedColumns};

/// The writer of a file sink. The assembler `A` makes the header and the rows' final bytes from a batch.
pub struct FileWriter<A> {
    description: String,
    assembler: A,
    output: FileOutput,
}

impl<A> FileWriter<A> {
    pub(crate) fn new<B>(options: FileOptions, assembler: A) -> Self
    where
        A: Assembler<B>,
    {
        let output = FileOutput::new(options);
        Self {
            description: format!("{} {}", assembler.name(), output.location()),
            assembler,
            output,
        }
    }
}

impl FileWriter<LineAssembler> {
    /// The writer of `print`.
    pub(crate) fn standard_output() -> Self {
        let writer = Self::new(FileOptions::new(Location::STANDARD), LineAssembler("print"));
        Self { description: "standard output".into(), ..writer }
    }
}

impl<B, A: Assembler<B>> Writer<B> for FileWriter<A> {
    type Pending = ();

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn recovery(&self) -> Recovery {
        self.output.recovery()
    }

    fn facts(&self) -> Facts {
        let mut facts = self.output.facts(self.assembler.name());
        facts.extend(self.assembler.facts());
        facts
    }

    fn restore(&mut self, state: &Section, context: &RestoreContext<'_>) -> Result<()> {
        let header = self.assembler.header()?;
        let (count, paths) = self.output.restore(state, header.as_deref(), context)?;
        self.assembler.restore(SavedColumns { count, paths });
        Ok(())
    }

    fn check_start(&self, directory: &Path, overwrites: bool) -> Result<()> {
        let header = self.assembler.header()?.unwrap_or_default();
        self.output.check_start(&header, directory, overwrites)
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        let Self { assembler, output, .. } = self;
        let header = assembler.header()?.unwrap_or_default();
        assembler.check()?;
        output.open(&header, context)?;
        assembler.start(output.has_rows().then(|| output.header()), output.location())
    }

    fn write(&mut self, batch: &mut B, context: WriteContext<'_>) -> Result<()> {
        self.assembler.assemble(batch, |new_header, rows| {
            new_header.inspect(|header| self.output.set_header(header));
            self.output.write(rows, context.now)
        })
    }

    fn prepare(&mut self) -> Result<Prepared<()>> {
        let SavedColumns { count, paths } = self.assembler.columns();
        Ok(Prepared { state: self.output.save(count, &paths)?, pending: None })
    }

    fn close(&mut self) -> Result<()> {
        self.output.close()
    }

    fn conclude(&mut self, ending: Ending) -> Result<Option<String>> {
        self.output.conclude(ending)
    }
}
