"""Validates request bodies and replies against the types in the model makers' SDKs."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import anthropic.types
from google.genai import types as gemini
from openai.types import chat, responses
from pydantic import BaseModel, ConfigDict, TypeAdapter
from xai_sdk.proto import usage_pb2


class GeminiRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    contents: list[gemini.Content]
    systemInstruction: gemini.Content
    tools: list[gemini.Tool] = []
    generationConfig: gemini.GenerationConfig | None = None


RESPONSES = (responses.response_create_params.ResponseCreateParamsNonStreaming, responses.Response)
TYPES = {
    "openai": RESPONSES,
    # xAI's SDK speaks gRPC. For HTTP, xAI points its users to OpenAI's.
    "xai": RESPONSES,
    "gemini": (GeminiRequest, gemini.GenerateContentResponse),
    "anthropic": (
        anthropic.types.message_create_params.MessageCreateParamsNonStreaming,
        anthropic.types.Message,
    ),
    "chat": (
        chat.completion_create_params.CompletionCreateParamsNonStreaming,
        chat.ChatCompletion,
    ),
}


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
    for kind, bodies in zip(TYPES[provider], [sample["requests"], sample["replies"]], strict=True):
        adapter = TypeAdapter(kind)
        for body in bodies:
            if provider == "xai" and "usage" in body:
                usage_pb2.SamplingUsage(cost_in_usd_ticks=body["usage"].pop("cost_in_usd_ticks"))
            assert_known(body, adapter.validate_python(body), provider)
