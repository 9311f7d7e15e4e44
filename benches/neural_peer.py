"""PyTorch's side of benches/neural.rs, which starts it as `neural_peer.py MODEL THREADS`.

It reads the name of a task per line, runs it, and prints the seconds that one picture or text took. Like the Rust
side, it starts from decoded pixels or a string, and ends with the embedding.
"""

import sys
import time
from collections.abc import Callable

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

BATCH = 8
TEXT = "a red double-decker bus"


def tasks(name: str) -> dict[str, tuple[Callable[[], object], int]]:
    """Each task's function, and the number of inputs that it embeds."""
    model = AutoModel.from_pretrained(name, dtype=torch.bfloat16).eval()
    processor = AutoImageProcessor.from_pretrained(name)
    reads_text = hasattr(model, "text_model")
    image_tower = model.vision_model if reads_text else model
    picture = Image.effect_noise((384, 256), 64).convert("RGB")

    def embed_pictures(count: int) -> object:
        pixels = processor(images=[picture] * count, return_tensors="pt").pixel_values
        return image_tower(pixel_values=pixels.bfloat16()).pooler_output

    found: dict[str, tuple[Callable[[], object], int]] = {
        "picture": (lambda: embed_pictures(1), 1),
        "batch": (lambda: embed_pictures(BATCH), BATCH),
    }
    if reads_text:
        tokenizer = AutoTokenizer.from_pretrained(name)

        def embed_text() -> object:
            ids = tokenizer(TEXT, padding="max_length", return_tensors="pt").input_ids
            return model.text_model(input_ids=ids).pooler_output

        found["text"] = (embed_text, 1)
    return found


def main() -> None:
    name, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    known = tasks(name)
    with torch.inference_mode():
        for line in sys.stdin:
            run, count = known[line.strip()]
            start = time.perf_counter()
            run()
            print((time.perf_counter() - start) / count, flush=True)


if __name__ == "__main__":
    main()
