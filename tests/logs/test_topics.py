import random

import pytest

from steelyard.logs.topics import Topics

SUBJECTS = {
    "english": (["refund my payment", "reset the password"], ["please", "how to", "can you", "help me", "I must"]),
    "russian": (["вернуть деньги", "сбросить пароль"], ["как", "хочу", "можно", "помогите", "надо"]),
    "chinese": (["申请退款到账", "重置登录密码"], ["请", "怎么", "我想", "帮我", "能否"]),
}


@pytest.mark.parametrize("script", SUBJECTS)
def test_questions_are_grouped_by_subject_in_any_script_and_order(script):
    subjects, openings = SUBJECTS[script]
    questions = [f"{opening} {subject}" for subject in subjects for opening in openings]
    topics = Topics(iter(questions), 2)
    first, second = topics.of(subjects)
    assert first != second
    assert topics.of(questions) == [first] * 5 + [second] * 5
    assert first.split(", ")[0] in subjects[0]
    assert Topics(random.Random(1).sample(questions * 3, 30), 2).names == topics.names
