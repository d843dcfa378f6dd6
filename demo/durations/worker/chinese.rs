use std::time::Duration;

#[test]
fn units_are_in_chinese() {
    assert_eq!(durations::format_chinese(Duration::from_secs(5400)), "1小时30分");
}
