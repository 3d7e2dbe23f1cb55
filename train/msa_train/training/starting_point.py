"""The backbone that training starts from: a published model's or an earlier run's, whole or cut down."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec
import torch

from msa_runtime.bundle import TOKENIZER
from msa_runtime.errors import MsaError
from msa_train.backbones.pretrained import Pretrained, load_pretrained
from msa_train.backbones.vocabulary import with_vocabulary
from msa_train.run import RECORD, Run
from msa_train.settings import Settings
from msa_train.starter.stored import names_the_starter, run_named


def starting_point(settings: Settings, texts: Iterable[str] = ()) -> Pretrained:
    """`texts` are the training data's."""
    folder = Path(settings.backbone)
    is_run = (folder / RECORD).is_file() or names_the_starter(folder)
    start = backbone_of(run_named(folder)) if is_run else load_pretrained(settings.backbone, settings.lowercase)
    if start.shape.config and (settings.layers or settings.feed_forward):
        raise MsaError(
            f"Only a BERT, MiniLM, RoBERTa, XLM-R or DistilBERT can be cut down, and {settings.backbone} is a "
            f"{start.shape.config['model_type']} model. Add --set layers=0 --set feed_forward=0."
        )
    start = with_vocabulary(start, settings.vocabulary, texts) if settings.vocabulary else start
    start = _with_layers(start, settings.layers) if settings.layers else start
    start = _with_width(start, settings.backbone_width) if settings.backbone_width else start
    return _narrowed(start, settings.feed_forward) if settings.feed_forward else start


def backbone_of(run: Run) -> Pretrained:
    model, record = run.trained_model(), run.record
    if not model.reads_text:
        raise MsaError(f"{run.folder} is a run of '{record.model}', which has no backbone. Name another.")
    tokenizer = (run.folder / TOKENIZER).read_text(encoding="utf-8")
    weights = model.backbone.state_dict()
    return Pretrained(record.backbone, weights, record.inputs.text, tokenizer, record.backbone_licence)


def _with_layers(start: Pretrained, count: int) -> Pretrained:
    """Keep evenly spaced layers, from the lowest. A layer makes little of the output of one that lay far below it."""
    if count > start.shape.layers:
        raise MsaError(f"layers={count} is more than the backbone's {start.shape.layers}.")
    weights = {name: value for name, value in start.weights.items() if not name.startswith("layers.")}
    parts = [name.removeprefix("layers.0.") for name in start.weights if name.startswith("layers.0.")]
    highest = min(start.shape.layers - 1, 2 * (count - 1))
    for index, kept in enumerate(torch.linspace(0, highest, count).round().int().tolist()):
        weights |= {f"layers.{index}.{part}": start.weights[f"layers.{kept}.{part}"] for part in parts}
    return replace(start, weights=weights, shape=msgspec.structs.replace(start.shape, layers=count))


def _narrowed(start: Pretrained, width: int) -> Pretrained:
    """Keep the feed-forward units with the largest weights in and out."""
    weights, width = dict(start.weights), min(width, start.shape.feed_forward)
    for index in range(start.shape.layers):
        expand, bias, contract = (
            f"layers.{index}.{part}" for part in ("expand.weight", "expand.bias", "contract.weight")
        )
        kept = (weights[expand].norm(dim=1) * weights[contract].norm(dim=0)).argsort(descending=True)[:width]
        weights |= {expand: weights[expand][kept], bias: weights[bias][kept], contract: weights[contract][:, kept]}
    return replace(start, weights=weights, shape=msgspec.structs.replace(start.shape, feed_forward=width))


def _with_width(start: Pretrained, width: int) -> Pretrained:
    """Keep the hidden values that the feed-forwards rely on most, and the heads with the largest weights."""
    shape, weights = start.shape, start.weights
    head_width = shape.width // shape.heads
    if width > shape.width or width % head_width:
        raise MsaError(f"backbone_width={width} must be a multiple of {head_width}, and at most {shape.width}.")
    layers = [f"layers.{index}" for index in range(shape.layers)]
    reliance = torch.zeros(shape.width)
    for layer in layers:
        reliance += weights[f"{layer}.expand.weight"].norm(dim=0) * weights[f"{layer}.attention_norm.weight"].abs()
    hidden = reliance.topk(width).indices.sort().values

    # Outside the layers' products, the last axis of every weight is the hidden one.
    cut = {name: value[..., hidden] for name, value in weights.items() if "norm." in name or "layers." not in name}
    for layer in layers:
        strength = weights[f"{layer}.attention.value.weight"].norm(dim=1) * weights[f"{layer}.merge.weight"].norm(dim=0)
        heads = strength.view(shape.heads, -1).sum(1).topk(width // head_width).indices.sort().values
        attended = torch.arange(shape.width).view(shape.heads, -1)[heads].flatten()
        units = torch.arange(shape.feed_forward)
        axes = {f"attention.{part}": (attended, hidden) for part in ("query", "key", "value")}
        others = {"merge": (hidden, attended), "expand": (units, hidden), "contract": (hidden, units)}
        for part, (outputs, inputs) in (axes | others).items():
            cut[f"{layer}.{part}.weight"] = weights[f"{layer}.{part}.weight"][outputs][:, inputs]
            cut[f"{layer}.{part}.bias"] = weights[f"{layer}.{part}.bias"][outputs]
    return replace(start, weights=cut, shape=msgspec.structs.replace(shape, width=width, heads=width // head_width))
