"""Clusters of posted images, and how the groups differ on them: section 4.3 of the paper."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from polar_tf import files
from polar_tf.data.examples import ExampleTables
from polar_tf.data.prepared import PreparedDataset, prepare_tables
from polar_tf.data.validation import validate_group_sizes
from polar_tf.encoders.image_features import ImageFeatureCache
from polar_tf.encoders.imagenet_classes import suggest_name
from polar_tf.progress import logger
from polar_tf.report.contact_sheets import PostedImage, write_contact_sheets
from polar_tf.report.publishing import ClusterResult
from polar_tf.results.clusters import POOLED_NAME, Cluster, Clusters
from polar_tf.statistics import cluster_shares
from polar_tf.statistics.clustering import Clustering, find_clusters, make_too_few_images_error
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP
from polar_tf.statistics.terms import FALSE_DISCOVERY_RATE
from polar_tf.studies.cluster_names import (
    deduplicate_names,
    ensure_names_file,
    find_edited_names_files,
    read_names,
)
from polar_tf.studies.prepare import CorpusSummary, read_corpus
from polar_tf.studies.provenance import build_provenance
from polar_tf.studies.runner import RunOutputs, Study, run_study
from polar_tf.studies.signatures import expose_options
from polar_tf.studies.workdir import get_run_directory
from polar_tf.study_options.cluster import DEFAULT_MAX_CLUSTERS, ClusterOptions

# Increasing it discards the stored clusters, and with them the names that users gave them.
_CLUSTERING_VERSION = 1
_MAX_NAMING_IMAGES = 500


@expose_options(ClusterOptions)
def cluster(posts: Any = (), accounts: Any = None, **options: Any) -> ClusterResult:
    """Clusters the posted images. Like `polar_tf.measure`, with the flags of `cluster`."""
    return run_study(
        plan_clustering, ClusterOptions.from_keywords(posts=posts, accounts=accounts, **options)
    )


def plan_clustering(options: ClusterOptions) -> Study:
    def validate(tables: ExampleTables) -> None:
        validate_group_sizes(tables, "picture")
        distinct_count = tables.images["digest"].n_unique()
        if distinct_count <= (min_k := options.get_candidates(distinct_count)[0]):
            raise make_too_few_images_error(distinct_count, min_k)

    corpus = read_corpus(options)
    dataset = prepare_tables(corpus, options, validate, free_text=True)
    digests = dataset.tables.images["digest"].unique().sort().to_list()
    cache = ImageFeatureCache.from_options(options, dataset.data_directory, digests)
    analysis = _select_named_analysis(_ClusterAnalysis(dataset, cache, options, digests))
    return Study(
        name="cluster",
        key=[analysis.fingerprint, dataset.fingerprint],
        # A change of groups or accounts that keeps the clusters also keeps their names.
        directory_key=analysis.fingerprint,
        summary=CorpusSummary.from_corpus(corpus),
        analyze=analysis.analyze,
        is_reusable=False,  # the user edits names.csv between runs
    )


def _select_named_analysis(analysis: _ClusterAnalysis) -> _ClusterAnalysis:
    """Returns a clustering with release 0.1.0's features or bound if only it has edited names."""
    if analysis.find_edited_names():
        return analysis
    options = analysis.options
    searches = [options]
    if not (
        options.clusters or options.max_clusters or options.min_clusters > DEFAULT_MAX_CLUSTERS
    ):
        searches.append(replace(options, max_clusters=DEFAULT_MAX_CLUSTERS))
    caches = analysis.cache, analysis.cache.with_released_format()
    for search, cache in itertools.product(searches, caches):
        earlier = replace(analysis, options=search, cache=cache)
        if paths := earlier.find_edited_names():
            logger.info(
                f"{paths[0]} names the clusters of an earlier run, so they are used. To cluster "
                "with the current features and default search, pass another --workdir."
            )
            return earlier
    return analysis


@dataclass(frozen=True)
class _ClusterAnalysis:
    dataset: PreparedDataset
    cache: ImageFeatureCache
    options: ClusterOptions
    digests: list[str]

    @property
    def candidates(self) -> range:
        return self.options.get_candidates(len(self.digests))

    @property
    def fingerprint(self) -> str:
        """The cache key of the clustering."""
        search = (
            self.digests,
            self.cache.fingerprint,
            list(self.candidates),
            self.options.seed,
        )
        return files.compute_fingerprint(_CLUSTERING_VERSION, search)

    def find_edited_names(self) -> list[Path]:
        """Returns the names files that the user edited after an earlier run of this clustering."""
        run_directory = get_run_directory(self.options, "cluster", self.fingerprint)
        if (arrays := files.read_arrays(self._get_checkpoint_path(run_directory))) is None:
            return []
        key, suggestions = self._identify_clusters(arrays)
        return find_edited_names_files(run_directory / "clusters" / key, suggestions)

    def analyze(self, outputs: RunOutputs) -> Clusters:
        checkpoint = self._get_checkpoint_path(outputs.directory)
        if (arrays := files.read_arrays(checkpoint)) is None:
            files.write_arrays(checkpoint, arrays := self._find_clusters())
        key, suggestions = self._identify_clusters(arrays)
        suggested_names = arrays.pop("suggested").tolist()
        clustering = Clustering(**arrays)
        directory = outputs.directory / "clusters" / key
        names_path = ensure_names_file(directory, suggestions)
        user_names = read_names(names_path, suggestions)

        tables = self.dataset.tables
        images = tables.get_units("picture").with_columns(
            cluster=pl.col("digest").replace_strict(self.digests, clustering.cluster)
        )
        by_group = {group: images.filter(label=label) for label, group in enumerate(tables.groups)}
        # A row for a few people would describe them. A name that the user chose is reported.
        person_counts = dict(images.group_by("cluster").agg(pl.n_unique("person")).iter_rows())
        is_pooled = [
            person_counts[index] < MIN_PEOPLE_PER_GROUP
            and name == suggested_names[index]
            and user_names.count(name) == 1
            for index, name in enumerate(user_names)
        ]
        names = np.where(is_pooled, POOLED_NAME, user_names).tolist()
        counts, labels = _count_images(images, names)
        p_value = cluster_shares.compute_distribution_p_value(
            *_count_images(images, user_names), self.options.seed
        )
        result = Clusters(
            k=clustering.k,
            clusters=_compare_groups(counts, labels, names, tables.groups),
            distribution_p_value=p_value,
            distributions_differ=p_value <= cluster_shares.DISTRIBUTION_SIGNIFICANCE_LEVEL,
            permutation_count=cluster_shares.PERMUTATION_COUNT,
            groups=tables.groups,
            silhouettes=dict(
                zip(clustering.tried.tolist(), clustering.silhouette.tolist(), strict=True)
            ),
            renamed=user_names != suggested_names,
            pooled_count=sum(is_pooled),
            accounts={group: rows["person"].n_unique() for group, rows in by_group.items()},
            pictures={group: rows.height for group, rows in by_group.items()},
            distinct_pictures=len(self.digests),
            precision=self.cache.precision,
            picture_ledger=tables.picture_ledger,
            provenance=build_provenance(
                self.options, self.dataset.input_fingerprints | {"clusters": key}
            ),
        )
        posters = dict(images.group_by("digest").agg(pl.min("person")).iter_rows())
        posted = [PostedImage(self.dataset.image_sources[x], posters[x]) for x in self.digests]
        members = [
            [posted[row] for row in clustering.get_member_indices(n)] for n in range(clustering.k)
        ]
        write_contact_sheets(directory, suggestions, members, result)
        _log_names_file(names_path)
        return result

    def _get_checkpoint_path(self, run_directory: Path) -> Path:
        return run_directory / "checkpoints" / f"clusters-{self.fingerprint}.npz"

    def _identify_clusters(self, arrays: dict[str, Any]) -> tuple[str, dict[str, str]]:
        """Returns the key of a checkpoint's clusters, and their suggested names by cluster id."""
        # Derived from the clusters' contents, so that the user's names never apply to others.
        key = files.compute_fingerprint(self.digests, arrays["cluster"].tolist())[:8]
        names = arrays["suggested"].tolist()
        return key, {f"c{number:02}-{key}": name for number, name in enumerate(names, 1)}

    def _find_clusters(self) -> dict[str, Any]:
        """Returns the fields of a `Clustering`, and a `suggested` name for each cluster."""
        fc2 = self.cache.get_fc2(self.digests, self.dataset.image_sources)
        clustering = find_clusters(fc2, self.candidates, self.options.seed)
        names = []
        for rows in map(clustering.get_member_indices, range(clustering.k)):
            sample = rows[:: -(-len(rows) // _MAX_NAMING_IMAGES)]
            names.append(suggest_name(self.cache.compute_logits(fc2[sample])))
        return {**vars(clustering), "suggested": np.array(deduplicate_names(names))}


def _count_images(images: pl.DataFrame, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the image counts, [people, distinct names], and the people's labels."""
    merged = list(dict.fromkeys(names))
    columns = np.array([merged.index(name) for name in names])[images["cluster"].to_numpy()]
    people, rows = np.unique(images["label", "person"].to_numpy(), axis=0, return_inverse=True)
    counts = np.zeros((len(people), len(merged)), int)
    np.add.at(counts, (rows, columns), 1)
    return counts, people[:, 0]


def _compare_groups(
    counts: np.ndarray, labels: np.ndarray, names: Sequence[str], groups: tuple[str, ...]
) -> tuple[Cluster, ...]:
    """Tests each column of `counts`, and sorts the merged clusters by descending size."""
    by_account = cluster_shares.compare_shares_by_account(counts, labels)
    by_image = cluster_shares.compare_shares_by_image(counts, labels)
    intervals = {
        group: cluster_shares.compute_share_intervals(counts[labels == label]).tolist()
        for label, group in enumerate(groups)
    }
    q_values = stats.false_discovery_control(by_account.p_value)
    clusters = [
        Cluster(
            name=name,
            parts=tuple(number for number, other in enumerate(names, 1) if other == name),
            size=int(counts[:, i].sum()),
            accounts=int(np.count_nonzero(counts[:, i])),
            shares=dict(zip(groups, by_account.share[:, i].tolist(), strict=True)),
            z=float(by_account.z[i]),
            p_value=float(by_account.p_value[i]),
            q_value=float(q_values[i]),
            posted_more_by=groups[int(by_account.z[i] > 0)]
            if q_values[i] < FALSE_DISCOVERY_RATE
            else None,
            picture_shares=dict(zip(groups, by_image.share[:, i].tolist(), strict=True)),
            picture_z=float(by_image.z[i]),
            picture_p_value=float(by_image.p_value[i]),
            share_intervals={group: tuple(intervals[group][i]) for group in groups},
            is_dominated=bool(2 * counts[:, i].max() > counts[:, i].sum()),
        )
        for i, name in enumerate(dict.fromkeys(names))
    ]
    return tuple(sorted(clusters, key=lambda cluster: -cluster.size))


def _log_names_file(path: Path) -> None:
    directory = path.parent
    logger.info(
        f"The contact sheets, which are private, are in {directory}. To rename clusters, edit "
        f"{path.name} there and run this again; clusters with one name are merged."
    )
    if any(other.is_dir() and other != directory for other in directory.parent.iterdir()):
        logger.info(
            f"{directory.parent} also holds the names of other clusters, from other pictures or "
            "options. They are kept, and were not used."
        )
