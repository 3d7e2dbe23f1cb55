"""An epoch of our loop, beside a plain fp32 loop that pads to 50, on the same model and utterances."""

import torch

from benchmarks.processes import seconds_of
from benchmarks.workloads import FIELD_LENGTH
from msa_runtime import Utterances
from msa_train.run import Run
from msa_train.scoring import tensors
from msa_train.training.hardware import new_accelerator
from msa_train.training.loop import Examples, Trainer

_PLAIN_STEPS = 3  # every plain step has the same shape, so a few tell the time of all


def epoch_seconds(run: Run, train: Utterances, share: int) -> dict[str, float]:
    """Ours is timed on one in `share` of the utterances."""
    part = train.with_items(train.items[::share])
    items, size = run.encoder.encode(part), run.record.settings["batch_size"]

    model = run.trained_model().train().requires_grad_(True)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-5)
    batch = tensors(
        run.encoder.collate([item for item in items if len(item) <= FIELD_LENGTH][:size], length=FIELD_LENGTH)
    )

    def plain_step() -> None:
        sum(model(batch, torch.zeros(len(batch["input_ids"]))).values()).backward()
        optimiser.step()
        optimiser.zero_grad()

    plain = min(seconds_of(plain_step) for _ in range(_PLAIN_STEPS)) * len(train) / len(batch["input_ids"])
    trainer = Trainer(run, run.trained_model(), Examples(items, part.labels()), new_accelerator("cpu", "auto"))
    ours = seconds_of(lambda: trainer.train_epoch(0)) * len(train) / len(part)
    return {"plain_s": plain, "ours_s": ours}
