use proptest::prelude::*;

use super::*;
use crate::data::Value::{Level, Missing, Number};
use crate::data::read_error::ReadError;
use crate::data::{ColumnType, CsvWriter, InputSpec, Options, Table};
use crate::support::cancel::CancelToken;

fn message_of(error: ReadError) -> String {
    error.in_file(Path::new("rows.csv")).to_string()
}

fn parse(text: &str) -> Result<Grid, String> {
    delimited::parse(text, &Dialect::default()).map_err(message_of)
}

fn cells(text: &str) -> (Vec<String>, Vec<Vec<String>>) {
    let grid = parse(text).unwrap();
    let columns = (0..grid.names.len()).map(|at| grid.column(at).into_iter().map(String::from).collect());
    (grid.names.clone(), columns.collect())
}

#[test]
fn ordinary_ways_of_saving_read_the_same() {
    let clean = cells("age,job\n30,nurse\n41,clerk\n");
    for saved in [
        "age;job\r\n30;nurse\r\n41;clerk",
        "age\tjob\n30\tnurse\n41\tclerk\n",
        "Staff list\n\nage,job\n30,nurse\n,\n41,clerk\n\n",
        "Staff list,\n age , job \n30, nurse\n41 ,clerk\n",
        ",age,job\n0,30,nurse\n1,41,clerk\n",
        "age,job,\n30,\"nurse\",\n41,clerk,\n",
        "age, \"job\"\n30, \"nurse\"\n41, \"clerk\"\n",
        "sep=;\nage;job\n30;nurse\n41;clerk\n",
        ",,age,job\na,0,30,nurse\na,1,41,clerk\n",
        "age,Unnamed: 0,job\r30,0,nurse\r41,1,clerk\r",
    ] {
        assert_eq!(cells(saved), clean, "{saved:?}");
    }
}

#[test]
fn faults_are_named_with_their_line() {
    for (text, cause) in [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n\n3\n4,5\n", "line 4 has 1 cells"),
        ("a,b\r\n1,2\r\n3,4,5\r\n", "line 3 has 3 cells"),
        ("a,b\n1,2\n3,\"4\n5,6\n7,8\n", "a quote on line 3"),
        ("a,b,c\n1,2,3\n4,5", "truncated"),
        ("a,b\r1,2\r3,4,5\r", "line 3 has 3 cells"),
        ("a,a\n1,2\n", "\"a\" twice"),
        ("a,,b\n1,2,3\n", "column 2 has no name"),
        ("30,nurse\n41,nurse\n", "looks like data"),
    ] {
        let message = parse(text).err().unwrap();
        assert!(message.contains(cause), "{text:?} gave {message}");
    }
}

#[test]
fn formulas_are_written_as_text_and_read_back() {
    let mut writer = CsvWriter::new(["=a", "b"]);
    writer.row(["@sum", "-1.5"]);
    let text = writer.finish();
    assert_eq!(text, "'=a,b\n'@sum,-1.5\n");
    assert_eq!(cells(&text), (vec!["=a".into(), "b".into()], vec![vec!["@sum".into()], vec!["-1.5".into()]]));
}

proptest! {
    #![proptest_config(crate::testing::seeded_cases(2000))]

    #[test]
    fn any_text_is_refused_or_gives_whole_columns(text in "[a1,;\"' \r\n]{0,30}") {
        if let Ok(grid) = parse(&text) {
            prop_assert!(!grid.names.is_empty());
            prop_assert!((0..grid.names.len()).all(|at| grid.column(at).len() == grid.len()));
        }
    }
}

fn table(text: &str, options: &Options, spec: &InputSpec) -> Result<Table, String> {
    let table = Selection::new(&parse(text).unwrap(), options, spec)?.table().map_err(message_of)?;
    Ok(table.tidied())
}

fn labels(text: &str, options: &Options) -> Result<Vec<String>, String> {
    Selection::new(&parse(text).unwrap(), options, &InputSpec::All)?.labels().map(Option::unwrap)
}

#[test]
fn types_are_inferred_and_can_be_overridden() {
    let text = "age;zip;job\n30,5;02134;nurse\n41;10001;clerk\n";
    let inferred = table(text, &Options::default(), &InputSpec::All).unwrap();
    assert_eq!(inferred.rows().next().unwrap(), [Number(30.5), Number(2134.0), Level("nurse")]);
    let options = Options { categorical: vec!["zip".into()], ..Options::default() };
    assert_eq!(table(text, &options, &InputSpec::All).unwrap().value(0, 1), Level("02134"));
}

#[test]
fn a_cell_that_is_nearly_a_number_is_never_taken_as_a_level() {
    for (cell, cause) in [
        ("unknown", "not a plain number"),
        ("inf", "not a finite"),
        ("1e39", "not a finite"),
        ("$5", "not a plain number"),
        ("1,234", "thousands or decimals"),
    ] {
        let text = format!("a;b\n1;x\n2;y\n{cell};z\n");
        let message = table(&text, &Options::default(), &InputSpec::All).unwrap_err();
        assert!(message.contains("line 4, column \"a\"") && message.contains(cause), "{message}");
    }
}

#[test]
fn each_mark_of_a_missing_number_reads_the_same() {
    let rows = [vec![Missing, Level("x")], vec![Missing, Level("")], vec![Number(1.5), Level("")]];
    for mark in ["", "NA", "?", "nan", "NaN", "#N/A", "NULL"] {
        let read = table(&format!("a;b\n{mark};x\nn/a;\n1,5;NA\n"), &Options::default(), &InputSpec::All);
        assert_eq!(read.unwrap(), Table::new(&["a", "b"], &rows).unwrap(), "{mark}");
    }
}

#[test]
fn a_target_with_named_inputs_gets_them_in_its_order() {
    let spec =
        InputSpec::Named(vec![("zip_code".into(), ColumnType::Levels), ("age".into(), ColumnType::Infer)]);
    let chosen = table("AGE,note,Zip code\n30,,7\n", &Options::default(), &spec).unwrap();
    assert_eq!(chosen, Table::new(&["zip_code", "age"], &[vec![Level("7"), Number(30.0)]]).unwrap());
}

#[test]
fn a_target_with_one_tensor_gets_exactly_its_width() {
    let read = |text| table(text, &Options::default(), &InputSpec::Count(2, ColumnType::Infer));
    assert_eq!(read("a,b,label,p_0\n1,2,0,0.5\n").unwrap().columns(), ["a", "b"]);
    assert_eq!(read("row,label,a,b\n0,1,2,3\n").unwrap().columns(), ["a", "b"]);
    assert!(read("p_value,b,y\n1,2,0\n").unwrap_err().contains("--label"));
    assert!(read("a,b,income\n1,2,0\n").unwrap_err().contains("--label"));
}

#[test]
fn a_header_is_told_from_titles_and_from_an_odd_first_row() {
    let rows = "30,nurse,a1\n41,nurse,b2\n52,clerk,c3\n63,clerk,d4\n74,clerk,e5\n85,nurse,f6\n";
    let read = |top: &str| parse(&format!("{top}{rows}")).map(|grid| (grid.names.join(" "), grid.len()));
    for titles in ["", "Staff, 2024\n", "a,b,c,d,e\n", "Staff,list,final\n", "Year,2024,\n2025\n"] {
        assert_eq!(read(&format!("{titles}age,job,id\n")), Ok(("age job id".into(), 6)), "{titles}");
    }
    assert_eq!(read("age,job,id\nunknown,nurse,z0\n"), Ok(("age job id".into(), 7)));
    assert_eq!(read("Staff, 2024\n0,1,2\n"), Ok(("0 1 2".into(), 6)));
    assert!(read("").unwrap_err().contains("looks like data"));
    assert!(read("age,job\n").unwrap_err().contains("line 2 has 3 cells"));
    assert!(parse("a,b\nc,d\n1,x\n2,y\n3,z\n").err().unwrap().contains("line 1 or line 2 may be the header"));
}

#[test]
fn other_cells_settle_the_decimal_mark_or_else_nothing_is_guessed() {
    let first = |text: &str| table(text, &Options::default(), &InputSpec::All).map(|table| table.row(0)[0]);
    for (text, expected) in [
        ("a;b\n1,250;x\n2,5;y\n", 1.25),
        ("a;b\n1,250;0,5\n2,500;1\n", 1.25),
        ("a;b\n1.250;x\n1.234,5;y\n", 1250.0),
        ("a,b\n\"1,250\",x\n0.5,y\n", 1250.0),
        ("a;b\n1.250;0.5\n", 1.25),
        ("a;b\n-1,5e3;x\n", -1500.0),
        ("weight, kg;height, cm\n1,5;2,5\n3,5;4,5\n", 1.5),
    ] {
        assert_eq!(first(text), Ok(expected), "{text}");
    }
    assert!(first("a;b\n1.250;0,5\n2.500;1\n").unwrap_err().contains("--decimal comma"));
    assert!(first("a;b\n1.5;x\n2,5;y\n").unwrap_err().contains("line 3"));
}

#[test]
fn the_expected_columns_settle_the_separator_and_the_header_of_a_tiny_file() {
    let dialect = Dialect { expected: vec!["job".into(), "city".into()], ..Dialect::default() };
    for text in [
        "Jan 5, 2024\nBy Smith, J.\nBerlin, Germany\njob;city\na;P\n",
        ",job,city\n0,a,P\n",
        "Staff,list\njob,city\na,P\n",
    ] {
        let grid = delimited::parse(text, &dialect).unwrap();
        assert_eq!([grid.column(0), grid.column(1)], [["a"], ["P"]], "{text}");
    }
}

#[test]
fn no_row_is_lost_or_shifted() {
    assert_eq!(cells("x\n1.5\n\"\"\n\n4.5\n").1, [["1.5", "", "4.5"]]);
    assert_eq!(cells("x,y\n1,30,a\n2,41,b\n3,52,c\n").1, [["30", "41", "52"], ["a", "b", "c"]]);
}

#[test]
fn levels_and_labels_may_have_decimal_commas() {
    let options = Options { label: Some("y".into()), ..Options::default() };
    assert_eq!(labels("x;y\n0,5;1,0\n1,5;0,0\n", &options).unwrap(), ["1", "0"]);
    assert_eq!(crate::support::names::find_level(&["0.5", "1.5"], "1,5"), Some(1));
}

#[test]
fn a_stated_mark_settles_only_what_is_in_doubt() {
    let dialect = Dialect { decimal: Some(DecimalMark::Comma), ..Dialect::default() };
    let options = Options { dialect, ..Options::default() };
    for (text, expected) in
        [("a\tb\n1.250\tx\n980\ty\n", 1250.0), ("a,b\n1.250,x\n", 1.25), ("a;b\n-1.5;x\n", -1.5)]
    {
        assert_eq!(table(text, &options, &InputSpec::All).unwrap().row(0)[0], expected, "{text}");
    }
    assert!(table("a\tb\n1.250\tx\n980\ty\n", &Options::default(), &InputSpec::All).is_err());
}

#[test]
fn numbers_among_many_errors_are_not_taken_as_levels() {
    let rows: String = (0..12).map(|row| format!("{row},1\n#DIV/0!,2\n#DIV/0!,3\n")).collect();
    let message = table(&format!("a,b\n{rows}"), &Options::default(), &InputSpec::All).unwrap_err();
    assert!(message.contains("line 3, column \"a\""), "{message}");
}

#[test]
fn times_and_decimals_read_as_pandas_writes_them_to_csv() {
    let cells = |name: &str| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/tables").join(name);
        let grid = read(&path, &Dialect::default()).unwrap();
        Vec::from_iter((0..grid.names.len()).map(|at| grid.column(at).join(" | ")))
    };
    assert_eq!(cells("times.parquet"), cells("times.csv"));
}

#[test]
fn a_missing_label_is_no_class_unless_the_user_says_so() {
    let text = "x,y\n1,EU\n2,NA\n3,EU\n";
    let mut options = Options { label: Some("y".into()), ..Options::default() };
    assert!(labels(text, &options).unwrap_err().contains("line 3, column \"y\": \"NA\" is no label"));
    options.categorical = vec!["y".into()];
    assert_eq!(labels(text, &options).unwrap(), ["EU", "NA", "EU"]);
}

#[test]
fn cancelling_a_read_is_not_blamed_on_the_file() {
    let token = CancelToken::default();
    token.attach();
    token.cancel();
    for name in ["times.csv", "times.parquet", "far_corner.xlsx"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/tables").join(name);
        assert!(matches!(read(&path, &Dialect::default()), Err(crate::Error::Cancelled)), "{name}");
    }
    CancelToken::default().attach();
}
