"""Training on made-up transcripts beside made-up recordings, whose words say nothing."""

import numpy as np
import pytest

from msa_runtime.data.arrays import from_arrays
from msa_runtime.data.encoding import Encoded
from msa_runtime.data.labels import LabelMapping
from msa_train.data.lending import Lender
from msa_train.scoring import score_run
from msa_train.training.fit import fit
from support import quick


@pytest.mark.parametrize(("pieces", "count"), [([1, 2], 2), (None, 5)])
def test_lent_rows_fit_the_borrower_and_come_from_a_like_label(pieces, count):
    labels = np.array([-3, 0, 3, 3], np.float32)
    owners = [Encoded([0] * 9, [1] * 7, {"audio": np.full((7, 4), label)}) for label in labels[:3]]
    items = [*owners, Encoded([0] * 5, pieces, {})]
    lender, rng = Lender(items, labels, ["audio"]), np.random.default_rng(0)
    lent = np.array([lender.completed(3, rng).features["audio"] for _ in range(50)])
    assert lent.shape == (50, count, 4)
    assert lent.mean() > 2
    assert lender.completed(0, rng) is owners[0]
    assert not items[3].features


def test_lending_keeps_the_voice_from_overruling_telling_words(backbone, tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.uniform(-3, 3, 200)
    voices = labels[:, None] + rng.normal(size=(200, 8))
    openings = [" ".join(rng.choice(["the", "film", "it", "was", "this", "movie"], 2)) for _ in labels]
    transcripts = {"text": np.char.add(openings, np.where(labels > 0, " great", " awful")), "label": np.sign(labels)}
    recordings = {"text": openings, "audio": voices, "label": labels}
    data = [from_arrays(arrays, "made up") for arrays in (transcripts, recordings)]
    cheerful = from_arrays({"text": ["it was awful", "it was"], "audio": np.full((2, 8), 1.5)}, "made up")

    def scores(name, **settings):
        overrides = quick(backbone, epochs=20, **settings)
        run = fit("gfmam", data, tmp_path / name, overrides=overrides, mapping=LabelMapping.parse("-3..3"))
        return score_run(run, cheerful)

    (at_odds, voice_alone), (overruled, _) = scores("default"), scores("without", lend_features=False)
    assert at_odds < overruled - 0.5
    assert voice_alone > 0.7


def test_an_utterance_with_no_words_has_nothing_to_lend():
    wordless = Encoded([0, 0], [], {"audio": np.empty((0, 4))})
    items = [wordless, Encoded([0] * 3, [1], {"audio": np.ones((1, 4))}), Encoded([0] * 3, [1], {})]
    lender, rng = Lender(items, np.zeros(3, np.float32), ["audio"]), np.random.default_rng(0)
    assert all(lender.completed(2, rng).features["audio"].tolist() == [[1] * 4] for _ in range(20))
