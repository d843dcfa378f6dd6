use std::process::Command;

#[test]
fn all_arguments_make_one_slug() {
    let output = Command::new(env!("CARGO_BIN_EXE_slugify")).args(["Crème", "Brûlée"]).output();
    assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap(), "creme-brulee\n");
}
