import json
import subprocess
from collections import Counter
from contextlib import contextmanager

import pytest

import steelyard
from support.browser import chromium, tab  # noqa: F401
from support.judged import answers, is_good
from support.project import COMMAND

pytestmark = pytest.mark.heavy

MARKUP = "<img src=x onerror='document.title=1'><script>document.title=1</script> GRR"
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 760}


@contextmanager
def labelling(project, page, by="ann", options=("--check", "polite")):
    """Ends by killing the command, as a crash would."""
    command = [*COMMAND, "label", *options, "--by", by, "--no-browser"]
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(address := process.stdout.readline().split()[-1])
            yield address
        finally:
            process.kill()


def saved(project):
    lines = (project.folder / "labels" / "polite.jsonl").read_text(encoding="utf-8").splitlines()
    return [(row["id"], row["label"], row["labelled_by"]) for row in map(json.loads, lines)]


def in_view(page):
    """The id of the case on screen, once it takes answers; None at the end."""
    page.locator("#pass[aria-disabled=false]").wait_for()
    return page.locator("#case").text_content() if page.locator("#item").is_visible() else None


def press(page, key):
    shown = in_view(page)
    page.keyboard.press(key)
    in_view(page)
    return shown


@pytest.mark.parametrize("means", ["key", "mouse", "finger"])
def test_a_double_tap_answers_only_the_output_that_was_seen(judging, project, chromium, means):  # noqa: F811
    judging.run(passes=8, fails=0)
    with (
        chromium.new_context(viewport=PHONE, has_touch=True) as context,
        labelling(project, page := context.new_page()),
    ):
        devtools = context.new_cdp_session(page)

        def double_tap(button, gap):
            """Each event carries its own time, so that a slow machine does not stretch the gap."""
            page.wait_for_timeout(350)  # or on a fast machine this would be a third tap of the last two
            box = page.locator(f"#{button}").bounding_box()
            place, start = {"x": box["x"] + 20, "y": box["y"] + 10}, page.evaluate("Date.now()") / 1000
            for at in (start, start + gap / 1000):
                if means == "key":
                    method, events = "Key", [{"type": kind, "key": button[0]} for kind in ("keyDown", "keyUp")]
                elif means == "mouse":
                    click = place | {"button": "left", "clickCount": 1}
                    method, events = "Mouse", [click | {"type": kind} for kind in ("mousePressed", "mouseReleased")]
                else:
                    method = "Touch"
                    events = [{"type": "touchStart", "touchPoints": [place]}, {"type": "touchEnd", "touchPoints": []}]
                for event in events:
                    devtools.send(f"Input.dispatch{method}Event", event | {"timestamp": at})
                page.wait_for_timeout(gap)

        seen = []
        for gap in (0, 30, 80, 150, 250):
            seen.append((in_view(page), True, "ann"))
            double_tap("pass", gap)
            in_view(page)
            assert saved(project) == seen
        double_tap("undo", 150)
        assert (in_view(page), saved(project)) == (seen[-1][0], seen[:-1])


def test_two_labellers_at_once_and_a_restart_lose_double_and_misplace_nothing(judging, project, tab):  # noqa: F811
    judging.run(passes=10, fails=0)
    ann, bob = tab.page, tab.page.context.new_page()
    given = []
    with labelling(project, bob, "bob"):
        with labelling(project, ann):
            for _ in range(3):
                given += [(press(ann, "p"), True, "ann"), (press(bob, "f"), False, "bob")]
            assert ann.locator("#counts").text_content().startswith("ann · 3 pass · 0 fail")
        ann.locator("#lost").wait_for()  # with no key pressed
        assert ann.locator("#pass").is_disabled()
        with labelling(project, ann):
            press(ann, "u")
            assert in_view(ann) == given.pop(-2)[0]
            assert saved(project) == given
            for page, key, by in ((ann, "p", "ann"), (bob, "f", "bob")):
                while in_view(page):
                    given.append((press(page, key), key == "p", by))
    assert saved(project) == given
    assert Counter(Counter(case for case, _, _ in given).values()) == {1: 8, 2: 2}
    assert steelyard.calibrate(check="polite").labellers.n == 2


def test_skips_notes_and_negate_by_keyboard_with_outputs_as_text(judging, project, tab):  # noqa: F811
    judging.suite(judge={"negate": True, "criterion": "The reply is rude."})
    project.jsonl("cases.jsonl", [{"id": f"c{n}", "input": MARKUP} for n in range(2)])
    project.jsonl("out.jsonl", [{"id": f"c{n}", "output": MARKUP} for n in range(2)])
    steelyard.run(outputs="out.jsonl")
    with labelling(project, page := tab.page) as address:
        skipped = press(page, "s")
        assert page.locator(".output .text").text_content() == MARKUP and "growl" not in page.content()
        assert page.locator("#ask").text_content() == "Fail the output if this is true of it"
        page.keyboard.type("npuffs up")
        rude = press(page, "Enter")
        assert "The judge said pass: by its growl" in page.locator("#last").text_content()
        page.reload()
        assert press(page, "p") == skipped
        assert page.locator("#ending").inner_text() == "Nothing left to label"
        assert saved(project) == [(rude, True, "ann"), (skipped, False, "ann")]
        assert (tab.errors, page.title()) == ([], "Label · Steelyard")
        assert all(request.startswith(address) for request in tab.requests)
    assert steelyard.calibrate(check="polite").disagreements[0].labels[0].note == "puffs up"


def test_a_long_answer_is_beside_its_passages_or_on_a_phone_above_them(judging, project, tab):  # noqa: F811
    project.jsonl("cases.jsonl", [{"id": "a", "input": "q", "context": ["A passage. " * 40] * 12}])
    project.jsonl("out.jsonl", [{"id": "a", "output": "A long answer.\n" * 200}])
    steelyard.run(outputs="out.jsonl")
    tab.page.set_viewport_size(LAPTOP)
    with labelling(project, page := tab.page):
        in_view(page)
        page.locator("#answer").evaluate("column => column.scrollTo(0, 1e6)")
        answer, passage = (page.locator(each).first.bounding_box() for each in (".output", ".context .text"))
        assert passage["x"] + passage["width"] < answer["x"]
        assert 0 < passage["y"] < answer["y"] + answer["height"] < page.locator("footer").bounding_box()["y"]
        page.set_viewport_size(PHONE)
        assert 0 < page.locator(".output").bounding_box()["y"] < PHONE["height"] / 2


def test_on_a_phone_no_label_is_given_unseen_or_by_closing_the_keyboard(judging, project, tab):  # noqa: F811
    (project.folder / "prompt.md").write_text("Mind this rule.\n" * 30 + "{{ output }}", encoding="utf-8")
    judging.suite(judge={"prompt": "prompt.md", "criterion": "The reply is polite. " * 30})
    judging.run(passes=2, fails=0)
    tab.page.set_viewport_size(PHONE)
    with labelling(project, page := tab.page):
        first = in_view(page)
        words = page.locator(".output .text").bounding_box()
        assert 0 < words["y"] < page.locator("footer").bounding_box()["y"] - words["height"]
        page.locator("#note").press("Enter")
        page.wait_for_timeout(400)
        assert press(page, "p") == first
        assert saved(project) == [(first, True, "ann")]


def written(project, name="polite"):
    path = project.folder / "labels" / f"{name}.jsonl"
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines() if path.exists() else ())
    return [(row["id"], row["label"], row.get("label_note"), row.get("label_kind")) for row in rows]


def fits(page):
    """Whether the page needs no sideways scrolling, and every answer's button is on screen."""
    size, boxes = page.viewport_size, (each.bounding_box() for each in page.locator("#buttons button:visible").all())
    inside = all(
        box["x"] + box["width"] <= size["width"] and box["y"] + box["height"] <= size["height"] for box in boxes
    )
    return inside and page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("pause", [0, 120, 450], ids=["pasted", "typed", "first letters far apart"])
def test_a_note_that_is_just_typed_runs_no_shortcut_and_undo_gives_it_back(judging, project, tab, pause):  # noqa: F811
    judging.run(passes=3, fails=0)
    with labelling(project, page := tab.page):
        first = in_view(page)
        page.keyboard.type("pr", delay=pause)
        page.keyboard.type("ice is wrong")
        in_view(page)
        assert page.locator("#note").input_value() == "price is wrong"
        assert (in_view(page), written(project)) == (first, [])
        press(page, "Enter")
        assert written(project) == [(first, False, "price is wrong", None)]
        press(page, "u")
        assert (in_view(page), page.locator("#note").input_value(), written(project)) == (first, "price is wrong", [])
    assert not tab.errors


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_a_kind_is_typed_once_and_then_offered(judging, project, tab, size):  # noqa: F811
    judging.suite(checks=["not_empty"])
    judging.run(passes=4, fails=0)
    tab.page.set_viewport_size(size)
    with labelling(project, page := tab.page, options=()):
        in_view(page)
        page.keyboard.type("says 9\n" + MARKUP[:30])
        first = press(page, "Enter")
        page.locator("#kinds button").click()
        second = in_view(page)
        page.locator("#fail").click()
        press(page, "1")
        third = press(page, "f")
        press(page, "1")
        assert fits(page)
        fourth = press(page, "p")
        assert written(project, "failures") == [
            (first, False, "says 9", MARKUP[:30]),
            *((each, False, None, MARKUP[:30]) for each in (second, third)),
            (fourth, True, None, None),
        ]
    assert not tab.errors


def test_a_spot_check_narrows_until_it_says_stop_and_turns_the_run_red(judging, project, tab):  # noqa: F811
    steelyard.accept(judging.run_of("old", answers("old")), by="ann", reason="first")
    assert judging.run_of("new", answers("new", sly=40)).decision == "pass"
    command = [*COMMAND, "label", "--check", "polite", "--against", "baseline", "--by", "ann", "--no-browser"]
    (page := tab.page).set_viewport_size(LAPTOP)
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(process.stdout.readline().split()[-1])
            widths = []
            while in_view(page) and "You can stop" not in page.locator("#advice").text_content():
                widths.append(page.locator("#range").bounding_box()["width"])
                a, b = (is_good(page.locator(f"{side} .output .text").text_content()) for side in ("#answer", "#other"))
                press(page, "p" if a and b else "a" if a else "b")
            assert fits(page) and len(widths) == 20 and widths[-1] < widths[0] / 2
            assert "A clear fall" in page.locator("#advice").text_content()
        finally:
            process.terminate()
        assert "Regression: polite.people fell" in process.stdout.read()
    assert (steelyard.load_result().decision, tab.errors) == ("regression", [])


def test_on_a_phone_a_pair_is_not_answered_before_its_second_output_was_seen(judging, project, tab):  # noqa: F811
    for model in ("old", "new"):
        judging.run_of(model, [f"A long {model} answer.\n" * 40])
    tab.page.set_viewport_size(PHONE)
    with labelling(project, page := tab.page, options=("--check", "polite", "--against", "previous")):
        press(page, "p")
        assert fits(page) and written(project) == []
        assert 0 < page.locator("#other .output").bounding_box()["y"] < page.locator("footer").bounding_box()["y"]
        press(page, "a")
        assert [label for _, label, _, _ in written(project)] == [True, False]


def test_on_a_phone_a_chat_is_laid_out_turn_by_turn_for_a_judge_of_the_last_answer(judging, project, tab):  # noqa: F811
    judging.suite(checks=["answers"])
    chat = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " * 12} for n in range(9)]
    project.jsonl("cases.jsonl", [{"id": "a", "input": chat}])
    project.jsonl("out.jsonl", [{"id": "a", "output": "The last word."}])
    steelyard.run(outputs="out.jsonl")
    tab.page.set_viewport_size(PHONE)
    with labelling(project, page := tab.page, options=("--check", "answers")):
        in_view(page)
        assert page.locator(".chat .text").count() == 9
        assert page.locator(".chat").evaluate("card => card.scrollHeight <= card.clientHeight")
        assert 0 < page.locator(".output .text").bounding_box()["y"] < page.locator("footer").bounding_box()["y"]
