"""Every snippet in the README, the docs and the docstrings, and every example, runs."""

import doctest
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import measurekit as mk

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def holding(text, paths):
    names = [path.relative_to(ROOT) for path in paths if text in path.read_text("utf-8")]
    return [name.as_posix() for name in names]


@pytest.fixture(autouse=True)
def figures_off_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", holding("```pycon", PAGES))
def test_snippets_print_what_the_page_shows(page):
    session = "\n".join(re.findall(r"```pycon\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))
    test = doctest.DocTestParser().get_doctest(session, {"__name__": "__main__"}, page, page, 0)
    result = doctest.DocTestRunner(optionflags=FLAGS).run(test)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("source", holding(">>> ", sorted((ROOT / "measurekit").rglob("*.py"))))
def test_snippets_print_what_the_docstring_shows(source):
    module = importlib.import_module(source.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
    result = doctest.testmod(module, extraglobs={"mk": mk, "np": np}, optionflags=FLAGS)
    assert result.attempted and not result.failed


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    pages = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [page for page in pages if f"({page})" not in readme] == ["docs/index.md"]


def test_no_python_snippet_escapes_the_tests():
    assert not holding("```python", PAGES)


def example(name, *arguments):
    command = [
        sys.executable,
        "-X",
        "utf8",
        "-W",
        "error",
        str(ROOT / "examples" / name),
        *map(str, arguments),
    ]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=False)


def test_the_minimum_wage_example():
    lines = example("minimum_wage.py").stdout
    assert re.findall(r"P\(w = 2.1\) = (\S+)", lines) == ["0.6545", "0.0000", "1.0000", "0.0000"]


def test_the_readmes_picture_is_drawn(tmp_path):
    assert not example("minimum_wage_picture.py", tmp_path / "w.png").returncode
    assert plt.imread(tmp_path / "w.png").shape == plt.imread(ROOT / "docs" / "minimum-wage.png").shape


def test_the_census_example_says_when_it_simulates():
    output = example("census_wages.py").stdout
    assert "329,509 SIMULATED men" in output
    assert "Dirichlet times a gamma (closed form)" in output


@pytest.mark.parametrize(
    "text",
    [
        "logwage,educ\n5.952494,12\n6.1,0\n4.25,9\n-0.5,16\n",
        '\ufeff"Educ", LogWage\r\n12,"5.952494"\r\n,\r\n0,6.1\r\n\r\n9,4.25\r\n16,-0.5',
    ],
)
def test_the_census_example_reads_a_file(text, tmp_path):
    (tmp_path / "wages.csv").write_text(text, "utf-8", newline="")
    output = example("census_wages.py", tmp_path / "wages.csv").stdout
    assert "1 of 4 men. A flat prior gives Beta(2, 4)" in output
    assert re.search(r"20,005 +1 +8.3333%", output)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"wage,school\n5.9,12\n", "no line names the columns logwage and educ"),
        (b"logwage,educ\n\n5,9,12\n", "line 3 is '5,9,12'"),
        (b"logwage,educ\n5.9,NaN\n", "line 2 has 'NaN' for educ"),
        ("logwage,educ\n5.9,12\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_the_census_example_names_what_is_wrong_with_a_file(content, cause, tmp_path):
    (tmp_path / "wages.csv").write_bytes(content)
    assert cause in example("census_wages.py", tmp_path / "wages.csv").stderr


def test_the_census_example_reads_a_spreadsheets_export(tmp_path):
    text = 'Census extract\n\n"Educ";"LogWage"\r\n12;5,952494\r\n;\r\n0;6,1\r\n9;4,25\r\n16;-0,5\r\n'
    test_the_census_example_reads_a_file(text, tmp_path)


def test_the_census_example_does_not_miss_heaps_in_rounded_wages(tmp_path):
    (tmp_path / "wages.csv").write_text("logwage,educ\n5.9525,12\n6.1,0\n")
    assert "need six decimals" in example("census_wages.py", tmp_path / "wages.csv").stdout


def test_the_insurance_example_agrees_with_its_simulation():
    rows = re.findall(r"(\S+) +simulated +(\S+) ± (\S+)", example("insurance_layer.py").stdout)
    assert len(rows) == 5
    assert all(abs(float(computed) - float(drawn)) < 5 * float(error) for computed, drawn, error in rows)


def test_the_tobit_example_matches_the_published_fit():
    output = example("tobit.py").stdout
    assert "Log-likelihood -3819.095" in output
    assert re.search(r"educ +80.65 +21.58", output)
    assert output.count("P(no work)") == 2


def test_the_bunching_examples_chances_add_up():
    chances = re.findall(r"P\(.*\) += (\S+)", example("bunching.py").stdout)
    assert len(chances) > 1
    assert sum(map(float, chances)) == pytest.approx(1, abs=0.0005 * len(chances))
