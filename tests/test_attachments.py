"""Images and PDFs that cases name, from the cases' file to the report."""

import io
import json
import shutil
import sys
import threading
from base64 import b64encode
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import steelyard
from steelyard.api.label import start_labelling
from steelyard.api.result import write_report
from steelyard.files import limits
from steelyard.scaffold.needs import needs_of
from support.llm import LlmServer, error, verdict
from support.media import PDF, files_in, png, png_url

CASES = {"path": "exams/cases.jsonl", "attachments": ["scan"]}
READER = """
    import hashlib
    def read(case):
        return hashlib.md5(open(case.attachments[0].path, "rb").read()).hexdigest()
"""


def is_judge(body):
    return "You check the output" in body.text


@pytest.fixture
def server():
    with LlmServer(lambda body: verdict(True) if is_judge(body) else "3 points") as server:
        yield server


@pytest.fixture
def exams(project, server):
    """Two cases that differ only in their scans, which are in a folder beside the cases' own."""

    def put(name, content):
        (project.folder / "scans").mkdir(exist_ok=True)
        (project.folder / "scans" / name).write_bytes(content)

    def prepare(cases=None, **keys):
        cases = cases or [{"id": name, "input": "Grade it.", "scan": f"../scans/{name}.png"} for name in "ab"]
        project.jsonl("exams/cases.jsonl", cases)
        usual = {"cases": CASES, "system": {"prompt": {}}, "models": {"main": server.options()}, "checks": ["answers"]}
        project.suite(**{key: value for key, value in (usual | keys).items() if value}, repeats=1, concurrency=1)

    def run(**options):
        server.requests.clear()
        return steelyard.run(project.folder, **options)

    put("a.png", png(1))
    put("b.png", png(2))
    project.put, project.prepare, project.measure = put, prepare, run
    return project


def attempts(result):
    return [each.attempts[0] for each in result.transcripts()]


def html_of(result):
    write_report("html", result, page := io.StringIO())
    return page.getvalue()


def test_every_fault_is_reported_by_line_before_any_call(exams, server, monkeypatch):
    monkeypatch.setattr(limits, "ATTACHMENT_BYTES", 100)
    for name, content in {
        "text.png": b"Not Found",
        "empty.png": b"",
        "big.pdf": PDF * 10,
        "lfs.png": b"version https://git-lfs.github.com/spec/v1\n",
        "old.png": b"BM" + bytes(20),
    }.items():
        exams.put(name, content)
    wanted = [
        ("../scans/none.png", "does not exist"),
        ("../scans/text.png", "neither an image nor a PDF"),
        ("../scans/empty.png", "is empty"),
        ("../scans/big.pdf", "is larger than"),
        ("../scans/lfs.png", "git lfs pull"),
        ("../scans/old.png", "holds image/bmp"),
        ("../scans", "is not a file"),
        ("https://example.invalid/a.png", "is a URL"),
        (7, "is not a file's path"),
        (["../scans/a.png", "../scans/b.png"], "together larger"),
    ]
    skipped = {"input": "x", "scan": "lost.png", "skip": "rescan it"}
    exams.prepare([*({"input": "x", "scan": scan} for scan, _ in wanted), skipped])
    with pytest.raises(steelyard.SteelyardError) as caught:
        exams.measure()
    faults = caught.value.faults
    assert [fault.line for fault in faults] == list(range(1, 11))
    assert all(words in fault.message for fault, (_, words) in zip(faults, wanted, strict=True))
    assert not server.requests


def test_a_field_that_no_case_has_is_refused(exams):
    exams.prepare()
    exams.suite(cases=CASES | {"attachments": ["scans"]}, system={"python": "x:y"}, checks=["not_empty"])
    with pytest.raises(steelyard.SteelyardError, match=r"`scan` names a file, but `attachments` lists `scans`"):
        exams.measure()
    exams.suite(cases=CASES | {"attachments": ["photo"]}, system={"python": "x:y"}, checks=["not_empty"])
    with pytest.raises(steelyard.SteelyardError, match=r"no case names a file in `photo`.*scan"):
        exams.measure()


def test_a_case_is_its_files_bytes_and_not_their_names(exams, server):
    exams.prepare(system={"prompt": {"template": "{{ input }} {{ scan }}"}})
    steelyard.accept(exams.measure(), by="tester", reason="fine")
    assert [files_in(body) for body in server.requests] == [[png(1)], [png(1)], [png(2)], [png(2)]]
    assert ".png" not in json.dumps(server.requests)
    assert b64encode(png(1)).decode() not in (exams.folder / "baseline.json").read_text()

    exams.put("c.png", png(2))
    exams.write("exams/cases.jsonl", (exams.folder / "exams/cases.jsonl").read_text().replace("b.png", "c.png"))
    renamed = exams.measure()
    assert (renamed.decision, renamed.replayed_samples) == ("pass", renamed.samples)
    assert exams.cli("baseline", "status").code == 0

    exams.put("c.png", png(3))
    assert exams.cli("baseline", "status").code != 0
    assert exams.measure().decision == "needs_approval"
    # The other case is asked only to test the cache.
    assert [files_in(body) for body in server.requests if files_in(body) != [png(1)]] == [[png(3)], [png(3)]]


def test_a_suite_that_names_no_attachments_keeps_such_fields_as_metadata(exams, server):
    exams.prepare([{"input": "Hi", "attachments": ["a.png"]}], system={"prompt": {"template": "{{ attachments }}"}})
    exams.write(
        "steelyard.yaml", (exams.folder / "steelyard.yaml").read_text().replace("  attachments:\n  - scan\n", "")
    )
    [transcript] = exams.measure().transcripts()
    assert (transcript.case.metadata, transcript.case.attachments) == ({"attachments": ["a.png"]}, ())
    assert server.requests[0].text == '["a.png"]'


def test_a_table_needs_neither_ids_nor_inputs(exams, server):
    exams.prepare()
    exams.write("cases.csv", 'Scan,expected\nscans\\a.png ,3\n"[""scans/b.png"", ""scans/a.png""]",3\n')
    cases = {"path": "cases.csv", "attachments": "scan"}
    exams.suite(cases=cases, system={"prompt": {}}, models={"main": server.options()}, checks=["not_empty"], repeats=1)
    exams.measure()
    assert sorted(map(files_in, server.requests)) == sorted([[png(1)], [png(2), png(1)]])
    assert {part["type"] for body in server.requests for part in body["messages"][0]["content"]} == {"image_url"}


def test_a_template_says_where_a_file_stands(exams, server):
    case = {"input": {"question": "Which?", "scan": ["../scans/a.png", "../scans/b.png"]}}
    exams.prepare([case], system={"prompt": {"template": "B: {{ scan[1] }} {{ question }}"}}, checks=["not_empty"])
    exams.measure()
    parts = server.requests[0]["messages"][0]["content"]
    assert [part.get("text") or part["image_url"]["url"] for part in parts] == [
        png_url(1),
        "B: ",
        png_url(2),
        " Which?",
    ]
    exams.prepare([case], system={"prompt": {"system": "{{ scan[0] }}"}})
    with pytest.raises(steelyard.SteelyardError, match="only a user message"):
        exams.measure()


def test_a_conversation_opens_with_the_files_at_every_turn(exams, server):
    exams.prepare([{"turns": ["Grade it.", "Why?"], "scan": "../scans/a.png"}])
    exams.measure()
    assert [files_in(body) for body in server.requests] == [[png(1)]] * 3
    assert server.requests[1]["messages"][0] == server.requests[0]["messages"][0]


def test_a_file_as_a_conversations_input_is_refused(project):
    (project.folder / "a.png").write_bytes(png(1))
    project.jsonl("cases.jsonl", [{"input": "a.png", "turns": ["What is it?"]}])
    project.suite(cases={"path": "cases.jsonl", "attachments": ["input"]}, checks=["not_empty"], conversation={})
    assert "name its attachments in another field" in project.cli("validate").text


@pytest.mark.parametrize("form", ["python", "command"])
def test_code_is_told_where_the_file_is_and_only_an_edited_case_runs_again(exams, form):
    exams.write("reader.py", READER)
    script = "import json, sys; print(len(open(json.load(sys.stdin)['attachments'][0]['file'], 'rb').read()))"
    system = {"python": "reader:read"} if form == "python" else {"command": [sys.executable, "-c", script]}
    exams.prepare(system=system | {"version": "1"}, checks=["not_empty"])
    first = exams.measure()
    assert [attempt.output.error for attempt in attempts(first)] == [None, None]
    steelyard.accept(first, by="tester", reason="fine")
    exams.put("b.png", png(3))
    second = exams.measure()
    assert [attempt.replayed for attempt in attempts(second)] == [True, False]
    assert list(second.comparison.changes) == ["dataset"]


def test_a_file_that_changes_during_its_call_gives_an_error(exams):
    exams.write("spoil.py", "def read(case):\n    open(case.attachments[0].path, 'wb').close()\n    return 'ok'\n")
    exams.prepare(system={"python": "spoil:read"}, checks=["not_empty"])
    assert "has been changed" in attempts(exams.measure())[0].output.error


def test_an_endpoint_gets_the_bytes(exams, server):
    def ask(**options):
        exams.prepare(system={"http": {"url": server.url, **options}}, checks=["not_empty"])
        exams.measure()
        return server.requests[0]

    data = png_url(1).partition(",")[2]
    assert [(each["file"], each["base64"]) for each in ask()["attachments"]] == [("scans/a.png", data)]
    body = {"url": "{{ scan }}", "data": "{{ scan.base64 }}", "type": "{{ attachments[0].media_type }}"}
    assert ask(body=body) == {"url": png_url(1), "data": data, "type": "image/png"}
    with pytest.raises(steelyard.SteelyardError, match="does not send the attachment in `scan`"):
        ask(body={"question": "{{ input }}"})


def test_an_endpoint_gets_an_upload(exams):
    forms = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            head = f"Content-Type: {self.headers['content-type']}\r\n\r\n".encode()
            forms.append(message_from_bytes(head + self.rfile.read(int(self.headers["content-length"]))))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nthanks")

    with HTTPServer(("127.0.0.1", 0), Handler) as uploads:
        threading.Thread(target=uploads.handle_request, daemon=True).start()
        http = {
            "url": f"http://127.0.0.1:{uploads.server_port}",
            "headers": {"content-type": "multipart/form-data"},
            "body": {"question": "{{ input }}", "page": "{{ scan }}"},
        }
        case = {"input": "Grade it.", "scan": ["../scans/a.png", "../scans/b.png"]}
        exams.prepare([case], system={"http": http}, checks=["not_empty"])
        exams.measure()
    assert [(part.get_filename(), part.get_payload(decode=True)) for part in forms[0].get_payload()] == [
        (None, b"Grade it."),
        ("a.png", png(1)),
        ("b.png", png(2)),
    ]


def test_a_verifier_and_a_pairwise_judge_see_the_files(exams, server):
    exams.prepare(system=None, checks=[{"answers": {"verify": True}}])
    first, second = (exams.jsonl(f"{n}.jsonl", [{"id": i, "output": n} for i in "ab"]) for n in ("one", "two"))
    server.respond = verdict(False)
    exams.measure(outputs=first)
    assert [files_in(body) for body in server.requests] == [[png(1)], [png(1)], [png(2)], [png(2)]]
    server.requests.clear()
    server.respond = {"reason": "because", "winner": "first"}
    steelyard.pairwise(first, second, check="answers", suite=exams.folder)
    assert [files_in(body) for body in server.requests] == [[png(1)], [png(1)], [png(2)], [png(2)]]


def test_a_model_that_refuses_images_gives_no_verdict_unless_the_judge_does_without(exams, server):
    server.respond = lambda body: error(400, "image_url is not supported") if files_in(body) else verdict(True)
    outputs = exams.jsonl("outputs.jsonl", [{"id": name, "output": "3"} for name in "ab"])
    exams.prepare(system=None)
    assert exams.measure(outputs=outputs).decision == "invalid"
    exams.prepare(system=None, checks=[{"answers": {"attachments": False}}])
    assert exams.measure(outputs=outputs).checks["answers"].passed == 2


IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png_url(9).partition(",")[2]}}


@pytest.mark.parametrize("in_transcript", [False, True])
@pytest.mark.parametrize(
    ("part", "shown"),
    [
        ({"type": "image_url", "image_url": {"url": png_url(9)}}, True),
        ({"type": "input_image", "image_url": png_url(9)}, True),
        (IMAGE, True),
        ({"type": "tool_result", "tool_use_id": "1", "content": [IMAGE]}, True),
        ({"type": "image"}, False),
        ({"type": "image_url", "image_url": {"url": "scans/a.png"}}, False),
        ({"type": "file", "file": {"file_id": "file-1"}}, False),
        ({"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}, False),
    ],
)
def test_a_chats_image_is_shown_to_the_judge_or_there_is_no_verdict(project, server, part, shown, in_transcript):
    chat = [{"role": "user", "content": [{"type": "text", "text": "What is it?"}, part]}]
    if part["type"] == "tool_result":  # a result with no call would leave the transcript's calls unknown
        chat.insert(0, {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "scan", "input": {}}]})
    said = {"messages": [*chat, {"role": "assistant", "content": "A cat."}]} if in_transcript else {"output": "A cat."}
    project.jsonl("cases.jsonl", [{"id": "a", "input": "What is it?" if in_transcript else chat}])
    project.suite(models={"main": server.options()}, checks=[{"judge": "It is right."}])
    [attempt] = attempts(steelyard.run(project.folder, outputs=project.jsonl("out.jsonl", [{"id": "a", **said}])))
    assert attempt.verdicts["judge"].status == ("pass" if shown else "error")
    assert [files_in(body) for body in server.requests] == [[png(9)]] * shown


def test_a_local_judge_gives_no_verdict_on_a_scan(exams, monkeypatch):
    monkeypatch.setattr("steelyard.judges.local.bind_local", lambda check, models: pytest.fail)
    exams.prepare(system=None, models={"main": {"provider": "local", "model": "nli"}}, checks=["grounded"])
    result = exams.measure(outputs=exams.jsonl("outputs.jsonl", [{"id": name, "output": "3"} for name in "ab"]))
    assert result.decision == "invalid"
    assert "reads only text" in attempts(result)[0].verdicts["grounded"].reason


def test_a_judge_is_calibrated_with_the_files_that_the_labels_name(exams, server):
    exams.prepare()
    rows = [{"input": "Grade it.", "scan": f"../scans/{n}.png", "output": "3", "label": n == "a"} for n in "ab"]
    exams.jsonl("labels/answers.jsonl", rows)
    steelyard.calibrate(exams.folder, check="answers")
    assert sorted(map(files_in, server.requests)) == sorted([[png(1)], [png(2)]])


def test_the_lab_opens_no_file_outside_the_suite(exams, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "private.png"
    outside.write_bytes(png(5))
    (exams.folder / "scans/link.png").symlink_to(outside)
    outputs = exams.jsonl("outputs.jsonl", [{"id": name, "output": "3"} for name in "ab"])
    exams.prepare(system=None, models=None, checks=[{"contains": "3"}])
    assert exams.cli("lab", "run", "--outputs", outputs).code == 0
    (exams.folder / "scans/b.png").rename(copy := outside.with_name("b.png"))
    (exams.folder / "scans/b.png").symlink_to(copy)
    page = html_of(steelyard.load_result(suite=exams.folder))
    assert [png_url(shade) in page for shade in (1, 2)] == [True, False]
    for scan in (str(outside), f"../../{outside.parent.name}/private.png", "../scans/link.png"):
        exams.jsonl("exams/cases.jsonl", [{"id": "a", "input": "", "scan": scan}])
        with pytest.raises(steelyard.SteelyardError, match="reads only inside"):
            steelyard.run_lab(exams.folder, outputs=outputs)


def test_ci_runs_when_a_scan_changes(exams):
    exams.prepare()
    assert exams.folder / "scans/*.png" in needs_of(exams.folder).files


def test_shards_of_other_scans_are_not_merged(exams):
    exams.prepare(checks=["not_empty"])
    for shard in (1, 2):
        exams.cli("run", "--shard", f"{shard}/2", "--json", f"{shard}.json")
    assert exams.cli("merge", "1.json", "2.json").code == 0
    exams.put("b.png", png(3))
    merged = exams.cli("merge", "1.json", "2.json")
    assert merged.code == 2
    assert "scans/b.png" in merged.text


def test_a_case_can_be_added_beside_those_with_scans(exams):
    exams.prepare()
    exams.measure()
    assert exams.cli("cases", "add", "--input", "Again.", "--field", "scan=../scans/a.png").code == 0
    assert "does not exist" in exams.cli("cases", "add", "--input", "More.", "--field", "scan=none.png").text
    assert len(attempts(exams.measure())) == 3


def test_a_report_shows_the_files_that_the_run_saw(exams, tmp_path_factory):
    exams.prepare()
    exams.measure()
    moved = shutil.copytree(exams.folder, tmp_path_factory.mktemp("moved") / "suite")
    (moved / "scans/b.png").write_bytes(png(3))
    page = html_of(steelyard.load_result(suite=moved))
    assert [png_url(shade) in page for shade in (1, 2, 3)] == [True, False, False]
    assert "changed, moved or removed" in page


def test_passing_cases_cannot_crowd_a_failing_one_out_of_the_report(exams, monkeypatch):
    monkeypatch.setattr("steelyard.reports.html.pictures.ROOM_FOR_OTHERS", 0)
    exams.prepare(system=None, checks=[{"contains": "3"}])
    result = exams.measure(outputs=exams.jsonl("out.jsonl", [{"id": "a", "output": "3"}, {"id": "b", "output": "0"}]))
    assert [png_url(shade) in html_of(result) for shade in (1, 2)] == [False, True]


def test_a_labeller_sees_the_files_and_the_label_holds_the_judge_to_them(exams, server):
    exams.prepare()
    exams.measure()
    queue = start_labelling(exams.folder, check="answers", run="latest", labels=None, by="ann")
    seen = []
    while queue.current:
        assert "media" not in queue.view(drawn=queue.current)
        seen += [each["url"] for each in queue.view()["media"]]
        queue.answer(len(seen) == 1)
    assert sorted(seen) == sorted([png_url(1), png_url(2)])

    exams.put("b.png", png(3))
    exams.prepare(models={"main": server.options(model="another")})
    server.requests.clear()
    assert steelyard.calibrate(exams.folder, check="answers").decision == "invalid"
    assert [files_in(body) for body in server.requests] == [[png(1)]]
