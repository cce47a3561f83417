"""Conversions against the classes of Hugging Face's transformers. They need PyTorch, so only `.ci/full` runs them."""

import json
import os

import jax
import numpy as np
import pytest
from foreign import joint_pieces
from test_cli import lrmt  # noqa: F401
from test_convert import toy_model

import lrmt_jax
from lrmt_jax import Translator
from lrmt_jax.convert.huggingface import to_huggingface
from lrmt_jax.data.text import read_aligned, write_lines
from lrmt_jax.data.vocabulary import BOS, EOS
from lrmt_jax.models import build_model
from lrmt_jax.models.layers import NO_DROPOUT, bind
from lrmt_jax.storage.saved_model import load_model

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")


def randomised(model):
    torch.manual_seed(0)
    for name, x in {**dict(model.named_parameters()), **dict(model.named_buffers())}.items():
        if x.is_floating_point() and "embed_positions" not in name:
            x.data += 0.3 * torch.randn_like(x)
    return model.eval()


def assert_same_scores(folder, translator, pairs):
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for (source, target), score in zip(pairs, translator.score(pairs), strict=True):
        batch = tokenizer(source, text_target=target, return_tensors="pt")
        chosen = theirs(**batch).logits.double().log_softmax(-1).gather(2, batch["labels"][..., None])
        assert score.tokens == chosen.numel() and score.log_probability == pytest.approx(chosen.sum().item(), abs=1e-4)
    return theirs, tokenizer


@pytest.mark.parametrize(
    "changes", [{"tie": "all", "languages": 2}, {"tie": "none", "zero_start": False, "activation": "gelu"}]
)
def test_marianmt_gives_our_scores_and_greedy_output(trained, corpus, tmp_path, changes):
    model = toy_model(trained, "marian", positions="sinusoidal", **changes)
    to_huggingface(model, tmp_path)
    ours, pairs = Translator([model], "float32"), list(read_aligned(corpus / "test.en", corpus / "dev.en"))[:4]
    theirs, tokenizer = assert_same_scores(tmp_path, ours, pairs)
    ids = theirs.generate(**tokenizer(pairs[0][0], return_tensors="pt"), num_beams=1, max_length=9)
    assert ours.translate([pairs[0][0]], 1)[0].startswith(tokenizer.decode(ids[0, 1:], skip_special_tokens=True))


@pytest.mark.parametrize("pickled", [False, True])
def test_a_model_in_opus_mts_form_keeps_its_scores(lrmt, corpus, tmp_path, pickled):  # noqa: F811
    (folder := tmp_path / "opus").mkdir()
    pieces = [*joint_pieces(corpus, folder), "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({piece: i for i, piece in enumerate(pieces)}))
    transformers.MarianTokenizer(
        *(str(folder / name) for name in ("source.spm", "target.spm", "vocab.json"))
    ).save_pretrained(folder)
    sizes = {
        f"{stack}_{key}": n
        for stack in ("encoder", "decoder")
        for key, n in {"layers": 2, "attention_heads": 2, "ffn_dim": 16}.items()
    }
    ids = {"pad_token_id": len(pieces) - 1, "decoder_start_token_id": len(pieces) - 1, "eos_token_id": 0}
    config = transformers.MarianConfig(
        vocab_size=len(pieces), d_model=8, scale_embedding=True, activation_function="swish", **sizes, **ids
    )
    (model := randomised(transformers.MarianMTModel(config))).save_pretrained(folder)
    if pickled:
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
        (folder / "model.safetensors").unlink()
    assert lrmt("convert", folder, "--from", "huggingface", "--output", "run")[0] == 0
    pairs = [(f">>eng<< {source}", target) for source, target in read_aligned(corpus / "train.vi", corpus / "train.en")]
    assert_same_scores(folder, Translator.load("run", precision="float32"), pairs[:4])


PIECES = ["<s>", "</s>", "<pad>", "<unk>", "<special0>", "<special1>", "the", "d@@", "og", "s@@", "e@@", "es", "."]


@pytest.fixture
def xlm(tmp_path):
    """transformers' XLM, and a checkpoint of it as XLM's own trainer writes them."""
    settings = {"emb_dim": 8, "n_layers": 2, "n_heads": 2, "gelu_activation": True, "n_langs": 3}
    model = randomised(transformers.XLMWithLMHeadModel(transformers.XLMConfig(vocab_size=len(PIECES), **settings)))
    state = {f"module.{name.removeprefix('transformer.')}": x for name, x in model.state_dict().items()}
    saved = {
        "model": state,
        "params": settings | {"lang2id": {"de": 0, "en": 1, "vi": 2}, "mask_scores": np.ones(3), "best": np.float64(1)},
        "dico_id2word": dict(enumerate(PIECES)),
    }
    torch.save(saved, tmp_path / "xlm.pth")
    write_lines(tmp_path / "codes", ["t h 9", "th e</w> 8", "o g</w> 7", "e s</w> 6"])
    return model, saved, ["--from", "xlm", "--codes", "codes", "--source", "vi", "--target", "en", "--output", "run"]


def test_an_xlm_encoder_keeps_its_logits_and_trains_on(lrmt, tiny, xlm, tmp_path):  # noqa: F811
    theirs, _, flags = xlm
    assert lrmt("convert", "xlm.pth", *flags)[0] == 0
    saved = load_model(tmp_path / "run")
    (ids,), pieces = saved.source_vocabulary.encode(["The dog sees."]), saved.source_vocabulary.pieces
    assert [pieces[i] for i in ids] == PIECES[6:]
    model = bind(build_model(saved.description.network), jax.device_put(saved.params))
    table, bias = model.output_layer()
    ours = model.read(np.array([[BOS, *ids, EOS]]), 0, NO_DROPOUT) @ table.T + bias
    tokens = torch.tensor([[1, *range(6, len(PIECES)), 1]])
    expected = theirs(tokens, langs=torch.full_like(tokens, 2)).logits.detach()
    np.testing.assert_allclose(
        ours[..., [[p.strip() for p in pieces].index(p, 4 * (p == "<s>")) for p in PIECES]], expected, atol=1e-4
    )
    config = tiny("transformer", init_from="run", train__steps=2, data__helper="", data__max_length=1000)
    assert lrmt_jax.run(config, "child")["test"] and len(load_model(tmp_path / "child").source_vocabulary) > 40


def test_an_xlm_translator_has_both_directions(lrmt, xlm, tmp_path):  # noqa: F811
    _, saved, flags = xlm
    encoder = saved.pop("model")
    cross = {
        name.replace("attentions", "encoder_attn").replace("norm1.", "norm15."): 2 * x for name, x in encoder.items()
    }
    torch.save(saved | {"encoder": encoder, "decoder": cross | encoder}, tmp_path / "xlm.pth")
    assert lrmt("convert", "xlm.pth", *flags)[0] == 0
    params = load_model(tmp_path / "run").params
    np.testing.assert_array_equal(
        *(n * params[f"decoder/layer_1/{x}attention/key/kernel"] for n, x in ((1, ""), (2, "self_")))
    )
    assert Translator.load("run", source="en").translate(["the dog"]) != [""]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_a_checkpoint_runs_no_code(lrmt, xlm, tmp_path):  # noqa: F811
    torch.save(xlm[1] | {"extra": Trap()}, tmp_path / "xlm.pth")
    status, _, err = lrmt("convert", "xlm.pth", *xlm[2])
    assert status == 1 and err.count("\n") == 1 and not (tmp_path / "sprung").exists()
