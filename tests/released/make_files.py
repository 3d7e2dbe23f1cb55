"""Run by the released code, in an empty folder: it stores what users could, and what that code made of it.

Arguments: a tiny backbone's folder, and a recording of speech.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

import av
from msa_runtime.readers.npz import write_npz
from msa_runtime.splits import with_splits
from msa_train.fit import fit
from msa_train.loop import Trainer
from msa_train.sample import synthetic_sample

from msa_export.export import export
from msa_export.front_end.prepare import prepare_front_end
from msa_runtime import Predictor, read
from msa_runtime.cli import main as msa_run
from msa_train.scoring import score_run

# The release passes an option that PyAV no longer has.
open_container = av.open
av.open = lambda file, metadata_errors, **options: open_container(file, **options)

backbone, recording = sys.argv[1:]
settings = {"backbone": backbone, "epochs": 2, "mixed_precision": "no", "learning_rate": 1e-3, "new_rate": 3e-3}

sample = synthetic_sample()
for item in sample:
    item.split = None  # so that the release divides it, by the order of its rows
write_npz(sample.with_items(sample.items[:200]), Path("features.npz"))
data = read("features.npz")

# TMMDA has two optimisers, so its checkpoint holds the most.
run = fit("tmmda", [data], Path("run"), overrides=settings)
bundle = export(run, Path("bundle")).folder
train_epoch = Trainer.train_epoch
Trainer.train_epoch = lambda self, epoch: train_epoch(self, epoch) if epoch == 0 else sys.exit()
with suppress(SystemExit):
    fit("tmmda", [data], Path("interrupted"), overrides=settings)
Trainer.train_epoch = train_epoch

prepare_front_end()
Path("clips.csv").write_text(f"id,file\nclip,{recording}\n")
msa_run(["extract", "clips.csv", "-o", "clips.npz"], standalone_mode=False)
(clip,) = (clips := read("clips.npz")).items
voices = [
    type(clip)(str(number), clip.words, {"audio": clip.features["audio"] * (1 + number % 5 / 10)}, number % 5 - 2.0)
    for number in range(40)
]
export(fit("gfmam", [clips.with_items(voices)], Path("voice-run"), overrides=settings), Path("voice-bundle"), ["fp32"])

expected = {
    "settings": settings,
    "test ids": [item.id for item in with_splits(data)[0].split("test")],
    "PyTorch": score_run(run, data).tolist(),
    **{name: Predictor(bundle, precision=name).score(data).tolist() for name in ("int8", "fp16", "fp32")},
    "clip": Predictor("voice-bundle").score(clips).tolist(),
}
Path("expected.json").write_text(json.dumps(expected))
