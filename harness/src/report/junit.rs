//! `junit.xml`: a suite for each target, red only for what is new.
//!
//! Generated cases are too many for a CI page, and their names mean nothing from night to night.
//! So the tests are the findings, the user's files, and one that sums up each target.

use super::{
    digest::Digest,
    ledger::{Item, Standing},
    tally::describe_outputs,
};
use crate::{
    baseline::Status,
    run_folder::{FINDINGS, Remark, Row},
};
use assay_oracle::host::files;
use assay_targets::console::printable;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use std::time::Duration;

pub fn write(digest: &Digest) -> anyhow::Result<()> {
    let mut report = Report::new("spirv-assay");
    report.add_test_suites((0..digest.targets.len()).map(|target| suite(digest, target)));
    let problems = digest.problems();
    if let Some(first) = problems.first() {
        let status = TestCaseStatus::non_success(NonSuccessKind::Error);
        let mut suite = TestSuite::new("spirv-assay");
        suite.add_test_case(test("spirv-assay", "the run", status, first, &problems.join("\n")));
        report.add_test_suite(suite);
    }
    files::write(&digest.run.path.join("junit.xml"), report.to_string()?)
}

fn suite(digest: &Digest, target: usize) -> TestSuite {
    let label = digest.run.manifest.label(target);
    let mut suite = TestSuite::new(printable(label));
    let is_file = |item: &Item| {
        !digest.files.is_empty()
            && item.finding.is_none()
            && item.repro_note.is_none()
            && item.can_be_listed()
            && item.standing != Standing::NotSeen
    };
    let items = digest.ledger.headlines().into_iter();
    let items = items.filter(|item| item.target == target && !is_file(item));
    suite.add_test_cases(items.map(|item| item_test(label, item)));
    let rows = digest.files.iter().filter(|row| row.task.target == target);
    suite.add_test_cases(rows.map(|row| file_test(digest, label, row)));
    for (_, name) in digest.files_not_run().into_iter().filter(|&(owner, _)| owner == target) {
        let status = match digest.totals.finished {
            true => TestCaseStatus::skipped(),
            false => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        suite.add_test_case(test(
            label,
            name,
            status,
            "not run",
            "The run ended before this file.",
        ));
    }
    if digest.files.is_empty() {
        let counts = &digest.targets[target];
        let status =
            if counts.checked > 0 { TestCaseStatus::success() } else { TestCaseStatus::skipped() };
        let sum = format!("{}; {}", counts.tally.verdicts, describe_outputs(counts.tally.outputs));
        suite.add_test_case(test(label, "cases were checked", status, &sum, &sum));
    }
    suite
}

fn item_test(label: &str, item: &Item) -> TestCase {
    let status = match item.standing {
        Standing::New => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Standing::Fixed => TestCaseStatus::success(),
        _ => TestCaseStatus::skipped(),
    };
    let details = match &item.finding {
        Some(finding) => {
            format!("{}\n\nSee {FINDINGS}/{}/report.md", finding.explanation, finding.folder)
        }
        None => item.reason.clone().unwrap_or_default(),
    };
    test(
        label,
        &item.id,
        status,
        &format!("{}: {}", item.standing.word(), item.summary()),
        &details,
    )
}

fn file_test(digest: &Digest, label: &str, row: &Row) -> TestCase {
    let own = digest.ledger.status_of(&digest.run.manifest, row);
    let status = match own {
        _ if row.remark == Some(Remark::Error) => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
        Status::Pass | Status::Fixed => TestCaseStatus::success(),
        Status::Fail | Status::Crash | Status::Timeout => {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        }
        _ => TestCaseStatus::skipped(),
    };
    let details: Vec<_> = row.reason.iter().chain(&row.notes).map(String::as_str).collect();
    let message = format!("{own}: {}", row.verdict);
    let mut test = test(label, &row.name, status, &message, &details.join("\n"));
    test.set_time(Duration::try_from_secs_f32(row.seconds).unwrap_or_default());
    test
}

fn test(
    class: &str,
    name: &str,
    mut status: TestCaseStatus,
    message: &str,
    details: &str,
) -> TestCase {
    // A parser would turn a raw newline or tab in an attribute into a space.
    let attribute = |text: &str| printable(text).replace('\n', "\\n").replace('\t', "\\t");
    status.set_message(attribute(message)).set_description(printable(details));
    let passes = matches!(status, TestCaseStatus::Success { .. });
    let mut test = TestCase::new(attribute(name), status);
    test.set_classname(attribute(class));
    if passes && !details.is_empty() {
        test.set_system_out(printable(details));
    }
    test
}
