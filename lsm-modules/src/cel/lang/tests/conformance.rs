//! The cases of github.com/google/cel-spec that need no variable or message.

use std::path::Path;

use cel::common::ast::{Expr, LiteralValue};
use cel::parser::PrattParser;

use super::{Condition, run};

/// A condition that is true only if `expression` has the type and the value of `literal`.
fn gives(expression: &str, literal: &str) -> String {
    // Numbers of any type can be equal, but only those of one type can be added.
    match PrattParser::new().parse(literal).unwrap().expr {
        Expr::Literal(LiteralValue::Int(_)) => format!("{expression} + 0 == {literal}"),
        Expr::Literal(LiteralValue::UInt(_)) => format!("{expression} + 0u == {literal}"),
        Expr::Literal(LiteralValue::Double(_)) => {
            format!("{expression} + 0.0 == {literal} && 1.0 / {expression} == 1.0 / {literal}")
        }
        _ => format!("{expression} == {literal}"),
    }
}

#[test]
#[ignore = "needs LSM_TEST_DATA"]
fn each_case_gives_its_result_or_is_refused() {
    let data = std::env::var_os("LSM_TEST_DATA").expect("LSM_TEST_DATA");
    let cases = std::fs::read_to_string(Path::new(&data).join("cel/conformance.jsonl")).unwrap();
    let (mut count, mut refused) = (0, 0);
    for line in cases.lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let (name, expression) = (&case["name"], case["expr"].as_str().unwrap());
        // One case is already as deep as brackets may go.
        let operand = match expression.starts_with("((((") {
            true => expression.into(),
            false => format!("({expression})"),
        };
        let expected = case["equals"].as_str();
        let text = expected.map_or(format!("size([{operand}]) == 1"), |e| gives(&operand, e));
        count += 1;
        match Condition::compile(&text, &[]).map(|condition| run(&condition, &0)) {
            Ok(result) => assert_eq!(result.ok(), expected.map(|_| true), "{name}: {text}"),
            Err(mistake) => {
                assert!(expected.is_none(), "{name}: {text}: {mistake:?}");
                refused += 1;
            }
        }
    }
    println!("{refused} of {count} cases are refused at load, and all of those are errors");
    assert!(count > 700 && refused * 20 <= count);
}
