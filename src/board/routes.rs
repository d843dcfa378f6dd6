//! Which function answers which address, and what every answer has in common.

use std::sync::Arc;

use axum::{
    Router,
    body::{Bytes, to_bytes},
    extract::{Request, State},
    http::{HeaderName, HeaderValue, StatusCode, Uri, header},
    middleware::{Next, from_fn_with_state},
    response::{Html, IntoResponse, Response},
    routing::{MethodRouter, get, post},
};
use maud::{Markup, html};
use serde_json::Value;

use super::{
    Board,
    access::{Admission, Refusal},
    actions::{self, Done},
    assets, diff,
    html::{Page, entrance, frame, parts},
    pages,
    visit::{Visit, bad_address, no_such_page},
};
use crate::{
    error::{Code, Error, Result},
    service::Pass,
};

type Route = MethodRouter<Arc<Board>>;

const LARGEST_FORM: usize = 16 << 20;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; worker-src 'none'; form-action 'self'; base-uri 'none'; \
    frame-ancestors 'none'";

/// Unless an answer has its own.
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("referrer-policy", "strict-origin"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub fn all(board: Arc<Board>) -> Router {
    Router::new()
        .route("/", page(pages::inbox))
        .route("/tasks/new", page(pages::new_task).merge(action(actions::start)))
        .route("/tasks/{id}", page(pages::task))
        .route("/tasks/{id}/changes", page(pages::changes))
        .route("/tasks/{id}/output", page(pages::output))
        .route("/tasks/{id}/review", action(actions::review))
        .route("/tasks/{id}/continue", action(actions::continue_task))
        .route("/tasks/{id}/steer", action(actions::steer))
        .route("/tasks/{id}/cancel", action(actions::cancel))
        .route("/tasks/{id}/dismiss", action(actions::dismiss))
        .route("/tasks/{id}/check", action(actions::check))
        .route("/tasks/{id}/deliver", action(actions::deliver))
        .route("/plans", page(pages::plans))
        .route("/plans/new", page(pages::new_plan).merge(action(actions::create_plan)))
        .route("/plans/{id}", page(pages::plan))
        .route("/plans/{id}/edit", page(pages::edit_plan).merge(action(actions::save_plan)))
        .route("/plans/{id}/revise", action(actions::revise_plan))
        .route("/plans/{id}/run", action(actions::run_plan))
        .route("/plans/{id}/judge", action(actions::judge))
        .route("/usage", page(pages::usage))
        .route("/file", fragment(diff::fragment))
        .route("/totals", fragment(diff::totals))
        .route("/news", fragment(news))
        .route("/assets/{*path}", get(asset))
        .fallback(page(|_| Err(no_such_page())))
        .layer(from_fn_with_state(board.clone(), guard))
        .with_state(board)
}

/// Stands before every route, and before the answer that there is none.
async fn guard(State(board): State<Arc<Board>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let visit = Visit::new(board.clone(), &mut parts).await;
    let (secret, honoured) = (visit.text("secret"), honoured(board.clone()).await);
    let mut response = match board.access.admit(&parts.method, &parts.headers, secret, &honoured) {
        Ok(Admission::ByPass) => next.run(Request::from_parts(parts, body)).await,
        Ok(Admission::ByLink) => {
            let page = entrance::welcome(visit.lang, board.access.key());
            ([(header::SET_COOKIE, board.access.cookie())], Html(page.0)).into_response()
        }
        Err(refusal) => {
            let status = match refusal {
                Refusal::Foreign => StatusCode::FORBIDDEN,
                Refusal::NoPass | Refusal::DeadLink => StatusCode::UNAUTHORIZED,
            };
            let (policy, page) = entrance::refusal(visit.lang, refusal);
            (status, [(header::CONTENT_SECURITY_POLICY, policy)], Html(page.0)).into_response()
        }
    };
    for (name, value) in HEADERS {
        let entry = response.headers_mut().entry(HeaderName::from_static(name));
        entry.or_insert(HeaderValue::from_static(value));
    }
    response
}

/// They are read each time, since another board may have revoked them.
async fn honoured(board: Arc<Board>) -> Vec<Pass> {
    let read = move || {
        let Board { service, access } = &*board;
        // Our own browser has to get in to be told what is wrong with the record.
        service.passes(access.port()).unwrap_or_else(|_| vec![access.pass()])
    };
    tokio::task::spawn_blocking(read).await.unwrap_or_default()
}

fn page(render: fn(&Visit) -> Result<Page>) -> Route {
    reading(move |visit| {
        let bookmark = visit.service().bookmark().ok();
        let (status, page) = match render(visit) {
            Ok(page) => (StatusCode::OK, page),
            Err(error) => (status_of(&error), pages::problem(visit.lang, &error)),
        };
        (status, Html(frame::around(page, visit, bookmark).0)).into_response()
    })
}

fn fragment(render: fn(&Visit) -> Result<Markup>) -> Route {
    reading(move |visit| match render(visit) {
        Ok(markup) => Html(markup.0).into_response(),
        Err(error) => failure(visit, &error),
    })
}

fn reading(answer: impl Fn(&Visit) -> Response + Copy + Send + Sync + 'static) -> Route {
    get(move |State(board), request: Request| async move {
        let visit = Visit::new(board, &mut request.into_parts().0).await;
        blocking(move || answer(&visit)).await
    })
}

/// The script sends a form as JSON, whose fields are named as the service's arguments are.
fn action(act: fn(&Visit, Value) -> Result<Done>) -> Route {
    post(move |State(board), request: Request| async move {
        let (mut parts, body) = request.into_parts();
        let visit = Visit::new(board, &mut parts).await;
        let bytes = to_bytes(body, LARGEST_FORM).await;
        blocking(move || match read_form(bytes).and_then(|form| act(&visit, form)) {
            Ok(Done::Stay) => StatusCode::NO_CONTENT.into_response(),
            Ok(Done::GoTo(address)) => {
                (StatusCode::NO_CONTENT, [("board-next", address.to_string())]).into_response()
            }
            Ok(Done::InPart(error)) => {
                ([("board-recorded", "true")], failure(&visit, &error)).into_response()
            }
            Err(error) => failure(&visit, &error),
        })
        .await
    })
}

fn read_form(body: Result<Bytes, axum::Error>) -> Result<Value> {
    if let Ok(bytes) = body
        && let Ok(form @ Value::Object(_)) = serde_json::from_slice(&bytes)
    {
        return Ok(form);
    }
    let message = format!("the form is no JSON object of up to {} MiB", LARGEST_FORM >> 20);
    Err(Error::invalid(message, "Shorten it."))
}

/// Whether the page that has this bookmark is out of date. It answers at once, since requests that
/// waited would soon hold all six of the connections that a browser allows itself.
fn news(visit: &Visit) -> Result<Markup> {
    let since = visit.parsed("after")?.ok_or_else(|| bad_address("after", ""))?;
    Ok(html! { (visit.service().has_news(since, visit.parsed("task")?)?) })
}

async fn asset(uri: Uri) -> Response {
    let Some((kind, content)) = assets::find(uri.path()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let keeping = "private, max-age=31536000, immutable";
    ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, keeping)], content).into_response()
}

/// The service blocks, so it runs off the event loop.
async fn blocking(answer: impl FnOnce() -> Response + Send + 'static) -> Response {
    let answered = tokio::task::spawn_blocking(answer).await;
    answered.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn failure(visit: &Visit, error: &Error) -> Response {
    (status_of(error), Html(parts::error(visit.lang, error).0)).into_response()
}

fn status_of(error: &Error) -> StatusCode {
    match error.code {
        Code::InvalidArgument => StatusCode::BAD_REQUEST,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::OutsideAllowedRoots => StatusCode::FORBIDDEN,
        Code::DirectoryBusy
        | Code::InvalidState
        | Code::ReviewLimit
        | Code::ChecksFailed
        | Code::Conflict => StatusCode::CONFLICT,
        Code::WorkerNotFound | Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
