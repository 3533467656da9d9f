//! `eval`.

use crate::support::{Driver, Finished, assay, command, finish, shared};
use std::fs::{self, File};

const CLEAN: &str = "src,dst,rounding,saturate,input\n\
    f32,f16,rtp,0,0x3f800001\nf32,i8,rte,1,0x43480000\nf16,u8,rtz,0,0x7e00\nf32,e4m3,rte,0,0x7f800000\n";

/// 1 + 2^-23 rounds up to 1 + 2^-10, 200 saturates at 127, NaN has no integer, e4m3 has no infinity.
const RESULTS: [&str; 4] = ["0x3c01", "0x7f", "undef", "nan"];

fn eval(table: impl AsRef<[u8]>) -> Finished {
    eval_with(table, &[])
}

fn eval_with(table: impl AsRef<[u8]>, flags: &[&str]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rows.csv"), table).unwrap();
    assay(folder.path(), [&["eval", "rows.csv"], flags].concat())
}

fn column(table: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    let place = reader.headers().unwrap().iter().position(|own| own == name).expect(name);
    reader.records().map(|row| row.unwrap()[place].to_owned()).collect()
}

#[test]
fn agrees_with_every_shared_vector() {
    let Some(path) = shared("vectors/conversions.csv") else { return };
    let table = fs::read_to_string(path).unwrap();
    assert!(column(&eval(&table).exits(0).stdout, "result") == column(&table, "expected"));
}

#[test]
fn a_sheet_comes_back_whole_and_can_be_answered_again() {
    let sheet = "id,input,note,src,dst,rounding,saturate,expected\n\
        #7,1.00390625,\"a tie, \"\"even\"\"\",f32,bf16,rte,0,1\n\
        008,-300, two  blanks ,I32,i8,rtz,TRUE,\n";
    let answered = "id,input,note,src,dst,rounding,saturate,expected,\
        result,result_value,input_bits,input_value,as_expected\n\
        #7,1.00390625,\"a tie, \"\"even\"\"\",f32,bf16,rte,0,1,0x3f80,1.0,0x3f808000,1.00390625,yes\n\
        008,-300, two  blanks ,I32,i8,rtz,TRUE,,0x80,-128,0xfffffed4,-300,\n";
    assert_eq!(eval(sheet).exits(0).stdout, answered);
    assert_eq!(eval(answered.replace("0x3f80,", "stale,")).exits(0).stdout, answered);

    let spaced =
        eval("id, note, src, dst, rounding, saturate, input\n1, \"a, b\", u8, i8, rtz, 0, 255");
    assert_eq!(column(&spaced.exits(0).stdout, "note"), ["a, b"]);
    let own = eval("src,dst,rounding,saturate,input,result\nu8,i8,rtz,0,255,mine").exits(0).stdout;
    assert_eq!([column(&own, "result"), column(&own, "result_2")], [["mine"], ["0xff"]]);
}

#[test]
fn standard_input_is_read_and_its_code_page_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows.csv");
    fs::write(&path, b"u8,i8,rtz,0,255,caf\xe9\n").unwrap();
    let piped = |arguments: &[&str]| {
        let mut command = command(folder.path(), arguments);
        command.stdin(File::open(&path).unwrap());
        command
    };
    finish(&mut piped(&["eval"])).exits(0).says(",0xff,-1,");
    let printed = piped(&["eval", "-"]).output().unwrap().stdout;
    assert!(printed.ends_with(b"255,caf\xe9,0xff,-1,0xff,255\n"));
}

#[test]
fn a_decimal_between_two_floats_is_rounded_and_said_to_be() {
    let rows = "f16;f32;rte;0;0,5\nf32;f64;rte;0;0,1\nf32;f64;rte;0;1,125\nf16;f32;rte;0;-inf\n";
    let finished =
        eval(rows).exits(0).says("rounded 1 input to the nearest value of `src`, first on line 2");
    let bits = ["0x3800", "0x3dcccccd", "0x3f900000", "0xfc00"];
    assert_eq!(column(&finished.stdout, "input_bits"), bits);
}

#[test]
fn an_expectation_that_differs_is_exit_status_1() {
    let rows = [
        ("f32,bf16,rte,0,1.00390625,1.00390625", "no"),
        ("f32,bf16,rtp,0,1.00390625,0x3f81", "yes"),
        ("f32,f16,rte,0,0.1,0.1", "yes"),
        ("f32,f16,rtp,0,0.1,0.1", "no"),
        ("f32,f16,rte,0,-0,0", "no"),
        ("f32,f16,rte,0,nan,0xfe01", "yes"),
        ("f32,f16,rte,0,1e9,Infinity", "yes"),
        ("f32,u8,rtz,0,300,44", "no"),
        ("i32,u8,rtz,0,-1,-1", "no"),
    ];
    let table =
        format!("src,dst,rounding,saturate,input,expected\n{}", rows.map(|row| row.0).join("\n"));
    let finished =
        eval(table).exits(1).says("line 2: the result is 0x3f80 (1.0)").says("in 5 of 9");
    assert_eq!(column(&finished.stdout, "as_expected"), rows.map(|row| row.1));
}

#[test]
fn a_target_is_judged_row_by_row() {
    let rows = "f32,i32,rtz,1,-2.5\nf32,i32,rtz,1,nan\nf32,i32,rtz,0,nan\ni32,u32,rtz,0,1\nf32,f16,rtp,0,0.1\n";
    let right = eval_with(rows, &["--target", "builtin"]).exits(0).stdout;
    assert_eq!(column(&right, "target_result"), ["0xfffffffe", "0x00000000", "", "", "0x2e67"]);
    let faulty = eval_with(rows, &["--target", "builtin:convert-sat-nan-not-zero"]).exits(1);
    let verdicts = ["pass", "mismatch", "undefined", "unsupported", "pass"];
    assert_eq!(
        column(&faulty.says("line 2: opencl-f32-i32-sat").stdout, "target_verdict"),
        verdicts
    );
    eval_with("i32,u32,rtz,0,1", &["--target", "builtin"])
        .exits(2)
        .says("nothing could be checked");
}

#[test]
fn a_real_driver_is_asked_only_what_vulkan_can_say() {
    let Some(target) = Driver::Lavapipe26.target() else { return };
    let table = eval_with("f32,i32,rtz,0,-2.5\nf32,f16,rtp,0,0.1\n", &["--target", &target])
        .exits(0)
        .stdout;
    assert_eq!(column(&table, "target_value"), ["-2", ""]);
    assert_eq!(column(&table, "target_verdict"), ["pass", "unsupported"]);
}

#[test]
fn a_table_as_a_spreadsheet_saves_it_reads_like_a_clean_one() {
    let quoted = |line: &str| format!("\"{}\",,\r\n", line.replace(',', "\",\""));
    let reversed = |line: &str| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n";
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let tables: [Vec<u8>; 8] = [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        format!("sep=;\nMy conversions;;\n;;;;\n{};;;;\n", CLEAN.replace(',', ";")).into(),
        utf16(format!("\u{feff}{}", CLEAN.replace(',', "\t"))),
        CLEAN.lines().map(quoted).collect::<String>().into(),
        CLEAN.lines().map(reversed).collect::<String>().into(),
        CLEAN.replace(",0,", ",FALSE,").replace(',', " , ").to_uppercase().into(),
        CLEAN.split_once('\n').unwrap().1.into(),
    ];
    for table in tables {
        assert_eq!(column(&eval(table).exits(0).stdout, "result"), RESULTS);
    }
}

#[test]
fn a_bad_row_is_named_by_line_and_column_and_nothing_is_printed() {
    let rows = [
        ("f33,f16,rte,0,0x0", "column 1 (src): \"f33\" is not a type"),
        ("f32,bool,rte,0,0x0", "column 2 (dst)"),
        ("f32,f16,up,0,0x0", "column 3 (rounding)"),
        ("f32,f16,rte,1,0x0", "column 4 (saturate): only integers"),
        ("f32,f16,rte,2,0x0", "column 4 (saturate)"),
        ("f16,f32,rte,0,0x10000", "column 5 (input): 0x10000 does not fit"),
        ("f16,f32,rte,0,3c00", "column 5 (input): \"3c00\" is not a number"),
        ("f16,f32,rte,0,65520", "column 5 (input): 65520 is too large for f16"),
        ("f16,f32,rte,0,1e-9", "column 5 (input): 1e-9 is too small for f16"),
        ("e4m3,f32,rte,0,inf", "column 5 (input): e4m3 has no infinity"),
        ("i8,f32,rte,0,128", "column 5 (input): i8 cannot hold 128"),
        ("i8,f32,rte,0,1.5", "column 5 (input): i8 cannot hold 1.5"),
        ("f32,f16,rte,0,\"1,234\"", "column 5 (input): 1,234 can be read in two ways"),
        ("i32,f32,rte,0,70.000", "column 5 (input): 70.000 can be read in two ways"),
        ("f32,f16,rte,0,1,5", "column 5 (input): the row has more cells"),
        ("f16,f32,rte,0", "column 5 (input): the cell is empty"),
    ];
    for (row, message) in rows {
        let table = format!("{CLEAN}\n{row}\n").replace('\n', "\r\n");
        let finished = eval(table).exits(2).says(&format!("rows.csv: line 7, {message}"));
        assert_eq!(finished.stdout, "");
    }
    eval("id,src,dst,mode,saturate,input\n").exits(2).says("has no column `rounding`");
    eval("").exits(2).says("it is empty");
}
