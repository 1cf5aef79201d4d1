import json

import pytest

from cflib.cli.main import main

SIZE = ["--users", "6040", "--items", "3706"]


@pytest.fixture
def bound(capsys):
    def run(*arguments):
        return main(["bound", *map(str, arguments)]), *capsys.readouterr()

    return run


def test_the_table_shows_counts_and_gaps_and_marks_what_is_vacuous(bound):
    status, out, _ = bound(*SIZE, "--rank", 10, "--observed", 10**6, "--delta", 0.01)
    rows = [line.split() for line in out.splitlines()]
    assert status == 0
    assert ["warren", "829,980.27"] in rows
    assert ["warren", "0.64420", "0.64420", "vacuous"] in rows
    assert ["theorem_9", "0.77141", "0.77141"] in rows


def test_each_inverse_question_is_answered_and_the_two_agree(bound):
    def answer(*arguments):
        return json.loads(bound(*SIZE, "--gap", 0.2, "--json", *arguments)[1])

    needed = answer("--rank", 3)["ratings_needed"]["sign"]
    assert answer("--observed", needed)["largest_rank"]["sign"] == 3
    assert answer("--observed", needed - 1)["largest_rank"]["sign"] == 2
    assert "more than the matrix holds" in bound(*SIZE, "--rank", 50)[1]
    assert "1,000 ratings certify no rank" in bound(*SIZE, "--observed", 1000)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give --rank"),
        (["--rank", 0], "--rank must be"),
        (["--rank", 2, "--delta", 0], "delta is 0"),
        (["--rank", 2, "--gap", 0], "gap is 0"),
        (["--rank", 2, "--observed", 10**9], "only 22,384,240 entries"),
    ],
)
def test_an_impossible_question_is_refused(bound, arguments, message):
    status, out, error = bound(*SIZE, *arguments)
    assert (status, out) == (2, "")
    assert message in error
