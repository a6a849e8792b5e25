"""Profiles blocks of known size, with other work between them, and prints what each one holds."""

import json
import sys

import torch

import utilyze


def main(arguments: list[str]) -> None:
    x = torch.randn(8192, 8192, device="cuda")
    x.sin_().cos_()
    for number in range(int(arguments[0])):
        with utilyze.profile() as block:
            for _ in range(200 + number):
                x.sin_()
        for _ in range(500):
            x.cos_()
        print(json.dumps(block.report.to_dict()), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
