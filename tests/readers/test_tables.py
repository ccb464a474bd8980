import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from polar_tf.errors import InputError
from polar_tf.readers import limits, streams
from polar_tf.readers.formats import json_records

HEADER = ["post_id", "account_id", "created_at", "text"]
ROWS = [
    [
        "1200000000000000001",
        "906000000000000123",
        "2020-01-13 08:00:00",
        "Un café, “s’il” vous plaît",
    ],
    ["1200000000000000002", "007", "2020-02-01 09:30:00", 'two\nlines; a "quote" | a\ttab'],
    ["1200000000000000003", "007", "2020-02-02 10:00:00", "NA"],
]
EXPECTED = [(p, a, datetime.fromisoformat(t + "Z"), text) for p, a, t, text in ROWS]


def build_csv(rows=(HEADER, *ROWS), **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def build_workbook(*sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def build_zip(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        archive.writestr(f"__MACOSX/._{name}", b"\0\5")
    return file.getvalue()


def build_parquet():
    file = io.BytesIO()
    pl.DataFrame(EXPECTED, HEADER, orient="row").write_parquet(file)
    return file.getvalue()


CLEAN = build_csv()
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in OBJECTS)
DATED = [[p, a, datetime.fromisoformat(t), text] for p, a, t, text in ROWS]
FILE_CONTENTS = {
    "clean.csv": CLEAN,
    "semicolons.csv": "sep=;\n" + build_csv(delimiter=";"),
    "pipes.txt": build_csv(delimiter="|"),
    "tabs.tsv": build_csv(delimiter="\t"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "utf16be.csv": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf16-unmarked.csv": CLEAN.encode("utf-16-le"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "doubled-returns.csv": build_csv(lineterminator="\r\r\n"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "headers.csv": build_csv([[" Tweet ID", "AUTHOR_ID ", "Date", "Tweet"], *ROWS]),
    "title.csv": build_csv([["Posts, by date"], [], HEADER, [], ROWS[0], [""] * 4, *ROWS[1:]]),
    "joined.csv": build_csv([HEADER, ROWS[0], HEADER, *ROWS[1:]]).rstrip(),
    "spaced.csv": "\n".join(
        ", ".join(build_csv([[x]]).strip() for x in r) for r in [HEADER, *ROWS]
    ),
    "lines.jsonl": LINES,
    "windows.jsonl": LINES.encode("cp1252"),
    "array.json": json.dumps(OBJECTS),
    "indented.json": json.dumps(OBJECTS, indent=2).encode("utf-16"),
    "wrapped.json": json.dumps({"posts": OBJECTS}, indent=2),
    "book.xlsx": build_workbook([["Notes"]], [["Title"], [], HEADER, *DATED]),
    "table.parquet": build_parquet(),
    "a.parquet.gz": gzip.compress(build_parquet()),
    "a.csv.gz": gzip.compress(CLEAN.encode()),
    "a.csv.bz2": bz2.compress(CLEAN.encode(), 5),
    "a.jsonl.xz": lzma.compress(LINES.encode()),
    "a.zst": streams.zstd.compress(LINES.encode()),
    "a.zip": build_zip("a.csv", CLEAN),
}


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_every_file_format_gives_the_same_posts(read, name):
    result = read(FILE_CONTENTS[name], name)
    assert result.posts.select(HEADER).rows() == EXPECTED
    assert result.ledger == {"read": 3, "kept": 3, "dropped": {}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user_id,author_id,text\n1,2,a\n", "user_id and author_id could each be account_id"),
        ("user,author_id,text\n1,2,a\n", "user and author_id could each"),
        ("user,text,text\n1,a,b\n", "text and text could each"),
        ("id,text\n1,a\n", "no account_id column .found: id, text"),
        ("user,words\n1,a\n", "no text column"),
        ("user,text\n", "no posts"),
        ('{"ancestors": "x", "descendants": []}', "No posts"),
        ("", "No posts: .* is empty"),
        ("user,text\n1,a\n9.06e+17,b\n", "line 3: user is 9.06e.17, an id that was rounded"),
        ("user;text\n9,06E+17;b\n", "rounded"),
        ("user,text\n906123456789012000,a\n1011053278304590000,b\n", "rounded"),
        ('{"user": 9.06e17, "text": "a"}', "rounded"),
        (build_workbook([["user", "text"], [906000000000000123, "a"]]), "line 2.*rounded"),
        (build_workbook([HEADER, *ROWS], [HEADER, *ROWS]), "several sheets"),
        ("user,text\n\"{'id': 1, 'followers': 3}\",a\n", "whole profile"),
        ("author,body\nREDACTED,a\n", "REDACTED"),
        ("user,date,text\n1,01/02/2024,a\n", "line 2: the date 01/02/2024 .* --date_order"),
        ("user,date,text\n1,13/02/2024,a\n1,02/13/2024,b\n", "--date_order"),
        (b"user,text\n1,caf\xe9 au lait\n2,\xe2\x80\x9d\n", "not Windows-1252.* --encoding"),
        (build_parquet()[:-20], "damaged"),
        (tarfile.TarInfo("a.csv").tobuf() + CLEAN.encode(), "tar archive"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_ambiguous_table_raises_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_flags_resolve_ambiguity(read):
    content = "user,author,Said,date\n1,2,Привет,01/02/2024\n".encode("cp1251")
    result = read(
        content, columns="account_id=author,text=said", encoding="cp1251", date_order="day_first"
    )
    row = ("2", "Привет", datetime(2024, 2, 1, tzinfo=UTC))
    assert result.posts.select("account_id", "text", "created_at").rows() == [row]


def test_mistyped_mapping_does_not_fall_back_to_the_usual_column(read):
    with pytest.raises(InputError, match="text=Translatd was not used"):
        read("user,text,Translated\n1,a,b\n", columns="text=Translatd")


def test_read_delimited_skips_line_truncated_inside_quotes(read):
    result = read('user,text,n\n1,"a\nb",1\n2,"cut off\n3,"c",1\n4,d\n5,e\rf,1\n6,5" tall,1\n')
    assert result["text"] == ["a\nb", "c", "e\rf", '5" tall']
    assert [problem.split(", ")[1][:6] for problem in result.errors] == ["line 4", "line 6"]


def test_tabs_without_quoting_keep_their_quotation_marks(read):
    result = read('user\ttext\n1\t"Yes" she said\n2\t"and\n3\tso\n')
    assert result["text"] == ['"Yes" she said', '"and', "so"]


@pytest.mark.parametrize("end", ["", "\n"])
@pytest.mark.parametrize("text", ["SurnameÈ", "Ã©", "aÐ", "×", "語" * 900])
def test_unusual_valid_utf8_is_read_as_utf8(read, text, end):
    assert read(f"user,group,text\nmember000,left,{text}{end}")["text"] == [text]


def test_invalid_byte_breaks_one_line_of_utf8(read):
    result = read(b"user,text\n1,caf\xc3\xa9\n2,caf\xc3\n3,na\xc3\xafve\n")
    assert result["text"] == ["café", "naïve"]
    assert "line 3: byte 0xc3" in result.errors[0]


def test_entities_are_decoded_only_in_escaped_text(read):
    result = read("user,text\n1,R&amp;D &amp;lt; &copy;\n1,write &lt; for <\n1,RT @x: hi\n")
    assert result["text"] == ["R&D < ©", "write &lt; for <"]
    assert result.dropped == {"repost": 1}


def test_twarc_csv_marks_reposts_by_a_column(read):
    header = "id,referenced_tweets.retweeted.id,author_id,author.id,author.username,text\n"
    result = read(header + "1,9,5,5,five,theirs\n2,,5,5,five,a\\nb\n")
    assert (result["text"], result["handle"], result.dropped) == (["a\nb"], ["five"], {"repost": 1})


def test_removal_markers_are_not_text(read):
    result = read("author,title,selftext\na,Title,[removed]\n")
    assert result["text"] == ["Title"]
    result = read("author,subreddit,body\na,s,[removed]\na,s,it was [removed]\n")
    assert (result["text"], result.dropped) == (["it was [removed]"], {"no_text": 1})


def test_title_beside_body_requires_columns_flag(read):
    table = "author,title,body\na,Title,more\na,Only,\n"
    with pytest.raises(InputError, match="title may or may not be part of each post"):
        read(table)
    assert read(table, columns=("selftext=body",))["text"] == ["Title\n\nmore", "Only"]
    assert read(table, columns=("text=body",))["text"] == ["more"]


def test_metadata_files_are_skipped(read_path, tmp_path):
    (tmp_path / "posts.csv").write_text("user,text\na,mine\n")
    (tmp_path / "accounts.csv").write_text("user,group,comment\na,D,retired\n")
    (tmp_path / "README.txt").write_text("The columns:\nuser,text\nwho,what was said\n")
    (tmp_path / "Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0 begins like a workbook")
    assert read_path(tmp_path)["text"] == ["mine"]
    assert read_path(tmp_path / "accounts.csv")["text"] == ["retired"]


@pytest.mark.parametrize(
    "when",
    [
        {"date": pd.to_datetime(["2020-01-01 15:30+05:30"])},
        {"date": pd.to_datetime(["2020-01-01"]), "time": "10:00"},
    ],
)
def test_pandas_times_and_bytes(read_path, when):
    result = read_path(pd.DataFrame({"user": [7], "text": ["café".encode()], **when}))
    row = ("7", "café", datetime(2020, 1, 1, 10, tzinfo=UTC))
    assert result.posts.select("account_id", "text", "created_at").rows() == [row]


def test_lone_surrogate_and_nul_are_read(read):
    result = read(
        '{"user": 18446744073709551617, "text": "a\\ud83d \\u0000b", "n": NaN}', "a.jsonl"
    )
    assert (result["account_id"], result["text"]) == (["18446744073709551617"], ["a\ufffd \0b"])


def test_read_json_array_skips_malformed_item(read):
    text = json.dumps(OBJECTS, indent=2).replace('"007",', '"007"', 1)
    result = read(text, "a.json")
    assert result["post_id"] == [ROWS[0][0], ROWS[2][0]]
    assert "line 8: not valid JSON" in result.errors[0]


def test_malformed_single_line_array_raises(read):
    with pytest.raises(InputError, match="records after the damage"):
        read(json.dumps(OBJECTS).replace('"007",', '"007"', 1), "a.json")


@pytest.mark.parametrize("compress", [gzip.compress, streams.zstd.compress])
def test_truncated_compressed_file_keeps_complete_lines(read, compress):
    packed = compress(b"user,text\n" + b"".join(b"%d,text %d\n" % (n, n) for n in range(40_000)))
    result = read(packed[: len(packed) * 2 // 3])
    assert result.ledger["kept"] > 5_000
    assert result["text"] == [f"text {n}" for n in range(result.ledger["kept"])]
    assert result.dropped == {"broken": 1}


@pytest.mark.parametrize(("good", "bad", "stops"), [(1, 100, 0), (1, 101, 1), (10_000, 101, 0)])
def test_reading_stops_past_100_records_and_1_percent(read, good, bad, stops):
    content = "user,text\n" + "1,a\n" * good + "1,a,b\n" * bad
    if stops:
        with pytest.raises(InputError, match="101 of 102 records are broken"):
            read(content)
    else:
        assert read(content).dropped == {"broken": bad}


def test_records_past_the_limits_are_counted(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 300_000)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 50_000)
    texts = ['"a"', "[" * 50_000 + "]" * 50_000, f'"{"x" * 500_000}"', f'"{"x" * 100_001}"', '"b"']
    result = read("".join(f'{{"user": 1, "text": {text}}}\n' for text in texts), "a.jsonl")
    assert result["text"] == ["a", "b"]
    assert result.dropped == {"broken": 2, "text_too_long": 1}
    assert "line 2: nested" in result.errors[0]
    assert "line 3: the line is longer" in result.errors[1]


@pytest.mark.parametrize("name", ["a.gz", "a.zip"])
def test_archive_that_expands_too_far_is_refused(read, monkeypatch, name):
    monkeypatch.setattr(limits, "MIN_EXPANSION_BYTES", 1000)
    content = b"user,text\n" + b"\n" * 2_000_000
    with pytest.raises(InputError, match="expands more than 500 times"):
        read(gzip.compress(content) if name == "a.gz" else build_zip("a.csv", content), name)


# Without the letters that start mojibake, which is repaired.
LEADS = "‚" + "".join(map(chr, range(0xC2, 0xF1)))
LETTERS = st.characters(codec="utf-8", exclude_characters=LEADS) | st.sampled_from(
    '",\n\r\t\\{}\0 '
)
TEXTS = st.text(LETTERS, max_size=20).map(lambda text: f"<{text}>")
DAMAGE = st.sampled_from([None, None, "cut", "bytes", "no_author", "no_text", "duplicate"])
RECORDS = st.lists(st.tuples(st.integers(1, 2**70), TEXTS, DAMAGE), max_size=15)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@given(records=RECORDS, block_bytes=st.sampled_from([150, 2**20]))
def test_ledger_sums_and_valid_records_are_unchanged(read, name, records, block_bytes):
    def build_line(*row):
        if name == "a.csv":
            return build_csv([row], quoting=csv.QUOTE_ALL).encode()
        record = dict(zip(["id", "user", "text"], row, strict=True))
        return json.dumps(record, ensure_ascii=False).encode() + b"\n"

    content = b"id,user,text\n" if name == "a.csv" else b""
    good, dropped, broken_lines = [], {}, []
    for number, (author, text, damage) in enumerate([(1, "first", None), *records]):
        row = (f"p{number}", f"{author}1", text)
        if damage in ("cut", "bytes"):
            broken_lines.append(f"line {len(content.split(bytes([10])))}")
        content += {
            None: build_line(*row),
            "duplicate": build_line(*row) * 2,
            "cut": build_line(*row[:2], "cut here")[:-7] + b"\n",
            "bytes": build_line(*row[:2], "%").replace(b"%", b"\xff"),
            "no_author": build_line(row[0], "", text),
            "no_text": build_line(*row[:2], " "),
        }[damage]
        if damage in (None, "duplicate"):
            good.append(row)
        if damage:
            reason = "broken" if damage in ("cut", "bytes") else damage
            dropped[reason] = dropped.get(reason, 0) + 1

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_BYTES", block_bytes)
        result = read(content, name, encoding="utf-8")
    assert result.posts.select("post_id", "account_id", "text").rows() == good
    total = len(good) + sum(dropped.values())
    assert result.ledger == {"read": total, "kept": len(good), "dropped": dropped}
    assert [problem.split(", ")[1].split(":")[0] for problem in result.errors] == broken_lines


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Привет, как дела сегодня", "cp1251"), ("今日は天気がいいですね", "cp932")],
)
def test_code_page_of_another_script_is_detected_and_announced(read, capsys, text, encoding):
    assert read(f"user\ttext\n1\t{text}\n".encode(encoding))["text"] == [text]
    assert "is not UTF-8" in capsys.readouterr().err


@given(st.text(st.characters(codec="utf-8")), st.sampled_from(["", '<meta charset="cp1251">']))
def test_valid_utf8_passes_unchanged(text, prefix):
    content = f"user,text\n1,{prefix}{text}\n".encode()
    assert b"".join(streams.recode_to_utf8(None, iter([content]), None)) == content


def test_title_beside_text_is_joined_for_reddit_submissions_and_otherwise_refused(read):
    table = "author,title,text\na,Oaks,More\nb,Elms,[removed]\n"
    assert read(table)["text"] == ["Oaks\n\nMore", "Elms"]
    with pytest.raises(InputError, match="title may or may not"):
        read(table.replace("Elms", "Oaks"))


def test_retweet_count_is_not_a_repost_flag(read):
    assert read("user,text,retweet\n1,a,1\n1,b,12\n")["text"] == ["a", "b"]


def test_small_files_keep_their_own_errors_and_date_order(read_path, tmp_path):
    dates = {"a": "13/02/2021", "b": "02/14/2021", "c": "soon", "d": "2021-02-15"}
    for name, date in dates.items():
        (tmp_path / f"{name}.csv").write_text(f"user,date,text\n1,{date},{name}\n")
    result = read_path(tmp_path)
    assert [time.day for time in result["created_at"]] == [13, 14, 15]
    assert result.errors == [f"{tmp_path / 'c.csv'}, line 2: 'soon' is not a date"]
    (tmp_path / "b.csv").write_text("user,date,text\n1,02/03/2021,b\n")
    with pytest.raises(InputError, match=r"b\.csv, line 2: the date 02/03/2021 is ambiguous"):
        read_path(tmp_path / "[ab].csv")


def test_error_in_a_valid_json_array_names_its_line(read):
    result = read(json.dumps([*OBJECTS, OBJECTS[0] | {"created_at": "x"}], indent=2), "a.json")
    assert "line 20: 'x' is not a date" in result.errors[0]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_headers_that_polars_reads_as_selectors_are_ordinary(read_path, tmp_path, suffix):
    extra_columns = {"*": ["x"], "^a$": ["y"], "^.*$": ["hello"], "#line": ["z"]}
    tables = {
        "posts": {"account_id": ["1"], "text": ["unused"]} | extra_columns,
        "accounts": {"account_id": ["1"], "group": ["A"]} | extra_columns,
    }
    for name, columns in tables.items():
        frame, path = pd.DataFrame(columns), tmp_path / f"{name}.{suffix}"
        if suffix == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            getattr(frame, f"to_{suffix}")(path, index=False)
    result = read_path(tmp_path / f"posts.{suffix}", accounts=path, columns="text=^.*$")
    assert result.posts.select("text", "group").rows() == [("hello", "A")]


def test_json_keys_and_types_may_change_between_batches(read, monkeypatch):
    monkeypatch.setattr(json_records, "_BATCH_BYTES", 1)
    tweet = {"text": "x", "user": {"id_str": "7"}}
    records = [
        tweet | {"id_str": "1", "user": {"id_str": "7", "protected": False}},
        tweet | {"id_str": 2, "user": {"id_str": "7", "protected": "true"}},
        tweet | {"id_str": "3", "lang": "de"},
    ]
    result = read("".join(json.dumps(x) + "\n" for x in records), "a.jsonl")
    assert result.posts.select("post_id", "lang").rows() == [("1", None), ("3", "de")]
