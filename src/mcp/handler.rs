//! Answers MCP requests.

use std::sync::Arc;

use rmcp::{ErrorData, RoleServer, ServerHandler, model::*, service::RequestContext};
use serde_json::json;
use tokio::{sync::mpsc, task::spawn_blocking};

use super::{calls::ToolRequest, fit, prompt, resources, tools};
use crate::{
    error::{Code, Error, Result},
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
    ) -> Result<CallToolResult> {
        // The specification advises a protocol error for an unknown tool, but does not require it.
        // 0.1.0 answered `not_found` in a result, where its callers read the code and a model sees
        // the nearest name. Clients raise a protocol error instead, so it would break both.
        let tool = tools::find(self.0.settings.tools, &request.name)?;
        let (service, cancelled) = (self.0.clone(), context.ct.clone());
        let (news, mut inbox) = mpsc::channel(1);
        let work = spawn_blocking(move || {
            let mut on_progress = |message: &str| {
                let _ = news.try_send(message.to_owned());
                !cancelled.is_cancelled()
            };
            let arguments = request.arguments.unwrap_or_default().into();
            (tool.call)(ToolRequest { service: &service, arguments, on_progress: &mut on_progress })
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

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Service) -> Result<T> + Send + 'static,
    ) -> Result<T, ErrorData> {
        let service = self.0.clone();
        let result = spawn_blocking(move || work(&service)).await.map_err(Error::internal);
        result.flatten().map_err(|error| {
            let code = match error.code {
                Code::NotFound => ErrorCode::RESOURCE_NOT_FOUND,
                Code::InvalidArgument => ErrorCode::INVALID_PARAMS,
                _ => ErrorCode::INTERNAL_ERROR,
            };
            let body = fit::error(&error, &self.0.settings.secrets).error;
            ErrorData::new(code, body.message.clone(), Some(json!(body)))
        })
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_prompts()
                .enable_resources()
                .enable_tools()
                .build(),
        )
        .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
        .with_instructions(tools::instructions(self.0.settings.tools))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list(&self.0.settings)))
    }

    async fn list_resources(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.blocking(|service| {
            resources::list(service, page.and_then(|page| page.cursor).as_deref())
        })
        .await
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::with_all_items(resources::templates()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.blocking(move |service| resources::read(service, &request.uri)).await.map(Into::into)
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(vec![prompt::listing()]))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let goal = request.arguments.as_ref().and_then(|arguments| arguments.get("goal")?.as_str());
        match goal {
            Some(goal) if request.name == prompt::listing().name => {
                Ok(prompt::walkthrough(goal).into())
            }
            _ => Err(ErrorData::invalid_params(
                "the only prompt is `delegate`, and it needs a `goal`",
                None,
            )),
        }
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = text::head(&request.name, 100);
        let result = self.run(request, context).await.unwrap_or_else(|error| {
            tracing::info!(?tool, code = ?error.code, "call refused");
            CallToolResult::structured_error(json!(fit::error(&error, &self.0.settings.secrets)))
        });
        Ok(result.into())
    }
}
