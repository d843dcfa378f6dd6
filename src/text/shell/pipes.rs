//! Keeps `tests | tail` from passing when the tests fail.
//!
//! `pipefail` would do that, but would also fail `big | grep -q x` and `bad-input | grep usage`.
//! Instead, a pipeline that ends in programs which only show its output gets the status that it
//! would have without them:
//!
//! ```text
//! tests | tail    becomes    tests | wb_show tail || wb_status "$?" "${PIPESTATUS[@]}"
//! ```

use tree_sitter::Node;

use super::{descendants, last_part, parse};

const VIEWERS: &[&str] = &["tail", "head", "tee", "cat"];
/// Beside a viewer these only shape what it shows.
const FILTERS: &[&str] = &["sed", "sort", "uniq", "cut", "tr"];
/// So do these before one, but at a pipeline's end they are what is asked.
const QUESTIONS: &[&str] = &["grep", "egrep", "awk"];

/// `wb_show` runs a viewer, and marks its success with the status 222. It then reads on for 64 MiB,
/// so that `head` does not cut the tests short. If there is more still, as from `yes`, the mark is
/// 223, and only then is it no failure to die of SIGPIPE, which is 141.
///
/// It is one line, so that bash's errors have the script's own line numbers.
const FUNCTIONS: &str = concat!(
    r#"wb_show() { "$@"; local code=$?; "#,
    r#"case $code,$1 in 0,* | 1,*grep) ;; *) return "$code";; esac; "#,
    r#"(($(command head -c 67108864 | command wc -c) < 67108864)) && return 222; return 223; }; "#,
    r#"wb_status() { local code=$1 stage cut=; shift; "#,
    r#"case $code in 222 | 223) ;; *) return "$code";; esac; "#,
    r#"for stage; do case $stage in 222) ;; 223) cut=yes;; *) code=$stage;; esac; done; "#,
    r#"case $code,$cut in 0,* | 141,yes) return 0;; esac; "#,
    r#"echo "[the command before the pipe exited with code $code]" >&2; return "$code"; }; "#,
);
const SHOW: &str = "wb_show ";
const STATUS: &str = r#" || wb_status "$?" "${PIPESTATUS[@]}""#;

/// The script for bash to run instead. `None` if it has no such pipeline, or sees to them itself.
pub fn with_visible_failures(script: &str) -> Option<String> {
    if !script.contains('|') {
        return None;
    }
    let tree = parse(script)?;
    let mut words =
        descendants(tree.root_node(), |_| true).into_iter().map(|node| &script[node.byte_range()]);
    if words.any(|word| word == "pipefail" || word == "PIPESTATUS") {
        return None;
    }
    // The grammar does not know all of bash. A false failure is then the lesser evil.
    if tree.root_node().has_error() {
        let mut stages =
            script.split('|').skip(1).filter_map(|rest| rest.split_whitespace().next());
        let has_viewer = stages.any(|program| VIEWERS.contains(&program));
        return if has_viewer { Some(format!("set -o pipefail; {script}")) } else { None };
    }
    // In `$(yes | head -1)` it is the output that counts.
    let has_status = |node: Node| !node.kind().ends_with("_substitution");
    let mut insertions = Vec::new();
    for node in descendants(tree.root_node(), has_status) {
        if let Some(viewers) = trailing_viewers(node, script) {
            insertions.extend(viewers.iter().map(|viewer| (viewer.name.start_byte(), SHOW)));
            insertions.push((viewers[0].end, STATUS));
        }
    }
    if insertions.is_empty() {
        return None;
    }
    insertions.sort();
    let mut guarded = script.to_owned();
    for (offset, text) in insertions.into_iter().rev() {
        guarded.insert_str(offset, text);
    }
    Some(format!("{FUNCTIONS}{guarded}"))
}

struct Viewer<'a> {
    command: Node<'a>,
    name: Node<'a>,
    /// After its redirections.
    end: usize,
}

/// If `node` ends a pipeline: the viewers and filters at that end, last first.
///
/// This goes by the tokens around a command, because the grammar groups redirections and lists in
/// other ways than bash does.
fn trailing_viewers<'a>(node: Node<'a>, script: &str) -> Option<Vec<Viewer<'a>>> {
    let last = as_one_of(&[VIEWERS, FILTERS].concat(), node, script)?;
    let after = script[last.end..].trim_start_matches([' ', '\t', '\\', '\n']);
    if after.starts_with('|') && !after.starts_with("||") {
        return None;
    }
    let (mut viewers, mut first) = (vec![last], node);
    loop {
        let before = stage_before(first)?;
        match as_one_of(&[VIEWERS, FILTERS, QUESTIONS].concat(), before, script) {
            Some(viewer) if stage_before(before).is_some() => viewers.push(viewer),
            _ => break,
        }
        first = before;
    }
    // `! a | tail` would turn the mark into a success.
    let mut stages = std::iter::successors(Some(node), |stage| stage_before(*stage));
    let is_negated =
        stages.any(|stage| token_before(stage).is_some_and(|token| token.kind() == "!"));
    let is_shown = viewers.iter().any(|stage| as_one_of(VIEWERS, stage.command, script).is_some());
    if is_shown && !is_negated { Some(viewers) } else { None }
}

fn as_one_of<'a>(programs: &[&str], node: Node<'a>, script: &str) -> Option<Viewer<'a>> {
    let name = node.child_by_field_name("name")?;
    let is_listed = |word: Node| {
        programs.contains(&last_part(script[word.byte_range()].trim_start_matches('\\')))
    };
    let is_unbuffered =
        &script[name.byte_range()] == "stdbuf" && node.children(&mut node.walk()).any(is_listed);
    if node.kind() != "command" || !(is_listed(name) || is_unbuffered) {
        return None;
    }
    let mut end = node.end_byte();
    let mut ancestors = std::iter::successors(node.parent(), Node::parent);
    let redirected = ancestors.find(|outer| outer.end_byte() > end);
    if let Some(outer) = redirected.filter(|outer| outer.kind() == "redirected_statement") {
        // A here-document's node goes on past the end of the line.
        if outer.children(&mut outer.walk()).any(|part| part.kind() == "heredoc_redirect") {
            return None;
        }
        end = outer.end_byte();
    }
    Some(Viewer { command: node, name, end })
}

/// The command, or the compound one, whose output `stage` reads.
fn stage_before(stage: Node) -> Option<Node> {
    let pipe = token_before(stage).filter(|token| ["|", "|&"].contains(&token.kind()))?;
    let mut before = node_before(pipe)?;
    loop {
        before = match before.kind() {
            "redirected_statement" => before.child_by_field_name("body")?,
            "list" | "pipeline" | "negated_command" => {
                before.children(&mut before.walk()).last()?
            }
            // The pipe is on the line that begins a here-document.
            "heredoc_start" => before.parent()?.parent()?,
            _ if before.parent()?.kind() == "heredoc_redirect" => before.parent()?.parent()?,
            _ => return Some(before),
        };
    }
}

fn token_before(node: Node) -> Option<Node> {
    let mut token = node_before(node)?;
    while let Some(last) = token.children(&mut token.walk()).last() {
        token = last;
    }
    Some(token)
}

/// The largest node that ends just before this one, comments aside.
fn node_before(node: Node) -> Option<Node> {
    let mut ancestors = std::iter::successors(Some(node), Node::parent);
    let before = ancestors.find_map(|outer| outer.prev_sibling())?;
    if before.kind() == "comment" { node_before(before) } else { Some(before) }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn status(script: &str) -> i32 {
        let guarded = with_visible_failures(script).unwrap_or(script.into());
        let dir = tempfile::tempdir().unwrap();
        let output = Command::new("bash").args(["-c", &guarded]).current_dir(&dir).output();
        output.unwrap().status.code().unwrap()
    }

    #[test]
    fn a_viewer_does_not_hide_a_failure() {
        for script in [
            "T | tail -5",
            "T 2>&1 | tee log | tail -n 3",
            "T |& cat",
            "T | /usr/bin/head -1 > log 2>&1",
            "true && T 2>&1 | LC_ALL=C tail && true",
            "false || T | tail",
            "T | tail > log && true",
            "true | tail; T |\n  # 注释\n  tail # the end",
            "(true; T) | tee log",
            "for n in 1; do T; done | head",
            "if true; then T | tail; fi",
            "set -e\nT | tail\ntrue",
            "f() { T | tail; }; f",
            "sh <<EOF | tail\nexit 3\nEOF",
            "sh <<EOF 2>&1 | tail\nexit 3\nEOF",
            "{ seq 100000; T; } | head -1",
            "true | T | tail",
            "T | \\tail | cut -c1-80",
            "T | grep -v . | sort | tail # no pipefail here",
        ] {
            let with =
                |tests| script.replace('T', tests).replace("exit 3\n", &format!("{tests}\n"));
            assert_eq!(status(&with("sh -c 'seq 3; exit 3'")), 3, "{script}");
            assert_eq!(status(&with("seq 3")), 0, "{script}");
        }
    }

    #[test]
    fn other_pipelines_keep_their_status() {
        for (script, expected) in [
            ("yes | grep -q y", 0),
            ("yes | head -1", 0),
            ("test \"$(yes | head -1)\" = y", 0),
            ("{ echo usage; false; } | grep -q usage", 0),
            ("{ echo usage; false; } | tee log | grep usage", 0),
            ("{ echo usage; false; } | tee log; grep usage log", 0),
            ("false | tail || true", 0),
            ("false | grep -q x || true | tail", 0),
            ("{ echo x; false; } | grep -q x || false | tail", 0),
            ("echo 'a | tail' | grep -c 'a | tail$'", 0),
            ("case tail in a|tail) true;; *) false;; esac", 0),
            ("echo a | tail > log; test \"$(cat log)\" = a", 0),
            ("true | tee no/such/file", 1),
            ("yes | cat | head -1 | tail", 0),
            ("sh -c 'exit 141' | head", 141),
            ("grep x /dev/null | sort > found && test ! -s found", 0),
            ("set +o pipefail; false | tail", 0),
            ("! true | tail", 1),
            ("true && ! true 2>&1 | cat | tail", 1),
            ("sh -c 'exit 222' && true | tail", 222),
            ("false | tail; exit \"${PIPESTATUS[1]}\"", 0),
        ] {
            assert_eq!(status(script), expected, "{script}");
        }
    }
}
