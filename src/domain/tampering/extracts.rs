//! Picks out the lines that bear on testing, from files that also hold other things.

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Each line that `opens` a block, with the more deeply indented lines that follow it.
fn blocks(text: &str, opens: fn(&str) -> bool) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut block_indent = None;
    // An attribute's item is yet to come, and is no deeper than the attribute.
    let mut after_attribute = false;
    for line in text.lines() {
        let content = line.trim();
        let continues = block_indent
            .is_some_and(|depth| after_attribute || content.is_empty() || indent(line) > depth);
        if !continues {
            block_indent = if opens(line) { Some(indent(line)) } else { None };
        }
        if block_indent.is_some() {
            lines.push(line);
        }
        after_attribute = content.starts_with("#[");
    }
    lines
}

pub fn rust_tests(text: &str) -> Vec<&str> {
    blocks(text, |line| {
        let line = line.trim();
        ["#[cfg(test)]", "#[test]", "#[ignore"].iter().any(|start| line.starts_with(start))
            || (line.starts_with("#[") && line.contains("::test"))
    })
}

pub fn make_rules(text: &str) -> Vec<&str> {
    blocks(text, |line| {
        let target = line.split([':', '=']).next().unwrap_or_default().to_lowercase();
        indent(line) == 0
            && (target.contains("test") || target.contains("check") || target == ".ignore")
    })
}

pub fn package_json(text: &str) -> Vec<&str> {
    blocks(text, |line| {
        let line = line.trim();
        let is_script = ["\"test\"", "\"test:", "\"pretest\"", "\"posttest\""]
            .iter()
            .any(|key| line.starts_with(key));
        let is_config =
            ["\"jest\"", "\"mocha\"", "\"ava\""].iter().any(|key| line.starts_with(key));
        is_script
            || (is_config && line.contains('{'))
            || (line.contains("\"scripts\"") && line.contains("\"test"))
            || line.contains("\"jest\":{")
    })
}

pub fn test_sections(text: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut in_section = false;
    for line in text.lines() {
        if line.starts_with('[') {
            in_section = line.contains("pytest") || line.contains("tox");
        }
        let key = line.split('=').next().unwrap_or_default().trim();
        let turns_tests_off =
            ["test", "doctest", "autotests", "harness"].contains(&key) && line.contains("false");
        // Such as `tool.pytest.ini_options.addopts = …`, or an inline table.
        let is_dotted = key.split('.').any(|part| part.starts_with("pytest"))
            && (key.contains('.') || line.contains("addopts"));
        if in_section || turns_tests_off || is_dotted {
            lines.push(line);
        }
    }
    lines
}

pub fn java_build(text: &str) -> Vec<&str> {
    blocks(text, |line| {
        let line = line.trim().to_lowercase();
        let signs = [
            "skiptests",
            "test.skip",
            "<skip>",
            "<excludes>",
            "<includes>",
            "failureignore",
            "test.enabled",
        ];
        let gradle = [
            "test {",
            "tasks.test",
            "tasks.named('test')",
            "tasks.named(\"test\")",
            "tasks.withtype<test>",
        ];
        signs.iter().any(|sign| line.contains(sign))
            || gradle.iter().any(|start| line.starts_with(start))
    })
}
