"""ONNX Runtime's side of benches/neural.rs, which starts it as `neural_peer.py MODEL THREADS FOLDER`.

The model is exported to the folder on first use, with its weights in int8.
It reads the name of a task per line, runs it, and prints the seconds that one picture or text took. Like the Rust
side, it starts from decoded pixels or a string, and ends with the embedding.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

BATCH = 8
TEXT = "a red double-decker bus"


def session(tower: Any, example: Any, path: Path, threads: int) -> Any:
    if not path.exists():
        exact = path.with_suffix(".float")
        names = {"input_names": ["input"], "dynamic_axes": {"input": {0: "batch"}}}
        torch.onnx.export(tower, (example,), exact, dynamo=False, **names)
        quantize_dynamic(exact, path, op_types_to_quantize=["MatMul", "Gemm"], weight_type=QuantType.QInt8)
        exact.unlink()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(path, options)


def tasks(name: str, threads: int, folder: Path) -> dict[str, tuple[Callable[[], object], int]]:
    """Each task's function, and the number of inputs that it embeds."""
    model = AutoModel.from_pretrained(name, attn_implementation="eager").eval()
    processor = AutoImageProcessor.from_pretrained(name)
    reads_text = hasattr(model, "text_model")
    picture = Image.effect_noise((384, 256), 64).convert("RGB")
    stem = name.replace("/", "-")

    def pixels(count: int) -> Any:
        return processor(images=[picture] * count, return_tensors="pt").pixel_values

    seeing = session(model.vision_model if reads_text else model, pixels(1), folder / f"{stem}.onnx", threads)
    found: dict[str, tuple[Callable[[], object], int]] = {
        "picture": (lambda: seeing.run(None, {"input": pixels(1).numpy()}), 1),
        "batch": (lambda: seeing.run(None, {"input": pixels(BATCH).numpy()}), BATCH),
    }
    if reads_text:
        tokenizer = AutoTokenizer.from_pretrained(name)

        def ids() -> Any:
            return tokenizer(TEXT, padding="max_length", return_tensors="pt").input_ids

        reading = session(model.text_model, ids(), folder / f"{stem}-text.onnx", threads)
        found["text"] = (lambda: reading.run(None, {"input": ids().numpy()}), 1)
    return found


def main() -> None:
    name, threads, folder = sys.argv[1:]
    # Its idle threads would spin beside the runtime's.
    torch.set_num_threads(1)
    known = tasks(name, int(threads), Path(folder))
    for line in sys.stdin:
        run, count = known[line.strip()]
        start = time.perf_counter()
        run()
        print((time.perf_counter() - start) / count, flush=True)


if __name__ == "__main__":
    main()
