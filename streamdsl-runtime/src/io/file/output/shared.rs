//! Lets a source flush a sink's output from its own thread, and keeps an output that has failed from being
//! written to again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Output;
use super::parts::PartsOutput;
use super::whole::WholeOutput;
use crate::base::{Error, ErrorKind, Result};
use crate::connector::{Ending, OpenContext};
use crate::formats::Packing;
use crate::io::file::FileOptions;
use crate::io::file::location::LocationKind;
use crate::objects::is_url;

pub(in crate::io::file) struct SharedOutput(Mutex<Guarded>);

struct Guarded {
    output: Box<dyn Output>,
    /// The first failure to write. Rows are missing from then on, so no later ones may follow them.
    failure: Option<Error>,
}

impl SharedOutput {
    /// The output that `options` ask for, for a format with this name.
    pub(in crate::io::file) fn new(
        options: FileOptions,
        format_name: &str,
        packing: Option<Packing>,
    ) -> Self {
        let is_sealed = packing.as_ref().is_some_and(|packing| packing.sealing.is_some());
        let output: Box<dyn Output> = match options.location.0 {
            LocationKind::File(path)
                if options.writing.has_parts() || is_url(&path) || is_sealed =>
            {
                Box::new(PartsOutput::new(path, format_name, options.writing, packing))
            }
            _ => Box::new(WholeOutput::new(options.location, packing)),
        };
        Self(Mutex::new(Guarded { output, failure: None }))
    }

    fn lock(&self) -> MutexGuard<'_, Guarded> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a call that writes no row.
    pub(in crate::io::file) fn inspect<R>(&self, call: impl FnOnce(&mut dyn Output) -> R) -> R {
        call(&mut *self.lock().output)
    }

    /// For a call that may write rows. It fails at once if an earlier one has.
    pub(in crate::io::file) fn write<R>(
        &self,
        call: impl FnOnce(&mut dyn Output) -> Result<R>,
    ) -> Result<R> {
        let Guarded { output, failure } = &mut *self.lock();
        if let Some(failure) = failure {
            return Err(Error::new(failure.kind(), failure.to_string()));
        }
        call(&mut **output).inspect_err(|error| {
            *failure = Some(Error::new(error.kind(), error.to_string()));
        })
    }

    pub(in crate::io::file) fn open(
        self: &Arc<Self>,
        header: &[u8],
        context: &mut OpenContext,
    ) -> Result<()> {
        self.inspect(|output| output.open(header, context))?;
        // Without checkpoints, a source commits its offsets once its rows have left the process.
        let shared = Arc::downgrade(self);
        context.deliveries.add_batching_sink(move || {
            let delivered = shared
                .upgrade()
                .map(|shared| shared.finish(|output| output.deliver()));
            Ok(delivered.transpose()?.flatten().unwrap_or(true))
        });
        Ok(())
    }

    pub(in crate::io::file) fn close(&self) -> Result<()> {
        self.finish(|output| output.close()).map(drop)
    }

    /// Writes what is left, unless the reader of a pipe has gone. The job has been told of that already.
    fn finish<R>(&self, call: impl FnOnce(&mut dyn Output) -> Result<R>) -> Result<Option<R>> {
        let failure = self.lock().failure.as_ref().map(Error::kind);
        if failure == Some(ErrorKind::OutputClosed) { Ok(None) } else { self.write(call).map(Some) }
    }

    pub(in crate::io::file) fn conclude(&self, ending: Ending) -> Result<Option<String>> {
        let needs_salvage = ending == Ending::Failed && self.lock().failure.is_none();
        let salvaged = if needs_salvage { self.write(|output| output.salvage()) } else { Ok(()) };
        let concluded = self.inspect(|output| output.conclude(ending));
        salvaged.and(concluded)
    }
}
