"""TMMDA's score against plain loops over its equations, one utterance, token and head at a time."""

import math

import pytest
import torch
from torch.nn.functional import gelu

from msa_train.models.tmmda import Tmmda, TmmdaSettings
from msa_train.scoring import tensors

THRESHOLDS = {"rho_lv": 0.1, "rho_la": 0.5, "rho_vl": 0.2, "rho_va": 0.9, "rho_al": 0.6, "rho_av": 0.7}
# Equations 4, 6 and 8 under those thresholds: the share of each modality's mixed tokens that each donor gives.
SHARES = {
    "text": {"visual": 0.1, "text": 0.4, "audio": 0.5},
    "visual": {"text": 0.2, "visual": 0.7, "audio": 0.1},
    "audio": {"text": 0.6, "audio": 0.1, "visual": 0.3},
}
WIDTH, HEADS = 8, 2


def attention(block, token, context):
    """Equation 18."""
    results = []
    for head in torch.arange(WIDTH).chunk(HEADS):
        query = block.query(token)[head]
        weights = [math.exp(query @ block.key(other)[head] / math.sqrt(len(head))) for other in context]
        values = [block.value(other)[head] for other in context]
        results.append(sum(weight * value for weight, value in zip(weights, values, strict=True)) / sum(weights))
    return torch.cat(results)


def transformer(layer, token, context):
    hidden = layer.attention_norm(token + layer.merge(attention(layer.attention, token, context)))
    return layer.output_norm(hidden + layer.contract(gelu(layer.expand(hidden))))


def encoded(encoder, rows):
    """Section 3.2, for rows by their place."""

    def position(place):
        angles = [place / 10_000 ** (pair / WIDTH) for pair in range(0, WIDTH, 2)]
        return torch.tensor([wave(angle) for angle in angles for wave in (math.sin, math.cos)])

    tokens = {place: encoder.project(row) + position(place) for place, row in rows.items()}
    return {place: transformer(encoder.layers[0], token, tokens.values()) for place, token in tokens.items()}


def virtual_token(model, raw, name, place):
    choices = [(share, raw[donor].get(place, raw[name][place])) for donor, share in SHARES[name].items()]
    generator = model.generators[name]
    if model.settings.inference == "expected_token":
        return generator(sum(share * token for share, token in choices))
    return sum(share * generator(token) for share, token in choices)


def score(model, words, rows):
    text = model.project_text(words)
    if model.settings.text_norm:
        text = (text - text.mean(1, keepdim=True)) / (text.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
    raw = {"text": dict(enumerate(text))} | {name: encoded(model.encoders[name], rows[name]) for name in rows}
    sequence = []
    for name, tokens in raw.items():
        virtual = [virtual_token(model, raw, name, place) for place in tokens]
        for token in tokens.values():
            enhanced = token + attention(model.cross_modal[name], token, virtual)  # 19 and 20
            sequence.append(enhanced + model.modality_embeddings[name])
    return model.head(transformer(model.multimodal, sequence[0], sequence)[None])[0]


@pytest.mark.parametrize(("inference", "text_norm"), [("expected_token", True), ("expected_output", False)])
@torch.no_grad()
def test_a_score_equals_plain_loops_over_the_equations(inference, text_norm, run, sample):
    torch.manual_seed(0)
    settings = TmmdaSettings(width=WIDTH, heads=HEADS, inference=inference, text_norm=text_norm, **THRESHOLDS)
    model = Tmmda(settings, run.record.inputs, run.record.backbone).eval()
    inputs = tensors(run.encoder.collate(run.encoder.encode(sample.with_items(sample.items[:3])), length=24))
    inputs["audio"][0], inputs["visual"][1, 2] = torch.nan, torch.nan
    batch = model.prepare(inputs)
    words = model.backbone.encode(model.backbone.embed(batch.input_ids), batch.mask)

    for row, found in enumerate(model(inputs)):
        rows = {
            name: {place: values[row, place] for place in present[row].nonzero().flatten().tolist()}
            for name, (values, present) in batch.tracks.items()
        }
        torch.testing.assert_close(found, score(model, words[row, batch.mask[row]], rows), atol=1e-5, rtol=0)
