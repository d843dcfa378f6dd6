use std::time::Duration;

/// Reads a duration such as `90s` or `1h30m`.
pub fn parse(text: &str) -> Result<Duration, String> {
    let mut rest = text.trim();
    if rest.is_empty() {
        return Err("the duration is empty".into());
    }
    let mut total: u64 = 0;
    while !rest.is_empty() {
        let digits = rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len());
        let (number, after) = rest.split_at(digits);
        let number: u64 = number.parse().map_err(|_| format!("no number at {rest:?}"))?;
        let mut letters = after.chars();
        let seconds = number.checked_mul(seconds_in(letters.next())?);
        total = seconds.and_then(|seconds| total.checked_add(seconds)).ok_or("too long")?;
        rest = letters.as_str();
    }
    Ok(Duration::from_secs(total))
}

fn seconds_in(unit: Option<char>) -> Result<u64, String> {
    match unit {
        Some('s') => Ok(1),
        Some('m') => Ok(60),
        Some('h') => Ok(3600),
        Some(other) => Err(format!("{other:?} is no unit")),
        None => Err("the last number has no unit".into()),
    }
}
