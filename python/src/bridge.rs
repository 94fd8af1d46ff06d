//! Rust computes on threads of its own, without the GIL. The thread that called it waits, and runs all the
//! Python: so Ctrl-C is heard, and a model need not be safe on other threads.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};
use std::{io, thread};

use mimetry::Error;
use mimetry::internal::{CancelToken, lock};
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

/// How often signals are looked for.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long an exception waits for the work to end, and so to give up its folder.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);

type Call = Box<dyn FnOnce(Python) -> PyResult<()> + Send>;

pub struct Bridge {
    caller: Caller,
    calls: Mutex<Receiver<Call>>,
}

#[derive(Clone)]
pub struct Caller(Sender<Call>);

impl Default for Bridge {
    fn default() -> Self {
        let (sender, calls) = mpsc::channel();
        Self { caller: Caller(sender), calls: Mutex::new(calls) }
    }
}

impl Bridge {
    pub fn caller(&self) -> Caller {
        self.caller.clone()
    }

    pub fn run<T: Send + 'static>(
        self,
        py: Python,
        work: impl FnOnce() -> mimetry::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        static LOGGING: Once = Once::new();
        LOGGING.call_once(|| {
            tracing_subscriber::fmt()
                .without_time()
                .with_ansi(false)
                .with_level(false)
                .with_target(false)
                .with_writer(Log)
                .finish()
                // What libraries log is not for users, and may hold a secret.
                .with(Targets::new().with_target("mimetry", Level::INFO))
                .init()
        });
        let Self { caller, calls } = self;
        let token = CancelToken::default();
        let workers_token = token.clone();
        let (finished, outcome) = mpsc::channel();
        let worker = thread::Builder::new().stack_size(8 << 20).spawn(move || {
            workers_token.attach();
            drop(finished.send(work()));
            // This only wakes the waiting thread.
            drop(caller.0.send(Box::new(|_| Ok(()))));
        })?;
        let serve = || loop {
            let ended = outcome.try_recv();
            pass_on_log(py)?;
            match ended {
                Ok(outcome) => return outcome.map_err(to_exception),
                Err(mpsc::TryRecvError::Disconnected) => {
                    return Err(PyRuntimeError::new_err(
                        "Mimetry met a fault of its own, printed above; please report it",
                    ));
                }
                Err(mpsc::TryRecvError::Empty) => py.check_signals()?,
            }
            py.detach(|| lock(&calls).recv_timeout(POLL_INTERVAL)).map_or(Ok(()), |call| call(py))?;
        };
        let outcome = serve();
        if outcome.is_err() {
            // With the calls dropped, whoever waits for one gets an error.
            token.cancel();
            drop(calls);
            let start = Instant::now();
            py.detach(|| {
                while !worker.is_finished() && start.elapsed() < CANCEL_TIMEOUT {
                    thread::sleep(POLL_INTERVAL / 10);
                }
            });
        }
        outcome
    }
}

impl Caller {
    /// Runs `call` on the waiting thread. An exception is raised there, and ends the work here.
    pub fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(Python) -> PyResult<T> + Send + 'static,
    ) -> mimetry::Result<T> {
        let (reply, replied) = mpsc::channel();
        drop(self.0.send(Box::new(move |py| call(py).map(|value| drop(reply.send(value))))));
        replied.recv().map_err(|_| Error::target("Python raised an exception"))
    }
}

pub fn to_exception(error: Error) -> PyErr {
    let message = error.to_string();
    let message = Python::attach(|py| with_keywords(py, &message)).unwrap_or(message);
    match error {
        Error::Input(_) => PyValueError::new_err(message),
        Error::Write { .. } => PyOSError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// A message that names flags, in Python's words.
fn with_keywords(py: Python, message: &str) -> PyResult<String> {
    py.import("mimetry._keywords")?.call_method1("in_place_of_flags", (message,))?.extract()
}

/// Messages for Python's `logging`, each with the name of its level.
static MESSAGES: Mutex<Vec<(&str, String)>> = Mutex::new(Vec::new());

fn pass_on_log(py: Python) -> PyResult<()> {
    let messages = std::mem::take(&mut *lock(&MESSAGES));
    for (level, message) in messages {
        py.import("logging")?
            .call_method1("getLogger", ("mimetry",))?
            .call_method1(level, ("%s", with_keywords(py, &message)?))?;
    }
    Ok(())
}

struct Log;
struct Message(&'static str);

impl MakeWriter<'_> for Log {
    type Writer = Message;

    fn make_writer(&self) -> Message {
        Message("info")
    }

    fn make_writer_for(&self, event: &Metadata) -> Message {
        Message(if *event.level() <= Level::WARN { "warning" } else { "info" })
    }
}

impl io::Write for Message {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&MESSAGES).push((self.0, String::from_utf8_lossy(bytes).trim().into()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
