use durations::parse;

#[test]
fn units_add_up() {
    assert_eq!(parse("1h30m").unwrap().as_secs(), 5400);
}

#[test]
fn a_number_needs_its_unit() {
    assert!(parse("90").is_err());
}

#[test]
fn an_overflow_is_an_error() {
    assert!(parse("9999999999999999999h").is_err());
}
