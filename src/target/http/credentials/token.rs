//! A bearer token from the user's `--token-command`.

use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use reqwest::header::HeaderValue;

use super::Secrets;

/// No error repeats the command or what it printed, since either may hold a secret.
pub fn bearer(command: &str, timeout: Duration, secrets: &Secrets) -> Result<HeaderValue, String> {
    let (sender, receiver) = mpsc::channel();
    let mut shell = in_shell(command);
    thread::spawn(move || sender.send(shell.stdin(Stdio::null()).output()));
    let output = match receiver.recv_timeout(timeout) {
        Ok(Ok(output)) => output,
        Ok(Err(cause)) => return Err(format!("--token-command cannot be run ({cause})")),
        Err(_) => return Err("--token-command did not end in time; --timeout sets how long to wait".into()),
    };
    if !output.status.success() {
        return Err(format!("--token-command failed ({}); run it by hand to see why", output.status));
    }

    let printed = String::from_utf8_lossy(&output.stdout);
    let token = printed.trim().strip_prefix("Bearer ").unwrap_or(printed.trim());
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"') {
        return Err("--token-command must print the token and nothing else, without quotes or JSON".into());
    }
    secrets.add(token);
    let mut header = HeaderValue::from_str(&format!("Bearer {token}")).expect("it is visible ASCII");
    header.set_sensitive(true);
    Ok(header)
}

#[cfg(not(windows))]
fn in_shell(command: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", command]);
    shell
}

#[cfg(windows)]
fn in_shell(command: &str) -> Command {
    use std::os::windows::process::CommandExt;

    let mut shell = Command::new("cmd");
    shell.arg("/C").raw_arg(command);
    shell
}
