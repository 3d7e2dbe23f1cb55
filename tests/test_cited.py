"""The cited baselines' own equations, each against a plain loop or another library."""

import itertools
import math

import numpy as np
import pytest
import torch
from scipy import stats

from msa_train.models.cited.lmf import LowRankFusion
from msa_train.models.cited.mfn import GatedMemory
from msa_train.models.cited.misa import moment_discrepancy, overlap
from msa_train.models.cited.mmim import contrastive_loss, log_likelihood, mixture_entropy
from msa_train.models.cited.tfn import tensor_fusion
from msa_train.models.normalise import Track
from msa_train.models.recurrent import LstmSummary
from msa_train.scoring import tensors
from msa_train.training.fit import fit
from support import quick


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@torch.no_grad()
def test_lstm_equals_pytorchs_on_the_rows_that_are_present():
    ours, theirs = LstmSummary(5, 3, layers=2, both_ways=True), torch.nn.LSTM(5, 3, 2, bidirectional=True)
    for lstm, (drive, feedback, bias, second_bias) in zip(
        itertools.chain(*ours.layers), theirs.all_weights, strict=True
    ):
        lstm.drive.load_state_dict({"weight": drive, "bias": bias + second_bias})
        lstm.steps.feedback.copy_(feedback.T)
    values, present = torch.randn(3, 6, 5), torch.tensor([[0, 1, 0, 1, 1, 0], [1] * 6, [0] * 6]).bool()

    summaries = ours(Track(values, present))

    for row in (0, 1):
        torch.testing.assert_close(summaries[row], theirs(values[row, present[row]])[1][0].flatten())
    assert not summaries[2].any()


def test_tfn_holds_every_product_of_one_two_or_three_modalities():
    vectors = [torch.randn(2, width) for width in (4, 3, 2)]
    for row, fused in enumerate(tensor_fusion(vectors)):
        choices = itertools.product(*([*vector[row].tolist(), 1.0] for vector in vectors))
        torch.testing.assert_close(fused, torch.tensor([math.prod(choice) for choice in choices]))


@torch.no_grad()
def test_lmf_equals_a_linear_layer_over_the_whole_tensor():
    widths, rank, outputs = [4, 3, 2], 3, 5
    fusion, vectors = LowRankFusion(widths, rank, outputs), [torch.randn(2, width) for width in widths]
    factors = [torch.cat([part.weight, part.bias[:, None]], 1).unflatten(0, (rank, outputs)) for part in fusion.factors]
    weight = torch.einsum("roi,roj,rok->oijk", *factors).flatten(1)
    torch.testing.assert_close(fusion(vectors), tensor_fusion(vectors) @ weight.T)


@torch.no_grad()
def test_mfns_memory_equals_its_recurrence():
    block, cells, lengths = GatedMemory(5, 4), 3 * torch.randn(2, 7, 5), [7, 3]
    memories = block(cells, torch.arange(7) < torch.tensor(lengths)[:, None])
    for row, length in enumerate(lengths):
        memory, before = torch.zeros(4), torch.zeros(5)
        for cell in cells[row, :length]:
            pair = torch.cat([before, cell])
            attended = pair * block.attend(pair).softmax(0)
            retain, update = block.retain(attended).sigmoid(), block.update(attended).sigmoid()
            memory, before = retain * memory + update * block.propose(attended).tanh(), cell
        torch.testing.assert_close(memories[row], memory)


def test_misas_similarity_and_difference():
    first, second = torch.rand(2, 9, 4).numpy()
    expected = np.linalg.norm(first.mean(0) - second.mean(0))
    expected += sum(np.linalg.norm(stats.moment(first, k) - stats.moment(second, k)) for k in (2, 3, 4, 5))
    assert moment_discrepancy(torch.tensor(first), torch.tensor(second)) == pytest.approx(expected, rel=1e-4)

    units = [[row / np.linalg.norm(row) for row in rows - rows.mean(0)] for rows in (first, second)]
    product = sum(np.outer(one, other) for one, other in zip(*units, strict=True))
    assert overlap(torch.tensor(first), torch.tensor(second)) == pytest.approx((product**2).mean(), rel=1e-4)


def test_mmims_likelihood_entropy_and_contrast():
    predicted, targets, present = torch.randn(6, 8), torch.randn(6, 4), torch.arange(6) < 5
    densities = stats.norm.logpdf(targets, predicted[:, :4], (predicted[:, 4:].tanh() / 2).exp())
    expected = (densities[:5] + math.log(2 * math.pi) / 2).sum(1).mean()
    assert log_likelihood(predicted, targets, present) == pytest.approx(expected, rel=1e-4)

    vectors, labels = torch.randn(60, 3) * torch.tensor([1.0, 2.0, 3.0]), torch.randn(60)
    determinants = [np.linalg.det(np.cov(vectors[side].T, bias=True)) for side in (labels >= 0, labels < 0)]
    assert mixture_entropy(vectors, labels) == pytest.approx(math.log(math.prod(determinants)) / 4, abs=2e-3)

    recovered = torch.randn(6, 4)
    scores = [[math.exp(torch.cosine_similarity(guess, target, 0)) for target in targets] for guess in recovered]
    expected = -np.mean([math.log(row[place] / sum(row)) for place, row in enumerate(scores)])
    assert contrastive_loss(recovered, targets) == pytest.approx(expected, rel=1e-4)


def model_and_inputs(name, sample, backbone, folder):
    settings = quick(backbone, train_share=0.1, dropout=0, modality_dropout=0, feature_noise=0)
    run = fit(name, [sample], folder, overrides=settings)
    utterances = sample.with_items(sample.items[:12])
    inputs = tensors(run.encoder.collate(run.encoder.encode(utterances)))
    inputs["audio"][0] = torch.nan
    return run, run.trained_model().train(), inputs, torch.from_numpy(utterances.labels())


def test_each_of_mmims_stages_trains_its_own_weights(sample, backbone, tmp_path):
    run, model, inputs, labels = model_and_inputs("mmim", sample, backbone, tmp_path)
    reached = {}
    for stage in model.stages:
        model.zero_grad()
        sum(model(inputs, labels, stage=stage).values()).backward()
        reached[stage] = {name.split(".")[0] for name, weight in model.named_parameters() if weight.grad is not None}
    assert reached == {"predictors": {"predictors"}, "main": {"backbone", "lstms", "fuse", "head", "recover"}}
    assert list(run.record.outcome.history[0].losses) == ["likelihood", "task", "contrast", "bound"]


def test_self_mm_generates_each_modalitys_labels_and_weighs_them(sample, backbone, tmp_path):
    _, model, inputs, labels = model_and_inputs("self-mm", sample, backbone, tmp_path)
    model.requires_grad_(False)
    places = torch.randperm(12)
    model.begin_training(labels[places.argsort()])
    assert model(inputs, labels, places)["audio"] == 0  # its labels are still the utterances'
    model.end_epoch(0, torch.clone)

    def alphas(vectors, labels):
        centres = [vectors[side].mean(0) for side in (labels > 0, labels < 0)]
        distances = [[math.dist(vector, centre) ** 2 for centre in centres] for vector in vectors]
        return torch.tensor([(negative - positive) / positive for positive, negative in distances])

    vectors, fused = model.represent(model.prepare(inputs))
    projected = model.project["audio"](vectors["audio"]).relu()[1:]
    own, joint, given = alphas(projected, labels[1:]), alphas(fused, labels)[1:], labels[1:]
    generated = (given + (own - joint) / 2 * (given + joint) / joint).clamp(labels.min(), labels.max())
    expected = given / 3 + 2 * generated / 3
    # The first utterance has no audio, so it keeps its label and adds no loss.
    torch.testing.assert_close(
        model.notes["audio labels"][places], torch.cat([labels[:1], expected]), atol=1e-3, rtol=0
    )
    loss = ((expected - given).abs().tanh() * (model.heads["audio"](projected) - expected).abs()).sum() / 12
    assert loss > 0
    assert model(inputs, labels, places)["audio"] == pytest.approx(loss.item(), abs=1e-3)
