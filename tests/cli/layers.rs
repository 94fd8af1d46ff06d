//! Each folder in `src/` imports only from those below it in the table of `docs/architecture.md`.

use std::fs;
use std::path::Path;

/// The folders from the top down. Those in one row may not import each other.
fn layers() -> Vec<Vec<&'static str>> {
    let manual = include_str!("../../docs/architecture.md");
    let rows = manual.lines().skip_while(|line| !line.starts_with("| Folder |")).skip(2);
    let first_cells = rows.map_while(|row| row.split('|').nth(1));
    first_cells
        .map(|cell| cell.split(',').map(|name| name.trim().trim_matches(['`', '/'])).collect())
        .collect()
}

/// What `code` takes from the crate's root. `depth` is how many modules lie between it and the root.
fn imports(code: &str, depth: usize) -> Vec<String> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = lines.collect::<Vec<_>>().join("\n");
    // A file's own unit tests are one module further down.
    let (body, tests) = code.split_once("mod tests {").unwrap_or((&code, ""));
    let mut names = Vec::new();
    for (code, depth) in [(body, depth), (tests, depth + 1)] {
        for root in ["crate::".to_owned(), "super::".repeat(depth)] {
            for rest in code.split(&root).skip(1) {
                names.extend(first_segments(rest));
            }
        }
    }
    names
}

/// `a` of `a::b`, and `a` and `c` of `{a::{x, y}, c}`.
fn first_segments(path: &str) -> Vec<String> {
    let word =
        |text: &str| text.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect();
    let mut names = Vec::new();
    let mut nesting = 0;
    for (position, c) in path.char_indices() {
        nesting += i32::from(c == '{') - i32::from(c == '}');
        if nesting == 0 {
            break;
        }
        if nesting == 1 && (c == '{' || c == ',') {
            names.push(word(&path[position + 1..]));
        }
    }
    names.push(word(path));
    names.retain(|name: &String| !name.is_empty());
    names
}

/// The imports of a file in `folder` that do not come from below.
fn violations(folder: &str, code: &str, depth: usize) -> Vec<String> {
    let layers = layers();
    let level = |name: &str| layers.iter().position(|row| row.contains(&name));
    let own = level(folder).unwrap_or_else(|| panic!("docs/architecture.md does not list {folder}"));
    let is_allowed = |name: &String| {
        let is_for_all = ["error", "Error", "Result", "testing"].contains(&name.as_str());
        is_for_all || name == folder || level(name).is_some_and(|theirs| theirs > own)
    };
    imports(code, depth).into_iter().filter(|name| !is_allowed(name)).collect()
}

#[test]
fn no_folder_imports_from_a_higher_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut checked = 0;
    for entry in walkdir::WalkDir::new(&source).min_depth(2).into_iter().map(Result::unwrap) {
        if entry.path().extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let file = entry.path().strip_prefix(&source).unwrap();
        let folder = file.iter().next().unwrap().to_str().unwrap();
        let depth = entry.depth() - usize::from(file.ends_with("mod.rs"));
        let found = violations(folder, &fs::read_to_string(entry.path()).unwrap(), depth);
        assert!(found.is_empty(), "{} imports {found:?}, which is not below it", file.display());
        checked += 1;
    }
    assert!(checked > 100);
}

#[test]
fn an_import_from_above_is_found_however_it_is_written() {
    for (code, found) in [
        ("use crate::audit::Audit;", "audit"),
        ("use crate::{Error, data::{Table, Value},\n    plan};", "plan"),
        ("fn f() { crate::report::title(trial) }", "report"),
        ("use super::super::method::Job;", "method"),
        ("use super::Ask; mod tests { use super::super::super::cli; }", "cli"),
        ("use crate::Settings;", "Settings"),
        ("use crate::score::Scorer;", "score"),
    ] {
        assert_eq!(violations("oracle", code, 2), [found], "{code}");
    }
}
