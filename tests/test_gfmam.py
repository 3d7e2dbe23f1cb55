import math

import pytest
import torch

from msa_runtime import MsaError
from msa_train.models.gfmam import GfmamSettings, GraphAttentionShift
from msa_train.models.normalise import Track


def leaky(x):
    return torch.where(x > 0, x, 0.2 * x)


def equations_1_to_7(block, word, rows, parts, beta):
    """One word, node by node. `rows` holds the modalities that it has."""
    weight, a = block.project.weight, block.attend.weight.flatten()
    nonverbal = [block.subnets[name](row) for name, row in rows.items()]
    neighbours = [node for features in nonverbal for node in features.chunk(parts)]
    updated = []
    for f_i in word.chunk(parts):
        hood = [f_i, *neighbours]
        e = [math.exp(leaky(a @ torch.cat([weight @ f_i, weight @ f_j]))) for f_j in hood]  # 1 and 3
        alpha = [value / sum(e) for value in e]  # 2
        updated.append(leaky(sum(share * (weight @ f_j) for share, f_j in zip(alpha, hood, strict=True))))  # 4
    shift = torch.cat(updated) + beta * sum(nonverbal)  # 5 and 6
    return word + shift  # 7


@pytest.mark.parametrize("parts", [1, 2, 4])
@pytest.mark.parametrize("widths", [{"audio": 5, "visual": 3}, {"audio": 5}, {}])
@torch.no_grad()
def test_block_equals_a_plain_loop_over_the_equations(parts, widths):
    torch.manual_seed(parts)
    block = GraphAttentionShift(16, widths, GfmamSettings(parts=parts, beta=0.3))
    for parameter in block.parameters():
        parameter.normal_(std=0.3)
    language = torch.randn(2, 6, 16)
    tracks = {name: Track(torch.randn(2, 6, width), torch.rand(2, 6) < 0.7) for name, width in widths.items()}

    shifted = block(language, tracks)

    assert torch.equal(shifted[:, 0], language[:, 0])
    for row in range(2):
        for token in range(1, 6):
            rows = {name: track.values[row, token] for name, track in tracks.items() if track.present[row, token]}
            expected = equations_1_to_7(block, language[row, token], rows, parts, 0.3)
            torch.testing.assert_close(shifted[row, token], expected, atol=1e-5, rtol=0)


def test_parts_must_divide_the_width():
    with pytest.raises(MsaError, match="parts=5 must divide the width of 16"):
        GraphAttentionShift(16, {}, GfmamSettings(parts=5))
