"""What is in a data file or a bundle, for people to read."""

from collections import Counter, defaultdict

import numpy as np

from msa_runtime.bundle import Bundle
from msa_runtime.data.screening import count_non_finite
from msa_runtime.data.utterances import SPLITS, Utterances
from msa_runtime.data.words import split_words
from msa_runtime.errors import some_of
from msa_runtime.media.recipe import described
from msa_runtime.present.tables import on_one_line, table

_BAR = 40


def describe_data(data: Utterances) -> str:
    counts = Counter(item.split for item in data)
    lengths = [len(item.token_ids or split_words(item.text)) for item in data] or [0]
    splits_of = defaultdict(set)
    for item in data:
        splits_of[item.id].add(item.split)
    shared = [name for name, splits in splits_of.items() if len(splits) > 1]
    facts = {
        "layout": data.layout,
        "utterances": str(len(data)),
        "splits": ", ".join(f"{name or 'unmarked'} {counts[name]}" for name in (*SPLITS, None) if counts[name])
        or "none",
        "tokens" if data.tokenizer else "words": f"{min(lengths)} to {max(lengths)}, median {np.median(lengths):g}",
    }
    for name, width in data.widths.items():
        per_word = any(len(item.features[name]) > 1 for item in data if name in item.features)
        extractor = f" ({data.feature_sets[name]})" if name in data.feature_sets else ""
        rows = f"one row per {'word' if per_word else 'utterance'}"
        facts[name] = f"{width} wide{extractor}, {rows}, {count_non_finite(data, name)} non-finite values"
    facts["ids in two splits"] = some_of(shared) or "none"
    labels = np.array([item.label for item in data if not isinstance(item.label, str | None)], float)
    finite = labels[np.isfinite(labels)]
    facts["labels"] = f"{len(finite)}, from {finite.min():g} to {finite.max():g}" if len(finite) else "none"
    if len(finite) < len(labels):
        facts["labels"] += f"; {len(labels) - len(finite)} non-finite"
    if words := Counter(item.label for item in data if isinstance(item.label, str)):
        facts["labels in words"] = some_of([f"{word} {count}" for word, count in words.most_common()], 8)
    return "\n".join([_facts(facts), *_histogram(finite)])


def describe_bundle(bundle: Bundle) -> str:
    manifest = bundle.manifest
    if not bundle.on_hub:  # there, checking every graph would mean fetching it
        for name in (*manifest.files, *(graph.file for graph in manifest.graphs)):
            bundle.checked_file(name)
    text = manifest.inputs.text
    facts = {
        "model": f"{manifest.model}, scores on ±{manifest.label_scale:g}, format version {manifest.format_version}",
        "text": f"the tokens of {text.tokenizer}, at most {text.token_limit}",
    }
    for name, feature in manifest.inputs.features.items():
        statistics = "each utterance's own" if feature.normalisation == "utterance" else "the training"
        extractor = described(name, feature.feature_set) if feature.feature_set else "extractor not named"
        facts[name] = f"{feature.width} wide ({extractor}), normalised by {statistics} statistics"
        if feature.optional:
            facts[name] += "; input may lack it"
    if manifest.label_mapping:
        facts["labels"] = f"mapped from {manifest.label_mapping}"
    for key, value in manifest.provenance.items():
        facts[key] = (
            ", ".join(f"{name}={part}" for name, part in value.items()) if isinstance(value, dict) else str(value)
        )
    return f"{_facts(facts)}\n\n{describe_graphs(bundle)}"


def describe_graphs(bundle: Bundle) -> str:
    graphs = bundle.manifest.graphs
    records = [
        {
            "graph": graph.file,
            "MB": f"{graph.bytes / 1e6:.1f}",
            "against": graph.parity.against,
            **{f"{name} drift": f"{getattr(graph.parity, name):.2g}" for name in ("mean", "p99", "worst")},
            "batch dependence": f"{graph.parity.batch:.2g}",
            "MAE": graph.metrics["mae"],
            "corr": graph.metrics["corr"],
            "float layers": len(graph.float_layers),
        }
        for graph in graphs
    ]
    kind = "synthetic validation" if bundle.manifest.inputs.synthetic else "validation"
    heading = f"{bundle.place}, checked on {graphs[0].parity.utterances} {kind} utterances:"
    return f"{heading}\n{table(records, list(records[0]))}"


def _facts(facts: dict[str, str]) -> str:
    width = max(map(len, facts))
    return "\n".join(on_one_line(f"{name:<{width}}  {value}") for name, value in facts.items())


def _histogram(labels: np.typing.NDArray[np.float64]) -> list[str]:
    if not len(labels):
        return []
    step = np.ceil(max(1, np.abs(labels).max())) / 3
    bins = Counter((labels / step).round().astype(int).tolist())
    return [
        f"  {place * step:+5.2g} {bins[place]:6} {'#' * round(_BAR * bins[place] / max(bins.values()))}".rstrip()
        for place in range(-3, 4)
    ]
