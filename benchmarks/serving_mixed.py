"""Good, bad and dropped requests from many clients at once. Each reply is checked, and the memory is watched."""

import asyncio
import json
import random
from collections import Counter
from typing import Any

import numpy as np
import psutil

from benchmarks.clients import Connection, Server, connected, post, upload
from msa_runtime import Predictor

_CLIENTS = 32
_TOLERANCE = 1e-4
_FEATURE_CASES = 50
_SHARES = {
    "One sentence": 58,
    "Three sentences": 3,
    "A sentence with features": 4,
    "Cut-off JSON": 8,
    "An unknown key": 8,
    "Features of the wrong width": 4,
    "A sentence that is too long": 3,
    "An upload that is no recording": 1,
    "A body that is too large": 2,
    "Dropped in the body": 5,
    "Dropped in an upload": 1,
    "Dropped before the reply": 3,
}


class Mixture:
    def __init__(self, server: Server, predictor: Predictor, texts: list[str]) -> None:
        self._server, self._texts, self._random = server, texts, random.Random(0)
        features = predictor.bundle.manifest.inputs.features
        self._words_only = {"without": list(features)}
        self._scores = predictor.predict(text=texts, **self._words_only).tolist()
        noise = np.random.default_rng(0).standard_normal
        self._rows = {
            name: (feature.moments[0] + feature.moments[1] * noise((_FEATURE_CASES, feature.width))).round(3).tolist()
            for name, feature in features.items()
        }
        self._scores_with_rows = predictor.predict(text=texts[:_FEATURE_CASES], **self._rows).tolist()
        self.sent: Counter[str] = Counter()
        self.wrong: Counter[str] = Counter()
        self.megabytes: dict[int, float] = {}

    async def run(self, count: int) -> None:
        kinds = enumerate(self._random.choices(list(_SHARES), list(_SHARES.values()), k=count), 1)

        async def client() -> None:
            async with connected(self._server) as connection:
                for number, kind in kinds:
                    is_right = await self._goes_as_it_should(kind, number, connection)
                    self.sent[kind] += 1
                    self.wrong[kind] += not is_right
                    if number % (count // 10) == 0:
                        self.megabytes[number] = psutil.Process(self._server.pid).memory_info().rss / 1e6

        await asyncio.gather(*(client() for _ in range(_CLIENTS)))

    async def _goes_as_it_should(self, kind: str, number: int, connection: Connection) -> bool:
        async def is_refused(request: bytes, status: int = 422) -> bool:
            found, reply = await connection.ask(request)
            return found == status and "detail" in json.loads(reply)

        async def is_scored(places: list[int], scores: list[float], keys: dict[str, Any]) -> bool:
            ids, texts = [f"{number}.{place}" for place in places], [self._texts[place] for place in places]
            status, reply = await connection.ask(post("/predict", {"id": ids, "text": texts, **keys}))
            if status != 200:
                return False
            records = json.loads(reply)
            is_own = [(record["id"], record["text"]) for record in records] == list(zip(ids, texts, strict=True))
            found, expected = [record["score"] for record in records], [scores[place] for place in places]
            return is_own and np.allclose(found, expected, rtol=0, atol=_TOLERANCE)

        sentence = {"text": self._random.choice(self._texts), **self._words_only}
        match kind:
            case "One sentence" | "Three sentences":
                places = self._random.sample(range(len(self._texts)), 1 if kind == "One sentence" else 3)
                return await is_scored(places, self._scores, self._words_only)
            case "A sentence with features":
                place = self._random.randrange(_FEATURE_CASES)
                rows = {name: [values[place]] for name, values in self._rows.items()}
                return await is_scored([place], self._scores_with_rows, rows)
            case "Cut-off JSON":
                return await is_refused(post("/predict", json.dumps(sentence).encode()[:-3]), 400)
            case "An unknown key":
                return await is_refused(post("/predict", sentence | {f"key {number}": 1}))
            case "Features of the wrong width":
                return await is_refused(post("/predict", {"text": "good", **dict.fromkeys(self._rows, (1, 2, 3))}))
            case "A sentence that is too long":
                return await is_refused(post("/predict", sentence | {"text": f"word{number} " + "on " * 600}))
            case "An upload that is no recording":
                status, _ = await connection.ask(upload(self._random.randbytes(200)))
                return status in (422, 503)  # recordings have a short queue
        return await self._ends_its_connection(kind, post("/predict", sentence))

    async def _ends_its_connection(self, kind: str, request: bytes) -> bool:
        async with connected(self._server) as connection:
            if kind == "A body that is too large":
                status, _ = await connection.ask(request.replace(b"Content-Length: ", b"Content-Length: 1000000"))
                return status == 413
            sent = {"Dropped in the body": request[:-5], "Dropped in an upload": upload(bytes(5000))[:-100]}
            connection.writer.write(sent.get(kind, request))
            return True
