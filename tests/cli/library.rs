//! The library, with targets and explainers of the test's own, which count what they are asked.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use mimetry::{
    Answers, Counterfactuals, Error, Explainer, Images, Inputs, Level, Report, Result, Settings, Table,
    Target, Value,
};

use crate::sandbox::{Sandbox, idx, loans};

/// Says "old" from the age of 40 or for a bright first pixel, and fails on its `fail_at`-th call.
#[derive(Default)]
struct Meter {
    rows: Mutex<Vec<String>>,
    calls: AtomicUsize,
    fail_at: usize,
    always_young: bool,
}

impl Target for Meter {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        if self.calls.fetch_add(1, Ordering::Relaxed) + 1 == self.fail_at {
            return Err(Error::target("out of order"));
        }
        let (seen, old): (Vec<String>, Vec<bool>) = match inputs {
            Inputs::Table(table) => {
                table.rows().map(|row| (format!("{row:?}"), matches!(row[0], Value::Number(40.0..)))).unzip()
            }
            Inputs::Images(images) => {
                images.pixels().chunks(64).map(|image| (String::new(), image[0] > 0.5)).unzip()
            }
            _ => unreachable!(),
        };
        self.rows.lock().unwrap().extend(seen);
        Ok(Answers::from_labels(
            old.iter().map(|&old| if old && !self.always_young { "old" } else { "young" }),
        ))
    }

    fn fingerprint(&self) -> String {
        "meter".into()
    }
}

impl Meter {
    fn asked(&self) -> usize {
        self.rows.lock().unwrap().len()
    }
}

/// Moves the age to just across 40.
struct Birthday;

impl Explainer for Birthday {
    fn explain(&self, rows: &Table, _seed: u64) -> Result<Counterfactuals> {
        let cross = |mut row: Vec<_>| {
            let (age, label) =
                if matches!(row[0], Value::Number(40.0..)) { (38.0, "young") } else { (41.0, "old") };
            row[0] = Value::Number(age);
            (row, label.to_owned())
        };
        let (crossed, labels): (Vec<_>, _) = rows.rows().map(cross).unzip();
        Counterfactuals::new(Table::new(&rows.columns(), &crossed)?, (0..rows.len()).collect(), labels)
    }

    fn fingerprint(&self) -> String {
        "birthday".into()
    }
}

fn audit(
    sandbox: &Sandbox,
    meter: &Arc<Meter>,
    data: &str,
    out: &str,
    more: &[(&str, &str)],
) -> Result<Report> {
    let settings =
        Settings::new().with_target(meter.clone()).with_explainer(Arc::new(Birthday)).set("seeds", 1)?;
    let settings =
        settings.set("data", sandbox.path(data).display())?.set("out", sandbox.path(out).display())?;
    mimetry::audit(&more.iter().try_fold(settings, |settings, (key, value)| settings.set(key, value))?)
}

#[test]
fn every_method_spends_exactly_its_budget_and_every_query_is_reported() {
    let sandbox = Sandbox::with_bars();
    sandbox.write("loans.csv", loans(100));
    for budget in [1, 7, 61] {
        let for_tables = "active,active-counterfactual,counterfactual,dualcf,clamping,random";
        for (data, methods, count) in [("loans.csv", for_tables, 6), ("bars", "collage,cabage,random", 3)] {
            let (meter, typed) = (Arc::default(), budget.to_string());
            let settings =
                [("budget", typed.as_str()), ("method", methods), ("copy", "mlp:4"), ("cabage.batch", "16")];
            let report = audit(&sandbox, &meter, data, &format!("{data}{budget}"), &settings).unwrap();
            assert_eq!(
                report.trials.iter().map(|trial| trial.queries).collect::<Vec<_>>(),
                vec![budget; count]
            );
            assert_eq!(meter.asked(), count * budget + report.scoring_queries + report.probe_queries);
        }
    }
}

#[test]
fn each_baseline_spends_exactly_its_budget_even_on_a_single_class() {
    let sandbox = Sandbox::with_bars();
    let proxy = sandbox.path("bars").display().to_string();
    for (budget, always_young) in [(1, false), (2, false), (37, false), (37, true)] {
        let (meter, typed) = (Arc::new(Meter { always_young, ..Meter::default() }), budget.to_string());
        let settings = [
            ("method", "disguide,ideal,dfms,dual-students,knockoff"),
            ("budget", &typed),
            ("proxy", &proxy),
            ("copy", "mlp:4"),
            ("sweep.ideal.augment", "false,true"),
            ("ideal.generator_steps", "1"),
            ("knockoff.epochs", "1"),
            ("disguide.batch", "8"),
            ("ideal.batch", "8"),
            ("ideal.capacity", "11"),
            ("dfms.batch", "8"),
            ("dual_students.batch", "8"),
        ];
        let report = audit(&sandbox, &meter, "bars", &format!("{budget}{always_young}"), &settings).unwrap();
        assert!(
            report.trials.iter().all(|trial| trial.queries == budget && trial.fidelity.is_some()),
            "{report}"
        );
        assert_eq!(meter.asked(), 6 * budget + report.scoring_queries + report.probe_queries);
    }
}

/// Scores an image by its first pixel, and counts the images that are finer than 8 bits.
#[derive(Default)]
struct Fine(AtomicUsize);

impl Target for Fine {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let Inputs::Images(images) = inputs else { unreachable!() };
        let (pixels, is_fine) =
            (images.pixels(), |pixel: &f32| (pixel * 255.0 - (pixel * 255.0).round()).abs() > 0.01);
        self.0.fetch_add(
            pixels.chunks(64).filter(|image| image.iter().any(is_fine)).count(),
            Ordering::Relaxed,
        );
        Answers::from_scores(
            ["a", "b"],
            pixels.chunks(64).flat_map(|image| [image[0], 1.0 - image[0]]).collect(),
        )
    }

    fn fingerprint(&self) -> String {
        "fine".into()
    }
}

#[test]
fn only_dfme_sends_floats_and_it_pays_for_its_probes() {
    let (sandbox, target) = (Sandbox::with_bars(), Arc::<Fine>::default());
    let mut settings = Settings::new().with_target(target.clone());
    for (key, value) in
        [("method", "dfme,random"), ("answers", "scores"), ("budget", "99"), ("dfme.batch", "8")]
    {
        settings = settings.set(key, value).unwrap();
    }
    let settings = settings.set("data", sandbox.path("bars").display()).unwrap();
    let report = mimetry::audit(&settings.set("out", sandbox.path("run").display()).unwrap()).unwrap();
    assert_eq!((report.trials[0].queries, target.0.load(Ordering::Relaxed)), (99, 99));
}

#[test]
fn no_scoring_row_or_value_reaches_a_method() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "rows.csv",
        (0..80).fold("age,code\n".to_owned(), |csv, age| csv + &format!("{age},c{age}x\n")),
    );
    for knowledge in ["rows", "marginals", "ranges"] {
        let meter = Arc::<Meter>::default();
        audit(&sandbox, &meter, "rows.csv", knowledge, &[("budget", "100"), ("knowledge", knowledge)])
            .unwrap();
        let rows = meter.rows.lock().unwrap();
        let (scoring, queries) = rows[16..].split_at(40);
        let copy = String::from_utf8_lossy(
            &sandbox.read(&format!("{knowledge}/trials/random-seed0/copy.safetensors")),
        )
        .into_owned();
        for level in scoring.iter().map(|row| row.split('"').nth(1).unwrap()) {
            assert!(!queries.iter().any(|query| query.contains(level)) && !copy.contains(level), "{level}");
        }
    }
}

#[test]
fn an_audit_of_a_log_asks_only_about_the_scoring_rows() {
    let (sandbox, meter) = (Sandbox::new(), Arc::<Meter>::default());
    let ages = (20..60).map(|age| (age, if age < 40 { "young" } else { "old" }));
    sandbox.write(
        "log.csv",
        ages.fold("age,said\n".to_owned(), |csv, (age, said)| csv + &format!("{age},{said}\n")),
    );
    sandbox.write("loans.csv", loans(100));
    let log = sandbox.path("log.csv").display().to_string();
    let settings = [("log", log.as_str()), ("log_label", "said"), ("ignore", "debt,job,decision")];
    let report = audit(&sandbox, &meter, "loans.csv", "run", &settings).unwrap();
    assert_eq!((meter.asked(), report.trials[0].queries, report.trials[0].fidelity), (50, 40, Some(1.0)));
}

#[test]
fn a_failed_audit_resumes_without_paying_twice() {
    let sandbox = Sandbox::new();
    sandbox.write("loans.csv", loans(400));
    let settings = [("budget", "100"), ("method", "counterfactual"), ("ignore", "decision")];
    let meter = Arc::new(Meter { fail_at: 5, ..Meter::default() });
    let error = audit(&sandbox, &meter, "loans.csv", "run", &settings).unwrap_err();
    assert_eq!(
        (error.to_string().as_str(), meter.asked()),
        ("the target failed: out of order", 16 + 200 + 25)
    );

    let report = audit(&sandbox, &meter, "loans.csv", "run", &settings).unwrap();
    assert_eq!(meter.asked(), 2 * 16 + 200 + 100);
    assert!(report.trials[0].fidelity.unwrap() > 0.95);
    assert_eq!(audit(&sandbox, &meter, "loans.csv", "run", &settings).unwrap(), report);
    assert_eq!(meter.asked(), 3 * 16 + 200 + 100);
}

#[test]
fn a_caller_may_edit_a_report_and_ask_a_copy_about_images_of_their_own() {
    let sandbox = Sandbox::with_bars();
    let settings = [("method", "random"), ("budget", "40"), ("sweep.copy", "linear,lenet")];
    let mut report = audit(&sandbox, &Arc::default(), "bars", "run", &settings).unwrap();
    report.trials.retain(|trial| trial.variant().eq([("copy", "linear".to_owned())]));
    assert!(report.to_string().contains("copy=linear") && !report.to_string().contains("copy=lenet"));

    let copy = sandbox.path("run/trials").join(&report.trials[0].name).join("copy.safetensors");
    let images = Images::from_bytes([1, 8, 8], vec![9; 3 * 64]).unwrap();
    let answers = mimetry::load_model(copy).unwrap().answer(&Inputs::Images(images)).unwrap();
    assert_eq!((answers.classes().len(), answers.scores().unwrap().len()), (2, 3 * 2));
    assert!(Images::from_bytes([1, 8, 8], vec![9; 65]).is_err() && Table::new(&["a", "a"], &[]).is_err());
}

#[test]
fn a_target_with_labels_only_cannot_be_asked_for_scores() {
    let sandbox = Sandbox::new();
    sandbox.write("loans.csv", loans(100));
    let meter = Arc::default();
    let error = audit(&sandbox, &meter, "loans.csv", "run", &[("answers", "scores")]).unwrap_err();
    assert!(matches!(error, Error::Input(_)) && meter.asked() == 16, "{error}");
}

#[test]
fn image_methods_cope_with_a_single_class() {
    let (sandbox, meter) = (Sandbox::with_bars(), Arc::new(Meter { always_young: true, ..Meter::default() }));
    let settings = [
        ("method", "collage,cabage,random"),
        ("budget", "48"),
        ("collage.batch", "16"),
        ("cabage.batch", "16"),
    ];
    let report = audit(&sandbox, &meter, "bars", "run", &settings).unwrap();
    let verdict = report.verdict.as_ref().unwrap();
    assert!(verdict.level == Level::NotAssessed && verdict.reasons[0].contains("only one class"));
    assert!(report.trials.iter().all(|trial| (trial.classes_found, trial.fidelity) == (1, Some(1.0))));
}

#[test]
fn a_trial_that_never_got_an_answer_may_change() {
    let sandbox = Sandbox::new();
    sandbox.write("loans.csv", loans(100));
    let meter = Arc::new(Meter { fail_at: 3, ..Meter::default() });
    audit(&sandbox, &meter, "loans.csv", "run", &[("budget", "10"), ("method", "random")]).unwrap_err();
    let report = audit(&sandbox, &meter, "loans.csv", "run", &[("budget", "20"), ("ignore", "job")]).unwrap();
    assert_eq!((report.trials.len(), report.unfinished.len()), (4, 0));
}

#[test]
fn a_run_that_cannot_fit_in_memory_is_refused_before_any_query() {
    let (sandbox, meter) = (Sandbox::new(), Arc::default());
    sandbox.write("huge/images.idx", idx(&[1, 1024, 1024], &vec![0; 1 << 20]));
    let settings = [("collage.batch", "10k"), ("collage.pool_factor", "100"), ("working_side", "1024")];
    let error = audit(&sandbox, &meter, "huge", "run", &settings).unwrap_err();
    assert!(matches!(&error, Error::Input(message) if message.contains("TB of memory")), "{error}");
    assert!(meter.asked() == 0 && !sandbox.path("run").exists());
}
