//! Cuts a file into definitions and the stretches between them.
//!
//! It goes by indentation and blank lines, not by a grammar. That serves every language, and is
//! ten times quicker than parsing, which matters since every file is cut for every request.

use std::ops::Range;

use super::lines::{Line, Role, classify};

/// A class or the like is cut into its members once it has more lines than this.
const SMALL_CONTAINER: usize = 25;
/// Anything longer is cut too, such as a module that is wrapped in a function.
const LONGEST_DEFINITION: usize = 400;
/// Imports, constants and prose are gathered into pieces of about this many lines.
const STRETCH: usize = 30;
const DEEPEST: usize = 4;
const CONTAINERS: &[&str] = &[
    "class",
    "impl",
    "trait",
    "interface",
    "namespace",
    "module",
    "defmodule",
    "mod",
    "object",
    "extension",
    "describe",
];
/// A long one is indented like a body.
const IMPORTS: &[&str] = &["import ", "from ", "use ", "pub use "];
/// In C, these also start a function that returns one.
const TYPES: &[&str] = &["struct", "enum", "union", "type", "record"];

#[derive(Clone)]
pub struct Piece {
    /// Counted from 0. A file's pieces cover all its lines, in order.
    pub lines: Range<u32>,
    /// The line that opens it, if it is a definition.
    pub signature: Option<u32>,
    /// The index of the piece that opens its class.
    pub container: Option<u32>,
}

pub fn split(lines: &[&str]) -> Vec<Piece> {
    let mut splitter = Splitter { lines: classify(lines), pieces: Vec::new() };
    splitter.add_blocks(0..lines.len(), 0, None, 0);
    splitter.pieces
}

struct Splitter<'a> {
    lines: Vec<Line<'a>>,
    pieces: Vec<Piece>,
}

impl Splitter<'_> {
    fn add_blocks(
        &mut self,
        all: Range<usize>,
        level: usize,
        container: Option<u32>,
        depth: usize,
    ) {
        let mut start = all.start;
        while start < all.end {
            let end = self.end_of_block(start..all.end, level);
            self.add_block(start..end, level, container, depth);
            start = end;
        }
    }

    /// The next block starts at this level, after a blank line or after a body.
    fn end_of_block(&self, rest: Range<usize>, level: usize) -> usize {
        let (mut has_text, mut is_finished) = (false, false);
        for index in rest.clone() {
            let Line { indent, role, .. } = self.lines[index];
            match role {
                Role::Blank => is_finished = has_text,
                Role::Inert => {}
                Role::Code | Role::Preface if indent <= level && is_finished => return index,
                _ => (has_text, is_finished) = (true, indent > level || role == Role::Closer),
            }
        }
        rest.end
    }

    fn add_block(
        &mut self,
        block: Range<usize>,
        level: usize,
        container: Option<u32>,
        depth: usize,
    ) {
        let Some((signature, inner_level)) = self.opening(block.clone(), level) else {
            return self.add_stretch(block, container);
        };
        let longest = if is_container(self.lines[signature].text) {
            SMALL_CONTAINER
        } else {
            LONGEST_DEFINITION
        };
        let is_member = |index: &usize| {
            let Line { indent, role, .. } = self.lines[*index];
            indent == inner_level && matches!(role, Role::Code | Role::Preface)
        };
        let mut end = block.end;
        if block.len() > longest && depth < DEEPEST {
            end = (signature + 1..block.end).find(is_member).unwrap_or(block.end);
        }
        let index = self.pieces.len() as u32;
        let lines = block.start as u32..end as u32;
        self.pieces.push(Piece { lines, signature: Some(signature as u32), container });
        self.add_blocks(end..block.end, inner_level, Some(index), depth + 1);
    }

    /// The line that opens the block's body, and the body's indentation.
    fn opening(&self, block: Range<usize>, level: usize) -> Option<(usize, usize)> {
        let is_code = |index: &usize| self.lines[*index].role == Role::Code;
        let code = block.filter(is_code);
        let body = code.clone().filter(|&index| self.lines[index].indent > level);
        let first_of_body = body.clone().next()?;
        let signature = code.take_while(|&index| index < first_of_body).last()?;
        if IMPORTS.iter().any(|start| self.lines[signature].text.starts_with(start)) {
            return None;
        }
        Some((signature, body.map(|index| self.lines[index].indent).min()?))
    }

    fn add_stretch(&mut self, block: Range<usize>, container: Option<u32>) {
        if let Some(last) = self.pieces.last_mut()
            && last.signature.is_none()
            && last.container == container
            && block.end - last.lines.start as usize <= STRETCH
        {
            last.lines.end = block.end as u32;
            return;
        }
        // Data may go on for thousands of lines without a blank one.
        let length = if block.len() > 2 * STRETCH { STRETCH } else { block.len() };
        for start in block.clone().step_by(length) {
            let lines = start as u32..block.end.min(start + length) as u32;
            self.pieces.push(Piece { lines, signature: None, container });
        }
    }
}

fn identifiers(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// What stands before the parameters or the value.
fn head(signature: &str) -> &str {
    let signature = signature.trim_ascii();
    // The brackets of Go's receiver and Rust's `pub(crate)` come before the name.
    let has_early_brackets = signature.starts_with("func (") || signature.starts_with("pub(");
    let rest = match signature.split_once(')') {
        Some((_, rest)) if has_early_brackets => rest,
        _ => signature,
    };
    rest.split(['(', '=', '{']).next().unwrap_or(rest)
}

fn is_container(signature: &str) -> bool {
    identifiers(head(signature)).any(|word| {
        CONTAINERS.contains(&word) || (TYPES.contains(&word) && !signature.contains('('))
    })
}

/// The name that a signature defines.
pub fn name(signature: &str) -> &str {
    let head = head(signature);
    let is_keyword = |word: &&str| CONTAINERS.contains(word) || TYPES.contains(word);
    if is_container(signature)
        && !head.starts_with("impl")
        && let Some(name) = identifiers(head).skip_while(|word| !is_keyword(word)).nth(1)
    {
        return name;
    }
    // Not its type parameters or its type, which follow the name.
    let head = head.trim_end();
    let last_parameters = if head.ends_with('>') { head.rfind('<') } else { None };
    let head = match head.rfind(" fn ").or(last_parameters) {
        Some(start) => &head[..head[start..].find('<').map_or(head.len(), |at| start + at)],
        None => head,
    };
    let head = head.split_once(": ").map_or(head, |(named, _)| named);
    identifiers(head).next_back().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each definition as `name:first-last`, with a `.` before a member.
    fn definitions(source: &str) -> String {
        let lines: Vec<&str> = source.split_inclusive('\n').collect();
        let described = split(&lines).into_iter().filter_map(|piece| {
            let name = name(lines[piece.signature? as usize]);
            let dot = if piece.container.is_some() { "." } else { "" };
            Some(format!("{dot}{name}:{}-{}", piece.lines.start + 1, piece.lines.end))
        });
        described.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_definition_keeps_its_comments_and_its_whole_body() {
        for (source, expected) in [
            (
                "import a\n\n@cached\ndef f(\n    x,\n):\n    s = \"\"\"\n\nflush\n\"\"\"\n\
                 \n    return s\ndef g():\n    pass\n",
                "f:3-12 g:13-14",
            ),
            (
                "/*\n * Doc.\n */\nstatic struct a *\nf(int x)\n{\n\tgo();\n\n#ifdef X\nout:\n\
                 \tgo();\n#endif\n}\n\nint g(void) {\n\tgo();\n}\n",
                "f:1-14 g:15-17",
            ),
            ("// Doc.\r\nfunc (s *S) Run(x int) {\r\n\tgo()\r\n}\r\n", "Run:1-4"),
            (
                "#[inline]\npub(crate) fn run<T: Into<u8>>(x: T)\nwhere\n    T: Copy,\n\
                 {\n    go()\n}\n",
                "run:1-7",
            ),
            ("export const run: Handler = (x) => {\n  go();\n};\n", "run:1-3"),
            ("def run\n  go\nend\ndef stop\n  go\nend\n", "run:1-3 stop:4-6"),
            ("def run\n  q = <<~SQL\n\nselect\n  SQL\nrescue E\n  go\nend\n", "run:1-8"),
            ("func a() {\n\tq := `\n\nselect\n`\nerr: // out\n\tgo()\n}\n", "a:1-8"),
            ("fn a() {\n    go('\"\"\"')\n}\nfn b() {\n    go()\n}\n", "a:1-3 b:4-6"),
            ("web:\n  image: a\ndb:\n  image: b\n", "web:1-2 db:3-4"),
        ] {
            assert_eq!(definitions(source), expected, "{source}");
        }
    }

    #[test]
    fn data_with_no_blank_line_is_still_cut() {
        let lines = [vec!["{\n"], vec!["  \"key\": 1,\n"; 2000], vec!["}\n"]].concat();
        assert!(split(&lines).iter().all(|piece| piece.lines.len() <= STRETCH));
    }

    #[test]
    fn a_long_class_is_cut_into_its_members_and_a_long_function_is_not() {
        let body = "        go();\n\n".repeat(15);
        let class = format!(
            "public class A extends B {{\n    /**\n     * Doc.\n     */\
             \n    public Map<K, V> f() {{\n{body}    }}\n\n    void g() {{\n{body}    }}\n}}\n"
        );
        assert_eq!(definitions(&class), "A:1-1 .f:2-37 .g:38-70");
        assert_eq!(definitions(&format!("fn f(x: impl T) {{\n{body}}}\n")), "f:1-32");
    }
}
