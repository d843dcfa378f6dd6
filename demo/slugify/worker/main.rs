fn main() {
    let title = std::env::args().skip(1).collect::<String>();
    println!("{}", slugify::slugify(&title));
}
