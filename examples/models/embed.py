"""Prints how alike each sentence is to the first. Needs tritonclient[grpc] and transformers."""

import argparse

import numpy as np
import tritonclient.grpc as triton
from numpy.typing import NDArray
from transformers import AutoTokenizer


def embed(server: str, sentences: list[str]) -> NDArray[np.float32]:
    tokenizer = AutoTokenizer.from_pretrained("Xenova/all-MiniLM-L6-v2")
    arrays = tokenizer(sentences, padding=True, truncation=True, return_tensors="np")
    inputs = [
        triton.InferInput(name, array.shape, "INT64").set_data_from_numpy(array)
        for name, array in arrays.items()
    ]
    with triton.InferenceServerClient(server) as client:
        return np.asarray(client.infer("embed", inputs).as_numpy("embeddings"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", help="unix:PATH or HOST:PORT")
    parser.add_argument("sentences", nargs="+")
    options = parser.parse_args()
    embeddings = embed(options.server, options.sentences)
    for sentence, likeness in zip(options.sentences, embeddings @ embeddings[0], strict=True):
        print(f"{likeness:6.3f}  {sentence}")
