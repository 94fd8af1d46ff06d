//! Bad input gets exit code 2 and its cause, and costs nothing.

use crate::audit::AUDIT;
use crate::sandbox::{Sandbox, idx};

#[test]
fn settings_that_cannot_work() {
    let sandbox = Sandbox::with_loans();
    sandbox.write("typo.toml", "[gradient]\nproximty = 1\n");
    sandbox.write("broken.toml", "budget = \n");
    sandbox.write("variants.toml", "[[variants]]\nseeds = 2\n");
    sandbox.write("newer.toml", "format = 2\n");
    for (flags, cause) in [
        ("--budget lots", "budget cannot be \"lots\""),
        ("--seeds 0", "from 1 to"),
        ("--method cabage", "no method \"cabage\" for tables"),
        ("--copy lenet", "lenet is for images"),
        ("--copy mlp:0", "mlp:75,50"),
        ("--set budget", "KEY=VALUE"),
        ("--set cabage.selecton=false", "did you mean \"cabage.selection\""),
        ("--config typo.toml", "did you mean \"gradient.proximity\""),
        ("--config broken.toml", "line 1"),
        ("--config variants.toml", "cannot be in [[variants]]"),
        ("--reach 90", "from 0 to 1"),
        ("--config newer.toml", "upgrade"),
        ("--config absent.toml", "absent.toml: no such file"),
        ("--sweep seeds=1,2", "cannot be swept"),
        ("--sweep k=1,3 --k 5", "given twice"),
        ("--classes a,b,c", "--classes has 3 names"),
        ("--seeds 10k", "more than 10000 trials"),
        ("--trial 20", "from 0 to 19"),
        ("--method random --freeze height", "no column \"height\""),
        ("--range age=60..20", "empty"),
        ("--range height=1..2", "no column \"height\""),
        ("--explainer kdtree", "--train-data"),
        ("--method clamping --set clamping.level=1", "0.999"),
        ("--ignore age", "the target takes column \"age\""),
        ("--train-data absent.csv", "absent.csv"),
        ("--pixel-mean 0.5", "ONNX files and URLs only"),
    ] {
        sandbox.refuses(&format!("{AUDIT} {flags} --out run"), cause);
        assert!(!sandbox.path("run").exists(), "{flags}");
    }
    sandbox.refuses(AUDIT, "give --out");
    sandbox.refuses(&format!("{AUDIT} --out loans.csv/run"), "cannot write");
    sandbox.refuses("report .", "audit.json");
}

#[test]
fn an_audit_overwrites_no_file_of_the_users() {
    let sandbox = Sandbox::with_loans();
    sandbox.write("settings.toml", "# mine\nbudget = 10\n");
    sandbox.refuses(&format!("{AUDIT} --config settings.toml --out ."), "would be overwritten");
    assert_eq!(sandbox.text("settings.toml"), "# mine\nbudget = 10\n");
}

#[test]
fn tables_that_cannot_be_used() {
    let sandbox = Sandbox::new();
    let train = "train --data rows.csv --out model.safetensors";
    sandbox.refuses(train, "rows.csv: no such file");
    let identifiers =
        (0..1001).fold("id,y\n".to_owned(), |csv, row| csv + &format!("user-{row},{}\n", row % 2));
    for (content, cause) in [
        (&b""[..], "empty"),
        (b"x,why\n1,a\n2,b\n", "--label names a column \"y\""),
        (b"x,y\n1,a\n2", "line 3 has 1 cells"),
        (b"x,y\n1,a\n2,a\n", "at least two classes"),
        (b"x,y\n1,a\n2,\n", "line 3, column \"y\" is empty"),
        (b"x,y\n1,caf\xe9\n2,b\n", "UTF-8"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xab", "truncated"),
        (identifiers.as_bytes(), "identifiers"),
    ] {
        sandbox.write("rows.csv", content);
        sandbox.refuses(&format!("{train} --label y"), cause);
    }
    sandbox.write("rows.csv", "x,y\n1,a\n2,b\n");
    sandbox.refuses(train, "--label");
    sandbox.refuses("train --data rows.csv --label y --out rows.csv/model.safetensors", "cannot write");
}

#[test]
fn image_folders_that_cannot_be_used() {
    let sandbox = Sandbox::with_bars();
    let predict = "predict --target bars.safetensors --data set";
    sandbox.refuses(&format!("{predict}/t10k-images-idx3-ubyte"), "no such file");
    sandbox.write("set/.DS_Store", "");
    sandbox.refuses(predict, "no IDX, CIFAR");
    sandbox.write("set/t10k-labels-idx1-ubyte", idx(&[2], &[0, 1]));
    for (images, cause) in [
        (b"P5 8 8 255".to_vec(), "not an IDX file"),
        (idx(&[2, 8, 8], &[0; 100]), "truncated"),
        (idx(&[2, 8, 8], &[])[..9].to_vec(), "truncated"),
        (idx(&[2_000_000_000, 28, 28], &[]), "outside the limit"),
        (idx(&[0, 8, 8], &[]), "outside the limit"),
        (idx(&[3, 8, 8], &[0; 192]), "2 labels for 3 images"),
        (idx(&[2, 5, 8, 8], &[0; 640]), "cannot be converted"),
    ] {
        sandbox.write("set/t10k-images-idx3-ubyte", images);
        sandbox.refuses(predict, cause);
    }
}

#[test]
fn models_that_cannot_be_used() {
    let sandbox = Sandbox::with_loans();
    let model = sandbox.read("loans.safetensors");
    let edited = |from: &str, to: &str| {
        let at = model.windows(from.len()).position(|bytes| bytes == from.as_bytes()).unwrap();
        [&model[..at], to.as_bytes(), &model[at + from.len()..]].concat()
    };
    for (bytes, cause) in [
        (Vec::new(), "truncated"),
        (model[..model.len() - 1].to_vec(), "truncated"),
        ([&model[..model.len() - 4], &f32::NAN.to_le_bytes()].concat(), "not finite"),
        (edited("mimetry", "someone"), "did not write"),
        (edited(r#"format\":2"#, r#"format\":9"#), "upgrade"),
        (edited(r#"view\":0"#, r#"view\":1"#), "view does not fit"),
        (edited(r#"weight\":1.0"#, r#"weight\":0.5"#), "do not add up"),
        (edited(r#"outputs\":16"#, r#"outputs\":17"#), "not float32 of shape"),
    ] {
        sandbox.write("model.safetensors", bytes);
        sandbox.refuses("predict --target model.safetensors --data loans.csv", cause);
    }
    sandbox.refuses("predict --target loans.csv --data loans.csv", ".onnx");
}

#[test]
fn a_device_that_is_not_in_the_build() {
    let sandbox = Sandbox::with_loans();
    for (device, is_built) in [("wgpu", cfg!(feature = "wgpu")), ("cuda", cfg!(feature = "cuda"))] {
        if !is_built {
            sandbox.refuses(&format!("{AUDIT} --device {device} --out run"), &format!("--features {device}"));
        }
    }
    sandbox.refuses(&format!("{AUDIT} --device tpu --out run"), "`cpu`");
}
