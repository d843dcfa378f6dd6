//! A file's signatures, fields and first doc lines.
//!
//! The grammars name their nodes so much alike that one set of tables serves them all.

use tree_sitter::{Language, Node, Parser};

use super::Grammar;
use crate::text;

/// Shown up to the body.
const FUNCTIONS: &[&str] = &[
    "function_definition",
    "function_declaration",
    "generator_function_declaration",
    "function_item",
    "method_declaration",
    "method_definition",
    "constructor_declaration",
    "function_signature",
    "function_signature_item",
    "method_signature",
    "abstract_method_signature",
    "method_elem",
    "declaration",
    "field_declaration",
    "type_alias_declaration",
];
/// Shown up to the body, followed by the members.
const CONTAINERS: &[&str] = &[
    "class_definition",
    "class_declaration",
    "abstract_class_declaration",
    "interface_declaration",
    "enum_declaration",
    "record_declaration",
    "struct_item",
    "enum_item",
    "union_item",
    "trait_item",
    "impl_item",
    "mod_item",
    "struct_specifier",
    "class_specifier",
    "union_specifier",
    "enum_specifier",
    "namespace_definition",
    "internal_module",
    "type_spec",
    "type_definition",
];
/// Shown by their first line, since a value can be of any length.
const VALUES: &[&str] = &[
    "field_definition",
    "public_field_definition",
    "property_signature",
    "enum_variant",
    "enum_constant",
    "enumerator",
    "enum_assignment",
    "property_identifier",
    "const_item",
    "static_item",
    "type_item",
    "associated_type",
    "macro_definition",
    "const_spec",
    "var_spec",
    "type_alias",
    "lexical_declaration",
    "variable_declaration",
    "assignment",
    "assignment_expression",
    "preproc_def",
    "preproc_function_def",
    "alias_declaration",
    "constant_declaration",
];
/// Looked through.
const WRAPPERS: &[&str] = &[
    "decorated_definition",
    "export_statement",
    "expression_statement",
    "ambient_declaration",
    "type_declaration",
    "const_declaration",
    "var_declaration",
    "var_spec_list",
    "template_declaration",
    "linkage_specification",
    "declaration_list",
    "preproc_if",
    "preproc_ifdef",
    "preproc_else",
    "enum_body_declarations",
    "ERROR",
];
/// Passed over, so that a comment before one still belongs to the declaration after it.
const ANNOTATIONS: &[&str] = &["attribute_item", "decorator", "template_parameter_list"];
const DEEPEST: usize = 12;

/// A script is mostly commands, which an outline would lose.
fn language(path: &str) -> Option<Language> {
    Grammar::of(path).filter(|&grammar| grammar != Grammar::Bash).map(Grammar::language)
}

pub fn is_supported(path: &str) -> bool {
    language(path).is_some()
}

/// `None` if the language is unknown or the file declares nothing.
pub fn outline(path: &str, source: &str) -> Option<String> {
    let mut parser = Parser::new();
    parser.set_language(&language(path)?).ok()?;
    let tree = parser.parse(source, None)?;
    let mut outline = Outline { source, text: String::new() };
    outline.members(tree.root_node(), 0, 0, None);
    if outline.text.is_empty() { None } else { Some(outline.text) }
}

struct Outline<'a> {
    source: &'a str,
    text: String,
}

impl<'a> Outline<'a> {
    fn members(&mut self, parent: Node, indent: usize, depth: usize, mut doc: Option<&'a str>) {
        if depth >= DEEPEST {
            return;
        }
        let mut previous_row = None;
        for node in parent.named_children(&mut parent.walk()) {
            let kind = node.kind();
            if kind.ends_with("comment") {
                // A comment at the end of a line is about that line, not the next.
                let is_trailing = previous_row == Some(node.start_position().row);
                if doc.is_none() && !is_trailing {
                    doc = first_words(self.text_of(node));
                }
            } else if WRAPPERS.contains(&kind) {
                self.members(node, indent, depth + 1, doc.take());
            } else if !ANNOTATIONS.contains(&kind) {
                self.member(node, indent, depth, doc.take());
                previous_row = Some(node.end_position().row);
            }
        }
    }

    fn member(&mut self, node: Node, indent: usize, depth: usize, doc: Option<&str>) {
        let kind = node.kind();
        let is_container = CONTAINERS.contains(&kind);
        let is_value = VALUES.contains(&kind);
        if !is_container && !is_value && !FUNCTIONS.contains(&kind) {
            return;
        }
        let whole = self.text_of(node);
        let body = body(node);
        let header = if is_value {
            whole.lines().next().unwrap_or(whole)
        } else if let Some(body) = body {
            // Python's grammar puts a comment that opens the body before it.
            let before = std::iter::successors(body.prev_sibling(), Node::prev_sibling);
            let comments = before.take_while(|node| node.kind() == "comment");
            self.slice(node.start_byte(), comments.last().unwrap_or(body).start_byte())
        } else {
            whole
        };
        // C puts the name of a typedef after its body.
        let name = match node.child_by_field_name("declarator") {
            Some(name) if is_container && body.is_some() => self.text_of(name),
            _ => "",
        };
        let keyword = if kind == "type_spec" { "type " } else { "" };
        let mut line = text::one_line(&format!("{keyword}{} {name}", text::head(header, 400)), 400);
        if let Some(doc) = body.and_then(|body| self.docstring(body)).or(doc) {
            line = format!("{line}  // {}", text::head(doc, 120));
        }
        self.text.extend([&"  ".repeat(indent), &line, "\n"]);
        if is_container && let Some(body) = body {
            self.members(body, indent + 1, depth + 1, None);
        }
    }

    fn docstring(&self, body: Node) -> Option<&'a str> {
        let string = body.named_child(0)?.named_child(0).filter(|node| node.kind() == "string")?;
        let content = string.named_child(1).filter(|node| node.kind() == "string_content")?;
        first_words(self.text_of(content))
    }

    fn text_of(&self, node: Node) -> &'a str {
        self.slice(node.start_byte(), node.end_byte())
    }

    fn slice(&self, start: usize, end: usize) -> &'a str {
        self.source.get(start..end).unwrap_or_default()
    }
}

fn body(node: Node) -> Option<Node> {
    if let Some(body) = node.child_by_field_name("body") {
        return Some(body);
    }
    if !CONTAINERS.contains(&node.kind()) {
        return None;
    }
    // Go's `type` and C's `typedef` keep the body inside the type that they name.
    let definition = node.child_by_field_name("type")?;
    match definition.kind() {
        "struct_type" => definition.named_child(0),
        "interface_type" => Some(definition),
        _ => definition.child_by_field_name("body"),
    }
}

fn first_words(comment: &str) -> Option<&str> {
    let mut lines =
        comment.lines().map(|line| line.trim().trim_matches(['/', '*', '#', '!']).trim());
    lines.find(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::outline;

    #[test]
    fn every_language_gives_signatures_fields_and_first_doc_lines() {
        let sources = [
            (
                "a.py",
                "class A(B):\n    \"\"\"Doc one.\n\n    More.\"\"\"\n    size: int = 0\
                 \n    @property\n    def f(self,\n          x):\n        # BODY\
                 \n        return BODY\n",
            ),
            (
                "a.go",
                "package a\n// Doc one.\n// More.\ntype A struct {\n\tSize int // trailing\n\
                 \tName string\n}\ntype I interface {\n\tG() int\n}\n\
                 func (a A) F(x int) int { return BODY }\n",
            ),
            (
                "a.rs",
                "/// Doc one.\n/// More.\n#[derive(Debug)]\npub struct A { size: u8 }\n\
                 enum E { X(u8) }\nimpl A {\n    pub fn f(x: u8) -> u8 { BODY }\n}\n",
            ),
            (
                "a.js",
                "/** Doc one.\n * More. */\n\
                 export class A {\n  size = 0;\n  f(x) { return BODY; }\n}\n\
                 const g = (x) => {\n  BODY;\n};\n",
            ),
            (
                "a.ts",
                "// Doc one.\nexport interface A {\n  size: number;\n  f(x: string): void;\n}\n\
                 export function g<T>(x: T): T { return BODY; }\n",
            ),
            (
                "A.java",
                "/**\n * Doc one.\n */\n\
                 public class A {\n  private int size;\n  int f(int x) { return BODY; }\n}\n",
            ),
            (
                "a.c",
                "#define MAX 3\n/* Doc one. */\ntypedef struct {\n  int size;\n} A;\n\
                 static int f(int x) { return BODY; }\n",
            ),
            (
                "a.cpp",
                "namespace n {\n// Doc one.\n\
                 template <class T> class A {\n  T size;\n  int f(int x) { return BODY; }\n};\n}\n",
            ),
        ];
        let outlines: Vec<String> = sources
            .iter()
            .map(|(path, source)| format!("{path}\n{}", outline(path, source).unwrap()))
            .collect();
        insta::assert_snapshot!(outlines.join("\n"));
    }
}
