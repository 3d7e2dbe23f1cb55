"""Made-up text of kinds that training rows seldom hold. int8 is calibrated on one draw, and checked on another."""
# ruff: noqa: RUF001

from collections.abc import Sequence
from itertools import chain, cycle, islice
from random import Random
from typing import Literal

from msa_runtime.data.encoding import Encoded, Encoder
from msa_runtime.data.utterances import Utterance, Utterances

Use = Literal["calibrating", "checking"]

_EACH = 32  # utterances of each short kind
_LONG = (64, 72, 80, 96, 112, 128, 192, 384)  # tokens
# Each # becomes a digit.
_NUMBERS = "# ## ### #### ###### #.## ##,### $##.## ##% ##:## ##/##/20## 19## #/10 -## ###-#### ##th ##km"
_FOREIGN: dict[Use, tuple[str, ...]] = {
    "calibrating": (
        "Das Zimmer war laut, aber das Frühstück hat uns sehr gut geschmeckt.",
        "Je n'ai pas aimé ce film, il était beaucoup trop long.",
        "La comida llegó fría y nadie nos pidió disculpas.",
        "Che giornata meravigliosa, grazie di tutto!",
        "Nie polecam tego sklepu, paczka przyszła uszkodzona.",
        "Bu kitabı çok sevdim, herkese tavsiye ederim.",
        "Мне совсем не понравилось, как с нами разговаривали.",
        "Η παράσταση ήταν υπέροχη από την αρχή ως το τέλος.",
        "الخدمة بطيئة جدا ولن أعود مرة أخرى",
        "यह फिल्म बहुत अच्छी थी और गाने भी सुंदर थे",
        "这 家 店 的 人 很 好 ， 我 下 次 还 会 来 。",
        "この 本 は とても おもしろかった です 。",
    ),
    "checking": (
        "Leider ist der Akku schon nach zwei Tagen kaputt gegangen.",
        "Nous avons passé une très belle soirée au bord de la mer.",
        "O atendimento foi ótimo e o preço é justo.",
        "Het pakket kwam te laat en niemand nam de telefoon op.",
        "Huone oli siisti, mutta sänky oli liian kova.",
        "Makanannya enak sekali dan pelayannya ramah.",
        "Món này rất ngon, tôi sẽ quay lại.",
        "Дякую, усе працює чудово і дуже швидко.",
        "הסרט היה משעמם ויצאנו באמצע",
        "음식이 정말 맛있고 직원들도 친절했어요",
        "今 天 的 天 气 不 好 ， 我 不 太 高 兴 。",
        "電車 が おくれて 、 こまりました 。",
    ),
}


def unusual_texts(encoder: Encoder, rows: Sequence[Encoded], use: Use) -> dict[str, list[Encoded]]:
    """Utterances of each kind. `rows` lend their words to the repeated and long ones, and features to every other."""
    rng, text = Random(use), encoder.spec.text
    tokens = [token for row in rows for token in row.token_ids[1:-1]] or [text.end_id]

    def tokenised(words: Sequence[str]) -> list[int]:
        # Word by word, since the whole might pass a small token limit.
        each = encoder.encode(Utterances([Utterance("", [word]) for word in words], "the made-up texts"))
        return [token for word in each for token in word.token_ids[1:-1]]

    def passage(length: int) -> list[int]:
        start = rng.randrange(len(tokens))
        return list(islice(cycle(chain(tokens[start:], tokens[:start])), length))

    def utterance(inner: list[int], with_features: bool) -> Encoded:
        inner = inner[: text.token_limit - 2]
        lent = rng.choice(rows).features if with_features else {}
        features = {name: values[len(values) // 2][None] for name, values in lent.items()}
        return Encoded([text.start_id, *inner, text.end_id], [1] * len(inner), features)

    kinds = {
        "numbers": [tokenised(_numbers(rng)) for _ in range(_EACH)],
        "repeated words": [passage(rng.choice((1, 1, 2))) * rng.choice((2, 3, 5, 8, 15, 40)) for _ in range(_EACH)],
        "other languages": [tokenised(_some_of(rng, line.split())) for line in islice(cycle(_FOREIGN[use]), _EACH)],
        "long texts": [passage(length) for length in _LONG],
    }
    made = {kind: [utterance(inner, place % 2 == 1) for place, inner in enumerate(kinds[kind])] for kind in kinds}
    # The graph is never run on what the model cannot read.
    return {kind: readable for kind in made if (readable := list(filter(encoder.can_read, made[kind])))}


def _numbers(rng: Random) -> list[str]:
    shapes = rng.choices(_NUMBERS.split(), k=rng.randint(1, 8))
    return ["".join(str(rng.randrange(10)) if mark == "#" else mark for mark in shape) for shape in shapes]


def _some_of(rng: Random, words: list[str]) -> list[str]:
    count = rng.randint(2, len(words))
    start = rng.randint(0, len(words) - count)
    return words[start : start + count]
