//! Credentials in a repository, recognised by file name and by shape.

use std::{borrow::Cow, path::Path, sync::LazyLock};

use regex::{Captures, Match, Regex};

use crate::text::redact::MASK;

const NAMES: &[&str] = &[
    ".env",
    ".envrc",
    ".npmrc",
    ".pypirc",
    ".netrc",
    ".pgpass",
    ".htpasswd",
    ".git-credentials",
    ".dockercfg",
    ".dev.vars",
    "credentials",
    "credentials.json",
    "credentials.toml",
    "secrets.json",
    "secrets.yml",
    "secrets.yaml",
    "secrets.toml",
    "kubeconfig",
];
const STARTS: &[&str] =
    &[".env.", ".env-", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "client_secret_"];
const ENDINGS: &[&str] = &[
    ".env",
    ".pem",
    ".key",
    ".p12",
    ".pfx",
    ".p8",
    ".ppk",
    ".jks",
    ".keystore",
    ".kdbx",
    ".tfstate",
    ".tfvars",
];
const FOLDERS: &[&str] = &[".ssh", ".aws", ".gnupg", ".kube"];
const TEMPLATES: &[&str] = &[".example", ".sample", ".template"];

pub fn is_secret_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let named = NAMES.contains(&name.as_str())
        || STARTS.iter().any(|start| name.starts_with(start))
        || ENDINGS.iter().any(|ending| name.ends_with(ending));
    (named && !TEMPLATES.iter().any(|ending| name.ends_with(ending)))
        || path.iter().any(|part| FOLDERS.iter().any(|folder| part == *folder))
}

/// If this is a name's last word, its value says something about a secret and is none.
const DESCRIPTIONS: &[&str] = &[
    "url",
    "uri",
    "endpoint",
    "path",
    "file",
    "filename",
    "dir",
    "name",
    "type",
    "kind",
    "hasher",
    "algorithm",
    "method",
    "class",
    "prefix",
    "pattern",
    "regex",
    "format",
    "encoding",
    "field",
];
/// These make another word of `token`, `secret` or `password`.
const OTHER_WORDS: &[&str] = &["iz", "is", "ary", "less"];

struct Shape {
    /// Its group `secret` is what is masked.
    regex: Regex,
    /// Ordinary code can have the same shape.
    is_secret: fn(&Captures) -> bool,
}

static SHAPES: LazyLock<[Shape; 5]> = LazyLock::new(|| {
    let issued = [
        r"[sr]k_live_\w{16,}",
        r"gh[pousr]_\w{30,}",
        r"github_pat_\w{30,}",
        r"glpat-[\w-]{20,}",
        r"xox[abeprs]-[\w-]{10,}",
        r"AIza[\w-]{30,}",
        r"A[KS]IA[0-9A-Z]{16}",
        r"(?:AKID|LTAI)[[:alnum:]]{13,}",
        r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
    ];
    // Names in code start like these too.
    let maybe_issued = r"sk-[\w-]{20,}|(?:xai-|hf_|npm_|ck_)[[:alnum:].]{30,}";
    // The body only has to look like one, since a diff may show part of a key.
    let body = r#"[\w\s+/=\\"',:-]"#;
    let private_key = format!(
        "-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:{body}*?-----END [A-Z ]*-----|{body}*)"
    );
    let name = r"(?i:secret|token|passw(?:or)?d|(?:api|access|private)[_-]?key)(?<ending>\w{0,20})";
    // A type may come between, and inside JSON the quotes are escaped.
    let sign = r#"(?:\\?["']|: ?[&\w]{1,20})?[ \t]*(?::=|=>|[:=])[ \t]*"#;
    let value = r#"(?:\\?["'](?<secret>[!#-&(-~]{8,}?)\\?["']|(?<bare>[\w+/=-]{20,})\s)"#;
    let shape = |source: String, is_secret| Shape { regex: pattern(&source), is_secret };
    [
        shape(format!("(?<secret>{private_key})"), |found| has_key_data(secret(found).as_str())),
        shape(format!(r"(?-u)\b(?<secret>{})", issued.join("|")), |_| true),
        shape(format!(r"(?-u)\b(?<secret>{maybe_issued})"), |found| {
            let key = secret(found).as_str();
            has_digit(key) || runs(key).any(|run| run.len() >= 16)
        }),
        shape(r"(?-u)://[\w.%-]*:(?<secret>[!#%&-.0-;=?A-z~]{4,})@".into(), |found| {
            !is_placeholder(secret(found).as_str())
        }),
        shape(format!("(?-u){name}{sign}{value}"), is_assigned_secret),
    ]
});

fn secret<'a>(found: &Captures<'a>) -> Match<'a> {
    found.name("secret").or(found.name("bare")).unwrap_or(found.get_match())
}

pub fn mask(text: String) -> String {
    replace(text, |_| MASK.into())
}

/// The same, with each line left at its number.
pub fn mask_keeping_lines(text: String) -> String {
    replace(text, |secret| MASK.to_owned() + &"\n".repeat(secret.matches('\n').count()))
}

fn replace(mut text: String, stand_in: fn(&str) -> String) -> String {
    for shape in SHAPES.iter() {
        let replace = |found: &Captures| {
            let (whole, secret) = (found.get_match(), secret(found));
            if !(shape.is_secret)(found) {
                return whole.as_str().to_owned();
            }
            let before = &text[whole.start()..secret.start()];
            let after = &text[secret.end()..whole.end()];
            format!("{before}{}{after}", stand_in(secret.as_str()))
        };
        if let Cow::Owned(masked) = shape.regex.replace_all(&text, replace) {
            text = masked;
        }
    }
    text
}

/// Nothing but the name that it is given to marks the value as a secret.
fn is_assigned_secret(found: &Captures) -> bool {
    let (ending, value) = (&found["ending"], secret(found).as_str());
    // `token = "identifier"` is ordinary code, and so is one with `sha256` in it.
    let rest = TECHNICAL_TERM.replace_all(value, "");
    if !has_digit(&rest) || !rest.contains(|c: char| c.is_ascii_alphabetic()) {
        return false;
    }
    if is_generated(value) {
        return true;
    }
    let last_word =
        LAST_WORD.find(ending).map_or(String::new(), |word| word.as_str().to_lowercase());
    let is_about_something_else = DESCRIPTIONS.contains(&last_word.as_str())
        || OTHER_WORDS.iter().any(|start| ending.to_lowercase().starts_with(start));
    !is_about_something_else && !is_placeholder(value) && !FILE_PATH.is_match(value)
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static TECHNICAL_TERM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)sha-?(?:1|256|384|512)|md5|oauth2|ed25519|x509|pkcs\d+|pbkdf2|argon2",
        r"|base64|utf-?8|_s3_",
    ))
});
static LAST_WORD: LazyLock<Regex> = LazyLock::new(|| pattern("(?:[A-Z]?[a-z]+|[A-Z]+)$"));
static FILE_PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[.~]?(?:/[a-z0-9_.-]+){2,}$"));

/// Such as `{password}`, `${DB_PASSWORD}`, `%(password)s`, `<key>` or `****`.
fn is_placeholder(value: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"[\w.()\[\]-]*";
        pattern(&format!(
            r"^(?:[$#]?\{{+{name}\}}+|\$\({name}\)|\$[A-Z_]+|%\(\w+\)s|%\w+%|<{name}>|\*+)$"
        ))
    });
    PLACEHOLDER.is_match(value)
}

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

/// No word is this long and has digits in it.
fn is_generated(value: &str) -> bool {
    uuid::Uuid::try_parse(value).is_ok() || runs(value).any(|run| run.len() >= 16 && has_digit(run))
}

/// Code that only looks for a key's first line has none of its Base64.
fn has_key_data(text: &str) -> bool {
    let mut stretches = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c));
    stretches.any(|stretch| stretch.len() >= 32 || is_generated(stretch))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_go_and_the_code_around_them_stays() {
        let body = "a1B2".repeat(10);
        let pem = |edge: &str| format!("-----{edge} RSA PRIVATE KEY-----");
        for (text, masked) in [
            (format!("use(\"sk-{body}\");"), "use(\"[redacted]\");"),
            (format!("密钥ghp_{body}。"), "密钥[redacted]。"),
            (format!("a\n{}\n{body}\n{}\nb", pem("BEGIN"), pem("END")), "a\n[redacted]\nb"),
            ("postgres://app:hunter2@db/x".into(), "postgres://app:[redacted]@db/x"),
            ("DB_PASSWORD = 'hunter2hunter2'".into(), "DB_PASSWORD = '[redacted]'"),
            (format!("api_key: {body}\n"), "api_key: [redacted]\n"),
        ] {
            assert_eq!(mask(text), masked);
        }
    }

    #[test]
    fn a_secret_is_masked_whatever_its_name_ends_in() {
        let (random, id) = ("9f8A7c6D5e4B3a2F1b0C", "6a174c20-f6de-a53c-74d2-6018fcceff64");
        for text in [
            format!("SECRET_URL = 'https://hooks.example.com/{random}'"),
            format!("TOKEN_NAME: \"{id}\""),
            format!("k = 'sk-{id}'"),
            "DB_PASSWORD_PROFILE = 'hunter2hunter2'".into(),
            "secretkey: 'hunter2hunter2'".into(),
            "ADMIN_TOKEN='hunter2!'".into(),
            "password = '$hunter2hunter2'".into(),
            "password = '/Xhunter2'".into(),
            "password = '{hunter2!}'".into(),
            "const API_KEY: &str = \"hunter2hunter2\";".into(),
            r#""password = \"hunter2hunter2\"\n","#.into(),
            "mysql://root:hunter2%40x@db".into(),
        ] {
            let masked = mask(text);
            assert!(
                [random, id, "hunter2"].iter().all(|secret| !masked.contains(secret)),
                "{masked}"
            );
        }
    }

    #[test]
    fn ordinary_code_is_left_as_it_is() {
        for code in [
            r#"tokenizer = "gpt2-medium""#,
            r#"TOKEN_URL = "https://login.example.com/oauth2/token""#,
            r#"PASSWORD_HASH = "pbkdf2_sha256""#,
            "token: OAuth2AccessTokenResponse\npassword = hash_password_with_sha256_salt\n",
            r#"password_hasher = "argon2id""#,
            r#"url = f"postgres://app:{password}@db/shop""#,
            "dsn: postgres://app:${DB_PASSWORD}@db/shop, redis://:%(password)s@cache",
            r#"api_key = "${{secrets.S3_KEY}}""#,
            r#"private_key = "/etc/ssl/server2.key""#,
            "if line == \"-----BEGIN PRIVATE KEY-----\":\n    count = count + 1",
            "<div class=\"sk-toggleable-label-arrow\">",
        ] {
            assert_eq!(mask(code.into()), code);
        }
        let code = "token = \"identifier\"\nrisk-assessment-of-the-whole-plan\n\
            http://host:8080/a@b\nsecret = load_the_secret_from_disk\n";
        assert_eq!(mask(code.into()), code);
    }
}
