"""Exports timm/resnet18.a1_in1k from Hugging Face as ONNX. Needs timm, PyTorch and onnx."""

import argparse
from pathlib import Path

import timm
import torch


def export(path: Path) -> None:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    torch.onnx.export(
        model,
        (torch.zeros(2, 3, 224, 224),),  # of a batch of one, the exporter would fix the size
        str(path),
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the file to write, such as models/resnet18.onnx")
    export(parser.parse_args().path)
