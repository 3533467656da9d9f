//! `eval`.

use crate::support::{Finished, assay, shared};
use std::fs;

const CLEAN: &str = "src,dst,rounding,saturate,input\n\
    f32,f16,rtp,0,0x3f800001\nf32,i8,rte,1,0x43480000\nf16,u8,rtz,0,0x7e00\nf32,e4m3,rte,0,0x7f800000\n";

/// 1 + 2^-23 rounds up to 1 + 2^-10, 200 saturates at 127, NaN has no integer, e4m3 has no infinity.
const ANSWERS: &str = "src,dst,rounding,saturate,input,result\n\
    f32,f16,rtp,0,0x3f800001,0x3c01\nf32,i8,rte,1,0x43480000,0x7f\n\
    f16,u8,rtz,0,0x7e00,undef\nf32,e4m3,rte,0,0x7f800000,nan\n";

fn eval(table: impl AsRef<[u8]>) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rows.csv"), table).unwrap();
    assay(folder.path(), ["eval", "rows.csv"])
}

#[test]
fn agrees_with_every_shared_vector() {
    let Some(path) = shared("vectors/conversions.csv") else { return };
    let table = fs::read_to_string(path).unwrap();
    let answers = eval(&table).exits(0).stdout;
    assert_eq!(answers.lines().count(), table.lines().count());
    for (answer, expected) in answers.lines().zip(table.lines()).skip(1) {
        assert_eq!(answer, expected);
    }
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
        assert_eq!(eval(table).exits(0).stdout, ANSWERS);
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
        ("f16,f32,rte,0,15360", "column 5 (input): \"15360\" is not a bit pattern"),
        ("f16,f32,rte,0", "column 5 (input): the cell is empty"),
    ];
    for (row, message) in rows {
        let table = format!("{CLEAN}\n{row}\n").replace('\n', "\r\n");
        let finished = eval(table).exits(2).says(&format!("rows.csv: line 7, {message}"));
        assert_eq!(finished.stdout, "");
    }
    eval("").exits(2).says("it is empty");
}
