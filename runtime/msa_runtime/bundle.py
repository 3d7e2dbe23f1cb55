"""The bundle's manifest, and opening a bundle safely. docs/bundle.md describes the format."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from msa_runtime.errors import MsaError
from msa_runtime.files import sha256_of
from msa_runtime.hub import HubAddress
from msa_runtime.spec import Division, InputSpec, Positive, TrainedOn

FORMAT_VERSION = 3  # the newest that this release reads
MANIFEST = "manifest.json"
TOKENIZER = "tokenizer.json"
EXAMPLE = "example.npz"
REFERENCE = "reference.json"
REFERENCE_SOUND, REFERENCE_FACES = "reference.wav", "reference.rgb"
CARD = "README.md"  # only the starter has one
LATEST = Path("bundles/latest")

Metrics = dict[str, float | None]
Precision = Literal["int8", "fp16", "fp32"]
PRECISIONS: tuple[Precision, ...] = ("int8", "fp16", "fp32")
# A plain name, so that a manifest cannot point outside its folder.
# It is in the schema too, so it ends in a way that means the same to Python and to JavaScript.
FileName = Annotated[str, Meta(pattern=r"^\w[\w.-]*(?![\s\S])")]


class Parity(Struct, frozen=True):
    """How far a graph's scores lie from those of `against`."""

    against: str
    utterances: int
    mean: float
    p99: float
    worst: float
    batch: float  # the most that a score moved with its batch, its padding or the thread count
    mae_increase: float
    mae_increase_allowed: float


class Graph(Struct, frozen=True):
    file: FileName
    sha256: str
    bytes: int
    precision: Precision
    target: Literal["cpu", "cuda", "any", "mobile"]
    parity: Parity
    metrics: Metrics  # on the validation utterances of the parity check
    float_layers: list[str] = []  # large layers that were kept in float to meet the bounds


class TensorSpec(Struct, frozen=True):
    name: str
    dtype: str
    shape: list[str | int]


class VoiceGraph(Struct, frozen=True):
    file: FileName


class FaceGraph(Struct, frozen=True):
    file: FileName
    crop: Positive  # the side of a crop, in pixels
    margin: float  # and as a multiple of the side of the detector's box
    interval: float  # seconds between the crops of an utterance in training


class RecogniserGraph(Struct, frozen=True):
    file: FileName
    weights: FileName | None  # the file beside it that it reads them from
    model: str


class DeviceFrontEnd(Struct, frozen=True):
    """The graphs that take sound and face crops. Their hashes are among the manifest's files."""

    sample_rate: Positive
    most_samples: Positive
    voice: VoiceGraph | None
    face: FaceGraph | None
    recogniser: RecogniserGraph | None
    cannot: dict[str, str]  # for each modality that the model reads and no graph can make, a message that says why


class Manifest(Struct, frozen=True, kw_only=True):
    format_version: Annotated[int, Meta(ge=1, le=FORMAT_VERSION)]
    model: str
    label_scale: Annotated[float, Meta(gt=0)]
    inputs: InputSpec
    graph_inputs: list[TensorSpec]
    graph_output: TensorSpec
    graphs: Annotated[list[Graph], Meta(min_length=1)]
    files: dict[FileName, str]  # the SHA-256 of every other file
    provenance: dict[str, Any]
    label_mapping: str | None = None  # as it was given to --labels
    divisions: list[Division] = []
    front_end: DeviceFrontEnd | None = None  # in a folder for a device

    @property
    def trained_on(self) -> TrainedOn:
        method, data_hash = (str(self.provenance.get(key, "")) for key in ("split_method", "data_hash"))
        modalities: list[str] = list(self.inputs.features)
        return TrainedOn(modalities, self.label_scale, self.label_mapping, method, self.divisions, data_hash)

    @property
    def description(self) -> str:
        return f"{self.model}, trained on synthetic data" if self.inputs.synthetic else self.model


def format_version_for(trained: TrainedOn, inputs: InputSpec) -> int:
    """The lowest that is safe. A runtime for version 1 would evaluate mapped labels or cut points wrongly."""
    if any(feature.per_utterance for feature in inputs.features.values()):
        return 3  # an older runtime would pass a row for each token
    has_test_cut = trained.had_no_splits and not trained.divided_by_row_order
    return 2 if trained.label_mapping or has_test_cut else 1


class _Versioned(Struct):
    format_version: int


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    on_hub: HubAddress | None = None  # then `folder` is in the hub's cache, and holds only what has been needed

    @classmethod
    def open(cls, folder: str | Path | None = None) -> Bundle:
        """Open `folder`, else the one that MSA_BUNDLE names, else ./bundles/latest. Any may be hf://OWNER/NAME."""
        folder = Path(folder or os.environ.get("MSA_BUNDLE") or LATEST)
        if on_hub := HubAddress.parse(folder):
            fetched = on_hub.fetch(MANIFEST)
            folder, on_hub = fetched.parent, on_hub.pinned_to(fetched)
        path = folder / MANIFEST
        if not path.is_file():
            raise MsaError(
                f"There is no bundle at {folder}: {MANIFEST} is missing. "
                "Name one with --bundle or MSA_BUNDLE, or make one: make export MODEL=gfmam"
            )
        content = path.read_bytes()
        try:
            # The version comes first: a newer manifest need not fit today's schema.
            if (found := msgspec.json.decode(content, type=_Versioned).format_version) > FORMAT_VERSION:
                raise MsaError(
                    f"The bundle {folder} has format version {found}, but this release reads up to version "
                    f"{FORMAT_VERSION}. Upgrade msa-onnx."
                )
            manifest = msgspec.json.decode(content, type=Manifest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise _damaged(folder, f"{MANIFEST}: {error}") from error
        return cls(folder.resolve() if folder.is_symlink() else folder, manifest, on_hub)

    @property
    def place(self) -> str:
        """What opens this same bundle again."""
        return str(self.on_hub or self.folder)

    def graph(self, *wanted: str) -> Graph:
        """The first of these precisions that the bundle has."""
        graphs: dict[str, Graph] = {graph.precision: graph for graph in self.manifest.graphs}
        for precision in wanted:
            if precision in graphs:
                return graphs[precision]
        raise MsaError(
            f"The bundle {self.place} has no {' or '.join(wanted)} graph, only {', '.join(graphs)}. "
            "Choose one of those, or export it again with that --precision."
        )

    def checked_file(self, name: str) -> Path:
        """A file's path, once it is known to be the file that was exported."""
        hashes = self.manifest.files | {graph.file: graph.sha256 for graph in self.manifest.graphs}
        path = self.on_hub.fetch(name) if self.on_hub and name in hashes else self.folder / name
        if name not in hashes or not path.is_file():
            raise _damaged(self.folder, f"{name} is missing")
        if sha256_of(path) != hashes[name]:
            raise _damaged(self.folder, f"{name} does not match its hash in the manifest")
        return path


def _damaged(folder: Path, cause: str) -> MsaError:
    return MsaError(f"The bundle {folder} is damaged ({cause}). Copy it again, or export it again.")


def manifest_schema() -> dict[str, Any]:
    """The manifest's JSON Schema, for other languages to test against. `make schema` writes it to docs/."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Manifest)}
