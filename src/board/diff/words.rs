//! The words that differ within a hunk.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

use super::rows::{Hunk, Rows};

/// A larger hunk is a rewrite, in which marks would only distract.
const LARGEST_HUNK: usize = 16 << 10;

/// Bytes of each version, in order.
#[derive(Default)]
pub struct ChangedWords {
    pub old: Vec<Range<usize>>,
    pub new: Vec<Range<usize>>,
}

impl ChangedWords {
    /// Empty, unless the two sides have enough in common for the marks to help.
    pub fn of(rows: &Rows, hunk: &Hunk) -> Self {
        let (old, new) = (rows.old.span(hunk.old.clone()), rows.new.span(hunk.new.clone()));
        if old.is_empty() || new.is_empty() || old.len() + new.len() > LARGEST_HUNK {
            return Self::default();
        }
        let (old_words, new_words) = (words(rows.old.text, old), words(rows.new.text, new));
        let mut input = InternedInput::default();
        input.update_before(old_words.iter().map(|word| &rows.old.text[word.clone()]));
        input.update_after(new_words.iter().map(|word| &rows.new.text[word.clone()]));
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        diff.postprocess_no_heuristic(&input);

        let is_solid = |word: &Range<usize>| !rows.old.text[word.clone()].trim().is_empty();
        let solid = (0..).zip(&old_words).filter(|(_, word)| is_solid(word));
        let (removed, kept): (Vec<_>, Vec<_>) = solid.partition(|&(at, _)| diff.is_removed(at));
        if kept.len() * 2 < removed.len() {
            return Self::default();
        }
        let mut changed = Self::default();
        for hunk in diff.hunks() {
            mark(&mut changed.old, rows.old.text, &old_words, hunk.before);
            mark(&mut changed.new, rows.new.text, &new_words, hunk.after);
        }
        changed
    }
}

/// Two marks with only a space between them read better as one.
fn mark(marks: &mut Vec<Range<usize>>, text: &str, words: &[Range<usize>], which: Range<u32>) {
    let words = &words[which.start as usize..which.end as usize];
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return };
    match marks.last_mut() {
        Some(earlier) if &text[earlier.end..first.start] == " " => earlier.end = last.end,
        _ => marks.push(first.start..last.end),
    }
}

/// Chinese has no spaces, so each of its characters counts as a word, as each sign does.
fn words(text: &str, span: Range<usize>) -> Vec<Range<usize>> {
    let is_letter = |it: char| it == '_' || (it.is_alphanumeric() && it < '\u{2e80}');
    let (mut words, mut previous) = (Vec::<Range<usize>>::new(), '\n');
    for (offset, character) in text[span.clone()].char_indices() {
        let end = span.start + offset + character.len_utf8();
        let goes_on =
            (is_letter(previous) && is_letter(character)) || [previous, character] == [' '; 2];
        match words.last_mut() {
            Some(word) if goes_on => word.end = end,
            _ => words.push(span.start + offset..end),
        }
        previous = character;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(old: &str, new: &str) -> [Vec<String>; 2] {
        let rows = Rows::new(old, new);
        let ChangedWords { old: removed, new: added } = ChangedWords::of(&rows, &rows.hunks[0]);
        [(old, removed), (new, added)]
            .map(|(text, marks)| marks.into_iter().map(|mark| text[mark].to_owned()).collect())
    }

    #[test]
    fn only_what_differs_is_marked() {
        assert_eq!(marked("f(old_name, 1)\n", "f(new_name, 1)\n"), [["old_name"], ["new_name"]]);
        assert_eq!(marked("say(\"上传失败\")\n", "say(\"上传成功\")\n"), [["失败"], ["成功"]]);
        assert_eq!(marked("x = a b + 1\n", "x = c d + 1\n"), [["a b"], ["c d"]]);
        assert!(marked("one two three\n", "four five six\n").iter().all(Vec::is_empty));
    }
}
