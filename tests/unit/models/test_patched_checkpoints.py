"""A fixed checkpoint is the user's own: its plain loader gives despur's answers, and only its weights have changed."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from despur import load
from despur.core.compute.resources import Resources
from despur.core.corpus.preferences import Preferences
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.errors import DespurError
from despur.core.models.model import State
from despur.core.models.relabelled import widened
from despur.core.models.spec import ModelSpec
from despur.core.models.transformer import family
from despur.core.models.transformer.layers import block_names
from despur.core.models.transformer.tuner import EncoderTuner
from despur.core.models.tuning import LossTerm
from despur.core.workspace.models.folders import MODEL_FILE, read_written
from tests.conftest import FILLER, generated_rows, snapshot, write_rows
from tests.support.checkpoints import built, chatting, opened, rekeyed, with_adapter

pytestmark = pytest.mark.filterwarnings("ignore::despur.core.errors.DespurWarning")

TEXTS = [text for text, _ in generated_rows(40)]
ROWS = Rows.of(Texts.of(TEXTS), Tokenizer())
PROMPT = "b a "


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    """These tests are about which weights change and how they are saved, which a few steps show."""
    monkeypatch.setattr("despur.core.models.transformer.tuner._STEPS", 6)
    monkeypatch.setattr("despur.core.models.transformer.tuner._LEAST_STEPS", 3)


def cued_rows(count, seed):
    """Short rows whose cue always tells the label, which a random model does not know."""
    rng = random.Random(seed)
    return [(f"{' '.join(rng.sample(FILLER, 2))} cue{label}", label) for label in ("bad", "good") * (count // 2)]


def plain_logits(folder, texts, **options):
    """Through the library that made the folder, one row at a time."""
    import peft

    folder = Path(folder)
    is_adapter = not (folder / "config.json").exists()
    loader = (
        peft.AutoPeftModelForSequenceClassification if is_adapter else transformers.AutoModelForSequenceClassification
    )
    network = loader.from_pretrained(str(folder), **options).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        return torch.cat([network(**tokenizer([text], return_tensors="pt")).logits for text in texts]).float().numpy()


def margins(folder, texts, **options):
    if not (Path(folder) / "modules.json").exists():
        return np.diff(plain_logits(folder, texts, **options)).ravel()
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(str(folder), device="cpu", model_kwargs=options)
    return np.diff(model.predict(texts, batch_size=1, convert_to_tensor=True).float().numpy()).ravel()


def in_precision(kind, **options):
    def make(folder, dtype):
        built(folder, kind, **options).to(dtype).save_pretrained(folder, max_shard_size="20KB")
        (folder / "model.safetensors").unlink(missing_ok=True)

    return make


def ending_in_its_pad_token(folder, dtype):
    """The tokenizer ends every text with [SEP], which is also the padding."""
    in_precision("llama", pad_token_id=3)(folder, dtype)


def lora(folder, dtype):
    with_adapter(folder).to(dtype).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(folder.with_name("base")).save_pretrained(folder)


def cross_encoder(folder, dtype):
    from sentence_transformers import CrossEncoder

    built(folder.with_name("base"))
    model = CrossEncoder(
        str(folder.with_name("base")), prompts={"task": PROMPT}, default_prompt_name="task", device="cpu"
    )
    model.to(dtype).save_pretrained(str(folder), create_model_card=False)


CHECKPOINTS = {
    "BERT": in_precision("bert"),
    "DeBERTa-v3": in_precision("deberta-v2"),
    "ModernBERT, mean-pooled": in_precision("modernbert", classifier_pooling="mean"),
    "Llama, pad is EOS": ending_in_its_pad_token,
    "Llama, no pad": in_precision("llama", pad_token_id=None),
    "Gemma 3": in_precision("gemma3"),
    "T5": in_precision("t5"),
    "LoRA": lora,
    "CrossEncoder": cross_encoder,
}


def require_same_answers(folder, texts, good_probabilities, dtype, cut=0.0):
    """despur computes in 32 bits. In 16, the loader's own rounding may decide a row that is all but tied."""
    ours = np.log(good_probabilities / (1 - good_probabilities))
    theirs = margins(folder, texts, dtype=torch.float32) - cut
    assert (ours > 0).tolist() == (theirs > 0).tolist()
    assert ours == pytest.approx(theirs, abs=1e-3)
    if dtype != torch.float32:
        is_clear = np.abs(theirs) > 0.05
        assert (margins(folder, texts) > cut)[is_clear].tolist() == (ours > 0)[is_clear].tolist()


def relative_snapshot(folder):
    return {path.relative_to(folder).as_posix(): content for path, content in snapshot(folder).items()}


def header_of(content):
    return content[: 8 + int.from_bytes(content[:8], "little")]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["32 bits", "16 bits"])
@pytest.mark.parametrize("kind", CHECKPOINTS)
def test_a_fixed_checkpoint_is_the_original_with_other_weights(despur, tmp_path, monkeypatch, kind, dtype):
    monkeypatch.setattr("despur.core.models.transformer.model.has_bfloat16", lambda device: False)
    CHECKPOINTS[kind](tmp_path / "old", dtype)
    for name in ("README.md", "LICENSE", "handler.py"):
        (tmp_path / "old" / name).write_text(name)
    original = relative_snapshot(tmp_path / "old")
    columns = ["query", "text"] if kind == "CrossEncoder" else ["text"]

    def file_of(name, rows):
        return write_rows(tmp_path / name, [["a b", *row][-len(columns) - 1 :] for row in rows], [*columns, "label"])

    production = cued_rows(60, 1)
    texts = [("a b", text) if kind == "CrossEncoder" else text for text, _ in production[:10]]
    asked = file_of("asked.csv", production[:10])

    despur("audit", file_of("a.csv", cued_rows(30, 0)), "--model", "hf:old", *(f"--text={name}" for name in columns))
    before = np.array([row["scores"]["good"] for row in despur("predict", asked)["predictions"]])
    require_same_answers("old", texts, before, dtype)

    fix = json.loads(despur.run("fix", "--json", "--production", file_of("use.csv", production)).stdout)
    despur("save", "new", "--model", fix["model"])
    cut = 0.0
    if not read_written(Path("new")).applies_threshold:
        # A decoder's head has no bias, and the states of one this small may have no direction to stand in for it.
        assert kind == "Gemma 3"
        cut = np.log(fix["thresholds"]["good"] / (1 - fix["thresholds"]["good"]))
    after = load("new").predict_proba(texts)[:, 1]
    require_same_answers("new", texts, after, dtype, cut)
    proven = despur("predict", asked, "--model", fix["model"])["predictions"]
    assert [row["label"] == "good" for row in proven] == (after > 0.5).tolist()

    saved = relative_snapshot(tmp_path / "new")
    changed = [name for name, content in original.items() if saved[name] != content]
    assert changed and all(name.endswith(".safetensors") for name in changed)
    assert all(header_of(saved[name]) == header_of(original[name]) for name in changed)
    assert relative_snapshot(tmp_path / "old") == original


def test_a_checkpoint_whose_labels_are_in_no_alphabetical_order_is_fixed_without_training_data(despur, tmp_path):
    built(tmp_path / "old", labels=("good", "bad"))
    rows = cued_rows(60, 1)
    given = ("--model", "old", "--production", write_rows(tmp_path / "use.csv", rows))
    fix = json.loads(despur.run("fix", "--json", *given).stdout)
    answers = np.array(["good", "bad"])[plain_logits("old", [text for text, _ in rows]).argmax(axis=1)]
    assert fix["before"]["accuracy"] == pytest.approx(np.mean(answers == [label for _, label in rows]))


def patched(model, rows=ROWS):
    """Teach a model that every other row is good."""
    targets = np.eye(len(model.classes))[np.arange(40) % 2]
    loss = [LossTerm(np.arange(40), None, targets, np.full(40, 1 / 40), 40, is_adversarial=True)]
    tuner = model.tuner([rows])
    [tuned] = tuner.tuned([loss], lambda done: None)
    before, after = (loss[0].value_and_gradient(model.head, it.logits_alone(rows))[0] for it in (model, tuned))
    assert after < before
    return tuned, tuner.extent(loss)


def log_odds(model, rows=ROWS):
    with model.in_full_precision():
        return np.diff(model.logits_alone(rows)).ravel()


def saved_in(folder, model):
    folder.mkdir()
    model.save(folder)
    return folder


@pytest.mark.parametrize("kind", ["distilbert", "roberta", "deberta-v2", "modernbert", "gpt2", "albert", "t5"])
def test_every_block_is_tuned_and_no_embedding(tmp_path, kind):
    built(tmp_path / "old", kind).to(torch.bfloat16).save_pretrained(tmp_path / "old")
    model = opened(tmp_path / "old")
    before = log_odds(model)
    tuned, extent = patched(model)
    old, new = (dict(it.network.named_parameters()) for it in (model, tuned))
    changed = [name for name in old if not torch.equal(old[name], new[name])]
    assert extent == "every block"
    assert all(any(name.startswith(f"{block}.") for name in changed) for block in block_names(model.network))
    assert torch.equal(*(it.network.get_input_embeddings().weight for it in (model, tuned)))
    assert (log_odds(model) == before).all()
    assert log_odds(tuned) == pytest.approx(
        margins(saved_in(tmp_path / "new", tuned), TEXTS, dtype=torch.float32), abs=1e-3
    )


def test_a_small_budget_gives_up_the_lower_blocks_and_says_so(tmp_path, monkeypatch):
    built(tmp_path)
    monkeypatch.setattr("despur.core.models.transformer.tuner.MOST_OPERATIONS", 1)
    tuned, extent = patched(opened(tmp_path))
    assert extent == "the top 1 of 2 blocks"
    assert {name.split(".")[3] for name in tuned.state().arrays if ".layer." in name} == {"1"}


@pytest.mark.parametrize(
    ("share", "blocks", "divisor"),
    [(1.4, 6, 1), (1.3, 6, 1), (1, 6, 1), (0.7, 3, 1), (0.45, 5, 2), (0.2, 4, 4), (0.01, 1, 4)],
)
def test_batches_shrink_before_half_of_the_blocks_are_given_up(monkeypatch, share, blocks, divisor):
    """`share` is the budget, as a share of what every block would take with whole batches."""
    tuner = object.__new__(EncoderTuner)
    tuner._model, tuner._pieces = SimpleNamespace(device="cpu"), SimpleNamespace(lengths=np.full(16, 10))
    tuner._blocks, tuner._block_sizes = list("abcdef"), [100] * 6
    loss = [LossTerm(np.arange(16), None, np.zeros((16, 2)), np.ones(16), batch_size=16, is_adversarial=True)]
    monkeypatch.setattr("despur.core.models.transformer.tuner._STEPS", 70)
    monkeypatch.setattr("despur.core.models.transformer.tuner.MOST_OPERATIONS", share * 6 * 600 * 160 * 70)
    plan = tuner._plan(loss)
    assert (plan.blocks, plan.batch_divisor, plan.is_adversarial) == (blocks, divisor, share >= 4 / 3)


@pytest.mark.parametrize("pad", [3, None], ids=["pad is EOS", "no pad"])
def test_a_reward_model_is_patched_where_it_is_read(tmp_path, pad):
    _, tokenizer = chatting(tmp_path / "old", pad_token_id=pad)
    rows = Preferences.of_prompts(["a "] * 40).attached(ROWS)
    tuned, _ = patched(opened(tmp_path / "old", classes=["rejected", "chosen"], loss="pairs"), rows)
    rewards = plain_logits(saved_in(tmp_path / "new", tuned), [f"a {text}{tokenizer.eos_token}" for text in TEXTS])
    assert log_odds(tuned, rows) / 2 == pytest.approx(rewards.ravel(), abs=1e-3)


@pytest.mark.parametrize("kind", ["bert", "albert"])
def test_labels_that_the_corpus_lacks_stay_in_the_threshold(tmp_path, kind):
    built(tmp_path / "old", kind, labels=("neutral", "bad", "good", "mixed"))
    model = opened(tmp_path / "old")
    # Every label wins on some rows.
    model = model.with_weights({"classifier.bias": -torch.tensor(plain_logits("old", TEXTS).mean(axis=0))})
    shifted = model.with_shifts(model.head.with_threshold(1, 0.1).shifts)
    with shifted.in_full_precision():
        proven = shifted.predict(ROWS)
    folder = saved_in(tmp_path / "new", shifted.folded(ROWS))
    assert proven.tolist() == np.array([-1, 0, 1, -1])[plain_logits(folder, TEXTS).argmax(axis=1)].tolist()
    assert set(proven.tolist()) == {-1, 0, 1}


@pytest.mark.parametrize("kind", ["bert", "roberta", "llama"])
def test_a_new_output_changes_no_answer_until_it_is_taught_and_is_saved_by_name(tmp_path, kind):
    built(tmp_path / "old", kind)
    model = opened(tmp_path / "old")
    wide = widened(model, ["other"])
    assert wide.predict(ROWS).tolist() == model.predict(ROWS).tolist()
    tuned, _ = patched(wide)
    restored = family.restore(ModelSpec(f"hf:{tmp_path / 'old'}"), tuned.stored(), Resources("cpu"))
    folder = saved_in(tmp_path / "new", restored)
    assert transformers.AutoConfig.from_pretrained(folder).id2label == {0: "bad", 1: "good", 2: "other"}
    with tuned.in_full_precision():
        assert tuned.logits(ROWS) == pytest.approx(plain_logits(folder, TEXTS), abs=1e-3)


@pytest.mark.parametrize("kind", ["bert", "llama"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_model_that_fits_only_in_16_bits_is_explained_and_patched_through_lora(tmp_path, monkeypatch, kind, dtype):
    built(tmp_path / "old", kind).to(dtype).save_pretrained(tmp_path / "old")
    monkeypatch.setattr(Resources, "room", {"cpu": 2 * (tmp_path / "old/model.safetensors").stat().st_size})
    model = opened(tmp_path / "old")
    assert (model.network.dtype, model.default_method) == (dtype, "lrp")
    tuned, extent = patched(model)
    assert extent == "every block, through LoRA"
    assert not [name for name in tuned.network.state_dict() if "lora" in name]
    assert log_odds(tuned) == pytest.approx(margins(saved_in(tmp_path / "new", tuned), TEXTS), abs=0.1)


@pytest.mark.parametrize("kind", ["bert", "llama"])
def test_plain_argmax_keeps_the_threshold(tmp_path, kind):
    built(tmp_path / "old", kind)
    model = opened(tmp_path / "old")
    cut = float(np.median(margins("old", TEXTS)))
    shifted = model.with_shifts(model.head.with_threshold(1, cut).shifts)
    folded = shifted.folded(ROWS)
    assert not folded.head.shifts
    assert (margins(saved_in(tmp_path / "new", folded), TEXTS) > 0).tolist() == (margins("old", TEXTS) > cut).tolist()


def test_a_threshold_that_the_weights_cannot_hold_stays_outside_them(tmp_path):
    built(tmp_path / "old", "llama", hidden_size=4, initializer_range=1.0)
    model = opened(tmp_path / "old")
    rows = Rows.of(Texts.of(TEXTS), Tokenizer())
    cut = float(np.abs(margins("old", TEXTS)).max())
    # Without a bias, no weights give all rows one label unless their states lie on one side of a plane.
    model = model.with_weights({"model.norm.weight": torch.tensor([1.0, 0, 0, 0])})
    assert set(model.predict(rows).tolist()) == {0, 1}
    shifted = model.with_shifts(model.head.with_threshold(1, 10 * cut).shifts)
    assert shifted.folded(rows) is shifted


def with_old_names(folder):
    built(folder)
    rekeyed(folder, lambda key: key.replace("LayerNorm.weight", "LayerNorm.gamma").removeprefix("bert."))


def compiled(folder):
    built(folder)
    rekeyed(folder, "_orig_mod.{}".format)


def in_mixed_precision(folder):
    built(folder)
    weights = load_file(folder / "model.safetensors")
    mixed = {key: values if "LayerNorm" in key else values.half() for key, values in weights.items()}
    save_file(mixed, folder / "model.safetensors", {"format": "pt"})


def beside_its_base(folder):
    with_adapter(folder)
    for path in folder.with_name("base").iterdir():
        path.rename(folder / path.name)


ANY_CHANGE = {
    "old names": with_old_names,
    "compiled": compiled,
    "mixed precision": in_mixed_precision,
    "tied weights": lambda folder: built(folder, "t5"),
    "experts": lambda folder: built(folder, "mixtral", num_key_value_heads=2, num_local_experts=2),
    "composite": lambda folder: built(folder, "gemma3"),
    "adapter": with_adapter,
    "DoRA": lambda folder: with_adapter(folder, use_dora=True),
    "adapter beside its base": beside_its_base,
}


@pytest.mark.parametrize("kind", ANY_CHANGE)
def test_a_change_to_every_tensor_is_saved(tmp_path, kind):
    ANY_CHANGE[kind](tmp_path / "old")
    model = opened(tmp_path / "old")
    torch.manual_seed(0)
    changed = model.with_weights(
        {
            name: (weight := model.network.get_parameter(name)) + 0.05 * torch.randn_like(weight)
            for name in model.tunable
        }
    )
    reopened = opened(saved_in(tmp_path / "new", changed))
    torch.testing.assert_close(reopened.network.state_dict(), changed.network.state_dict(), rtol=0, atol=0)
    if model.origin.adapted is None:
        assert len(model.tunable) == len(list(model.network.parameters()))
    else:
        assert model.tunable and all("default" in name for name in model.tunable)
        with pytest.raises(DespurError, match="no place"):
            model.with_weights({"bert.pooler.dense.bias": torch.zeros(32)})
    assert relative_snapshot(tmp_path / "new").keys() == relative_snapshot(tmp_path / "old").keys()


def test_a_patch_that_an_earlier_release_made_to_a_merged_adapter_still_applies(tmp_path):
    merged = with_adapter(tmp_path / "old").merge_and_unload()
    name = "bert.encoder.layer.1.attention.self.value.weight"
    merged.get_parameter(name).data *= 2
    facts = {"classes": ["bad", "good"], "pretrained": True, "patched": [name]}
    state = State({name: merged.get_parameter(name).detach().numpy()}, facts)
    model = family.restore(ModelSpec(f"hf:{tmp_path / 'old'}"), state, Resources("cpu"))
    merged.save_pretrained(tmp_path / "base")
    assert margins(saved_in(tmp_path / "new", model), TEXTS) == pytest.approx(margins("base", TEXTS), abs=1e-4)


def test_what_the_change_makes_stale_is_left_out_and_named(despur, tmp_path):
    built(tmp_path / "old")
    stale = ["pytorch_model.bin", "onnx/model.onnx", "onnx/config.json", "checkpoint-9/model.safetensors"]
    private = [".git/lfs/weights", "despur-rows.json", "despur-gate.json", "report.html", "audit/despur.json"]
    kept = ["training_args.bin", ".gitattributes", "images/logo.png"]
    for name in (*stale, *private, *kept):
        (tmp_path / "old" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "old" / name).write_text("old")
    original = relative_snapshot(tmp_path / "old")
    despur("audit", write_rows(tmp_path / "a.csv", cued_rows(30, 0)), "--model", "hf:old")
    despur("save", "same")
    same = relative_snapshot(tmp_path / "same")
    assert same.pop(MODEL_FILE) and same == {name: original[name] for name in original if name not in private}

    production = write_rows(tmp_path / "use.csv", cued_rows(60, 1))
    assert "never written" in despur.refusal("fix", "--production", production, "--out", "old/fixed")
    despur(
        "save", "new", "--model", json.loads(despur.run("fix", "--json", "--production", production).stdout)["model"]
    )
    saved = relative_snapshot(tmp_path / "new")
    assert sorted(name for name, content in saved.items() if content == b"old") == sorted(kept)
    assert read_written(tmp_path / "new").left_out == ["checkpoint-9/", "onnx/", "pytorch_model.bin"]


IN_TRANSFORMERS_4 = """
import json, sys, torch, transformers
assert transformers.__version__.startswith("4.57")
step, texts = sys.argv[1], json.loads(sys.argv[2])
if step == "make":
    torch.manual_seed(0)
    core = transformers.PreTrainedTokenizerFast(tokenizer_file="pieces/tokenizer.json", pad_token="[PAD]",
                                                model_input_names=["input_ids", "attention_mask"])
    config = transformers.LlamaConfig(
        vocab_size=len(core), hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=64,
        initializer_range=0.2, pad_token_id=1, rope_theta=5e5, id2label={0: "bad", 1: "good"})
    transformers.LlamaForSequenceClassification(config).save_pretrained("old")
    core.save_pretrained("old")
else:
    network = transformers.AutoModelForSequenceClassification.from_pretrained("new").eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained("new")
    print(json.dumps([network(**tokenizer(text, return_tensors="pt")).logits.diff().item() for text in texts]))
"""


@pytest.mark.later
def test_a_folder_of_transformers_4_gives_the_same_answers_there_after_a_fix(despur, tmp_path):
    packages = ["transformers==4.57.6", "huggingface_hub==0.36.*", "tokenizers==0.22.*"]
    packages += ["requests", "urllib3", "certifi", "charset_normalizer"]
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", "release4", *packages]
    subprocess.run([sys.executable, *install], check=True)

    def in_transformers_4(step):
        command = [sys.executable, "-c", IN_TRANSFORMERS_4, step, json.dumps(TEXTS)]
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "release4")}
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout

    built(tmp_path / "pieces")
    in_transformers_4("make")
    despur("audit", write_rows(tmp_path / "a.csv", cued_rows(30, 0)), "--model", "hf:old")
    fix = despur.run("fix", "--json", "--production", write_rows(tmp_path / "use.csv", cued_rows(60, 1)))
    despur("save", "new", "--model", json.loads(fix.stdout)["model"])
    theirs = np.array(json.loads(in_transformers_4("load")))
    assert (theirs > 0).tolist() == [label == "good" for label in load("new").predict(TEXTS)]
    assert theirs == pytest.approx(margins("new", TEXTS), abs=1e-4)
    assert theirs != pytest.approx(margins("old", TEXTS), abs=0.01)
