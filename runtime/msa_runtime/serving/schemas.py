"""What requests and replies hold, and how OpenAPI describes them."""

from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from msa_runtime.data.arrays import KEYS

Modality = Literal["audio", "visual"]

_Texts = str | list[str | None]
_Ids = list[int | list[int]]
_Numbers = list[float | list[float | list[float | None] | None] | None]  # null is a missing value
_Names = str | int | list[str | int | None]
_TYPES: dict[str, Any] = {
    "text": _Texts,
    "words": list[str | list[str | None]],
    **dict.fromkeys(("input_ids", "attention_mask"), _Ids),
    **dict.fromkeys(("audio", "visual"), _Numbers),
    **dict.fromkeys(("id", "speaker"), _Names),
    **dict.fromkeys(("tokenizer", "audio_set", "visual_set"), str),
    "label": float | str | list[float | str | None],
    "split": _Texts,
}

# The keywords of Predictor.predict.
Keywords: Any = msgspec.defstruct(
    "Keywords",
    [
        *((key, _TYPES[key] | None, None) for key in KEYS),
        ("without", Modality | list[Modality], []),
        ("allow_unfamiliar", bool, False),
    ],
    forbid_unknown_fields=True,
)


class Prediction(TypedDict):
    """A record of `msa-run predict`. Only a recording's have start, end and file."""

    id: str
    start: NotRequired[float]
    end: NotRequired[float]
    text: str
    score: float
    sentiment: Literal["negative", "neutral", "positive", "unknown"]
    file: NotRequired[str]
    speaker: NotRequired[str | None]
    modalities: NotRequired[list[str]]


class Refusal(TypedDict):
    detail: str


def _schema_of(kind: Any) -> dict[str, Any]:
    (schema,) = msgspec.json.schema_components([kind])[1].values()
    return dict(schema)


def _operation(media_type: str, body: dict[str, Any]) -> dict[str, Any]:
    """The handlers read their own bodies, so that limits come first. FastAPI therefore cannot describe them."""

    def reply(description: str, schema: dict[str, Any]) -> dict[str, Any]:
        return {"description": description, "content": {"application/json": {"schema": schema}}}

    return {
        "requestBody": {"required": True, "content": {media_type: {"schema": body}}},
        "responses": {
            "200": reply("A record for each utterance, in order", {"type": "array", "items": _schema_of(Prediction)}),
            "default": reply("What was wrong, and what to do", _schema_of(Refusal)),
        },
    }


PREDICT = _operation("application/json", _schema_of(Keywords) | {"examples": [{"text": ["I loved it", "so dull"]}]})
RECORDINGS = _operation(
    "multipart/form-data",
    {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}, "required": ["file"]},
)
