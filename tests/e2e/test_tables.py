"""CSV and TSV as people save them: the same tensor, or the line and the cause."""

import json
from pathlib import Path

import numpy as np
import pytest
from reading import assert_same, read, read_all, refusal
from samples import save

TABLE = np.float64([[1.5, -2000.25], [3, 1234567]])
CLEAN = "1.5,-2000.25\n3,1234567\n"

SAME = {
    "clean": CLEAN,
    "names": "a,b\n" + CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR, and none at the end": CLEAN.replace("\n", "\r")[:-1],
    "Unicode text": "a\tb\r\n1.5\t-2000.25\r\n3\t1234567\r\n".encode("utf-16"),
    "Windows-1252": "Größe;b\n1,5;-2\xa0000,25\n3;1\xa0234\xa0567\n".encode("cp1252"),
    "decimal commas": "a;b\n1,5;-2000,25\n3;1234567\n",
    "semicolons with points": "1.5;-2000.25\n3;1234567\n",
    "thousands points": "1,5;-2.000,25\n3;1.234.567\n",
    "thousands commas": '1.5,"-2,000.25"\n3,"1,234,567"\n',
    "apostrophes": "1.5;\u22122'000.25\n3;1\u2019234\u2019567\n",
    "quoted decimal commas": '"1,5","-2000,25"\n3,1234567\n',
    "tabs with commas": "1,5\t-2000,25\n3\t1234567\n",
    "savetxt": "# made on 2024 01 02\n  1.5e+00  -2.00025e+03\n  3.0e+00   1.234567E6 \n",
    "bars": "a | b\n1.5 | -2000.25\n3 | 1234567\n",
    "title, facts and units": "Sales 2024,\nRows,2\n\na,b\nkg,m\n" + CLEAN,
    "a name of two lines": '"a\nx",b\n' + CLEAN,
    "empty rows": "\n1.5,-2000.25\n,\n  \n\n3,1234567\n,\n",
    "empty columns": ",,,\n,a,b,\n,1.5,-2000.25,\n,3,1234567,\n",
    "sep line": "sep=:\na:b\n1.5:-2000.25\n3:1234567\n",
    "fence": "```csv\n" + CLEAN + "```\n",
}


def test_the_same_table(daemon):
    tables = read_all(daemon, [save(f"{form}.csv", text) for form, text in SAME.items()])
    for form, table in zip(SAME, tables, strict=True):
        assert table.tolist() == TABLE.tolist(), form


NAN = np.nan

# The text, the words that follow the file's name, and what they give.
READINGS = [
    ("1,5\n2,25\n", "", [[1, 5], [2, 25]]),
    ("1,5\n2,25\n3\n", " --decimal comma", [1.5, 2.25, 3]),
    ("1,234;5,678\n", "", [[1.234, 5.678]]),
    ("1.234;5\n0.5;6\n", "", [[1.234, 5], [0.5, 6]]),
    ("1.234;5\n0,5;6\n", "", [[1234, 5], [0.5, 6]]),
    ("1.234;5\n", " --decimal point", [[1.234, 5]]),
    ('v\n1\n""\n\n3\n', "", [1, NAN, 3]),
    (",2,\n3,NA,#N/A\n-inf,TRUE,6\n", "", [[NAN, 2, NAN], [3, NAN, NAN], [-np.inf, 1, 6]]),
    ("a,b,c\n1,2,\n", "", [[1, 2, NAN]]),
    ("0,1,2\n3,4,5\n", "", [[0, 1, 2], [3, 4, 5]]),
    ("Title\nday,x, Y \n2024-01-02,1,2\n2024-01-03,3,4\n", ":y,X", [[2, 1], [4, 3]]),
    ("day,x,y,\nMon,1,2,\n", ":2-", [[1, 2]]),
    (",a\n0,7\n1,8\n", ":1-2", [[0, 7], [1, 8]]),
    ("id,2020,2021\n1,5,6\n", " --first-line 2", [[1, 5, 6]]),
    ("n,x\na,1\nb,2\nTotal,3\n", ":x --last-line 3", [1, 2]),
    ("1, 2.5\n2, 3.5\n", "", [[1, 2.5], [2, 3.5]]),
    ("Item 1,2\nItem 2,3\n", ":2", [2, 3]),
    ("1:2\n", " --delimiter :", [[1, 2]]),
    ("time_ms,WAVELENGTH\n1,2\n", "", [[1, 2]]),
    ("v\n1.234,5\n2,05\n", " --decimal comma", [1234.5, 2.05]),
    ("1,05\n2,25\n", " --decimal point", [[1, 5], [2, 25]]),
    ("v\n1,234.50\n", " --delimiter ;", [1234.5]),
    ("v\n1,5\n", " --delimiter ;", [1.5]),
    ("v\n1,5\n", " --delimiter ,", [[1, 5]]),
    ("1,05\n2,-3\n", "", [[1, 5], [2, -3]]),
    ("1,2.5\n3,4\r5,6\n7,8\n", "", [[1, 2.5], [3, 4], [5, 6], [7, 8]]),
]


@pytest.mark.parametrize(("text", "words", "expected"), READINGS)
def test_readings(text, words, expected):
    assert_same(read(*(save("x.csv", text) + words).split()), np.float64(expected))


REFUSALS = [
    ("a;b\n1.234;5\n", "", 'line 2: "1.234" may be 1234 or 1.234'),
    ("1,234\t5\n", "", "--decimal point or --decimal comma"),
    ("v\n1,5\n2,25\n", "", "line 2 may be two numbers"),
    ("v\n1.234,5\n2.000,25\n", "", "line 2 may be two numbers"),
    ("v\n1,234.50\n-2,100.25\n", "", "line 2 may be two numbers"),
    ("2,25\n0,05\n", "", "a row has a 0 after its comma"),
    ("1,5\n3\n", "", "line 2 has 1 cells, and line 1 has 2"),
    ("1,2\r\n\r\n3,4,5\r\n", "", "line 3 has 3 cells"),
    ("a,b\n1,5,2,5\n", "", "line 2 has 4 cells, and the names on line 1 have 2"),
    (
        "1,5;2\n1.5;2\n",
        "",
        'line 2, column 1: "1.5" needs a decimal point, and line 1 a decimal comma',
    ),
    ("1,2\n3,12%\n", "", 'line 2, column 2: "12%" is not a number'),
    ("about 1,2\n3,4\n", "", 'line 1, column 1: "about 1" is not a number'),
    ("v\n#DIV/0!\n2\n", "", "line 2, column 1"),
    ("v\n\uff11\n2\n", "", "line 2, column 1"),
    ("v\n\u20ac5\n2\n", "", "line 2, column 1"),
    ("day,x\n2024-01-02,1\n", "", "FILE:2- or FILE:NAME,NAME"),
    (",a,b\n0,1.5,2.5\n", "", "column 1 has no name"),
    ("0,1\n1.5,2.5\n", "", "line 1 may name the columns"),
    (",0,1\n0,7,8\n", "", "line 1 may name the columns"),
    ("land,2020,2021\nDE,7,8\n", ":2-", "line 1 may name the columns"),
    ("n,x\na,1\nTotal,1\n", ":x", 'line 3 is labelled "Total"'),
    ('n,x\na,1\n"b,2\nc,3\n', ":x", "line 3 opens a quote"),
    ("a,b\n1,2\n", ":c", 'no columns "c"'),
    ("a,b\n", "", "no row of numbers"),
    ("1\n9007199254740993\n", "", "line 2, column 1: float64 would round"),
    ("1\n256\n", " --dtype uint8", 'uint8 cannot hold "256"'),
    ("1\n1.5\n", " --dtype int32", "int32 cannot hold"),
    ("1,2\n,3\n", " --dtype int32", "cannot hold an empty cell"),
    ("1e5\n", " --dtype float16", "float16 cannot hold"),
]


@pytest.mark.parametrize(("text", "words", "phrase"), REFUSALS)
def test_refusals(text, words, phrase):
    assert phrase in refusal(*(save("x.csv", text) + words).split())


def test_numbers_are_rounded_correctly(rng):
    """Random digits, and the points halfway between doubles, against Python's own reading."""
    wholes, fractions = (rng.integers(10 ** rng.integers(1, most, 10000)) for most in (19, 4))
    powers = rng.integers(-45, 30, 10000)
    texts = [f"{w}.{f}e{p}" for w, f, p in zip(wholes, fractions, powers, strict=True)]
    texts += [f"{2**53 + 2 * i + 1}.0" for i in range(50)] + [
        "4.9e-324",
        "0." + "0" * 30 + "1" * 40,
    ]
    assert_same(read(save("x.csv", "\n".join(texts))), np.float64([float(text) for text in texts]))


def test_a_heading_longer_than_the_first_sample():
    names = ";".join(f"a rather long name {'x' * (i % 9)}" for i in range(5000))
    text = f"{names}\n{';'.join(['0,5'] * 5000)}\n"
    assert_same(read(save("x.csv", text)), np.full((1, 5000), 0.5))


@pytest.mark.parametrize(("delimiter", "decimal", "end"), [",.\n", (";", ",", "\r\n"), " .\n"])
def test_long_plain_stretches_between_odd_rows(rng, delimiter, decimal, end):
    """Plain rows are read in parallel, each block on the guess that all before it are plain."""
    forms = rng.choice(["%.8g", "%.18e", "%d", "%.2f", "%r"], 90000)
    values = rng.standard_normal(forms.size) * 10.0 ** rng.integers(-12, 12, forms.size)
    cells = np.reshape([f % v for f, v in zip(forms, values.tolist(), strict=True)], (-1, 3))
    cells[0, 0], cells[[9000, 9001, 27000], 1] = "0.5", "nan"
    lines = [delimiter.join(row).replace(".", decimal) + end for row in cells]
    lines[15000] += end * 200000
    assert_same(read(save("x.csv", "".join(lines))), cells.astype(np.float64))
    lines[-9] = delimiter.join("12x") + end
    assert f"line {len(lines) - 8 + 200000}, column 3" in refusal(save("x.csv", "".join(lines)))


ODD_CELLS = ["", "NA", "nan", '""', '"1.5"', '" 1"', " 2 ", "\t3", "1.234", '"1,234"', '"1,5"', "x"]
ODD_CELLS += ["Total", "1e400", "9007199254740993", "0.00012345678901234567", "+1", "5.", "05"]
ODD_CELLS += ['"a""b"', '"3" ', '"3"x', "1 2", "1'000", "1e", "-"]


@pytest.mark.parametrize(("key", "words"), [("", []), (":2-", []), (":b,a", ["--last-line=5"])])
def test_the_quick_way_through_rows_changes_nothing(daemon, rng, key, words):
    """Lines that end with a bare CR never take it."""

    def cell(form):
        return rng.choice(ODD_CELLS) if rng.random() < 0.06 else form % rng.uniform(1, 99)

    tables = []
    for _ in range(200):
        delimiter, width = rng.choice([",", ", ", ";", "\t", " "]), rng.integers(1, 4)
        form, label = rng.choice(["%d", "%.3f", "%r"]), ["Mon"] * bool(key)
        rows = [label + list("abc"[:width])] * (rng.random() < 0.6)
        rows += [label + [cell(form) for _ in range(width)] for _ in range(6)]
        tables.append([delimiter.join(row) for row in rows])

    def outcomes(end):
        for i, lines in enumerate(tables):
            Path(f"{i}.csv").write_text(end.join(lines) + end)
        names = [f"{i}.csv{key}" for i in range(len(tables))]
        done = daemon.ctl("pool", "max", "--kernel=1", *names, *words, "--json", status=1)
        accepted = [json.loads(line)["outputs"] for line in done.stdout.splitlines()]
        return accepted, done.stderr.replace("\\x0d", "\\x0a").splitlines()

    accepted, complaints = outcomes("\n")
    slowly_accepted, slow_complaints = outcomes("\r")
    assert accepted == slowly_accepted
    assert complaints == slow_complaints
    assert len(accepted) > 30
