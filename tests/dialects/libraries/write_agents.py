"""The providers' SDKs, LangChain and their instrumentations, in the agents' environment."""

import boto3
from anthropic import Anthropic
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.load import dumpd
from langchain_core.messages import messages_to_dict
from langchain_openai import ChatOpenAI
from openai import OpenAI
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.instrumentation.langchain import LangchainInstrumentor as OpenLLMetryLangChain
from opentelemetry.instrumentation.openai import OpenAIInstrumentor as OpenLLMetryOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from recording import QUESTION, URL, openai_chat, refund, save, traced, transcript

from steelyard import record_call

ASK, AT = {"role": "user", "content": QUESTION}, {"base_url": URL, "api_key": "none"}


def responses():
    def ask():
        items.extend(record_call(OpenAI(**AT).responses.create(model="gpt-4o-mini", input=items)).output)

    items = [ASK]
    ask()
    items.append({"type": "function_call_output", "call_id": items[-1].call_id, "output": "done"})
    ask()
    return items


def anthropic():
    client, asked = Anthropic(**AT).messages, {"model": "claude-sonnet-4-5", "max_tokens": 99}
    called = record_call(client.create(messages=[ASK], **asked)).content
    result = {"type": "tool_result", "tool_use_id": called[-1].id, "content": "done"}
    messages = [ASK, {"role": "assistant", "content": called}, {"role": "user", "content": [result]}]
    with client.stream(messages=messages, **asked) as stream:
        return [*messages, record_call(stream.get_final_message())]


def bedrock():
    def ask():
        messages.append(record_call(client.converse(modelId="m", messages=messages))["output"]["message"])

    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=URL, **keys)
    image = {"image": {"format": "png", "source": {"bytes": b"\x89PNG"}}}
    messages = [{"role": "user", "content": [{"text": QUESTION}, image]}]
    ask()
    messages.append(
        {"role": "user", "content": [{"toolResult": {"toolUseId": "use_1", "content": [{"text": "done"}]}}]}
    )
    ask()
    return messages


def langchain(model, saved=list):
    return record_call(saved(create_agent(model, tools=[refund]).invoke({"messages": [ASK]})["messages"]))


chat = ChatOpenAI(model="gpt-4o-mini", **AT)
on_responses = ChatOpenAI(model="gpt-4o-mini", use_responses_api=True, **AT)
claude = {"model": "claude-sonnet-4-5", **AT}
transcript("openai-chat", lambda: openai_chat(record_call))
transcript("openai-responses", responses)
transcript("anthropic", anthropic)
transcript("bedrock", bedrock)
transcript("langchain-chat", lambda: langchain(chat))
transcript("langchain-responses", lambda: langchain(on_responses))
transcript("langchain-anthropic-streamed", lambda: langchain(ChatAnthropic(streaming=True, **claude)))
transcript("langchain-standard-blocks", lambda: langchain(ChatAnthropic(output_version="v1", **claude)))
transcript("langchain-messages-to-dict", lambda: langchain(chat, messages_to_dict))
transcript("langchain-dumpd", lambda: langchain(chat, dumpd))

with traced("openinference-openai", OpenAIInstrumentor()):
    openai_chat()
with traced("openinference-responses", OpenAIInstrumentor()):
    responses()
with traced("openinference-langchain", LangChainInstrumentor()):
    langchain(ChatAnthropic(**claude))
with traced("genai-pydantic-ai"):
    Agent.instrument_all()
    Agent(OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(**AT)), tools=[refund]).run_sync(QUESTION)
with traced("openllmetry-openai", OpenLLMetryOpenAI()):
    openai_chat()
with traced("openllmetry-langchain", OpenLLMetryLangChain()):
    langchain(chat)
save()
