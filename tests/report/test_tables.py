import csv
import io

import pytest

from polar_tf.report import formatting
from polar_tf.report.tables import Column, Table


def read_csv(table):
    return list(csv.reader(io.StringIO(table.to_csv().removeprefix("\ufeff"))))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-A1", "@SUM(A1)", "\t=1+1", "\r\n=1", "＝1+1"])
def test_formula_stays_text_in_cells_and_headers(text):
    (header,), (cell,) = read_csv(Table("t", "T", [Column(text)], [[text]]))
    assert header[0] == cell[0] == "'"
    assert cell.endswith(text.strip())


def test_numbers_stay_unrounded_numbers_and_an_interval_takes_two_columns():
    interval = Column("Interval", formatting.format_interval, ("Low", "High"))
    columns = [Column("Gap", formatting.format_signed_points), interval]
    table = Table("t", "T", columns, [[-0.01234, (0.5, 0.625)], [-1e-5, None]])
    assert read_csv(table) == [
        ["Gap", "Low", "High"],
        ["-0.01234", "0.5", "0.625"],
        ["-1e-05", "", ""],
    ]
    assert table.cells == [["−1.2", "50.0% to 62.5%"], ["0.0", ""]]


def test_latex_prints_commands_instead_of_running_them():
    latex = Table("t", "50% & $", [Column("a_b")], [["[x] \\input{f}\n#1~"]]).to_latex("tab:t")
    assert r"\caption{50\% \& \$.}" in latex
    assert r"\label{tab:t}" in latex
    assert r"a\_b \\" in latex
    assert r"{[}x{]} \textbackslash{}input\{f\} \#1\textasciitilde{} \\" in latex
