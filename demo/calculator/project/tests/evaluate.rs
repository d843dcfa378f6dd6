use calculator::evaluate;

#[test]
fn precedence_and_parentheses() {
    assert_eq!(evaluate("2 + 3 * 4"), Ok(14.0));
    assert_eq!(evaluate("(2 + 3) * 4 / 8"), Ok(2.5));
}

#[test]
fn minus_goes_left_to_right() {
    assert_eq!(evaluate("10 - 4 - 3"), Ok(3.0));
}

#[test]
fn powers_go_right_to_left() {
    assert_eq!(evaluate("2 ^ 3 ^ 2"), Ok(512.0));
    assert_eq!(evaluate("2 * 3 ^ 2"), Ok(18.0));
}

#[test]
fn decimals_and_signs() {
    assert_eq!(evaluate("-1.5 * +2"), Ok(-3.0));
    assert_eq!(evaluate("1 - -.5"), Ok(1.5));
}

#[test]
fn bad_input_is_an_error() {
    for input in ["", "1 +", "(1", "1)", "1 2", "1.2.3", "two", "1 / 0"] {
        assert!(evaluate(input).is_err(), "{input:?}");
    }
}

#[test]
fn input_has_limits() {
    assert!(evaluate(&("1+".repeat(500) + "1")).is_err());
    assert!(evaluate(&("(".repeat(100) + "1" + &")".repeat(100))).is_err());
}
