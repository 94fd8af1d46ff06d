//! Progress with the time left: a bar on a terminal, and a line now and then in a log.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

const STEPS_PER_PART: u64 = 1_000_000;
const FIRST_LINE_AFTER: Duration = Duration::from_secs(3);
const LINE_EVERY: Duration = Duration::from_secs(20);

/// Hidden until the command line shows it, so that the library leaves a program's terminal alone.
pub static BARS: LazyLock<MultiProgress> =
    LazyLock::new(|| MultiProgress::with_draw_target(ProgressDrawTarget::hidden()));

/// Work in equal parts, which may advance side by side.
pub struct Progress {
    bar: ProgressBar,
    parts: Vec<AtomicU64>,
    next_line: Mutex<Instant>,
    /// The first share heard of, and when. Work that resumes does not start from zero.
    first: OnceLock<(f64, Instant)>,
}

impl Progress {
    pub fn new(title: impl Into<String>, parts: usize) -> Self {
        let style = ProgressStyle::with_template("{prefix} [{bar:30}] {percent}% {msg}")
            .expect("the template is valid")
            .progress_chars("=> ");
        let bar = BARS.add(ProgressBar::new(parts as u64 * STEPS_PER_PART));
        Self {
            bar: bar.with_style(style).with_prefix(title.into()),
            parts: (0..parts).map(|_| AtomicU64::new(0)).collect(),
            next_line: Mutex::new(Instant::now() + FIRST_LINE_AFTER),
            first: OnceLock::new(),
        }
    }

    /// Records that `share` of one part is done.
    pub fn set(&self, part: usize, share: f64) {
        let steps = (share.clamp(0.0, 1.0) * STEPS_PER_PART as f64) as u64;
        self.bar.inc(steps.saturating_sub(self.parts[part].fetch_max(steps, Ordering::Relaxed)));
        let done = self.bar.position() as f64 / (self.parts.len() as u64 * STEPS_PER_PART) as f64;
        let &(first, since) = self.first.get_or_init(|| (done, Instant::now()));
        if done <= first || done >= 1.0 {
            return;
        }
        let left =
            format!("about {} left", HumanDuration(since.elapsed().mul_f64((1.0 - done) / (done - first))));
        if !BARS.is_hidden() {
            self.bar.set_message(left);
        } else if let Ok(mut next_line) = self.next_line.try_lock()
            && Instant::now() >= *next_line
        {
            *next_line = Instant::now() + LINE_EVERY;
            tracing::info!("{}: {:.0}%, {left}", self.bar.prefix(), 100.0 * done);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
