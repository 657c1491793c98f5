//! Mistakes that must not compile. `TRYBUILD=overwrite` renews the expected messages.

#[cfg(unix)]
#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("compile_fail/cases/*.rs");
}
