"""A mix of tiny and large requests, of light and heavy ops, on shared and resident data."""

import dataclasses
from typing import Any

import numpy as np
import tensord


@dataclasses.dataclass(frozen=True)
class Request:
    source: object
    ops: list[dict[str, Any]]
    repeats: int = 1

    def steps(self, backend: str) -> list[tensord.Step]:
        return [tensord.Step(**op, backend=backend) for op in self.ops]


def requests(client: tensord.Client) -> list[Request]:
    rng = np.random.default_rng(0)

    def shared(*shape: int) -> object:
        array = client.empty(shape, np.float32)
        array[...] = rng.random(shape, np.float32)
        return array

    def resident(name: str, dtype: type, *shape: int) -> object:
        return client.put(name, (rng.random(shape, np.float32) * 100).astype(dtype))

    maximum = {"op": "pool", "mode": "max", "kernel": (3, 3), "stride": 2, "pad": 1}
    blur = {"op": "pool", "mode": "avg", "kernel": (5, 5), "stride": 1, "pad": 2}
    mean = {"op": "reduce", "mode": "mean", "axes": (2, 3)}
    logsumexp = {"op": "reduce", "mode": "logsumexp", "axes": 1}
    features = shared(8, 64, 56, 56)
    return [
        Request(rng.random((1, 8, 8, 8), np.float32), [maximum], 8),
        Request(shared(1, 32, 28, 28), [mean], 4),
        Request(features, [mean]),
        Request(features, [maximum, mean]),
        Request(features, [blur, blur, maximum, mean]),
        Request(resident("logits", np.float32, 128, 32000), [logsumexp]),
        Request(resident("halves", np.float16, 8, 64, 112, 112), [maximum, mean]),
        Request(resident("frame", np.uint8, 1, 3, 1080, 1920), [maximum, maximum]),
    ]
