use slugify::slugify;

#[test]
fn letters_and_digits_are_joined_by_single_hyphens() {
    assert_eq!(slugify("  Hello, World -- 2026! "), "hello-world-2026");
    assert_eq!(slugify("你好，世界"), "你好-世界");
    assert_eq!(slugify("?!"), "");
}

#[test]
fn accents_go_however_they_were_typed() {
    assert_eq!(slugify("Café"), "cafe");
    assert_eq!(slugify("Cafe\u{301} noir"), "cafe-noir");
}

#[test]
fn compatibility_forms_become_plain() {
    assert_eq!(slugify("Ｒｕｓｔ ２０２４ ﬁle"), "rust-2024-file");
}
