//! The two pages that a browser without a pass can get.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use uuid::Uuid;

use crate::{
    board::{access::Refusal, assets},
    text::language::Language,
};

/// Gives the script its key. The script then leaves for an address without the secret.
pub fn welcome(lang: Language, key: &str) -> Markup {
    let head = html! {
        meta name="board-key" content=(key);
        link rel="icon" href=(assets::address("icon.svg"));
        script type="module" src=(assets::address("main.js")) {}
    };
    let body =
        html! { noscript { (lang.pick("The board needs JavaScript.", "看板需要 JavaScript。")) } };
    bare_page(lang, &head, &body)
}

/// Returns its policy too. It has its style within it, since the assets also need a pass.
pub fn refusal(lang: Language, refusal: Refusal) -> (String, Markup) {
    const STYLE: &str = "body { font: 16px/1.6 system-ui, sans-serif; max-width: 34rem; \
        margin: 18vh auto; padding: 0 1.5rem } h1 { font-size: 1.4rem }";
    let (title, remedy) = match refusal {
        Refusal::Foreign => lang.pick(
            (
                "This request came from elsewhere",
                "The board answers only its own pages, at its own address.",
            ),
            ("这个请求来自别处", "看板只在自己的地址上响应自己的页面。"),
        ),
        Refusal::NoPass => lang.pick(
            ("This browser has not been let in", "Your tasks and drafts are as you left them."),
            ("这个浏览器尚未获准访问", "你的任务和草稿都保持原样。"),
        ),
        Refusal::DeadLink => lang.pick(
            (
                "This link no longer works",
                "It is from an earlier board, or could be used only once. If this board has only \
                 just opened it, something else may have used it first: restart with --sign-out.",
            ),
            (
                "这个链接已失效",
                "它来自之前的看板，或者只能使用一次。如果它是看板刚刚打开的，\
                 可能已被别的程序抢先使用：请加上 --sign-out 重新启动。",
            ),
        ),
    };
    let nonce = Uuid::new_v4().simple();
    let head = html! { style nonce=(nonce) { (PreEscaped(STYLE)) } };
    let body = html! {
        main {
            h1 { (title) }
            p { (remedy) }
            p {
                (lang.pick(
                    "Open the link that this command prints: ",
                    "请打开这条命令输出的链接：",
                ))
                code { "workbuddy-mcp board" }
            }
        }
    };
    let policy = format!(
        "default-src 'none'; style-src 'nonce-{nonce}'; form-action 'none'; base-uri 'none'; \
         frame-ancestors 'none'"
    );
    (policy, bare_page(lang, &head, &body))
}

fn bare_page(lang: Language, head: &Markup, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang=(lang.pick("en", "zh-CN")) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { "workbuddy-mcp" }
                (head)
            }
            body { (body) }
        }
    }
}
