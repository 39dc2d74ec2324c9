//! Sinks that hand rows to the embedding program.

use crate::base::{Result, Site, blame};
use crate::connector::{Recovery, WriteContext, Writer};

/// The writer of `collect`: appends the rows to the user's `Vec`.
pub(crate) struct Collect<'a, T>(pub(crate) &'a mut Vec<T>);

impl<T: Send> Writer<Vec<(u32, T)>> for Collect<'_, T> {
    type Pending = ();

    fn describe(&self) -> String {
        "a Vec".into()
    }

    fn recovery(&self) -> Recovery {
        Recovery::Forgets("write the rows to a file, or keep them in a view")
    }

    fn write(&mut self, batch: &mut Vec<(u32, T)>, _context: WriteContext<'_>) -> Result<()> {
        self.0.extend(batch.drain(..).map(|(_, value)| value));
        Ok(())
    }
}

/// The writer of `for_each`: calls the user's function with each row.
pub(crate) struct ForEach<F>(pub(crate) Site, pub(crate) F);

impl<T, F: FnMut(T) -> Result<()> + Send> Writer<Vec<(u32, T)>> for ForEach<F> {
    type Pending = ();

    fn describe(&self) -> String {
        "a function".into()
    }

    fn write(&mut self, batch: &mut Vec<(u32, T)>, mut context: WriteContext<'_>) -> Result<()> {
        context.each_row(batch, |row, value| blame(&self.0, row, || self.1(value)))
    }
}
