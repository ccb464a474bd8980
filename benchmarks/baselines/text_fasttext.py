"""fastText on the same folds, with its paper's 10 dimensions, bigrams and 5 epochs."""

import argparse
import json
import os
import tempfile

import fasttext
import polars as pl

parser = argparse.ArgumentParser()
for flag in "--posts", "--accounts", "--k":
    parser.add_argument(flag, required=True)
arguments = parser.parse_args()
k = int(arguments.k)

tokens = pl.col("text").str.to_lowercase().str.replace_all(r"https?://\S+", " URL ")
examples = (
    pl.read_parquet(arguments.posts)
    .filter(~pl.col("text").str.starts_with("RT @"))
    .sort("account_id", "created_at", "post_id")
    .with_columns(
        tokens.str.extract_all(r"[@#]?\w+|\S").list.join(" "),
        run=pl.int_range(pl.len()).over("account_id") // k,
    )
    .group_by("account_id", "run", maintain_order=True)
    .agg(pl.col("text").str.join(" "), pl.len())
    .filter(pl.col("len") == k, pl.col("text").str.count_matches(" ") + 1 >= 5 * k)
    .join(pl.read_csv(arguments.accounts, infer_schema=False), on="account_id")
    .with_columns(label="__label__" + pl.col("group"))
    .sample(fraction=1, shuffle=True, seed=0)
)
predictions = []
for (fold,), test in examples.group_by("fold"):
    with tempfile.NamedTemporaryFile() as lines:
        train = examples.filter(pl.col("fold") != fold).select("label", "text")
        train.write_csv(lines.name, separator=" ", include_header=False, quote_style="never")
        model = fasttext.train_supervised(
            lines.name, dim=10, wordNgrams=2, epoch=5, lr=0.5, thread=os.cpu_count(), verbose=0
        )
    predicted = pl.Series([labels[0] for labels in model.predict(test["text"].to_list())[0]])
    predictions.append(test.with_columns(is_correct=predicted == test["label"]))
accounts = pl.concat(predictions).group_by("group", "account_id").agg(pl.mean("is_correct"))
print(
    json.dumps(
        {"accuracy": accounts.group_by("group").agg(pl.mean("is_correct"))["is_correct"].mean()}
    )
)
