use spirv_assay::{Hunt, target};

#[test]
fn the_pass_keeps_meaning() -> spirv_assay::Result<()> {
    let mut pass = target::function("shifts", example_pass::optimise);
    let findings = Hunt::new(&mut *pass).baseline("known.csv").run()?;
    assert!(findings.is_empty(), "{findings:?}");
    Ok(())
}
