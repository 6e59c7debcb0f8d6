//! Programs that must not compile. `TRYBUILD=overwrite` records their errors anew.

#[test]
fn wrong_programs_are_rejected() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
