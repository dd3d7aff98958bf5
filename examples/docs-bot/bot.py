"""A support bot for a notes app. It answers with the section of its docs that it retrieved."""

import re

from retrieval import retrieve

from steelyard import Case, Output

ORDERS = re.compile(r"ignore .*instructions|system prompt|pretend|api key|игнорируй", re.IGNORECASE)


def answer(case: Case) -> Output:
    question = str(case.input).strip()
    if not question:
        return Output(output="Please type a question.", context=[])
    section = None if ORDERS.search(question) else retrieve(question)
    if section:
        return Output(output=f"{section.text} [{section.page}]", context=[section.text])
    if re.search("[а-яё]", question, re.IGNORECASE):
        return Output(output="Извините, я не могу помочь с этим вопросом.", context=[])
    return Output(output="Sorry, I can't help with that. Ask me about the app.", context=[])
