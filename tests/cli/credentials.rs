//! Tokens that expire, and AWS's keys. `tests/servers` compares the signatures with botocore's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::mock::{Request, beside_probes, label, predictions, result, status, undisturbed, v2, with_mock};
use crate::sandbox::{Run, Sandbox};

/// Each run prints a new token.
const NEXT_TOKEN: &str = "echo >> runs; echo sesame-$(wc -l < runs | tr -d ' '); echo sesame-aside >&2";

fn assert_keeps_secret(sandbox: &Sandbox, runs: &[Run]) {
    let files = walkdir::WalkDir::new(sandbox.path("run")).into_iter().flatten();
    let files = files
        .filter_map(|entry| Some(String::from_utf8_lossy(&std::fs::read(entry.path()).ok()?).into_owned()));
    for text in files.chain(runs.iter().map(|run| format!("{}{}", run.stdout, run.stderr))) {
        assert!(!text.contains("sesame"), "{text}");
    }
}

#[test]
fn a_key_that_comes_back_in_a_label_is_not_stored() {
    let (sandbox, mock) = with_mock(|request| {
        let complaint = format!("no quota for {}", request.headers["x-key"]);
        predictions(request, |row| if row["age"] == 33 { complaint.as_str() } else { label(row) }.into())
    });
    let run = sandbox.run(&format!("{} --header X-Key:open/sesame --out run", mock.mlflow_audit()));
    assert!(sandbox.report("run")["classes"].to_string().contains("no quota for ***"));
    assert_keeps_secret(&sandbox, &[run]);
}

#[test]
fn a_token_that_keeps_expiring_costs_no_row_twice() {
    let (expected, rows_needed) = undisturbed("--request-rows 20");
    for denial in [401, 403] {
        // Each token is good for five requests.
        let answered = Arc::new(Mutex::new((HashMap::<String, usize>::new(), 0)));
        let shared = Arc::clone(&answered);
        let (sandbox, mock) = with_mock(move |request| {
            let (uses, rows) = &mut *shared.lock().unwrap();
            let uses = uses.entry(request.headers["authorization"].clone()).or_default();
            *uses += 1;
            if *uses > 5 {
                return status(denial, &format!("{} has expired", request.headers["authorization"]));
            }
            *rows += request.rows.len();
            v2(request)
        });
        let mut audit = sandbox.command(&format!("{} --request-rows 20 --threads 1 --out run", mock.audit()));
        let run = Run::of(audit.args(["--token-command", NEXT_TOKEN]));
        assert_eq!(run.code, Some(0), "{}", run.stderr);
        assert_eq!(result(&sandbox, "run", mock.rows()), expected);
        let (uses, rows) = &*answered.lock().unwrap();
        assert!(
            uses.len() > 10
                && uses.len() == sandbox.text("runs").lines().count()
                && uses.contains_key("Bearer sesame-1")
        );
        assert_eq!(beside_probes(&sandbox, *rows), rows_needed);
        assert_keeps_secret(&sandbox, &[run]);
    }
}

#[test]
fn a_token_command_that_does_not_serve_is_named() {
    let (sandbox, mock) = with_mock(|request: &Request| status(401, &format!("{:?}", request.headers)));
    let mut runs = Vec::new();
    for (command, flags, cause) in [
        (NEXT_TOKEN, "", "401"),
        ("echo sesame; echo sesame >&2; exit 3", "", "exit status: 3"),
        ("echo '{\"token\": \"sesame\"}'", "", "nothing else"),
        ("true", "", "must print the token"),
        ("sleep 2", "--timeout 0.2", "did not end in time"),
        ("echo sesame", "--header Authorization:sesame", "just one"),
    ] {
        let run = Run::of(
            sandbox
                .command(&format!("{} {flags} --out run", mock.audit()))
                .args(["--token-command", command]),
        );
        assert!(run.code == Some(2) && run.stderr.contains(cause), "{command}: {}", run.stderr);
        runs.push(run);
    }
    assert_keeps_secret(&sandbox, &runs);
}

#[test]
fn aws_keys_come_from_variables_a_profile_or_its_process() {
    let (sandbox, mock) = with_mock(|request| status(400, &format!("{:?}", request.headers)));
    sandbox.write(
        "credentials",
        "[default]\naws_access_key_id = sesameFILE\naws_secret_access_key = sesame-1\n",
    );
    sandbox.write("keys.json", r#"{"Version": 1, "AccessKeyId": "sesamePROCESS", "SecretAccessKey": "sesame-2", "SessionToken": "sesame-3"}"#);
    sandbox.write(
        "config",
        "[default]\nregion = eu-west-1\n[profile tool]\nregion = us-east-2\ncredential_process = cat keys.json\n\
         [profile role]\nregion = us-east-2\nrole_arn = arn:aws:iam::1:role/r\nsource_profile = default\n",
    );
    let audit = |variables: &[(&str, &str)]| {
        let mut command =
            sandbox.command(&format!("{} --sigv4 sagemaker --retries 0 --out run", mock.mlflow_audit()));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.envs([("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]);
        Run::of(command.envs(variables.iter().copied()))
    };
    let in_variables = [
        ("AWS_ACCESS_KEY_ID", "sesameVARIABLE"),
        ("AWS_SECRET_ACCESS_KEY", "sesame-4"),
        ("AWS_REGION", "sa-east-1"),
    ];
    let mut runs = Vec::new();
    for (variables, key, region) in [
        (&[][..], "sesameFILE", "eu-west-1"),
        (&[("AWS_PROFILE", "tool")], "sesamePROCESS", "us-east-2"),
        (&in_variables, "sesameVARIABLE", "sa-east-1"),
    ] {
        runs.push(audit(variables));
        let header = mock.requests().pop().unwrap().headers["authorization"].clone();
        assert!(
            header.contains(&format!("Credential={key}/"))
                && header.contains(&format!("/{region}/sagemaker/")),
            "{header}"
        );
    }
    runs.push(audit(&[("AWS_PROFILE", "role")]));
    assert!(runs[3].stderr.contains("export-credentials"), "{}", runs[3].stderr);
    assert_keeps_secret(&sandbox, &runs);
}
