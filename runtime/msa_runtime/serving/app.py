"""The server's routes."""

from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, ProcessCollector, generate_latest
from pydantic import BaseModel, Field
from starlette.datastructures import UploadFile

from msa_runtime.errors import MsaError, printable
from msa_runtime.file_scoring import FileOptions
from msa_runtime.predictor import Predictor
from msa_runtime.serving import schemas
from msa_runtime.serving.gate import Gate
from msa_runtime.serving.lanes import Lanes
from msa_runtime.serving.limits import Limits, Queue, bounded
from msa_runtime.serving.recordings import Listener

_JSON = "application/json"
_MOST_SPEAKERS = 100


class _RecordingOptions(BaseModel, extra="forbid"):
    without: list[schemas.Modality] = []
    allow_unfamiliar: bool = False
    speakers: Annotated[int | None, Field(ge=1, le=_MOST_SPEAKERS)] = None


def app_for(predictor: Predictor, limits: Limits, token: str | None = None) -> FastAPI:
    lanes, listener = Lanes(predictor), Listener(predictor)
    requests, uploads = Queue("requests", limits.requests), Queue("recordings", limits.recordings)
    identity = _identity(predictor)
    registry = _registry({"/predict": requests, "/recordings": uploads})
    app = FastAPI(
        title="msa-onnx",
        summary="Sentiment from words, voice and face",
        version=identity["version"],
        # FastAPI's two pages of docs load their scripts from other sites, and its telemetry quotes bad input.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={MsaError: _mistake, RequestValidationError: _bad_option, 404: _no_route, 405: _no_route},
    )
    app.add_middleware(Gate, token, registry)

    @app.post("/predict", openapi_extra=schemas.PREDICT)
    async def predict(request: Request) -> Response:
        """Score text or features. The keys are those of `Predictor.predict`."""
        if request.scope["query_string"]:
            raise MsaError('/predict takes no query. Put options in the JSON, as in {"without": ["audio"]}.')
        with requests.place():
            body = await bounded(request, limits.json_bytes, limits.silence).body()
            return Response(await lanes.reply_to(body), media_type=_JSON)

    @app.post("/recordings", openapi_extra=schemas.RECORDINGS, responses={"default": {}})
    async def recordings(request: Request, given: Annotated[_RecordingOptions, Query()]) -> Response:
        """Score each sentence of a sound or video file."""
        options = FileOptions(given.without, given.allow_unfamiliar, speakers=given.speakers)
        with uploads.place():
            async with bounded(request, limits.upload_bytes, limits.silence).form(max_files=1, max_fields=9) as form:
                if list(form) != ["file"] or not isinstance(upload := form["file"], UploadFile):
                    raise MsaError(
                        "Expected a form with one field, 'file', that holds the recording itself, as from: "
                        "curl -F file=@call.wav. Options go in the query, as in /recordings?speakers=2."
                    )
                # Once the body has been read, the only message that can still come is that the sender has gone.
                records = await listener.records_of(upload, options, sender_gone=request.receive)
        return Response(msgspec.json.encode(records), media_type=_JSON)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Which bundle is being served."""
        return identity

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _identity(predictor: Predictor) -> dict[str, Any]:
    manifest = predictor.bundle.manifest
    return {
        "status": "ok",
        "bundle": str(predictor.bundle.on_hub or predictor.bundle.folder.resolve().name),
        "model": manifest.description,
        "sha256": predictor.graph.sha256,
        "precision": predictor.graph.precision,
        "device": predictor.device,
        "label_scale": manifest.label_scale,
        "features": {
            name: {"width": feature.width, "feature_set": feature.feature_set, "optional": feature.optional}
            for name, feature in manifest.inputs.features.items()
        },
        "version": version("msa-onnx"),
    }


def _registry(queues: dict[str, Queue]) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    lengths = Gauge("msa_queue_length", "Requests that are accepted and not yet answered", ["path"], registry=registry)
    for path, queue in queues.items():
        lengths.labels(path).set_function(partial(getattr, queue, "length"))
    return registry


async def _mistake(request: Request, error: MsaError) -> Response:
    return JSONResponse({"detail": printable(str(error))}, 422)


async def _no_route(request: Request, error: HTTPException) -> Response:
    message = (
        'POST JSON such as {"text": "I loved it"} to /predict, or a form with a file to /recordings. '
        "GET /health, /metrics or /openapi.json."
    )
    return JSONResponse({"detail": f"{error.detail}. {message}"}, error.status_code, error.headers)


async def _bad_option(request: Request, error: RequestValidationError) -> Response:
    first, known = error.errors()[0], ", ".join(_RecordingOptions.model_fields)
    return await _mistake(
        request, MsaError(f"Cannot use '{first['loc'][1]}': {first['msg']}. The options are {known}.")
    )
