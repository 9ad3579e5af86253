"""Describe a model: its inputs, outputs, weights and ops."""

from __future__ import annotations

import argparse

from ..models import load_model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="the model's file, folder or archive")
    parser.add_argument("--weights", action="store_true", help="list every weight as well")


def run(arguments: argparse.Namespace) -> int:
    print(load_model(arguments.model).summary(arguments.weights))
    return 0
