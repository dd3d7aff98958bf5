import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from steelyard.checks.similarity import chrf, rouge_l, token_f1

METHODS = ["token_f1", "rouge_l", "chrf"]


def test_known_figures():
    assert token_f1("The Eiffel Tower, Paris!", "an eiffel tower") == pytest.approx(0.8)
    assert rouge_l("the quick brown dog jumps", "The quick fox jumps over") == pytest.approx(0.6)
    assert rouge_l("我喜欢猫", "我喜欢狗") == token_f1("我喜欢猫。", "我喜欢狗") == 0.75
    assert (token_f1("A", "B"), token_f1("A", "a"), token_f1("", "A"), token_f1("the", "A")) == (0, 1, 0, 0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("text", "near", "far"),
    [
        ("Сброс пароля в настройках", "Сброс пароля в меню", "Завтра будет дождь"),
        ("東京は日本の首都です", "東京は日本の都市です", "猫が好き"),
        ("मुझे किताब पसंद है", "मुझे किताब चाहिए", "कल बारिश होगी"),
        ("ฉันชอบกินข้าว", "ฉันชอบกินปลา", "ฝนตก"),
        ("أنا أحب الكتب", "أنا أحب القطط", "غدا مطر"),
    ],
)
def test_any_script(grade, method, text, near, far):
    same, closer, further = (grade("similarity", each, text, method=method).value for each in (text, near, far))
    assert 1 == same > closer > further


@pytest.mark.parametrize("method", METHODS)
def test_the_nearest_right_answer_counts_and_none_is_a_skip(grade, method):
    assert grade("similarity", "cafe\u0301", ["tea", "café"], method=method).value == 1
    assert grade("similarity", "", "tea", method=method).value == 0
    assert grade("similarity", "tea", None, method=method).status == "skipped"


@pytest.mark.heavy
def test_the_reference_packages_agree():
    sacrebleu, rouge = pytest.importorskip("sacrebleu"), pytest.importorskip("rouge_score.rouge_scorer")
    words = ["The", "a", "cat", "Cat,", "sat", "on", "mat.", "don't", "3.5", "$12", "well-known", "x_y", "(so)", "I"]
    rng = random.Random(1)
    for _ in range(500):
        answer, expected = (" ".join(["so", *rng.choices(words, k=rng.randint(0, 90))]) for _ in range(2))
        assert chrf(answer, expected) == pytest.approx(sacrebleu.sentence_chrf(answer, [expected]).score / 100)
        answer, expected = (text.replace("3.5", "35") for text in (answer, expected))  # it splits a decimal in two
        scores = rouge.RougeScorer(["rougeL"]).score(expected, answer)
        assert rouge_l(answer, expected) == pytest.approx(scores["rougeL"].fmeasure)


@pytest.fixture
def endpoint():
    vectors = {"north": [1, 0], "north-east": [3, 4], "nothing": [0, 0]}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.asked.append((self.path, asked))
            data = [{"index": place, "embedding": vectors[text]} for place, text in enumerate(asked["input"])]
            body = json.dumps({"data": data[::-1], "model": asked["model"], "usage": {"prompt_tokens": 1000}})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def measured(project, model, expected, **answers):
    cases = [{"id": id, "input": id, "expected": expected, "tags": [id]} for id in answers]
    project.suite(
        cases=cases, models={"judge": {"model": "chat"}, "embedding": model}, checks=[{"similarity": "embedding"}]
    )
    project.jsonl("out.jsonl", [{"id": id, "output": text} for id, text in answers.items()])
    document = project.run("--outputs", "out.jsonl").document
    return {id: tally.get("mean") for id, tally in document["checks"]["similarity"]["tags"].items()}, document


def test_embeddings_from_an_endpoint_are_priced_and_cached(project, endpoint):
    model = {"model": "text-embedding-3-small", "base_url": f"http://127.0.0.1:{endpoint.server_port}/v1"}
    for calls in (2, 4):  # the reply that was of no use is asked for again, and one more to see which model answers
        means, document = measured(project, model, "north", near="north-east", empty=" ", broken="nothing")
        assert means == {"near": 0.6, "empty": 0, "broken": None}
        assert len(endpoint.asked) == calls
    assert endpoint.asked[0][0] == "/v1/embeddings"
    assert document["usage"]["judge"]["cost"] == pytest.approx(2 * 0.02 / 1000)


@pytest.mark.heavy
def test_a_real_embedding_model(project):
    pytest.importorskip("sentence_transformers")
    model = {"provider": "local", "model": "sentence-transformers/all-MiniLM-L6-v2"}
    expected, near, far = "You can get a refund within a month.", "Money back for 30 days.", "It will rain tomorrow."
    means, _ = measured(project, model, expected, same=expected, near=near, far=far)
    assert means["same"] == pytest.approx(1, abs=1e-3)
    assert means["near"] > 0.5 > 0.25 > means["far"]
