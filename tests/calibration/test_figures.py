import itertools

import numpy as np
import pytest

from steelyard.analysis.calibration.agreement import Judged, measure, provenance
from steelyard.core.verdict import Verdict
from steelyard.stats.agreement import kappa, kappa_interval

QUALITIES = [(0.95, 0.95), (0.9, 0.8), (0.75, 0.9), (0.7, 0.7), (0.99, 0.6)]


def test_the_figures_agree_with_scikit_learn():
    from sklearn.metrics import accuracy_score, cohen_kappa_score, confusion_matrix, recall_score

    random = np.random.default_rng(1)
    for size, good, slips in itertools.product((12, 300), (0.3, 0.8), (0.05, 0.4, 0.9)):
        labels = np.append(random.random(size) < good, [True, False])
        said = labels ^ (random.random(len(labels)) < slips)
        found = measure([Judged(bool(label), [Verdict.of(one)]) for label, one in zip(labels, said, strict=True)])
        assert found.agreement == pytest.approx(accuracy_score(labels, said))
        assert found.kappa == pytest.approx(cohen_kappa_score(labels, said))
        assert found.tpr == pytest.approx(recall_score(labels, said))
        assert found.tnr == pytest.approx(recall_score(labels, said, pos_label=False))
        assert found.best_constant == pytest.approx(max(labels.mean(), 1 - labels.mean()))
        assert [*vars(found.confusion).values()] == [*confusion_matrix(labels, said, labels=[True, False]).flat]
        assert all(low <= getattr(found, name) <= high for name, (low, high) in found.intervals.items())


@pytest.mark.parametrize(("good", "tpr", "tnr"), [(0.5, 0.9, 0.8), (0.8, 0.97, 0.97), (0.8, 0.7, 0.7)])
def test_the_interval_of_kappa_covers_the_truth(good, tpr, tnr):
    shares = (good * tpr, good * (1 - tpr), (1 - good) * (1 - tnr), (1 - good) * tnr)
    intervals = map(kappa_interval, np.random.default_rng(0).multinomial(100, shares, 2000).tolist())
    assert 0.93 <= np.mean([low <= kappa(shares) <= high for low, high in intervals]) <= 0.995


def test_labels_by_a_model_are_always_named_first():
    assert provenance({"model:big": 5}, 5) == "model-labelled by big"
    assert provenance({"Model": 2, "modeller": 3}, 6) == (
        "2 model-labelled by an unnamed model, 3 labelled by modeller, 1 with no labeller named"
    )
