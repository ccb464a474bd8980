import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
import rdata
import xarray

from polar_tf.errors import InputError
from polar_tf.readers.formats import arrow, statistical

TIME = datetime(2023, 6, 2, 9, 15, tzinfo=UTC)
COLUMNS = {"user_id": [71.0, 72.0], "party": [1, 0], "text": ["café", "b"]}
LABELS = {0: "Oak", 1: "Elm"}


def write_readstat(path):
    frame = pd.DataFrame(COLUMNS | {"date": TIME.replace(tzinfo=None)})
    write = pyreadstat.write_dta if path.suffix == ".dta" else pyreadstat.write_sav
    write(frame, path, variable_value_labels={"party": LABELS})


@pytest.fixture(autouse=True)
def use_python_strings():
    """Makes pandas store strings in the way that rdata's writer supports."""
    with pd.option_context("mode.string_storage", "python"):
        yield


def write_r(path):
    frame = pd.DataFrame(COLUMNS | {"date": TIME.timestamp()})
    frame["party"] = pd.Categorical.from_codes(frame["party"], list(LABELS.values()))
    if path.suffix == ".rds":
        rdata.write_rds(path, frame)
    else:
        rdata.write_rda(path, {"posts": frame, "note": "x"})


def write_hugging_face(path):
    features = {"party": {"_type": "ClassLabel", "names": list(LABELS.values())}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table(COLUMNS | {"date": [TIME] * 2}, metadata=metadata)
    writers = {".arrow": pa.ipc.new_stream, ".feather": pa.ipc.new_file}
    with writers.get(path.suffix, pyarrow.parquet.ParquetWriter)(path, table.schema) as writer:
        writer.write_table(table)


WRITERS = {
    **dict.fromkeys(["a.dta", "a.sav"], write_readstat),
    **dict.fromkeys(["a.rds", "a.RData"], write_r),
    **dict.fromkeys(["a.arrow", "a.feather", "a.parquet"], write_hugging_face),
}


@pytest.mark.parametrize("name", WRITERS)
def test_table_is_read_with_labels_as_posts_and_as_accounts(read_path, tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    expected = [("71", "Elm", TIME, "café"), ("72", "Oak", TIME, "b")]
    for options in ({}, {"accounts": path}):
        posts = read_path(path, **options).posts
        assert posts["account_id", "group", "created_at", "text"].rows() == expected


@pytest.mark.parametrize("name", WRITERS)
def test_truncated_table_is_refused_by_name(read_path, tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        read_path(path)


def test_stata_float_ids_are_refused(read_path, tmp_path):
    frame = pd.DataFrame({"user_id": np.float32([123456789]), "text": "a"})
    frame.to_stata(tmp_path / "a.dta")
    with pytest.raises(InputError, match="rounded"):
        read_path(tmp_path / "a.dta")


def test_r_named_vector_is_read_by_value():
    named = xarray.DataArray([7.0, 8.0], coords={"name": ["a", "b"]})
    assert statistical._convert_vector(named).to_list() == [7, 8]


def test_r_classes_list_columns_and_nested_frames(read_path, tmp_path):
    def convert_with_class(values, *classes):
        vector = rdata.conversion.convert_python_to_r_object(np.array(values))
        names = rdata.conversion.convert_python_to_r_object(np.array(classes))
        symbol = rdata.conversion.convert_python_to_r_object(pd.DataFrame({"a": [1]})).attributes
        while symbol.tag.value.value != b"class":
            symbol = symbol.value[1]
        symbol.value = (names, rdata.conversion.convert_python_to_r_object(None))
        vector.attributes, vector.info.attributes, vector.info.object = symbol, True, True
        return vector

    frame = pd.DataFrame({"user": 0, "created_at": 0, "text": ["a", "b"], "referenced_tweets": 0})
    frame["user_id"] = 0
    data = rdata.conversion.convert_python_to_r_data(frame)
    references = [None, pd.DataFrame({"type": ["retweeted"], "id": ["4"]})]
    columns = data.object.value
    columns[0] = rdata.conversion.convert_python_to_r_object(pd.DataFrame({"username": ["w", "h"]}))
    columns[1] = convert_with_class([TIME.timestamp(), np.nan], "POSIXct", "POSIXt")
    columns[3] = rdata.conversion.convert_python_to_r_object(references)
    columns[4] = convert_with_class(np.int64([2**60 + 1, 7]).view("f8"), "integer64")
    rdata.unparser.unparse_file(tmp_path / "a.rds", data)
    result = read_path(tmp_path / "a.rds")
    assert result.posts["account_id", "handle", "created_at"].rows() == [
        (str(2**60 + 1), "w", TIME)
    ]
    assert result.dropped == {"repost": 1}


def test_r_file_without_a_table_is_skipped_in_a_directory(read_path, tmp_path, capsys):
    write_r(tmp_path / "a.rds")
    rdata.write_rds(tmp_path / "model.rds", {"weights": np.zeros(3)})
    assert read_path(tmp_path).posts.height == 2
    assert "model.rds holds 0 data frames" in capsys.readouterr().err


def test_arrow_column_does_not_keep_other_columns_in_memory():
    initial_bytes = pa.total_allocated_bytes()
    batch = pa.record_batch({"id": ["an id that is not inlined"], "text": ["x" * 10**6]})
    ids = arrow.convert_arrow_table(batch)["id"]
    del batch
    assert len(ids) == 1
    assert pa.total_allocated_bytes() - initial_bytes < 10**5
