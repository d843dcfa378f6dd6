use std::time::Duration;

/// Writes a duration such as `1h30m`.
pub fn format(duration: Duration) -> String {
    spell(duration, ["h", "m", "s"])
}

fn spell(duration: Duration, units: [&str; 3]) -> String {
    let seconds = duration.as_secs();
    let parts = [seconds / 3600, seconds / 60 % 60, seconds % 60].into_iter().zip(units);
    parts.filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit}")).collect()
}
