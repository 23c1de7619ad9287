import json
import re
import warnings

import pytest

import subagent_lab as sl
from subagent_lab.cli import main

EXPERIMENT = """
task: one-liner
policies:
  alone: inline
  cheap: {strategy: independent, subagent_model: haiku}
repeats: 2
budget_usd: $1.50
store: results
"""


@pytest.fixture
def compare(monkeypatch, capsys, tmp_path):
    """The command in this process: its exit code and what it printed."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["subagent-lab", "compare", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.formatwarning", warnings.formatwarning)  # restored after main sets it
    return run


def test_the_default_comparison(cli):
    done = cli("compare")
    assert (done.returncode, done.stderr) == (0, "")
    assert max(map(len, done.stdout.splitlines())) <= 100
    rows = re.findall(r"^(\w+) +\$([\d.]+)((?: +<?\$[\d.]+){4}) .* passed$", done.stdout, re.MULTILINE)
    assert [label for label, _, _ in rows] == ["inline", "fork", "independent"]
    for _, cost, parts in rows:
        assert float(cost) == pytest.approx(sum(map(float, re.findall(r"[\d.]+", parts))), abs=0.00025)
    words = " ".join(done.stdout.split())
    assert f"{min(rows, key=lambda row: float(row[1]))[0]} is cheapest at" in words
    assert "Nothing was spent" in words and "rereading" in words
    assert sl.datasets.task("three-modules").script.assumes in words


def test_a_folder_gives_the_same_figures_twice_and_says_what_was_left_out(compare, tmp_path):
    for name in ("a/one.py", "b/two.py", "README.md", ".env"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("some text\n" * 200)
    code, out, error = compare(".")
    assert (code, out, error) == compare(".")
    assert code == 0 and "leaves out .env" in out


def test_json_holds_the_summary_and_nothing_else(compare):
    _, out, error = compare("one-liner", "--json")
    expected = sl.compare("one-liner").summary["cost_usd"].to_dict()
    assert {row["label"]: row["cost_usd"] for row in json.loads(out)} == pytest.approx(expected)
    assert "Emulated" in error


def test_repeated_options_make_an_arm_each(compare):
    options = ("--subagent-model", "haiku,opus", "--strategy", "fork", "--strategy", "independent")
    rows = json.loads(compare("review", *options, "--cache-ttl", "1h", "--json")[1])
    assert [(row["strategy"], row["subagent_model"], row["cache_ttl"]) for row in rows] == [
        ("fork", None, "1h"),
        ("independent", "haiku", "1h"),
        ("independent", "opus", "1h"),
    ]


def test_an_experiment_file_stays_emulated_with_a_key_set_and_its_store_reopens(
    compare, provider, tmp_path, monkeypatch
):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, provider.environment[name])
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / "costs.yaml").write_text("\ufeff" + EXPERIMENT, encoding="utf-8", newline="\r\n")
    code, out, _ = compare("study/costs.yaml")
    assert code == 0 and re.search(r"^cheap .* 2/2$", out, re.MULTILINE)
    assert compare("study/results")[1] == out
    assert "Estimated" in compare("study/costs.yaml", "--estimate", "--live")[1]
    assert not provider.bodies


def test_an_unfinished_experiment_exits_with_1(compare):
    code, out, _ = compare("one-liner", "--budget-usd", "0")
    assert code == 1 and "The budget ran out." in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["no/such/folder"], "No such folder or task file: no/such/folder."),
        (["~draft.yaml"], "No such folder or task file: ~draft.yaml."),
        (["tree-modules"], "The bundled tasks are three-modules"),
        (["--model", "sonet"], "Unknown model 'sonet'"),
        (["--strategy", "frok"], "Unknown strategy 'frok'"),
        (["--strategy", "fork", "--subagent-model", "haiku"], "A fork runs on its parent's model"),
        (["--strategy", "inline,fork", "--subagent-model", "haiku"], "applies to independent"),
        (["--compact-window", "big"], "whole number of tokens"),
        (["--compact-window", "20k"], "too small"),
        (["--live"], "needs an API key"),
        (["--repeats", "0"], "from 1 up"),
    ],
)
def test_bad_input_gets_one_line(compare, arguments, message):
    code, out, error = compare(*arguments)
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert message in error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EXPERIMENT + "live: true", "a file cannot go live"),
        (EXPERIMENT + "repeets: 3", "Did you mean 'repeats'"),
        (EXPERIMENT + "tasks: [review]", "not both"),
        (EXPERIMENT.replace("$1.50", "1,50"), "written like 2 or 0.50"),
        (EXPERIMENT.replace("one-liner", "gone.yaml"), "No such folder or task file"),
        ("repeats: 3", "at least one task"),
    ],
)
def test_a_bad_experiment_file_gets_one_line(compare, tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    code, _, error = compare("bad.yaml")
    assert (code, error.count("\n")) == (2, 1)
    assert message in error
