"""Name what a photo shows, with a PyTorch ResNet-18 whose weights come from the Hugging Face hub.

pip install "glbackend[examples,torch]"
python examples/classify_photo.py my_photo.jpg
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

import glbackend as gb

WEIGHTS, LABELS = "timm/resnet18.a1_in1k", "microsoft/resnet-50"  # both know ImageNet's classes
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def convolution(inputs, outputs, size, stride=1):
    """A convolution, and the batch normalisation that follows it."""
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = convolution(outputs, outputs, 3)
        self.downsample = nn.Sequential(*convolution(inputs, outputs, 1, 2) if stride > 1 else ())

    def forward(self, x):
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (self.downsample(x) + change).relu()


class ResNet18(nn.Module):
    """Its parts have the names that the published weights use."""

    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = convolution(3, 64, 7, 2)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Block(max(width // 2, 64), width), Block(width, width))
            for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, pictures):
        x = nn.functional.max_pool2d(self.bn1(self.conv1(pictures)).relu(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


def pretrained():
    module = ResNet18()
    module.load_state_dict(load_file(hf_hub_download(WEIGHTS, "model.safetensors")))
    return module


def prepare(path):
    pixels = (gb.pictures.read_picture(path, size=(224, 224), crop=True) - MEAN) / DEVIATION
    return pixels.transpose(2, 0, 1)[None].astype(np.float32)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", nargs="?", default=gb.pictures.DEFAULT_PICTURE)
    picture = prepare(parser.parse_args(argv).photo)
    labels = json.loads(Path(hf_hub_download(LABELS, "config.json")).read_bytes())["id2label"]

    model = gb.from_torch(pretrained(), torch.zeros(1, 3, 224, 224))
    chances, classes = gb.topk(gb.softmax(model.predict(picture))[0], 5)
    for chance, number in zip(chances.tolist(), classes.tolist(), strict=True):
        print(f"{chance:6.1%}  {labels[str(number)]}")


if __name__ == "__main__":
    main()
