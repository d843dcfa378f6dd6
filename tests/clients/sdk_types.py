"""Validates requests, replies, streams and the catalog against the model makers' SDKs."""

import json
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import anthropic.types
from google.genai import types as gemini
from openai.types import ResponsesModel, chat, responses
from pydantic import BaseModel, ConfigDict, TypeAdapter
from xai_sdk.proto import usage_pb2
from xai_sdk.types import model as xai


class GeminiRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    contents: list[gemini.Content]
    systemInstruction: gemini.Content
    tools: list[gemini.Tool] = []
    generationConfig: gemini.GenerationConfig | None = None


RESPONSES = (
    responses.response_create_params.ResponseCreateParams,
    responses.Response,
    responses.ResponseStreamEvent,
)
TYPES = {
    "openai": RESPONSES,
    # xAI's SDK speaks gRPC. For HTTP, xAI points its users to OpenAI's.
    "xai": RESPONSES,
    "gemini": (GeminiRequest, gemini.GenerateContentResponse, gemini.GenerateContentResponse),
    "anthropic": (
        anthropic.types.MessageCreateParams,
        anthropic.types.Message,
        anthropic.types.RawMessageStreamEvent,
    ),
    "chat": (chat.CompletionCreateParams, chat.ChatCompletion, chat.ChatCompletionChunk),
}
CURRENT = re.compile(r"(claude|grok-4\.|gpt-5\.[2-9]|gpt-6)(?!.*chat-latest)")


def literals(kind):
    return (
        [kind] if isinstance(kind, str) else [x for part in get_args(kind) for x in literals(part)]
    )


def assert_known(sent, parsed, path):
    """The SDKs drop or set aside fields that they do not know, and validate lists lazily."""
    if isinstance(parsed, BaseModel):
        assert not parsed.model_extra, f"{path}: unknown {parsed.model_extra}"
        names = {field.alias or name: name for name, field in type(parsed).model_fields.items()}
        parsed = {alias: getattr(parsed, name) for alias, name in names.items()}
    if isinstance(sent, dict):
        for key, value in sent.items():
            assert key in parsed, f"{path}: unknown field {key}"
            assert_known(value, parsed[key], f"{path}.{key}")
    elif isinstance(sent, list):
        items = list(parsed) if isinstance(parsed, Iterator) else parsed
        for value, item in zip(sent, items, strict=True):
            assert_known(value, item, path)


for sample in json.loads(Path(sys.argv[1]).read_text()):
    provider = sample["provider"]
    for kind, key in zip(TYPES[provider], ["requests", "replies", "events"], strict=True):
        adapter = TypeAdapter(kind)
        for body in sample[key]:
            if provider == "xai" and (usage := body.get("response", body).get("usage")):
                usage_pb2.SamplingUsage(cost_in_usd_ticks=usage.pop("cost_in_usd_ticks"))
            if provider == "chat" and key == "events" and body["choices"]:
                body["choices"][0]["delta"].pop("annotations", None)
            assert_known(body, adapter.validate_python(body), provider)

catalog = tomllib.loads(Path(sys.argv[2]).read_text())
for kind in (ResponsesModel, anthropic.types.Model, xai.ChatModel):
    current = [model for model in literals(kind) if CURRENT.match(model)]
    undated = {re.sub(r"-20\d\d-?\d\d-?\d\d$", "", model) for model in current}
    assert undated and undated <= catalog.keys(), undated - catalog.keys()
