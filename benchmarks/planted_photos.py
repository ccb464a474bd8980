"""Attaches real photos to synthetic posts, for `picture_svm` and `cluster` to be tried on.

    python benchmarks/planted_photos.py PHOTOS OUT [ACCOUNTS]

PHOTOS holds one photo of each ImageNet class, in the order of the classes when sorted by name.
Beside OUT/accounts.csv it writes:

  planted.parquet   3 in 4 of Coast's pictures are dogs, and 1 in 4 of Inland's.
  copies.parquet    The groups are alike, but one account posts one photo 200 times.
"""

import sys
from pathlib import Path

import polars as pl

from polar_tf.corpus.synthetic import SyntheticCorpus

DOGS = slice(151, 269)
COPIES = 200


def main(photo_directory: str, output_directory: str, account_count: str = "120") -> None:
    photos = sorted(str(path.absolute()) for path in Path(photo_directory).iterdir())
    image_classes = photos[DOGS], photos[: DOGS.start] + photos[DOGS.stop :]
    planted, accounts = SyntheticCorpus(int(account_count), 100, image_signal=0.75).generate_tables(
        image_classes
    )
    unplanted, _ = SyntheticCorpus(int(account_count), 100, image_signal=0.5).generate_tables(
        image_classes
    )
    copies = pl.select(post_id=pl.format("copy{}", pl.int_range(COPIES))).with_columns(
        text="post_id", account_id=pl.lit(accounts["account_id"][0]), images=pl.lit(photos[0])
    )
    Path(output_directory).mkdir(parents=True, exist_ok=True)
    accounts.write_csv(Path(output_directory, "accounts.csv"))
    planted.write_parquet(Path(output_directory, "planted.parquet"))
    pl.concat([unplanted, copies], how="diagonal").write_parquet(
        Path(output_directory, "copies.parquet")
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
