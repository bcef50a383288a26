//! Misuse of the macros gets a message that says what to write instead.

#[test]
fn errors_from_the_macros() {
    trybuild::TestCases::new().compile_fail("tests/ui/macros/*.rs");
}

#[test]
#[ignore = "the expected text includes Rust 1.95's own wording"]
fn errors_from_the_type_checker() {
    trybuild::TestCases::new().compile_fail("tests/ui/types/*.rs");
}
