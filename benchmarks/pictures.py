"""What 8-bit VGG16 features cost, on the corpus `instagram` and on synthetic extreme images.

    python benchmarks/pictures.py agreement accuracy --data DIR
    python benchmarks/pictures.py mixing --data DIR --checkout RELEASE_0_1_0

Features are cached in --output. The float32 reference takes about 8 CPU minutes. The checkout
needs its own requirements in this environment.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_table, time_python
from PIL import Image, ImageDraw
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GroupKFold, cross_val_score

import polar_tf

PRECISIONS = ("float32", "int8")
RELEASED_SCRIPT = """
import sys, numpy, polar_tf
output, data_dir, *paths = sys.argv[1:]
numpy.save(output, polar_tf.picture_features(paths, data_dir=data_dir, picture_precision="int8"))
"""


def list_posted_images(arguments: argparse.Namespace) -> list[Path]:
    return sorted((arguments.data / "corpora/instagram/images").iterdir())


def write_extreme_images(directory: Path) -> list[Path]:
    """Writes flat colors, noise, stripes, a checkerboard, a single dot and pages of text."""
    noise = np.random.default_rng(0).integers(256, size=(256, 256, 3))
    rows, columns = np.indices((256, 256))
    patterns = [columns // 2 % 2, (rows // 8 + columns // 8) % 2, (rows == 99) & (columns == 99)]
    arrays = [noise, noise // 32, 255 * (noise > 127), *(255 * x for x in patterns)]
    images = [Image.fromarray(array.astype(np.uint8)) for array in arrays]
    images += [Image.new("RGB", (256, 256), x) for x in ("black", "white", "gray", "red", "blue")]
    for paper, ink, size in ("white", "black", 11), ("black", "white", 40), ("blue", "yellow", 20):
        images.append(Image.new("RGB", (256, 256), paper))
        text = "Pack my box with five dozen liquor jugs, 1234567890.\n" * 20
        ImageDraw.Draw(images[-1]).text((0, 0), text, ink, font_size=size)
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"{index}.png" for index in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        image.save(path)
    return paths


def compute_features(
    arguments: argparse.Namespace, paths: list[Path], precision: str, layer: str = "fc2"
) -> np.ndarray:
    data_directory = arguments.output / "data"
    return polar_tf.picture_features(
        paths, layer, data_dir=data_directory, picture_precision=precision
    )


def format_cosines(first: np.ndarray, second: np.ndarray) -> list[str]:
    """Returns the median and the least cosine of corresponding rows."""
    cosines = np.vecdot(first, second) / np.linalg.norm([first, second], axis=2).prod(axis=0)
    return [f"{np.median(cosines):.4f}", f"{cosines.min():.4f}"]


def tabulate_agreement(arguments: argparse.Namespace) -> Iterator[list]:
    yield ["Pictures", "Count", "Median cosine to float32", "Least", "Same top class"]
    extreme_paths = write_extreme_images(arguments.output / "extreme")
    for name, paths in ("`instagram`", list_posted_images(arguments)), ("Extreme", extreme_paths):
        features = [compute_features(arguments, paths, x) for x in PRECISIONS]
        classes = [compute_features(arguments, paths, x, "logits").argmax(1) for x in PRECISIONS]
        yield [name, len(paths), *format_cosines(*features), float(np.equal(*classes).mean())]


def tabulate_accuracy(arguments: argparse.Namespace) -> Iterator[list]:
    yield ["Model", *PRECISIONS, "Difference in points", "Its range over the seeds"]
    corpus = arguments.data / "corpora/instagram"
    accounts = pl.read_csv(corpus / "accounts.csv", infer_schema=False).drop("fold")

    def measure_accuracy(model: str, k: int | None, precision: str, seed: int) -> float:
        return polar_tf.measure(
            corpus / "posts.parquet",
            accounts,
            model=model,
            posts_per_example=k,
            picture_precision=precision,
            seed=seed,
            checks=False,
            data_dir=arguments.output / "data",
            workdir=arguments.output / f"{model}{k or ''}-{precision}-{seed}",
        ).accuracy

    for model, k in ("picture_svm", None), ("fusion", 1), ("fusion", None):
        seeds = range(arguments.seeds)
        values = np.array([[measure_accuracy(model, k, x, s) for s in seeds] for x in PRECISIONS])
        points = 100 * (values[1] - values[0])
        means = (f"{mean:.2%}" for mean in values.mean(axis=1))
        yield [
            f"`{model}`" + (f", k = {k}" if k else ""),
            *means,
            f"{points.mean():+.2f}",
            f"{points.min():+.2f} to {points.max():+.2f}",
        ]


def tabulate_mixing(arguments: argparse.Namespace) -> Iterator[list]:
    """Trains a linear model to tell the releases' features of the same pictures apart."""
    yield ["Pictures", "Median cosine", "Least", "Mean shift in SD", "Release guessed"]
    paths, output = list_posted_images(arguments)[::3], arguments.output / "released.npy"
    data_directory = arguments.output / "data_released"
    time_python("-c", RELEASED_SCRIPT, output, data_directory, *paths, cwd=arguments.checkout)
    released, current = np.load(output), compute_features(arguments, paths, "int8")
    deviations = current.std(axis=0) + 0.1 * current.std(axis=0).mean()
    differences = (current - released) / deviations
    # The length of the mean difference, less what sampling noise adds to it.
    shift = np.sqrt(np.sum(differences.mean(axis=0) ** 2 - differences.var(axis=0) / len(paths)))
    releases, image_indices = np.divmod(np.arange(2 * len(paths)), len(paths))
    features = np.vstack([released, current]) / deviations
    accuracies = cross_val_score(
        RidgeClassifier(100), features, releases, groups=image_indices, cv=GroupKFold()
    )
    yield [len(paths), *format_cosines(released, current), f"{shift:.2f}", accuracies.mean()]


def main() -> None:
    functions = tabulate_agreement, tabulate_accuracy, tabulate_mixing
    tables = {function.__name__.removeprefix("tabulate_"): function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--data", type=lambda x: Path(x).absolute(), required=True)
    parser.add_argument("--output", type=lambda x: Path(x).absolute(), default="runs/pictures")
    parser.add_argument("--checkout", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    if "mixing" in arguments.tables and not arguments.checkout:
        parser.error("mixing requires --checkout")
    for name in arguments.tables:
        print_table(tables[name](arguments))
        print()


if __name__ == "__main__":
    main()
