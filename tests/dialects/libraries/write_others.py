"""The libraries whose versions do not fit the agents' environment: Google's, Strands and an earlier OpenLLMetry."""

import asyncio
import os
from unittest.mock import patch

import boto3
import strands
from google import genai
from google.adk.agents import Agent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from opentelemetry.instrumentation.openai import OpenAIInstrumentor
from recording import QUESTION, URL, openai_chat, refund, save, traced, transcript
from strands.models import BedrockModel

from steelyard import record_call

MODEL = "gemini-2.5-flash"
client = genai.Client(api_key="none", http_options={"base_url": URL})


def gemini(send):
    chat = client.chats.create(model=MODEL)
    send(chat, QUESTION)
    send(chat, genai.types.Part.from_function_response(name="refund", response={"result": "done"}))
    return chat.get_history()


transcript("gemini", lambda: gemini(lambda chat, said: record_call(chat.send_message(said))))
transcript("gemini-streamed", lambda: gemini(lambda chat, said: list(map(record_call, chat.send_message_stream(said)))))

for name, settings in {
    "adk-earlier": {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1"},
    "adk": {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"},
    "no-content-adk": {},
}.items():
    with traced(name), patch.dict(os.environ, settings):
        agent = Agent(name="shop", model=Gemini(model=MODEL, base_url=URL), tools=[refund])
        asyncio.run(InMemoryRunner(agent).run_debug(QUESTION, quiet=True))
with traced("genai-events-strands"):
    model = BedrockModel(
        model_id="m",
        boto_session=boto3.Session("none", "none", region_name="us-east-1"),
        endpoint_url=URL,
        streaming=False,
    )
    strands.Agent(model, tools=[strands.tool(refund)], callback_handler=None)(QUESTION)
with traced("openllmetry-flat", OpenAIInstrumentor()):
    openai_chat()
save()
