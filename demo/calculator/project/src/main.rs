fn main() -> Result<(), String> {
    let expression = std::env::args().skip(1).collect::<Vec<_>>().join(" ");
    println!("{}", calculator::evaluate(&expression)?);
    Ok(())
}
