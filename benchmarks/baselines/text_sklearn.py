"""The usual approach in scikit-learn: NLTK tokens, TF-IDF of 1- and 2-grams, and a linear SVM.

It uses the same super-tweets, folds and weights as polar_tf, and every core.
"""

import argparse
import json

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from nltk.tokenize import TweetTokenizer
from sklearn import config_context
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC


def tokenize_documents(documents: list[str]) -> list[str]:
    tokenizer = TweetTokenizer(preserve_case=False, reduce_len=True)
    return [" ".join(tokenizer.tokenize(document)) for document in documents]


def read_examples(arguments: argparse.Namespace) -> pl.DataFrame:
    """Returns the tokenized super-tweets with their `group`, `fold` and `weight`."""
    position = pl.int_range(pl.len()).over("account_id")
    examples = (
        pl.scan_parquet(arguments.posts)
        .remove(pl.col("text").str.starts_with("RT @"))
        .sort("account_id", "created_at", "post_id")
        .with_columns(pl.col("text").str.replace_all(r"https?://\S+", " URL "))
        .group_by("account_id", (position // arguments.k).alias("run"), maintain_order=True)
        .agg(pl.col("text").str.join(" "), post_count=pl.len())
        .filter(post_count=arguments.k)
        .collect()
    )
    batches = (batch["text"].to_list() for batch in examples.iter_slices(1000))
    tokenized = Parallel(n_jobs=-1)(delayed(tokenize_documents)(batch) for batch in batches)
    examples = examples.with_columns(text=pl.concat(map(pl.Series, tokenized)))
    examples = examples.filter(pl.col("text").str.split(" ").list.len() >= 5 * arguments.k)
    examples = examples.join(pl.read_csv(arguments.accounts, infer_schema=False), on="account_id")
    size = pl.len().over("account_id") * pl.col("account_id").n_unique().over("group")
    return examples.with_columns(weight=pl.len() / size / 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", required=True)
    parser.add_argument("--accounts", required=True)
    parser.add_argument("--k", type=int, default=20)
    examples = read_examples(parser.parse_args())
    labels, weights = examples["group"].to_numpy(), examples["weight"].to_numpy()
    vectorizer = CountVectorizer(
        token_pattern=r"\S+", lowercase=False, ngram_range=(1, 2), min_df=5
    )
    with config_context(enable_metadata_routing=True):
        svm = LinearSVC(random_state=0).set_fit_request(sample_weight=True)
        predicted = cross_val_predict(
            make_pipeline(TfidfTransformer(sublinear_tf=True), svm),
            vectorizer.fit_transform(examples["text"]),
            labels,
            cv=PredefinedSplit(examples["fold"].rank("dense").to_numpy()),
            params={"sample_weight": weights},
            n_jobs=-1,
        )
    print(json.dumps({"accuracy": np.average(predicted == labels, weights=weights)}))


if __name__ == "__main__":
    main()
