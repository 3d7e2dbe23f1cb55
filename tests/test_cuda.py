"""What can be checked without a GPU, and under the mark `gpu`, the rest."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

from msa_runtime import MsaError, Predictor
from msa_runtime.cli import main as msa_run
from msa_runtime.engines.cuda import PROVIDER, BoundEngine, bucket_for, refuse_both_packages
from msa_runtime.engines.session import open_session
from msa_runtime.scoring.batches import score_with
from msa_train.training.fit import fit
from support import quick, refusal

HAS_GPU = torch.cuda.is_available() and PROVIDER in onnxruntime.get_available_providers()
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")
needs_no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")


def test_a_shape_takes_the_smallest_bucket_that_holds_it():
    shapes = [(1, 2), (1, 17), (2, 16), (64, 128), (65, 2), (1, 129)]
    assert [bucket_for(*shape) for shape in shapes] == [(1, 16), (1, 32), (8, 16), (64, 128), None, None]


@pytest.mark.parametrize("bucketed", [True, False])
@pytest.mark.parametrize("batch_size", [1, 5, 100])
def test_bound_buffers_give_the_scores_of_a_plain_run(bucketed, batch_size, bundle, sample):
    plain = Predictor(bundle, device="cpu", precision="fp32")
    longest = replace(sample.items[0], words=["good"] * 128, features={})
    utterances = sample.with_items([longest, *sample.items[:130]])
    engine = BoundEngine(open_session(bundle / "model.fp32.onnx", 1), "cpu", bucketed)
    scores = score_with(engine, plain.encoder, plain.encoder.encode(utterances), batch_size=batch_size)
    np.testing.assert_allclose(scores, plain.score(utterances), atol=1e-4)


def test_both_onnx_runtime_packages_together_get_the_cure(tmp_path):
    (tmp_path / "onnxruntime_gpu-1.24.0.dist-info").mkdir()
    refuse_both_packages(tmp_path)
    (tmp_path / "onnxruntime-1.24.0.dist-info").mkdir()
    with pytest.raises(MsaError, match="pip uninstall -y onnxruntime onnxruntime-gpu"):
        refuse_both_packages(tmp_path)


@needs_no_gpu
def test_cuda_without_a_gpu_is_an_error_and_never_a_cpu_run(bundle, sample, backbone, tmp_path):
    assert "CUDA cannot be used" in refusal(
        msa_run, "predict", bundle / "example.npz", "--bundle", bundle, "--device", "cuda"
    )
    with pytest.raises(MsaError, match="CUDA was asked for"):
        fit("gfmam", [sample], tmp_path, overrides=quick(backbone), device="cuda")


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize(("precision", "mean", "batch"), [(None, 0.03, 0.01), ("fp32", 1e-4, 1e-4)])
def test_cuda_keeps_the_bounds(precision, mean, batch, bundle, sample):
    predictor = Predictor(bundle, precision=precision)
    assert (predictor.device, predictor.graph.precision) == ("cuda", precision or "fp16")
    scores = predictor.score(sample)
    assert np.abs(scores - Predictor(bundle, device="cpu", precision="fp32").score(sample)).mean() <= mean
    assert np.abs(scores - Predictor(bundle, precision=precision, batch_size=1).score(sample)).max() <= batch


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("model", ["gfmam", "tmmda"])
def test_training_on_cuda(model, sample, backbone, tmp_path):
    run = fit(model, [sample], tmp_path, overrides=quick(backbone, epochs=4, mixed_precision="auto"), device="cuda")
    assert run.record.outcome.history[-1].losses["task"] < run.record.outcome.history[0].losses["task"]
