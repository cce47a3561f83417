import json
import logging

import pytest
import sacrebleu

from lrmt_jax.errors import UserError
from lrmt_jax.metrics import compare, score

REFERENCES = [f"Dog number {i} runs across the wide, green field." for i in range(30)]
GOOD = [line.replace("wide", "big") if i % 3 else line for i, line in enumerate(REFERENCES)]
BAD = [f"Dog number {i} walks on a field." for i in range(30)]
CHINESE = ["无法打开 LibreOffice Writer 文件。", "请选择一个文件夹。"]


def test_scores_are_sacrebleus():
    result = score(GOOD, REFERENCES, "en")
    assert result["bleu"] == sacrebleu.corpus_bleu(GOOD, [REFERENCES]).score
    assert result["chrf"] == sacrebleu.corpus_chrf(GOOD, [REFERENCES], word_order=2).score
    assert "case:mixed" in result["bleu_signature"]
    assert "nw:2" in result["chrf_signature"]


@pytest.mark.parametrize(
    ("language", "references", "tokenizer"),
    [
        *((label, REFERENCES, "zh") for label in ["zh", "zh-CN", "zh_Hans", "ZHO", "cmn", "yue"]),
        *((label, CHINESE, "zh") for label in ["", "target"]),
        *((label, REFERENCES, "13a") for label in ["", "en", "zhuang", "my"]),
        ("", ["The sign on the door says 出口."], "13a"),
        ("ko", ["파일을 열 수 없습니다."], "13a"),
        *(
            ("", [line], "char")
            for line in ["今日は学校に行きます。", "ฉันกินข้าว", "ខ្ញុំញ៉ាំបាយ", "ຂ້ອຍກິນເຂົ້າ", "ထမင်းစားတယ်", "བོད་སྐད།"]
        ),
    ],
)
def test_tokenizer_follows_label_or_script(language, references, tokenizer):
    assert f"tok:{tokenizer}|" in score(references, references, language)["bleu_signature"]


def test_empty_hypotheses_score_zero():
    empty = [""] * len(REFERENCES)
    for result in [score(empty, REFERENCES, "en"), *compare({"a": empty, "b": empty}, REFERENCES, "en")]:
        assert result["bleu"] == result["chrf"] == 0


def test_blank_reference_lines_are_scored():
    assert score(["", *REFERENCES], ["", *REFERENCES], "en")["bleu"] == pytest.approx(100)


def test_misaligned_or_missing_lines_are_refused():
    with pytest.raises(UserError, match=r"29 lines .* 30"):
        score(GOOD[1:], REFERENCES, "en")
    with pytest.raises(UserError, match=r"short\.hyp has 29"):
        compare({"good.hyp": GOOD, "short.hyp": GOOD[1:]}, REFERENCES, "en")
    with pytest.raises(UserError, match="nothing to score"):
        score([], [], "en")


def test_comparison_finds_real_differences_only():
    first, same, worse = rows = compare({"first": GOOD, "same": GOOD, "worse": BAD}, REFERENCES, "en")
    assert [row["name"] for row in rows] == ["first", "same", "worse"]
    assert worse.items() >= score(BAD, REFERENCES, "en").items()
    for metric in ["bleu", "chrf"]:
        assert first[f"{metric}_p"] is None
        assert same[f"{metric}_p"] == 1
        assert worse[f"{metric}_p"] < 0.01
        assert 0 < first[f"{metric}_ci"] < 10
    assert json.loads(json.dumps(rows)) == rows


def test_one_line_proves_nothing():
    assert compare({"good": GOOD[:1], "bad": BAD[:1]}, REFERENCES[:1], "en")[1]["bleu_p"] == 1


def test_comparison_repeats():
    assert compare({"alone": GOOD}, REFERENCES, "en") == compare({"alone": GOOD}, REFERENCES, "en")


def test_nothing_is_logged(caplog):
    caplog.set_level(logging.DEBUG)
    tokenised = ["a dog runs ."] * 101
    score(tokenised, tokenised, "en")
    compare({"alone": tokenised}, tokenised, "en")
    assert not caplog.records
