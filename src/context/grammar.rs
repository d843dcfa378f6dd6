//! The languages that we can parse.

use tree_sitter::Language;

#[derive(Clone, Copy, PartialEq, strum::EnumCount)]
pub enum Grammar {
    Python,
    Go,
    Rust,
    JavaScript,
    TypeScript,
    Tsx,
    Java,
    C,
    Cpp,
    Bash,
}

impl Grammar {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "py" | "pyi" => Self::Python,
            "go" => Self::Go,
            "rs" => Self::Rust,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "java" => Self::Java,
            "c" => Self::C,
            "h" | "cc" | "cpp" | "cxx" | "hpp" | "hh" => Self::Cpp,
            "sh" | "bash" => Self::Bash,
            _ => return None,
        })
    }

    pub fn language(self) -> Language {
        let grammar = match self {
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::Bash => tree_sitter_bash::LANGUAGE,
        };
        grammar.into()
    }
}
