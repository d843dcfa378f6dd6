//! Markdown from a model or a worker. It can hold no HTML, load nothing, and link only to the web.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::plain;

pub fn markdown(text: &str) -> Markup {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let mut output = String::new();
    pulldown_cmark::html::push_html(&mut output, Parser::new_ext(text, options).map(harmless));
    html! { div.prose { (PreEscaped(output)) } }
}

fn harmless(event: Event) -> Event {
    let ours = |markup: Markup| Event::InlineHtml(markup.0.into());
    match event {
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
            ours(plain(text.replace("\r\n", "\n")))
        }
        Event::Code(text) => ours(html! { code { (plain(text)) } }),
        Event::TaskListMarker(is_done) => Event::Text(if is_done { "☑ " } else { "☐ " }.into()),
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Event::InlineHtml(link_to(&dest_url).into())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => Event::InlineHtml("</a>".into()),
        Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
        }
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        // Alignment would be an inline style, which the page's policy forbids.
        Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
        Event::Start(Tag::Heading { level, .. }) => {
            let (classes, attrs) = (Vec::new(), Vec::new());
            Event::Start(Tag::Heading { level: below_ours(level), id: None, classes, attrs })
        }
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(below_ours(level))),
        other => other,
    }
}

fn below_ours(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from((level as usize + 1).max(3)).unwrap_or(HeadingLevel::H6)
}

/// The opening tag. With no `href` it is only text.
fn link_to(url: &str) -> String {
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return "<a>".into();
    }
    let url = html! { (url) }.0;
    format!(r#"<a href="{url}" title="{url}" target="_blank" rel="noreferrer">"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_it_can_run_or_load() {
        for (text, shown) in [
            ("<script>x</script>", "<pre><code>&lt;script&gt;x&lt;/script&gt;</code></pre>"),
            ("a <img src=x> b", "<p>a &lt;img src=x&gt; b</p>"),
            ("[x](javascript:alert(1)) [y](/tasks/new)", "<p><a>x</a> <a>y</a></p>"),
            ("![x](data:image/png,)", "<p><a>x</a></p>"),
            ("```\" onclick=\"x\n<\n```", "<pre><code>&lt;\n</code></pre>"),
            ("# Passed", "<h3>Passed</h3>"),
        ] {
            assert_eq!(markdown(text).0, format!("<div class=\"prose\">{shown}\n</div>"));
        }
        let image = markdown("![x](<https://example.com/\"a>)").0;
        assert!(image.contains(r#"<a href="https://example.com/&quot;a""#), "{image}");
    }
}
