"""Makes the folders beside it: Marian trains two small models on the built-in sample, and scores some pairs with them.

Usage: python make.py PYMARIAN, the path of that package's command.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sentencepiece import SentencePieceTrainer

from lrmt_jax.data.sample import write_sample
from lrmt_jax.data.text import read_aligned

COMMON = "--type transformer --dim-emb 16 --transformer-dim-ffn 32 --transformer-heads 2 --enc-depth 1 --dec-depth 2"
COMMON += " --after-batches 300 --learn-rate 0.005 --mini-batch 16 --seed 1 --overwrite -w 200"
KINDS = {
    "post-norm": "--tied-embeddings-all",
    "pre-norm": "--transformer-preprocess n --transformer-postprocess da --transformer-postprocess-top n"
    " --transformer-ffn-activation relu",
}

with tempfile.TemporaryDirectory() as scratch:
    work = Path(scratch)
    write_sample(work, "fr", "en", [])
    pieces = {"vocab_size": 100, "eos_id": 0, "unk_id": 1, "bos_id": -1, "character_coverage": 1.0}
    with (work / "vocab.spm").open("wb") as file:
        lines = (line for pair in read_aligned(work / "train.fr", work / "train.en") for line in pair)
        SentencePieceTrainer.Train(
            sentence_iterator=lines, model_writer=file, normalization_rule_name="identity", **pieces
        )
    for name, flags in KINDS.items():
        folder, common = Path(__file__).with_name(name), f"-m {name}.npz -v vocab.spm vocab.spm --cpu-threads 1"
        subprocess.run(
            [sys.argv[1], *f"train {common} {COMMON} {flags} -t train.fr train.en".split()], cwd=work, check=True
        )
        scores = subprocess.check_output([sys.argv[1], *f"score {common} -t test.fr test.en".split()], cwd=work).split()
        folder.mkdir(exist_ok=True)
        shutil.copyfile(work / f"{name}.npz", folder / "model.npz")
        shutil.copyfile(work / "vocab.spm", folder / "vocab.spm")
        rows = zip(read_aligned(work / "test.fr", work / "test.en"), map(float, scores[:8]), strict=False)
        (folder / "scores.json").write_text(json.dumps(list(rows), ensure_ascii=False) + "\n", "utf-8")
