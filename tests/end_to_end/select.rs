//! The `select` bolt, and with it SQL's expressions.

use serde_json::json;

use crate::support::{Transformed, integers, json_lines, transform};

/// Computes `x` for each pair `(a, b)`.
fn compute(expression: &str, pairs: &[(i64, i64)]) -> Transformed {
    let rows: Vec<_> = pairs.iter().map(|(a, b)| json!({"a": a, "b": b})).collect();
    let bolt = format!(r#"last: {{type: select, from: in, compute: {{x: "{expression}"}}}}"#);
    transform("a: int64, b: int64", &bolt, json_lines(&rows))
}

#[test]
fn it_emits_the_named_fields_and_then_the_computed_ones() {
    let bolt = r#"last: {type: select, from: in, fields: [name, id], compute: {
        loud: "upper(name) || '!'", half: price / 2, known: "coalesce(name, 'nobody')",
        size: "CASE WHEN id > 1 THEN 'big' ELSE 'small' END"}}"#;
    let input = json_lines(&[json!({"id": 1, "name": "zoë", "price": 2.5}), json!({"id": 2, "name": null})]);
    assert_eq!(
        json_lines(&transform("id: int64, name: string, price: float64", bolt, input).rows),
        json_lines(&[
            json!({"name": "zoë", "id": 1, "loud": "ZOË!", "half": 1.25, "known": "zoë", "size": "small"}),
            json!({"name": null, "id": 2, "loud": null, "half": null, "known": "nobody", "size": "big"}),
        ])
    );
}

#[test]
fn integer_arithmetic_is_exact_or_a_dead_letter() {
    type Checked = fn(i64, i64) -> Option<i64>;
    let values = [0, 1, -1, 7, -3, 1 << 32, i64::MAX, i64::MIN];
    let pairs: Vec<_> = values.iter().flat_map(|a| values.map(|b| (*a, b))).collect();
    let operations: [(&str, Checked); 6] = [
        ("a + b", i64::checked_add),
        ("a - b", i64::checked_sub),
        ("a * b", i64::checked_mul),
        ("a / b", i64::checked_div),
        ("-a", |a, _| a.checked_neg()),
        ("abs(a)", |a, _| a.checked_abs()),
    ];
    for (expression, checked) in operations {
        let answers = pairs.iter().map(|(a, b)| checked(*a, *b));
        let failing = answers.clone().zip(1..).filter(|(answer, _)| answer.is_none()).map(|(_, line)| line);
        let result = compute(expression, &pairs);
        assert_eq!(integers(&result.rows, "x"), Vec::from_iter(answers.flatten()), "{expression}");
        assert_eq!(result.dead_lines(), Vec::from_iter(failing), "{expression}");
    }
}

#[test]
fn a_dead_letter_says_which_bolt_failed_and_why() {
    let letter = &compute("a / b", &[(1, 0)]).dead_letters[0];
    assert_eq!(letter["component"], "last");
    assert!(letter["reason"].as_str().unwrap().contains("zero"), "{letter}");
}

#[test]
fn a_guarded_division_does_not_fail() {
    let result = compute("CASE WHEN b <> 0 THEN a / b ELSE -1 END", &[(6, 0), (6, 3)]);
    assert_eq!((integers(&result.rows, "x"), result.dead_lines()), (vec![-1, 2], vec![]));
}

#[test]
fn a_cast_that_cannot_be_made_is_a_dead_letter() {
    let result = compute("CAST(a AS INT)", &[(1, 0), (1 << 40, 0), (3, 0)]);
    assert_eq!((integers(&result.rows, "x"), result.dead_lines()), (vec![1, 3], vec![2]));
}
