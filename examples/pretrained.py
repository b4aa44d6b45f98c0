"""Sends activations of pretrained networks through the four operators, beside PyTorch's and Paddle's.

It downloads the networks from Hugging Face. The picture is matplotlib's sample, unless a file is named.
"""

import sys
from collections.abc import Iterator
from typing import Any

import paddle
import timm
import torch
import torch.nn.functional as F
from matplotlib.cbook import get_sample_data
from torchvision.io import decode_image
from transformers import ViTModel

import riffle


def activations(path: str) -> Iterator[tuple[str, torch.Tensor]]:
    picture = F.interpolate(decode_image(path, mode="RGB")[None] / 127.5 - 1, (224, 224), mode="area")
    try:
        resnet = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
        vit = ViTModel.from_pretrained("google/vit-base-patch16-224", add_pooling_layer=False).eval()
    except OSError as error:
        raise SystemExit(f"the networks cannot be downloaded: {error}") from None
    stem = resnet.bn1(resnet.conv1(picture))
    yield "resnet18 stem", stem
    yield "resnet18 layer2", resnet.layer2[0].conv1(resnet.layer1(resnet.maxpool(stem.relu())))
    tokens = vit(picture).last_hidden_state[:, 1:]
    yield "vit-base patches", tokens.transpose(1, 2).reshape(1, 768, 14, 14).contiguous()


def same_bits(*arrays: Any) -> bool:
    return len({(tuple(array.shape), array.numpy().tobytes()) for array in arrays}) == 1


@torch.no_grad()
def main() -> int:
    path = sys.argv[1] if len(sys.argv) > 1 else str(get_sample_data("grace_hopper.jpg", asfileobj=False))
    wrong = 0
    for source, x in activations(path):
        slope = torch.linspace(-0.5, 0.5, x.shape[1])
        p, theirs = paddle.to_tensor(x.numpy()), paddle.nn.functional
        for name, chain, expected in [
            (
                "transpose",
                riffle.Chain(x).transpose((0, 2, 3, 1)),
                (x.permute(0, 2, 3, 1), p.transpose([0, 2, 3, 1])),
            ),
            (
                "channel_shuffle",
                riffle.Chain(x).channel_shuffle(4),
                (torch.channel_shuffle(x, 4), theirs.channel_shuffle(p, 4)),
            ),
            (
                "pixel_shuffle",
                riffle.Chain(x).pixel_shuffle(2),
                (F.pixel_shuffle(x, 2), theirs.pixel_shuffle(p, 2)),
            ),
            (
                "prelu",
                riffle.Chain(x).prelu(slope),
                (F.prelu(x, slope), theirs.prelu(p, paddle.to_tensor(slope.numpy()))),
            ),
        ]:
            right = same_bits(chain.run(), *expected)
            wrong += not right
            kernel = chain.describe().split()[1]
            print(f"{source:17} {name:16} {kernel:30} {'equals PyTorch and Paddle' if right else 'DIFFERS'}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
