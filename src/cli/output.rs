//! Results go to stdout; progress and warnings go to stderr.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;

use indicatif::ProgressDrawTarget;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::run_dir::RunDir;
use crate::support::progress::BARS;
use crate::{Error, Result};

/// A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: impl Display) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::write(Path::new("the output"), cause))
        }
        _ => Ok(()),
    }
}

pub fn name_the_page(run: &RunDir) -> Result<()> {
    print(format_args!("\nThe full report is {}\n", run.report_html().display()))
}

pub fn show_progress_and_warnings() {
    BARS.set_draw_target(ProgressDrawTarget::stderr());
    // What libraries log is not for users, and may hold a secret.
    let ours = Targets::new().with_target("mimetry", Level::INFO);
    let format = tracing_subscriber::fmt().with_ansi(false).log_internal_errors(false).event_format(Plain);
    format.with_writer(|| AboveBars).finish().with(ours).init();
}

/// Formats an event as its message alone, after `error:` or `warning:`.
struct Plain;

impl<S, F> FormatEvent<S, F> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    F: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, F>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        line.write_str(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        })?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}

/// Writes to stderr without tearing the progress bars.
struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
