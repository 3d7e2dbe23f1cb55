"""Two studies that look inside a trained TMMDA, and do not compare rows."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
import torch
from matplotlib.figure import Figure

from msa_runtime.data.batching import Batches
from msa_runtime.data.utterances import Utterances
from msa_runtime.files import whole_file
from msa_runtime.present.tables import write_records
from msa_runtime.scoring.records import Record
from msa_train.models.normalise import Track
from msa_train.models.tmmda import Tmmda
from msa_train.run import Run
from msa_train.scoring import BATCH_TOKENS, tensors

_PASSES = 64
_PLOTTED_TOKENS = 600


def _represented(run: Run, utterances: Utterances) -> Iterator[tuple[Tmmda, list[int], dict[str, Track]]]:
    model, items = run.trained_model(), run.encoder.encode(utterances)
    assert isinstance(model, Tmmda)
    torch.manual_seed(0)
    batches = Batches(run.encoder, items, BATCH_TOKENS["cpu"])
    for places, inputs in zip(batches.places, batches, strict=True):
        yield model, places, model.represent(model.prepare(tensors(inputs)))[0]


@torch.no_grad()
def compare_inference(runs: Sequence[Run], utterances: Utterances, stem: Path) -> Sequence[Record]:
    forms = ["mean of 64 passes", "one pass", "expected_token", "expected_output"]
    scores = np.empty((len(forms), len(runs), len(utterances)))
    for place, run in enumerate(runs):
        for model, batch, raw in _represented(run, utterances):
            passes = torch.stack([model.predict(raw, model.sampled_virtual(raw)) for _ in range(_PASSES + 1)])
            results = [passes[1:].mean(0), passes[0]]
            for form in forms[2:]:
                model.settings = msgspec.structs.replace(model.settings, inference=form)
                results.append(model.predict(raw, model.expected_virtual(raw)))
            scores[:, place, batch] = torch.stack(results)
    records = [
        {
            "form": form,
            "mean distance": round(float(np.abs(values - scores[0]).mean()), 5),
            "worst distance": round(float(np.abs(values - scores[0]).max()), 5),
            "MAE": round(float(np.abs(values - utterances.labels()).mean()), 4),
        }
        for form, values in zip(forms, scores, strict=True)
    ]
    write_records(records, list(records[0]), "csv", stem.with_suffix(".csv"))
    return records


@torch.no_grad()
def plot_tsne(runs: Sequence[Run], utterances: Utterances, stem: Path) -> str:
    from sklearn.manifold import TSNE  # a second to import

    parts = []
    for model, _, raw in _represented(runs[0], utterances):
        mixed = model.sampled_mixup(raw, "text")
        parts.append(torch.stack([raw["text"].values, mixed, model.generate("text", mixed)])[:, raw["text"].present])
    tokens = torch.cat(parts, 1)
    tokens = tokens[:, torch.randperm(tokens.shape[1])[:_PLOTTED_TOKENS]]
    embedder = TSNE(perplexity=min(30, tokens.shape[1] - 1), random_state=0)
    points = embedder.fit_transform(tokens.flatten(0, 1).numpy()).reshape(3, -1, 2)
    kinds = dict(zip(("text", "mixed", "generated"), points, strict=True))

    figure = Figure(figsize=(9, 4.4), layout="constrained")
    for axes, other, colour in zip(
        figure.subplots(1, 2, sharex=True, sharey=True), ("mixed", "generated"), ("#e6550d", "#31a354"), strict=True
    ):
        axes.scatter(*kinds["text"].T, s=14, color="#3182bd", alpha=0.5, linewidths=0, label="text tokens")
        axes.scatter(*kinds[other].T, s=6, color=colour, alpha=0.8, linewidths=0, label=f"{other} tokens")
        axes.set(xticks=[], yticks=[], title=f"Text and {other} tokens (t-SNE)")
        axes.legend()
    with whole_file(stem.with_suffix(".png")) as draft:
        figure.savefig(draft, dpi=110)
    records = [{"kind": kind, "x": x, "y": y} for kind, places in kinds.items() for x, y in places.tolist()]
    write_records(records, list(records[0]), "csv", stem.with_suffix(".csv"))
    return f"![t-SNE of text, mixed and generated tokens]({stem.name}.png)"


# Each gives a table, or Markdown.
VIEWS: dict[str, Callable[..., Sequence[Record] | str]] = {"inference": compare_inference, "tsne": plot_tsne}
