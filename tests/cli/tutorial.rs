//! The tutorial works as it is printed.

use crate::sandbox::Sandbox;

#[test]
fn each_command_runs_and_prints_what_the_tutorial_says() {
    let sandbox = Sandbox::new();
    let read = |path: &str| std::fs::read(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    for path in ["assets/adult/train.csv.gz", "assets/adult/test.csv.gz"] {
        sandbox.write(path, read(path));
    }
    let tutorial = String::from_utf8(read("docs/tutorial.md")).unwrap().replace("\\\n", " ");
    let mut printed = String::new();
    let mut commands = 0;
    for block in tutorial.split("```").skip(1).step_by(2) {
        if let Some(script) = block.strip_prefix("sh\n") {
            for line in script.lines().filter_map(|line| line.strip_prefix("mimetry ")) {
                let (arguments, code) = line.split_once("# exits with ").unwrap_or((line, "0"));
                let run = sandbox.run(arguments);
                assert_eq!(run.code, code.parse().ok(), "{line}\n{}", run.stderr);
                (printed, commands) = (without_figures(&run.stdout), commands + 1);
            }
        } else {
            for line in block.lines().skip(1) {
                assert!(printed.contains(&without_figures(line)), "{line}\n{printed}");
            }
        }
    }
    assert!(commands > 5);
}

/// The last digits depend on the processor.
fn without_figures(text: &str) -> String {
    text.replace(|character: char| character.is_ascii_digit() || " ,.".contains(character), "")
}
