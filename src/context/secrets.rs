//! Credentials in a repository, recognised by file name and by shape.

use std::{borrow::Cow, path::Path, sync::LazyLock};

use regex::{Captures, Regex};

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

struct Shape {
    /// If it has a group, only the group is the secret.
    regex: Regex,
    /// Nothing but the name that the value is assigned to marks it as a secret.
    by_name_alone: bool,
}

static SHAPES: LazyLock<[Shape; 4]> = LazyLock::new(|| {
    let issued = [
        r"sk-[\w-]{20,}",
        r"[sr]k_live_\w{16,}",
        r"gh[pousr]_\w{30,}",
        r"github_pat_\w{30,}",
        r"glpat-[\w-]{20,}",
        r"xox[abeprs]-[\w-]{10,}",
        r"(?:xai-|hf_|npm_|ck_)[[:alnum:].]{30,}",
        r"AIza[\w-]{30,}",
        r"A[KS]IA[0-9A-Z]{16}",
        r"(?:AKID|LTAI)[[:alnum:]]{13,}",
        r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
    ];
    let name = r"(?i:secret|token|passw(?:or)?d|(?:api|access|private)[_-]?key)\w{0,20}";
    // The body only has to look like one, since a diff may show part of a key.
    let body = r#"[\w\s+/=\\"',:-]"#;
    let private_key = format!(
        "-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:{body}*?-----END [A-Z ]*-----|{body}*)"
    );
    let issued_key = format!(r"(?-u)\b(?:{})", issued.join("|"));
    let url_password = r"(?-u)://[\w.%-]*:([!#%&-.0-;=?A-z~]{4,})@";
    let value = r#"(?:["']([!#-&(-~]{8,})["']|([\w+/=-]{20,})\s)"#;
    let assignment = format!(r#"(?-u){name}["']?[ \t]*(?::=|=>|[:=])[ \t]*{value}"#);
    let shape = |pattern: &str, by_name_alone| Shape {
        regex: Regex::new(pattern).expect("the shapes are valid"),
        by_name_alone,
    };
    [
        shape(&private_key, false),
        shape(&issued_key, false),
        shape(url_password, false),
        shape(&assignment, true),
    ]
});

pub fn mask(mut text: String) -> String {
    for shape in SHAPES.iter() {
        let replace = |found: &Captures| {
            let whole = found.get_match();
            let secret = found.iter().flatten().last().unwrap_or(whole);
            // `token = "identifier"` is ordinary code.
            if shape.by_name_alone && !has_letters_and_digits(secret.as_str()) {
                return whole.as_str().to_owned();
            }
            let before = &text[whole.start()..secret.start()];
            let after = &text[secret.end()..whole.end()];
            format!("{before}[redacted]{after}")
        };
        if let Cow::Owned(masked) = shape.regex.replace_all(&text, replace) {
            text = masked;
        }
    }
    text
}

fn has_letters_and_digits(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
        && text.bytes().any(|byte| byte.is_ascii_alphabetic())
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
        let code = "token = \"identifier\"\nrisk-assessment-of-the-whole-plan\nhttp://host:8080/a@b\nsecret = load_the_secret_from_disk\n";
        assert_eq!(mask(code.into()), code);
    }
}
