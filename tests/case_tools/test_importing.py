from pathlib import Path

import pytest

from steelyard import SteelyardError
from steelyard.cli.commands.cases import import_cases

KEY = "sk-proj-" + "Zq8xT3vLm9Kd2RbW7yHn4PcJ" * 2


def test_a_log_becomes_cases_without_duplicates_or_private_data(project):
    questions = [
        "Write to first@example.com about order 4155550132 of 2024-01-15, $1,299.00",
        "write to  second@example.com about order 4155550132 of 2024-01-15, $1,299.00",
        "HOW MUCH is it?",
        f"My key is {KEY}, call +1 415 555 0132",
        " ",
    ]
    rows = [{"id": "old", "request": {"q": text}, "ip": "192.0.2.7", "plan": "team"} for text in questions]
    project.jsonl("log.jsonl", [*rows, {"event": "ping"}])
    arguments = ["cases", "import", "log.jsonl", "--column", "input=request.q", "--keep", "plan", "--tag", "production"]
    done = project.cli(*arguments)
    assert "Added 2 cases to cases.jsonl." in done.out
    assert "Dropped 2 duplicates and 2 rows with no input. Columns left out: event, ip." in done.text
    _, *new = project.cases()
    assert [case.input for case in new] == [
        "Write to [email] about order 4155550132 of 2024-01-15, $1,299.00",
        "My key is [secret], call [phone]",
    ]
    assert all((case.tags, case.metadata) == (["production"], {"plan": "team"}) for case in new)

    text = Path("cases.jsonl").read_text()
    import_cases(Path("log.jsonl"), columns=["input=request.q"])
    assert Path("cases.jsonl").read_text() == text


def test_a_table_is_read_like_a_case_file_but_brings_no_checks_and_no_private_id(project):
    project.write("log.csv", "ID;Question;Answer;checks\nuser@example.com;Привет;007;no_secrets\n7;Hello;;\n")
    import_cases(Path("log.csv"), columns=["input=question", "expected=answer"])
    _, first, second = project.cases()
    assert (first.input, first.expected, first.checks, second.id) == ("Привет", "007", [], "7")
    assert first.id.isalnum()


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ('{"q": "a"}', {}, "Its columns are q: name the right one with `--column input=NAME`"),
        ("", {}, "It has no rows"),
        ('{"input": "a"}\n{broken\n{"input": "b", "split": "train"}', {}, r"(?s)log.jsonl:2: .*log.jsonl:3: "),
        ('{"input": "a", "reply": "b"}', {"columns": ["expected=replly"]}, "Did you mean 'reply'"),
        ('{"input": "a", "plan": "b"}', {"keep": ["plann"]}, "Did you mean 'plan'"),
        ('{"input": "a"}', {"columns": ["q=input"]}, "other way round"),
        ('{"input": "a"}', {"columns": ["q"]}, "an equals sign"),
    ],
)
def test_a_faulty_log_adds_nothing(project, text, options, words):
    project.write("log.jsonl", text)
    with pytest.raises(SteelyardError, match=words):
        import_cases(Path("log.jsonl"), **options)
    assert len(project.cases()) == 1


def test_card_numbers_and_values_under_russian_labels_stay_out_of_the_cases(project):
    project.jsonl("log.jsonl", [{"input": "Карта 4111 1111 1111 1111, заказ 4012888888881881. Токен: k7Qx92mZp4"}])
    import_cases(Path("log.jsonl"))
    assert project.cases()[-1].input == "Карта [secret], заказ 4012888888881881. Токен: [secret]"


@pytest.mark.parametrize(
    ("where", "inputs"),
    [
        (["thumb=DOWN"], ["a", "c"]),
        (["user.rating<3"], ["a"]),
        (["thumb!=up", "user.rating>=10"], ["c"]),
        (["thumb=x"], []),
    ],
)
def test_where_takes_only_the_rows_that_meet_it(project, where, inputs):
    rows = [("a", "down", 1), ("b", "up", 5), ("c", "Down", "10"), ("d", None, None)]
    project.jsonl("log.jsonl", [{"input": text, "thumb": thumb, "user": {"rating": n}} for text, thumb, n in rows])
    import_cases(Path("log.jsonl"), where=where)
    assert [case.input for case in project.cases()[1:]] == inputs
    with pytest.raises(SteelyardError, match="no column `thumbs`"):
        import_cases(Path("log.jsonl"), where=["thumbs!=up"])


def test_a_ragas_table_takes_new_cases_under_its_own_names(project):
    project.write("ragas.csv", "user_input,reference\nWhen?,At 9.\n")
    project.suite(cases="ragas.csv", checks=["not_empty"])
    import_cases(project.jsonl("log.jsonl", [{"user_input": "Where?", "reference": "Here."}]))
    assert Path("ragas.csv").read_text().splitlines() == ["user_input,reference", "When?,At 9.", "Where?,Here."]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("pay to de89 3704 0044 0532 0130 00 from here", "pay to [personal] from here"),
        ("My SSN is 078051120.", "My SSN is [personal]."),
        ("It is QQ 12 34 56 C or 390.533.447-05", "It is [personal] or [personal]"),
        ("Passport number: X1234567, mi DNI es 12345678Z", "Passport number: [personal], mi DNI es [personal]"),
        ("паспорт 4509 123456, 号码11010519491231002X", "паспорт [personal], 号码[personal]"),
        ("Order 078-05-1120, passport 2024-01-15, a passport for 20 days", None),
    ],
)
def test_ibans_and_national_id_numbers_are_masked(project, text, masked):
    import_cases(project.jsonl("log.jsonl", [{"input": text}]))
    assert project.cases()[-1].input == (masked or text)


CHAT = [{"role": "user", "content": "Where is it?"}, {"role": "assistant", "content": "It left on Monday."}]


@pytest.mark.parametrize(
    ("columns", "asked", "expected"),
    [
        ([], "Where is it?", None),
        (["input=messages"], CHAT[:1], None),
        (["input=messages", "expected=messages.-1.content"], CHAT[:1], "It left on Monday."),
    ],
)
def test_what_production_answered_never_stays_in_the_input(project, columns, asked, expected):
    import_cases(project.jsonl("log.jsonl", [{"messages": CHAT}]), columns=columns)
    case = project.cases()[-1]
    assert (case.input, case.expected, case.metadata) == (asked, expected, {})


def test_a_dry_run_shows_the_columns_and_writes_nothing(project, capsys):
    import_cases(project.jsonl("log.jsonl", [{"question": "Is it open?", "reply": "Yes."}]), dry_run=True)
    out = capsys.readouterr().out
    assert all(words in out for words in ("Would add 1 case", "input=question, output=reply"))
    assert len(project.cases()) == 1
