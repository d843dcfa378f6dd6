//! Answers MCP requests.

use std::sync::Arc;

use rmcp::{ErrorData, RoleServer, ServerHandler, model::*, service::RequestContext};
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::spawn_blocking};

use super::tools;
use crate::{
    error::{Error, Result},
    service::Service,
    text,
};

pub struct Handler(pub Arc<Service>);

impl Handler {
    /// Runs a tool on its own thread, and passes on its progress if the host asked for it.
    async fn run(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<Value> {
        let tool = tools::find(&request.name)?;
        let (service, cancelled) = (self.0.clone(), context.ct.clone());
        let (news, mut inbox) = mpsc::channel(1);
        let work = spawn_blocking(move || {
            let mut observer = |message: &str| {
                let _ = news.try_send(message.to_owned());
                !cancelled.is_cancelled()
            };
            (tool.call)(&service, request.arguments.unwrap_or_default().into(), &mut observer)
        });
        let mut count = 0.0;
        while let Some(message) = inbox.recv().await {
            if let Some(token) = context.meta.get_progress_token() {
                count += 1.0;
                let progress = ProgressNotificationParam::new(token, count).with_message(message);
                let _ = context.peer.notify_progress(progress).await;
            }
        }
        // A panic arrives here as an error, so the host always gets a reply.
        work.await.map_err(Error::internal)?
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(
                env!("CARGO_PKG_NAME"),
                env!("CARGO_PKG_VERSION"),
            ))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = text::head(&request.name, 100);
        let result = match self.run(request, context).await {
            Ok(reply) => CallToolResult::structured(reply),
            Err(mut error) => {
                tracing::info!(?tool, code = ?error.code, "call refused");
                error.message = text::head(&self.0.settings.secrets.redact(error.message), 4000);
                CallToolResult::structured_error(json!({"error": error}))
            }
        };
        Ok(result.into())
    }
}
