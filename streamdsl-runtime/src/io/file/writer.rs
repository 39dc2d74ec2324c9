//! The writer of a file in any format: it joins the format's assembler to the file's output.

use std::path::Path;
use std::sync::Arc;

use super::identity::resolved_ahead;
use super::location::LocationKind;
use super::output::{Publication, SharedOutput};
use super::{FileOptions, Location};
use crate::base::{Error, Result};
use crate::checkpoint::{Facts, RestoreContext, Section};
use crate::connector::{
    Committer, Ending, Obstacle, OpenContext, Prepared, Recovery, WriteContext, Writer,
};
use crate::formats::{Assembler, LineAssembler};

/// The writer of a file sink. The assembler `A` makes the header and the rows' final bytes from a batch.
pub struct FileWriter<A> {
    description: String,
    location: Location,
    facts: Facts,
    /// What is wrong with the options. Nothing is looked at or opened then.
    refusal: Option<Error>,
    assembler: A,
    output: Arc<SharedOutput>,
}

impl<A> FileWriter<A> {
    pub(crate) fn new<B>(options: FileOptions, assembler: A) -> Self
    where
        A: Assembler<B>,
    {
        let (name, location, mut facts) =
            (assembler.name(), options.location.clone(), options.sink_facts());
        facts.insert("format".into(), name.into());
        let (packing, refusal) = match options.sink_packing(assembler.packing()) {
            Ok(packing) => (packing, None),
            Err(refusal) => (None, Some(refusal)),
        };
        let output = Arc::new(SharedOutput::new(options, name, packing));
        Self {
            description: format!("{name} {location}"),
            location,
            facts,
            refusal,
            assembler,
            output,
        }
    }

    fn check_options(&self) -> Result<()> {
        self.refusal
            .as_ref()
            .map_or(Ok(()), |why| Err(Error::new(why.kind(), why.to_string())))
    }

    pub(super) fn map_assembler<W>(self, wrap: impl FnOnce(A) -> W) -> FileWriter<W> {
        let Self { description, location, facts, refusal, assembler, output } = self;
        FileWriter { description, location, facts, refusal, assembler: wrap(assembler), output }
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
    type Pending = Publication;

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn recovery(&self) -> Recovery {
        self.output.inspect(|output| output.recovery())
    }

    fn facts(&self) -> Facts {
        self.facts.clone().into_iter().chain(self.assembler.facts()).collect()
    }

    fn claims(&self) -> Vec<String> {
        match (&self.location.0, self.output.inspect(|output| output.recovery())) {
            (LocationKind::File(path), Recovery::Rewinds(_)) => {
                vec![format!("the output {}", resolved_ahead(path).display())]
            }
            _ => Vec::new(),
        }
    }

    fn restore(&mut self, state: &Section, context: &RestoreContext<'_>) -> Result<()> {
        self.check_options()?;
        let header = self.assembler.header()?;
        let columns = self
            .output
            .inspect(|output| output.restore(state, header.as_deref(), context));
        self.assembler.restore(columns?);
        Ok(())
    }

    fn check_start(&self, directory: &Path, overwrites: bool) -> Result<()> {
        self.check_options()?;
        let header = self.assembler.header()?.unwrap_or_default();
        self.output
            .inspect(|output| output.check_start(&header, directory, overwrites))
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        let header = self.assembler.header()?.unwrap_or_default();
        self.assembler.check()?;
        self.check_options()?;
        self.output.open(&header, context)?;
        self.output
            .inspect(|output| self.assembler.start(output.earlier_header(), &self.location))
    }

    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        self.output.inspect(|output| output.obstacle())
    }

    fn committer<'w>(&self) -> Option<Box<dyn Committer<Publication> + 'w>>
    where
        Self: 'w,
    {
        Some(Box::new(self.output.inspect(|output| output.publisher())?))
    }

    fn write(&mut self, batch: &mut B, mut context: WriteContext<'_>) -> Result<()> {
        let now = context.now;
        self.assembler.assemble(batch, |new_header, rows| {
            self.output.write(|output| {
                new_header.map_or(Ok(()), |header| output.set_header(header))?;
                output.write(rows, A::folders(batch), now)
            })
        })?;
        if context.ends_step
            && let Some(due) = self.output.write(|output| output.end_step(now))?
        {
            context.wake_at(due);
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.output.inspect(|output| output.is_full())
    }

    fn prepare(&mut self) -> Result<Prepared<Publication>> {
        self.output.write(|output| output.prepare(self.assembler.columns()))
    }

    fn close(&mut self) -> Result<()> {
        self.output.close()
    }

    fn conclude(&mut self, ending: Ending) -> Result<Option<String>> {
        self.output.conclude(ending)
    }
}
