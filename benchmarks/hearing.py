"""python -m benchmarks.hearing: what the recogniser hears, what it cannot make out, and what that does to scores."""

import csv
import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy import signal

from benchmarks.processes import run_peer
from benchmarks.sound import DATA, conversations, samples_of
from benchmarks.speakers import speakers_of_words, words_right
from benchmarks.tables import titled_tables
from benchmarks.word_errors import word_error_rate
from msa_export.front_end.prepare import prepare_front_end
from msa_runtime import Predictor, read
from msa_runtime.cli.command import Command
from msa_runtime.data.utterances import Floats
from msa_runtime.media.decode import RATE
from msa_runtime.media.recognise import Recogniser
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sessions import Sessions

Row = dict[str, Any]

_LINE_BAND = (300, 3400)  # Hz
_LINE_NOISE = 15  # decibels below the speech
_CLIPS = 60  # of each corpus
_TWO_PEOPLE = ("call", "meeting-dev00", "meeting-dev01", "meeting-trn03")
_CORPORA = {
    "RAVDESS, English": "ravdess/clips.csv",
    "ASED, Amharic": "voices/ased.csv",
    "nEMO, Polish": "voices/nemo.csv",
    "EmoDB, German": "voices/emodb.csv",
}


def spoken_sentences(recogniser: Recogniser, predictor: Predictor, texts: list[str], voices: list[Floats]) -> list[Row]:
    """A sentence with no words that can be made out scores 0, as `unknown` does."""

    def scores(sentences: list[str]) -> Floats:
        found = predictor.predict(text=sentences, without=list(predictor.bundle.manifest.inputs.features))
        return np.where([bool(sentence) for sentence in sentences], found, 0)

    generator, rows = np.random.default_rng(0), []
    lines = {"Clean": voices, "A noisy 8 kHz line": [_over_the_phone(samples, generator) for samples in voices]}
    for name, sounds in lines.items():
        heard = [" ".join(recogniser.listen(samples).words) for samples in sounds]
        # MOSI's transcripts have no apostrophes, so those are no word errors, though they move a score.
        errors = [word_error_rate(*(text.replace("'", "") for text in pair)) for pair in zip(texts, heard, strict=True)]
        distances = np.abs(scores(heard) - scores(texts))
        spelt_alike = np.abs(scores([text.replace("'", "") for text in heard]) - scores(texts))
        rows.append(
            {
                "Sound": name,
                "Word errors": f"{np.average(errors, weights=[len(text.split()) for text in texts]):.1%}",
                "With no words": f"{heard.count('')} of {len(heard)}",
                "Mean distance from the true text's score": f"{distances.mean():.3f}",
                "Standard error": f"{distances.std() / len(distances) ** 0.5:.3f}",
                "Median": f"{np.median(distances):.3f}",
                "Mean without apostrophes": f"{spelt_alike.mean():.3f}",
            }
        )
    return rows


def judgements(recogniser: Recogniser, texts: list[str], voices: list[Floats]) -> list[Row]:
    """On speakers and sentences that no threshold was chosen on. Each sound is also given someone else's words."""
    groups: dict[str, list[tuple[Floats, str | None]]] = {"Synthetic English": list(zip(voices, texts, strict=True))}
    for name, listing in _CORPORA.items():
        clips = _evenly([row for row in _rows_of(DATA / listing) if row["split"] == "test"], _CLIPS)
        groups[name] = [(samples_of((DATA / listing).parent / clip["file"]), clip.get("text")) for clip in clips]
    rows = []
    for name, clips in groups.items():
        clips = clips[:_CLIPS]
        alone = [recogniser.listen(samples) for samples, _ in clips]
        true = [recogniser.listen(samples, text.split()).matches for samples, text in clips if text]
        wrong = [
            recogniser.listen(samples, texts[-1 - place].split()).matches for place, (samples, _) in enumerate(clips)
        ]
        rows.append(
            {
                "Sound": name,
                "Clips": len(clips),
                "With words": sum(bool(heard.words) for heard in alone),
                "With an unclear stretch": sum(bool(heard.unclear) for heard in alone),
                "With neither": sum(not (heard.words or heard.unclear) for heard in alone),
                "True text refused": true.count(False) if true else "",
                "Wrong text accepted": wrong.count(True),
            }
        )
    return rows


def two_speakers(recogniser: Recogniser) -> list[Row]:
    rows = []
    for path in conversations():
        if path.stem in _TWO_PEOPLE:
            found, true = speakers_of_words(recogniser, path)
            rows.append({"Recording": path.stem, "Words": len(true), "To the right speaker": words_right(found, true)})
    return rows


def _over_the_phone(samples: Floats, generator: np.random.Generator) -> Floats:
    band = signal.butter(4, _LINE_BAND, "bandpass", fs=RATE // 2, output="sos")
    narrow = signal.sosfilt(band, signal.resample_poly(samples, 1, 2))
    noisy = narrow + generator.normal(0, narrow.std() * 10 ** (-_LINE_NOISE / 20), len(narrow))
    return signal.resample_poly(noisy, 2, 1).astype(np.float32)


def _spoken(texts: list[str]) -> list[Floats]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lines.txt").write_text("\n".join(texts), encoding="utf-8")
        run_peer("piper_peer", Path(folder, "lines.txt"), folder)
        return [np.load(Path(folder, f"{number}.npy")).astype(np.float32) for number in range(len(texts))]


def _rows_of(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _evenly(items: list[Any], count: int) -> list[Any]:
    return [items[place] for place in np.unique(np.linspace(0, len(items) - 1, count).astype(int))]


@click.command(cls=Command)
@click.option("--bundle", type=Path, help="One trained on MOSI. [default: as for msa-run]")
@click.option("--sentences", default=150, show_default=True, help="How many of MOSI's test sentences to speak.")
def main(bundle: Path | None, sentences: int) -> None:
    conversations()  # refuses where there is no real data
    predictor, words_alone = Predictor(bundle), FeatureRequest([])
    prepare_front_end(words_alone)
    recogniser = Sessions(words_alone).recogniser
    texts = _evenly([item.text.lower() for item in read(DATA / "mosi/utterances.npz", split="test")], sentences)
    voices = _spoken(texts)
    sections = {
        "MOSI test sentences in synthetic voices": spoken_sentences(recogniser, predictor, texts, voices),
        "Unclear sound, and given words": judgements(recogniser, texts, voices),
        "Two speakers on one channel": two_speakers(recogniser),
    }
    print(titled_tables(sections))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.hearing")
