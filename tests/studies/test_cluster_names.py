import polars as pl
import pytest

from polar_tf.errors import InputError
from polar_tf.studies.cluster_names import deduplicate_names, ensure_names_file, read_names

SUGGESTED = {"c01-ab": "pug", "c02-ab": "collie", "c03-ab": "menu"}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("cluster,name\nc01-ab,Café dogs\nc02-ab,café dogs\nc03-ab,\n", "utf-8"),
        ("Name;Cluster;Notes\r\nCAFÉ  DOGS ;c02-ab;x\r\nCafé dogs;C01-AB;\r\n;;\r\n", "utf-8-sig"),
        ("cluster\tname\r\nc01-ab\tCafé dogs\r\n\r\nc02-ab\tCafé dogs", "utf-16"),
        ("cluster,name\nc01-ab,Café dogs\nc02-ab,Café dogs\n", "cp1252"),
    ],
)
def test_read_names_accepts_spreadsheet_dialects_and_encodings(tmp_path, text, encoding):
    ensure_names_file(tmp_path, SUGGESTED).write_bytes(text.encode(encoding))
    assert read_names(ensure_names_file(tmp_path, SUGGESTED), SUGGESTED) == [
        *["Café dogs"] * 2,
        "menu",
    ]


def test_edited_workbook_overrides_unedited_csv(tmp_path):
    original = ensure_names_file(tmp_path, SUGGESTED)
    pl.DataFrame({"cluster": ["c03-ab"], "name": ["text"]}).write_excel(tmp_path / "names.xlsx")
    assert read_names(ensure_names_file(tmp_path, SUGGESTED), SUGGESTED) == [
        "pug",
        "collie",
        "text",
    ]
    original.write_text("cluster,name\nc03-ab,food\n")
    with pytest.raises(InputError, match="Move one away"):
        ensure_names_file(tmp_path, SUGGESTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cluster,name\nc01-ff,dogs\n", "line 2: there is no cluster 'c01-ff'"),
        ("cluster,name\nc01-ab,dogs\nc01-ab,cats\n", "line 3: c01-ab has a second name"),
        ("cluster,title\nc01-ab,dogs\n", "needs the columns"),
        ("c01-ab,dogs\n", "needs the columns"),
        ("cluster,name\nc01-ab,dogs, cats\n", "line 2"),
    ],
)
def test_read_names_rejects_invalid_file(tmp_path, text, message):
    (tmp_path / "names.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_names(tmp_path / "names.csv", SUGGESTED)


def test_duplicate_suggestions_are_numbered():
    assert deduplicate_names(["Cardigan", "pug", "cardigan"]) == ["Cardigan", "pug", "cardigan (2)"]
