"""Prints Eole's training speed. It runs in Eole's own environment, on pieces that `training.py` has written."""

import argparse
import json
import re
import statistics
import subprocess
import sys
from pathlib import Path

REPORT_EVERY = 15


def settings(shape: str, dtype: str, steps: int, pairs: int) -> dict:
    """Eole's words for `transformer.py:bench` and `baseline.py:bench`."""
    if shape == "transformer":
        model = {"architecture": "transformer", "hidden_size": 256, "transformer_ff": 1024, "heads": 4, "layers": 3}
        model |= {"embeddings": {"word_vec_size": 256, "position_encoding_type": "SinusoidalInterleaved"}}
        model |= {"share_embeddings": True, "share_decoder_embeddings": True}
    else:
        model = {"architecture": "rnn", "rnn_type": "LSTM", "hidden_size": 600, "layers": 2, "input_feed": 1}
        model |= {"embeddings": {"word_vec_size": 512}, "encoder": {"encoder_type": "brnn"}}
        model |= {"decoder": {"decoder_type": "rnn", "global_attention": "general"}}
    batches = {"batch_type": "tokens", "batch_size": 2048, "normalization": "tokens", "bucket_size": pairs}
    optimizer = {"optim": "adam", "decay_method": "noam", "learning_rate": 1.0, "warmup_steps": 1000}
    noise = {"dropout": [0.1], "attention_dropout": [0.1], "label_smoothing": 0.1}
    machine = {"gpu_ranks": [], "world_size": 1, "num_workers": 0, "self_attn_backend": "pytorch"}
    run = {"train_steps": steps, "compute_dtype": dtype, "param_init_method": "xavier_uniform"}
    saving = {"model_path": "model", "save_checkpoint_steps": steps + 1}
    return {
        "data": {"corpus": {"path_src": "source", "path_tgt": "target"}},
        "model": model,
        "training": batches | optimizer | noise | machine | run | saving,
        "save_data": "data",
        "src_vocab": "vocabulary",
        "share_vocab": True,
        "report_every": REPORT_EVERY,
        "seed": 1,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the files `source` and `target`")
    parser.add_argument("shape", choices=("transformer", "lstm"))
    parser.add_argument("dtype", choices=("bf16", "fp32"))
    parser.add_argument("steps", type=int)
    args = parser.parse_args()
    pairs = (args.folder / "target").read_bytes().count(b"\n")
    (args.folder / "eole.yaml").write_text(json.dumps(settings(args.shape, args.dtype, args.steps, pairs)))

    def eole(*command: str) -> str:
        program = Path(sys.executable).with_name("eole")
        done = subprocess.run([program, *command, "-config", "eole.yaml"], cwd=args.folder, capture_output=True)
        log = (done.stdout + done.stderr).decode()
        return sys.exit(log) if done.returncode else log

    if not (args.folder / "vocabulary").exists():
        eole("build_vocab", "-n_sample", "-1")
    rates = [int(rate) for rate in re.findall(r"/ *(\d+) tok/s", eole("train"))]
    print(statistics.median(rates[1:]))  # The first report includes start-up.


if __name__ == "__main__":
    main()
