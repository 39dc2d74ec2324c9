//! Standard error: the progress bar, and log messages above it.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::sync::Once;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

use crate::base::escaped;

/// Logs to standard error, unless the program has a subscriber already. `RUST_LOG` sets the levels.
pub(super) fn start(quiet: bool) -> ProgressBar {
    // indicatif draws the bar only if standard error is a terminal.
    let target = if quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}, {eta} left");
    let bar = ProgressBar::with_draw_target(None, target).with_style(style.expect("it is valid"));

    let chosen = std::env::var("RUST_LOG").ok().filter(|levels| !levels.is_empty());
    let chosen: Targets = chosen.and_then(|levels| levels.parse().ok()).unwrap_or_default();
    let usual = if quiet { LevelFilter::WARN } else { LevelFilter::INFO };
    let others = chosen.default_level().unwrap_or(usual);
    let chosen = chosen.with_default(others);
    // This crate's warnings report lost records, so `RUST_LOG` cannot hide them. `object_store` tells of each
    // retry, and quotes answers that can hold a token.
    let is_shown = filter_fn(move |event| {
        let (target, level) = (event.target(), event.level());
        (chosen.would_enable(target, level) && !target.starts_with("object_store"))
            || (*level <= Level::WARN && target.starts_with(env!("CARGO_CRATE_NAME")))
    });
    let above = AboveBar(bar.clone());
    let lines = tracing_subscriber::fmt::layer()
        .event_format(PlainLog)
        .with_writer(move || above.clone());
    let subscriber = tracing_subscriber::registry().with(lines).with(is_shown);
    let _ = tracing::subscriber::set_global_default(subscriber);
    static HOOK: Once = Once::new();
    HOOK.call_once(escape_panics);
    bar
}

/// Sets a panic hook that escapes control characters, since a panic's message may quote a record.
/// A message that needs no escaping goes to the earlier hook.
fn escape_panics() {
    let earlier = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let message = panic.payload_as_str().unwrap_or_default();
        let shown = escaped(message);
        if shown == message {
            return earlier(panic);
        }
        let place = panic
            .location()
            .map(|place| format!(" at {place}"))
            .unwrap_or_default();
        let thread = std::thread::current();
        say(format_args!("thread '{}' panicked{place}:\n{shown}", thread.name().unwrap_or("")));
        let backtrace = Backtrace::capture();
        if backtrace.status() == BacktraceStatus::Captured {
            say(backtrace);
        }
    }));
}

/// Writes a line to standard error. Unlike `eprintln!`, this does not panic if the reader has gone.
pub(super) fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", message.to_string().trim_end());
}

/// Writes to standard error, and hides the progress bar meanwhile.
#[derive(Clone)]
struct AboveBar(ProgressBar);

impl Write for AboveBar {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = self.0.suspend(|| io::stderr().write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Formats log messages as a compiler does, as in `warning: ..`, with no time or module.
struct PlainLog;

impl<S: Subscriber + for<'s> LookupSpan<'s>, N: for<'n> FormatFields<'n> + 'static>
    FormatEvent<S, N> for PlainLog
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        out.write_str(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            Level::INFO => "",
            _ => "debug: ",
        })?;
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        writeln!(out, "{}", escaped(&message))
    }
}
