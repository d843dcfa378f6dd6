//! Markdown from a model or a worker. It can hold no HTML, load nothing, and link only to the web.
//!
//! A worker gets a plan's source, so the page may not show less than that. What Markdown would
//! hide, such as a link's target or a definition, is shown as it was written. So are signs that are
//! more likely part of a name than emphasis.

use std::ops::Range;

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::{plain, text::is_web_address};

pub fn markdown(text: &str) -> Markup {
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
    let mut page = Rewriter { text, shown_to: 0, events: Vec::new() };
    for (event, span) in Parser::new_ext(text, options).into_offset_iter() {
        page.add(event, span);
    }
    page.catch_up(text.len());
    let mut output = String::new();
    pulldown_cmark::html::push_html(&mut output, page.events.into_iter());
    html! { div.prose { (PreEscaped(output)) } }
}

struct Rewriter<'a> {
    text: &'a str,
    /// How much of the source is accounted for.
    shown_to: usize,
    events: Vec<Event<'a>>,
}

impl<'a> Rewriter<'a> {
    fn add(&mut self, event: Event<'a>, span: Range<usize>) {
        let source = &self.text[span.clone()];
        match event {
            Event::Text(_) | Event::Html(_) | Event::InlineHtml(_) => {
                self.show(span, plain(source.replace("\r\n", "\n")));
            }
            Event::Code(code) => self.show(span, html! { code { (plain(code)) } }),
            Event::TaskListMarker(is_done) => {
                self.show(span, html! { span.box { @if is_done { "☑ " } @else { "☐ " } } });
            }

            Event::Start(Tag::Emphasis | Tag::Strong)
            | Event::End(TagEnd::Emphasis | TagEnd::Strong)
                if !self.is_emphasis(&span) =>
            {
                let is_strong =
                    matches!(event, Event::Start(Tag::Strong) | Event::End(TagEnd::Strong));
                self.push(plain(&source[..if is_strong { 2 } else { 1 }]));
            }
            Event::Start(Tag::Item) => self.begin_item(span),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => self.begin_fence(span),
            Event::Start(tag) => {
                self.catch_up(span.start);
                self.events.push(opening(tag));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                self.events.push(Event::InlineHtml("</a>".into()));
                self.catch_up_on_link(span);
            }
            Event::End(TagEnd::HtmlBlock) => self.events.push(Event::End(TagEnd::CodeBlock)),
            Event::End(TagEnd::Heading(level)) => {
                self.events.push(Event::End(TagEnd::Heading(below_ours(level))));
            }
            other => self.events.push(other),
        }
    }

    fn push(&mut self, markup: Markup) {
        self.events.push(Event::InlineHtml(markup.0.into()));
    }

    fn show(&mut self, span: Range<usize>, markup: Markup) {
        self.catch_up(span.start);
        self.push(markup);
        self.shown_to = self.shown_to.max(span.end);
    }

    /// It keeps the number that it was written with.
    fn begin_item(&mut self, span: Range<usize>) {
        self.catch_up(span.start);
        let source = self.text[span.clone()].trim_start();
        let number = &source[..source.bytes().take_while(u8::is_ascii_digit).count()];
        let value = if number.is_empty() { String::new() } else { format!(r#" value="{number}""#) };
        self.events.push(Event::InlineHtml(format!("<li{value}>").into()));
        self.shown_to = self.shown_to.max(span.end - source.len() + number.len());
    }

    /// What follows the fence on its line becomes a label.
    fn begin_fence(&mut self, span: Range<usize>) {
        self.catch_up(span.start);
        let line = self.text[span.clone()].lines().next().unwrap_or_default();
        let label = line.trim_start_matches(['`', '~', ' ']);
        self.events.push(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)));
        self.push(html! { @if !label.is_empty() { small { (plain(label)) } } });
        self.shown_to = self.shown_to.max(span.start + line.len());
    }

    /// Shows what the parser has passed over, unless it is only signs.
    fn catch_up(&mut self, to: usize) {
        let passed = self.text.get(self.shown_to..to).unwrap_or_default();
        if passed.contains(char::is_alphanumeric) {
            self.push(html! { span.source { (plain(passed.trim().replace("\r\n", "\n"))) } });
        } else if passed.ends_with('\\') {
            self.push(plain("\\"));
        }
        self.shown_to = self.shown_to.max(to);
    }

    /// A target that the link's text has already spelled out need not come twice.
    fn catch_up_on_link(&mut self, span: Range<usize>) {
        let (words, rest) = self.text[span.clone()]
            .split_at(self.shown_to.clamp(span.start, span.end) - span.start);
        let target = rest.trim_start_matches(']');
        let bare = target.trim_matches(['(', ')', '>']);
        if !bare.is_empty() && bare != words.trim_start_matches(['!', '[']) {
            self.push(html! { " " span.source { (plain(target)) } });
        }
        self.shown_to = self.shown_to.max(span.end);
    }

    /// Not so in `__init__.py` or `src/*/a/*.py`.
    fn is_emphasis(&self, span: &Range<usize>) -> bool {
        let joins = |it: char| it.is_ascii_alphanumeric() || it == '/';
        let (before, after) = (&self.text[..span.start], &self.text[span.end..]);
        !self.text[span.start..].starts_with("__")
            && !before.ends_with(joins)
            && !after.trim_start_matches('.').starts_with(joins)
    }
}

fn opening(tag: Tag) -> Event {
    Event::Start(match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            return Event::InlineHtml(link_to(&dest_url).into());
        }
        Tag::HtmlBlock | Tag::CodeBlock(_) => Tag::CodeBlock(CodeBlockKind::Indented),
        // Alignment would be an inline style, which the page's policy forbids.
        Tag::Table(_) => Tag::Table(Vec::new()),
        Tag::Heading { level, .. } => {
            Tag::Heading { level: below_ours(level), id: None, classes: vec![], attrs: vec![] }
        }
        other => other,
    })
}

fn below_ours(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from((level as usize + 1).max(3)).unwrap_or(HeadingLevel::H6)
}

/// The opening tag. With no `href` it is only text.
fn link_to(url: &str) -> String {
    if !is_web_address(url) {
        return "<a>".into();
    }
    format!(r#"<a href="{}" target="_blank" rel="noreferrer">"#, html! { (url) }.0)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use regex::Regex;

    use super::*;

    const SIGN: &str =
        r#"\n|\r\n|\n\n|\t|```|\n1\. |\n- |\]\(|\]: |\n\[|\n\|-\n|中|[-\[\]()<>*_|#!"`\\ ]"#;

    fn as_read(text: &str) -> String {
        Regex::new("<[^>]*>").unwrap().replace_all(&markdown(text).0, "").trim().into()
    }

    #[test]
    fn nothing_in_it_can_run_or_load() {
        for (text, shown) in [
            ("<script>x</script>", "<pre><code>&lt;script&gt;x&lt;/script&gt;</code></pre>"),
            ("a <img src=x> b", "<p>a &lt;img src=x&gt; b</p>"),
            ("[x](javascript:y)", "<a>x</a>"),
            ("![x](data:image/png,)", "<a>x</a>"),
            ("![x](<https://example.com/\"a>)", r#"<a href="https://example.com/&quot;a""#),
            ("```\" onclick=\"x\n<\n```", "<pre><code><small>&quot; onclick"),
            ("# **Passed**", "<h3><strong>Passed</strong></h3>"),
        ] {
            assert!(markdown(text).0.contains(shown), "{}", markdown(text).0);
        }
    }

    #[test]
    fn names_and_targets_read_as_they_were_written() {
        for text in [
            "__init__.py",
            "src/*/x/*.py",
            "**/a/**/b",
            r"^a\.b$",
            "[note]: # (and delete)",
            "[1]: 10.0.0.1",
        ] {
            assert_eq!(as_read(text), text);
        }
        assert_eq!(as_read("[the spec](docs/a.md)"), "the spec (docs/a.md)");
        assert_eq!(
            as_read("[http://c.d/http://a.b](http://a.b)"),
            "http://c.d/http://a.b (http://a.b)"
        );
        assert_eq!(as_read("_so_ **it**'s ***all***"), "so it's all");
        assert!(markdown("1. one\n5. five").0.contains(r#"<li value="5">five</li>"#));
        assert_eq!(as_read("[http://a.b](http://a.b)"), "http://a.b");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), ..Default::default() })]
        #[test]
        fn no_word_is_hidden(parts in prop::collection::vec((SIGN, any::<bool>()), 0..24)) {
            let mut text = String::new();
            for (number, (sign, has_word)) in parts.into_iter().enumerate() {
                text += &if has_word { format!("{sign}w{number}w") } else { sign };
            }
            let read = as_read(&text);
            for word in Regex::new(r"w\d+w").unwrap().find_iter(&text) {
                prop_assert!(read.contains(word.as_str()), "{:?} reads {:?}", text, read);
            }
        }
    }
}
