use std::time::Duration;

/// Reads a duration such as `90s`, `1.5h` or `2d`.
pub fn parse(text: &str) -> Result<Duration, String> {
    let mut rest = text.trim();
    if rest.is_empty() {
        return Err("the duration is empty".into());
    }
    let mut total: f64 = 0.0;
    while !rest.is_empty() {
        let digits = rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len());
        let (number, after) = rest.split_at(digits);
        let number: f64 = number.parse().map_err(|_| format!("no number at {rest:?}"))?;
        let mut letters = after.chars();
        total += number * seconds_in(letters.next())? as f64;
        rest = letters.as_str();
    }
    Ok(Duration::from_secs_f64(total))
}

fn seconds_in(unit: Option<char>) -> Result<u64, String> {
    match unit {
        Some('s') => Ok(1),
        Some('m') => Ok(60),
        Some('h') => Ok(3600),
        Some('d') => Ok(86_400),
        Some(other) => Err(format!("{other:?} is no unit")),
        None => Err("the last number has no unit".into()),
    }
}
