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

/// Where a shape has a group, only the group is the secret.
static SHAPES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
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
    [
        // The body only has to look like one, since a diff may show part of a key.
        r#"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[\w\s+/=\\"',:-]*?-----END [A-Z ]*-----|[\w\s+/=\\"',:-]*)"#.into(),
        format!(r"(?-u)\b(?:{})", issued.join("|")),
        r"(?-u)://[\w.%-]*:([!#%&-.0-;=?A-z~]{4,})@".into(),
        format!(r#"(?-u){name}["']?[ \t]*(?::=|=>|[:=])[ \t]*(?:["']([!#-&(-~]{{8,}})["']|([\w+/=-]{{20,}})\s)"#),
    ]
    .iter()
    .map(|shape: &String| Regex::new(shape).expect("the shapes are valid"))
    .collect()
});

pub fn mask(mut text: String) -> String {
    for (index, shape) in SHAPES.iter().enumerate() {
        let by_name_alone = index == SHAPES.len() - 1;
        let replace = |found: &Captures| {
            let (whole, secret) =
                (found.get_match(), found.iter().flatten().last().unwrap_or(found.get_match()));
            // `token = "identifier"` is ordinary code.
            let has = |class: fn(&u8) -> bool| secret.as_str().bytes().any(|byte| class(&byte));
            if by_name_alone && !(has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)) {
                return whole.as_str().to_owned();
            }
            format!(
                "{}[redacted]{}",
                &text[whole.start()..secret.start()],
                &text[secret.end()..whole.end()]
            )
        };
        if let Cow::Owned(masked) = shape.replace_all(&text, replace) {
            text = masked;
        }
    }
    text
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
