//! Reads shell commands, without running them.

mod pipes;

pub use pipes::with_visible_failures;
use tree_sitter::{Node, Parser, Tree};

/// A simple command. Quotes around a word are removed, and nothing is expanded.
pub struct Call {
    pub program: String,
    pub arguments: Vec<String>,
}

impl Call {
    /// The program without its folder.
    pub fn name(&self) -> &str {
        last_part(&self.program)
    }
}

/// Every simple command in the script, at any depth.
pub fn calls(script: &str) -> Vec<Call> {
    let Some(tree) = parse(script) else { return Vec::new() };
    let word = |node: Node| script[node.byte_range()].replace(['"', '\''], "");
    let mut calls = Vec::new();
    for node in descendants(tree.root_node(), |_| true) {
        if let Some(name) = node.child_by_field_name("name")
            && node.kind() == "command"
        {
            let arguments =
                node.children_by_field_name("argument", &mut node.walk()).map(word).collect();
            calls.push(Call { program: word(name), arguments });
        }
    }
    calls
}

pub fn last_part(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

fn parse(script: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    parser.parse(script, None)
}

/// In the order of the text. It goes into a node only if `is_open` holds for it.
fn descendants<'a>(root: Node<'a>, is_open: impl Fn(Node) -> bool) -> Vec<Node<'a>> {
    let (mut found, mut waiting) = (Vec::new(), vec![root]);
    while let Some(node) = waiting.pop() {
        found.push(node);
        if is_open(node) {
            let children: Vec<Node> = node.children(&mut node.walk()).collect();
            waiting.extend(children.into_iter().rev());
        }
    }
    found
}

/// `text` as one word of a command.
pub fn quoted(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|each| each.is_alphanumeric() || "_.-/".contains(each))
    {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
