"""`make starter`. Each step keeps its result in the work folder, so the same command resumes."""

import logging
import random
from dataclasses import replace
from pathlib import Path

import click

from msa_runtime.cli import options
from msa_runtime.cli.command import Command
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.data.utterances import Utterances, combine
from msa_runtime.load import read
from msa_train.run import Run
from msa_train.scoring import kept_scores
from msa_train.settings import Settings
from msa_train.starter.stored import CHECKS, FILES, store
from msa_train.training.hardware import torch_device
from starter import texts
from starter.faces import face_rows
from starter.lessons import Lessons
from starter.sources import data_option
from starter.steps import Steps
from starter.voices import PROBE_PENALTY, voice_rows

log = logging.getLogger("msa_train")

_FILM_SENTENCES = 60_000
_LESSON_TEXTS, _LESSONS, _VALID_LESSONS = 20_000, 36_000, 1500
_CHECKS = 400  # of each split

_ONE_PASS = "epochs=1 batch_size=64 pooling=mean loss=mse dropout=0 averaging=0"
_TEACHER = f"{_ONE_PASS} frozen_layers=12 learning_rate=6e-5 new_rate=2e-4 warmup=0.06"
_FIRST_PASS = f"{_ONE_PASS} learning_rate=4e-4 freeze_words=false"
_STUDENT = "epochs=3 pooling=mean learning_rate=4e-4 averaging=0"
# A fusion model's first run fits its probes, on voices and faces with their true labels.
_PROBES = (
    f"{_ONE_PASS} frozen_layers=6 modality_dropout=0 feature_noise=1 lend_features=false probe_penalty={PROBE_PENALTY}"
)
_GFMAM = "keep_probe=true epochs=2 frozen_layers=0 learning_rate=6e-5"
_TMMDA = "keep_probe=true epochs=2 new_rate=2e-3"


@click.command(cls=Command)
@data_option
@click.option("--work", type=Path, default=Path("build/starter"), show_default=True)
@options.device_option
def main(data: Path, work: Path, device: str) -> None:
    """Rebuild the starter, and store it in the package."""
    build, sets = Build(work, device), texts.labelled_sets(data)
    voices = build.file("voices.npz", lambda path: write_npz(voice_rows(data), path))
    faces = build.file("faces.npz", lambda path: write_npz(face_rows(data), path))
    words = build.words(sets, data)
    lessons = build.file("lessons.npz", lambda path: write_npz(build.lessons(words, sets, voices, faces), path))
    gfmam = build.fusion("gfmam", words, [voices, faces], lessons, _GFMAM)
    tmmda = build.fusion("tmmda", gfmam, [voices, faces], lessons, _TMMDA, shape="width=64 heads=4 text_weight=0")
    _write_checks(sets["written"])
    store([Run.open(gfmam), Run.open(tmmda)], Settings().backbone)
    log.info("The starter is stored in %s. Measure it with: python -m starter.measure", FILES)


class Build(Steps):
    def words(self, sets: dict[str, Utterances], data: Path) -> Path:
        """A large teacher, and MiniLM, which learns first from the labels and then from the teacher."""
        fewer = sets | {"written": sets["written"].with_items(sets["written"].items[: texts.TEACHER_SENTENCES])}
        for_teacher = self.file("teacher.csv", lambda path: texts.write_labelled(fewer, path))
        labelled = self.file("labelled.csv", lambda path: texts.write_labelled(sets, path))
        transfer = self.file("transfer.csv", lambda path: texts.write_transfer(sets, data, path, _FILM_SENTENCES))
        teacher = self.train("teacher", _TEACHER, "fit", "--model", "text", "--preset", "best", "--data", for_teacher)
        first = self.train("first-pass", _FIRST_PASS, "fit", "--model", "text", "--data", for_teacher)
        distill = ["distill", teacher, "--backbone", first, "--data", labelled, "--transfer", transfer]
        return self.train("words", _STUDENT, *distill)

    def lessons(self, words: Path, sets: dict[str, Utterances], voices: Path, faces: Path) -> Utterances:
        """Plain texts score 0. The others have the student's own scores, so that it keeps what it has learnt."""
        run, rng, rows = Run.open(words), random.Random(0), {"audio": read(voices), "visual": read(faces)}
        labelled, parts = read(self._work / "labelled.csv"), []
        for split, count in (("train", _LESSONS), ("valid", _VALID_LESSONS)):
            pool = [item for item in labelled.split(split) if len(item.words) <= 30]
            others = labelled.with_items(rng.sample(pool, min(_LESSON_TEXTS, len(pool))))
            plain = texts.plain_sentences(sets["written"].split(split))
            scores = kept_scores(run, others, (), torch_device(self._device)).tolist()
            scored = [replace(item, label=score) for item, score in zip(others, scores, strict=True)]
            lessons = Lessons({name: part.split(split) for name, part in rows.items()})
            parts.append(lessons.of(plain, scored, count, split))
        return combine(parts)

    def fusion(
        self, model: str, backbone: Path, rows: list[Path], lessons: Path, settings: str, shape: str = ""
    ) -> Path:
        start = ["fit", "--model", model, "--backbone", backbone, "--data", *rows]
        probes = self.train(f"{model}-probes", f"{_PROBES} {shape}", *start)
        return self.train(model, settings, "fit", "--from", probes, "--data", lessons)


def _write_checks(written: Utterances) -> None:
    rng = random.Random(0)
    chosen = [item for split in ("train", "valid") for item in rng.sample(list(written.split(split)), _CHECKS)]
    texts.write_table(FILES / CHECKS, ["text", "label", "split"], ([row.text, row.label, row.split] for row in chosen))


if __name__ == "__main__":
    main()
