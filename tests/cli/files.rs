//! Tables as people save them, and files past the limits.

use std::io::Write;
use std::process::Command;

use flate2::write::GzEncoder;

use crate::sandbox::{Run, Sandbox, fixture, idx, rows};

const TRAIN: &str = "train --label decision --arch linear --out model.safetensors";

fn saved(name: &str) -> Vec<u8> {
    std::fs::read(fixture("../tables").join(name)).unwrap()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// With `clean.csv`, and `model.safetensors` trained on it.
fn with_clean() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("clean.csv", saved("clean.csv"));
    sandbox.ok(&format!("{TRAIN} --data clean.csv"));
    sandbox
}

fn forms_of(clean: &str) -> Vec<(&'static str, Vec<u8>)> {
    let each_line = |change: &dyn Fn(usize, Vec<&str>) -> String| -> String {
        clean.lines().enumerate().map(|(at, line)| change(at, line.split(',').collect()) + "\n").collect()
    };
    let german = clean.replace(',', ";").replace('.', ",");
    let marked = |mark: &str| clean.replace(",,", &format!(",{mark},")).replace(",,", &format!(",{mark},"));
    let texts = [
        ("semicolons", clean.replace(',', ";")),
        ("decimal commas", german.clone()),
        (
            "quoted decimal commas",
            each_line(&|_, cells| format!("\"{}\"", cells.join("\";\"")).replace('.', ",").replace(';', ",")),
        ),
        ("CRLF and a mark", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        ("short titles", format!("Loans\nExported,2024-01-31\n\n{clean}")),
        ("padded titles", format!("Loans,,,,\nYear,2024,,,\n,,,,\n{clean}")),
        ("a wide title", format!("One, two, three, four, five, six, seven\n{clean}")),
        ("a title as wide as the table", format!("Loans, north, south, east, west\nfinal\n{clean}")),
        ("a title with commas above semicolons", format!("Loans, 2024\n{german}")),
        ("blank rows", clean.replacen("grant\n", "grant\n\n,,,,\n , \n", 3)),
        ("padding", each_line(&|_, cells| format!(" {} ", cells.join(" ,\u{a0}")))),
        (
            "another order and case",
            each_line(&|_, cells| cells.into_iter().rev().collect::<Vec<_>>().join(","))
                .replace("age", "AGE"),
        ),
        (
            "an index",
            each_line(&|at, cells| {
                format!(
                    "{},{}",
                    at.checked_sub(1).map_or(String::new(), |row| row.to_string()),
                    cells.join(",")
                )
            }),
        ),
        (
            "30.0",
            each_line(&|at, cells| {
                format!("{}{},{}", cells[0], if at > 0 { ".0" } else { "" }, cells[1..].join(","))
            }),
        ),
        ("NA", marked("NA")),
        ("mixed marks", marked("?").replacen('?', "NA", 7)),
        ("TRUE", clean.replace("True", "TRUE").replacen("False", "FALSE", 5)),
    ];
    let utf16 =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = [
        "pandas.xlsx",
        "titled.xlsx",
        "snappy.parquet",
        "gzip.parquet",
        "brotli.parquet",
        "lz4.parquet",
        "polars.parquet",
    ];
    let binary = [("UTF-16", utf16), ("gzip", gzipped(clean.as_bytes()))]
        .into_iter()
        .chain(files.map(|name| (name, saved(name))));
    texts.into_iter().map(|(form, text)| (form, text.into_bytes())).chain(binary).collect()
}

#[test]
fn every_form_of_a_table_gives_the_answers_and_the_audit_of_the_clean_one() {
    let sandbox = with_clean();
    let results = |file: &str, out: &str| {
        let target = format!("--target model.safetensors --data {file}");
        sandbox.ok(&format!(
            "audit {target} --train-data {file} --label decision --method counterfactual --explainer nearest --copy linear --budget 10 --seeds 1 --out {out}"
        ));
        (sandbox.ok(&format!("predict {target}")), sandbox.report(out))
    };
    let expected = results("clean.csv", "clean");
    assert_eq!(rows(&expected.0).len(), 40);
    for (at, (form, bytes)) in forms_of(&sandbox.text("clean.csv")).into_iter().enumerate() {
        println!("{form}");
        sandbox.write("export", bytes);
        assert_eq!(results("export", &format!("run{at}")), expected, "{form}");
    }
}

#[test]
fn levels_reach_an_onnx_model_as_it_spells_them() {
    let sandbox = Sandbox::new();
    let clean = std::fs::read_to_string(fixture("loans.csv")).unwrap();
    sandbox.write("excel.csv", clean.replace(",02,", ",2,").replace("pilot", "PILOT"));
    let predict = "predict --target @sklearn_pipeline.onnx --data";
    assert_eq!(sandbox.ok(&format!("{predict} excel.csv")), sandbox.ok(&format!("{predict} @loans.csv")));
}

#[test]
fn an_ambiguous_file_names_the_flag_that_settles_it() {
    let sandbox = with_clean();
    let predict = "predict --target model.safetensors --data";
    sandbox.write("two.xlsx", saved("two_tables.xlsx"));
    sandbox.refuses(&format!("{predict} two.xlsx"), "--sheet");
    assert_eq!(
        sandbox.ok(&format!("{predict} two.xlsx --sheet new")),
        sandbox.ok(&format!("{predict} clean.csv"))
    );

    let answer = |debt: &str, flag: &str| {
        sandbox.write("one.csv", format!("age;debt;job;owns\n30;{debt};clerk;True\n"));
        sandbox.run(&format!("{predict} one.csv {flag}"))
    };
    assert!(answer("1,250", "").stderr.contains(
        "line 2, column \"debt\": \"1,250\" has a comma that may mark thousands or decimals; pass --decimal"
    ));
    assert!(answer("1.250", "").stderr.contains("\"1.250\" has a point that may mark thousands or decimals"));
    assert_eq!(answer("1.250", "--decimal comma").stdout, answer("1250", "").stdout);
    assert_eq!(answer("1,250", "--decimal comma").stdout, answer("1.25", "").stdout);
    assert_eq!(answer("1,250", "--decimal point").stdout, answer("1250", "").stdout);

    sandbox.write("years.csv", "2023,2024\n1,0\n2,1\n");
    let train = "train --data years.csv --label 2024 --arch linear --out years.safetensors";
    sandbox.refuses(train, "--header-row 1");
    sandbox.ok(&format!("{train} --header-row 1"));
}

#[test]
fn a_damaged_workbook_or_parquet_file_is_named_and_never_a_panic() {
    let sandbox = with_clean();
    let predict = "predict --target model.safetensors --data export";
    sandbox.write("export", saved("uncomputed.xlsx"));
    sandbox.refuses(predict, "row 3, column 2 has a formula but no value");
    sandbox.write("export", saved("far_corner.xlsx"));
    sandbox.refuses(predict, "row 1048576");
    for file in ["pandas.xlsx", "polars.parquet", "snappy.parquet"].map(saved) {
        sandbox.write("export", &file[..file.len() - 9]);
        sandbox.refuses(predict, "export: it is truncated");
        for at in (4..file.len()).step_by(file.len() / 40) {
            sandbox.write("export", [&file[..at], &[!file[at]], &file[at + 1..]].concat());
            let run = sandbox.run(predict);
            assert!(
                matches!(run.code, Some(0 | 2)) && !run.stderr.contains("panicked"),
                "{at}: {}",
                run.stderr
            );
        }
    }
}

fn in_four_gibibytes(sandbox: &Sandbox, arguments: &str) -> Run {
    let inner = sandbox.command(arguments);
    let mut command = Command::new("sh");
    command
        .args(["-c", "ulimit -v 4194304 && exec \"$@\"", "sh"])
        .arg(inner.get_program())
        .args(inner.get_args());
    Run::of(command.current_dir(sandbox.path("")))
}

#[test]
#[cfg(target_os = "linux")]
fn refusals_and_small_runs_fit_in_four_gibibytes_of_address_space() {
    let sandbox = Sandbox::with_bars();
    sandbox.write("billions/t10k-images-idx3-ubyte", idx(&[2_000_000_000, 28, 28], &[]));
    let chunk = |body: &[u8]| {
        [&(body.len() as u32 - 4).to_be_bytes(), body, &crc32fast::hash(body).to_be_bytes()].concat()
    };
    let header =
        [&b"IHDR"[..], &60_000u32.to_be_bytes(), &60_000u32.to_be_bytes(), &[8, 2, 0, 0, 0]].concat();
    sandbox.write(
        "huge/a/x.png",
        [b"\x89PNG\r\n\x1a\n".to_vec(), chunk(&header), chunk(b"IDAT"), chunk(b"IEND")].concat(),
    );
    sandbox.write("wide.csv", "a,".repeat(30_000) + "\n" + &"1,".repeat(30_000));
    sandbox.write("long.csv", "a\n".to_owned() + &"1\n".repeat(5_000_100));
    std::fs::File::create(sandbox.path("vast.csv")).unwrap().set_len(3 << 30).unwrap();
    for (data, cause) in [
        ("billions", "outside the limit"),
        ("huge", "60000x60000 is outside the limit"),
        ("wide.csv", "more than 20,000 columns"),
        ("long.csv", "more than 5,000,000 rows"),
        ("vast.csv", "more than 1 GB"),
    ] {
        let run = in_four_gibibytes(&sandbox, &format!("predict --target bars.safetensors --data {data}"));
        assert!(run.code == Some(2) && run.stderr.contains(cause), "{data}: {}", run.stderr);
    }
    for audit in [
        "--target bars.safetensors --data bars --method random --copy mlp:8 --out images",
        "--target @sklearn_pipeline.onnx --data @loans.csv --threads 64 --seeds 16 --copy linear --out table",
    ] {
        let run = in_four_gibibytes(&sandbox, &format!("audit {audit} --budget 20"));
        assert_eq!(run.code, Some(0), "{}", run.stderr);
    }
}

#[test]
fn deep_nesting_is_refused_in_every_reader() {
    let sandbox = with_clean();
    let deep = "[".repeat(200_000);
    sandbox.write("deep.toml", format!("budget = {deep}"));
    sandbox.write("deep.json", format!("{{\"a\": {deep}"));
    let audit = "audit --target model.safetensors --data clean.csv --out run";
    sandbox.refuses(&format!("{audit} --config deep.toml"), "deep.toml");
    sandbox.refuses(&format!("{audit} --log deep.json"), "deep.json");
    sandbox.refuses(&format!("{audit} --set {}=1", "a.".repeat(50_000)), "no setting");
}
