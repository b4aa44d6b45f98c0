"""Takes a photograph through a pretrained ViT, with transformers' preprocessing and with Riffle's.

It downloads the network from Hugging Face. The picture is matplotlib's sample, unless a file is named.
"""

import sys
import timeit

import numpy as np
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image
from torch import Tensor
from transformers import AutoImageProcessor, ViTForImageClassification

import riffle

NAME = "google/vit-base-patch16-224"


@torch.no_grad()
def main() -> int:
    path = sys.argv[1] if len(sys.argv) > 1 else str(get_sample_data("grace_hopper.jpg", asfileobj=False))
    try:
        processor = AutoImageProcessor.from_pretrained(NAME)
        model = ViTForImageClassification.from_pretrained(NAME).eval()
    except OSError as error:
        raise SystemExit(f"the network cannot be downloaded: {error}") from None
    # Riffle resizes nothing.
    picture = Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
    mean, std = 255 * np.array(processor.image_mean), 255 * np.array(processor.image_std)
    chain = riffle.Chain(picture).transpose((2, 0, 1)).normalize("f32", mean.tolist(), std.tolist(), axis=0)

    def theirs() -> Tensor:
        pixels: Tensor = processor(picture, do_resize=False, return_tensors="pt").pixel_values
        return pixels

    def ours() -> Tensor:
        return torch.from_numpy(chain(picture))[None]

    answers = set()
    for name, prepare in ("transformers", theirs), ("Riffle", ours):
        microseconds = 1e6 * min(timeit.repeat(prepare, number=20, repeat=15)) / 20
        answer = model.config.id2label[int(model(prepare()).logits.argmax())]
        answers.add(answer)
        print(f"{name:13} prepares the picture in {microseconds:4.0f} µs, and the network sees: {answer}")
    agree = torch.equal(ours(), theirs()) and len(answers) == 1
    print("the pixels and the answers are the same" if agree else "the results DIFFER")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
