"""A check that refits without some terms must remove them from every branch of the model."""

import numpy as np

from tests.measurements import WORDS, get_check, make_corpus, measure_corpus


def make_rare_tag(template):
    """Returns a suffix maker whose tags name the group, and are too rare to be n-grams."""
    return lambda rng, account, day: template.format(
        ("union", "liberty")[account % 2], "".join(rng.choice(WORDS, 2))
    )


def test_slogans_check_removes_tags_from_every_branch():
    template = "#{0}{1} @{0}{1} https://{0}.example/{1} {0}.com/{1} {0}{1}.org"
    corpus = make_corpus(make_rare_tag(template), account_count=40, post_count=10)
    result = measure_corpus(corpus, model="tfidf_svm", folds=2, only=["slogans"])
    reference, without_tags = get_check(result, "slogans").rows
    assert reference.accuracy > 0.9
    assert not without_tags.exceeds_chance()


def test_pictures_alone_read_no_text():
    corpus = make_corpus(
        make_rare_tag("{0} https://{0}.example/{1}"),
        account_count=40,
        post_count=10,
        has_images=True,
    )
    result = measure_corpus(
        corpus,
        make_image_features=lambda labels: np.random.default_rng(0).normal(size=(len(labels), 9)),
        folds=2,
        only=["pictures"],
    )
    text, images, _ = get_check(result, "pictures").rows
    assert text.accuracy > 0.9
    assert not images.exceeds_chance()
