"""The FastAPI handlers that one would write by hand. They run on the same uvicorn as ours, with no access log."""

import socket
import sys
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from msa_runtime import Predictor
from msa_runtime.bundle import Bundle
from msa_runtime.engines.cores import usable_cores


class Sentence(BaseModel):
    text: str


def by_predictor(bundle: str) -> Callable[[str], float]:
    predictor = Predictor(bundle, device="cpu")
    without = list(predictor.bundle.manifest.inputs.features)
    return lambda text: float(predictor.predict(text=text, without=without)[0])


def by_pipeline(bundle: str) -> Callable[[str], float]:
    """The bundle's backbone under a new head, since only its speed matters."""
    import torch
    from transformers import pipeline

    torch.set_num_threads(usable_cores())
    classifier = pipeline("text-classification", Bundle.open(bundle).manifest.inputs.text.tokenizer, device="cpu")
    return lambda text: classifier(text)[0]["score"]


def main(kind: str, bundle: str) -> None:
    score, app = {"predictor": by_predictor, "pipeline": by_pipeline}[kind](bundle), FastAPI()

    @app.post("/def")
    def in_a_thread(sentence: Sentence) -> dict[str, float]:
        return {"score": score(sentence.text)}

    @app.post("/async")
    async def on_the_loop(sentence: Sentence) -> dict[str, float]:
        return {"score": score(sentence.text)}

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"\nServing on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", access_log=False)).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
