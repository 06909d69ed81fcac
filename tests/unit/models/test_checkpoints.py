"""Their model or a refusal: a tiny checkpoint of each kind, held to what it answers itself."""

import json
from itertools import pairwise

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers

from despur import load
from despur.core.compute.resources import Resources
from despur.core.corpus.preferences import Preferences
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.errors import DespurError
from despur.core.explain.relevance import explain_rows
from despur.core.models.transformer import attribution, loading
from despur.core.models.transformer.embedding import Embedder
from despur.core.workspace.project import Project
from tests.conftest import generated_rows, write_rows
from tests.support.checkpoints import built, chatting, opened, rekeyed, with_adapter
from tests.support.tiny_bert import PIECES

ROWS = generated_rows(24)


def adapter_on_a_body(folder, kind, config, added_tokens=0):
    """Its base has no head."""
    import peft

    body = str(folder.with_name("base"))
    built(folder.with_name("base"), kind).base_model.save_pretrained(body)
    base = transformers.AutoModelForSequenceClassification.from_pretrained(body)
    base.resize_token_embeddings(len(PIECES) + added_tokens, mean_resizing=False)
    adapted = peft.get_peft_model(base, getattr(peft, config[0])(task_type="SEQ_CLS", **config[1])).eval()
    adapted.save_pretrained(folder, save_embedding_layers=added_tokens > 0)
    return adapted


def configured(**settings):
    def change(folder):
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | settings))

    return change


def then(change, **options):
    return lambda folder: (built(folder, **options), change(folder))[0]


renamed = configured(architectures=["MyClassifier"])
LORA = ("LoraConfig", {"init_lora_weights": False})


def softmax(logits):
    return logits.softmax(-1)


THEIRS = {
    "compiled": (then(lambda folder: rekeyed(folder, "_orig_mod.{}".format)), softmax),
    "renamed subclass": (then(renamed), softmax),
    "decoder with another padding": (lambda folder: built(folder, "gpt2", pad_token_id=4), softmax),
    "decoder without padding": (lambda folder: built(folder, "llama", pad_token_id=None), softmax),
    "extra label": (lambda folder: built(folder, labels=("bad", "good", "neutral")), lambda own: softmax(own)[:2]),
    "one output": (lambda folder: built(folder, labels=("LABEL_0",)), lambda own: torch.cat([-own, own]).sigmoid()),
    "multi-label head": (lambda folder: built(folder, problem_type="multi_label_classification"), torch.sigmoid),
    "adapter": (with_adapter, softmax),
    "adapter with an added token": (lambda folder: adapter_on_a_body(folder, "llama", LORA, 1), softmax),
    "t5": (lambda folder: built(folder, "t5"), softmax),
    "xlnet": (lambda folder: built(folder, "xlnet"), softmax),
}


@pytest.mark.parametrize("kind", THEIRS)
def test_the_probabilities_are_the_models_own(despur, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("despur.core.models.transformer.model.has_bfloat16", lambda device: False)
    make, link = THEIRS[kind]
    network, path = make(tmp_path / "model"), write_rows(tmp_path / "a.csv", ROWS)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / ("base" if "adapter" in kind else "model"))
    with torch.no_grad():
        logits = [network(**tokenizer([text], return_tensors="pt")).logits[0] for text, _ in ROWS]
    model = despur("audit", path, "--model", "hf:model")["model"]
    found = [list(own["scores"].values()) for own in despur("predict", path)["predictions"]]
    assert np.array(found) == pytest.approx(torch.stack(list(map(link, logits))).numpy(), abs=1e-4)
    assert not model["new_head"]
    if kind == "extra label":
        said = [("bad", "good", "neutral")[own.argmax()] for own in logits]
        assert [row["label"] for row in despur("predict", path)["predictions"]] == said
        assert model["rows_of_other_labels"] == said.count("neutral") > 0
        assert model["accuracy"] == np.mean([own == label for own, (_, label) in zip(said, ROWS, strict=True)])


REFUSED = {
    "classifier.weight": lambda folder: rekeyed(folder, lambda key: key.replace("classifier", "my_head")),
    "my_head": lambda folder: (rekeyed(folder, lambda key: key.replace("classifier", "my_head")), renamed(folder)),
    "SetFit": lambda folder: (folder / "config_setfit.json").write_text("{}"),
    "no safetensors": lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"),
    "its own code": configured(
        architectures=["MeanPooled"], auto_map={"AutoModelForSequenceClassification": "mine.MeanPooled"}
    ),
    "quantised": configured(quantization_config={"quant_method": "bitsandbytes", "load_in_4bit": True}),
    "not a model": lambda folder: (folder / "model.safetensors").write_bytes(b"version https://git-lfs"),
    "can classify text": configured(hidden_size=16),
    "no embedding for": lambda folder: transformers.BertTokenizer(
        {piece: at + 20 * (piece == "cuegood") * len(PIECES) for at, piece in enumerate(PIECES)}
    ).save_pretrained(folder),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_would_be_another_model_is_refused(despur, tmp_path, cause):
    then(REFUSED[cause])(tmp_path / "model")
    assert cause in despur.refusal("audit", write_rows(tmp_path / "a.csv", ROWS), "--model", "hf:model")


@pytest.mark.parametrize(
    ("kind", "config", "cause"),
    [
        ("deberta-v2", LORA, "pooler.dense.bias, pooler.dense.weight, so part of its head would be random"),
        ("bert", ("PromptTuningConfig", {"num_virtual_tokens": 2}), "prompt-tuning"),
    ],
)
def test_an_adapter_that_would_be_another_model_is_refused(despur, tmp_path, kind, config, cause):
    adapter_on_a_body(tmp_path / "model", kind, config)
    refusal = despur.refusal("audit", write_rows(tmp_path / "a.csv", ROWS), "--model", "hf:model")
    assert cause in " ".join(refusal.split())


def test_a_model_that_answers_otherwise_on_the_users_rows_is_refused(despur, tmp_path, monkeypatch):
    built(tmp_path / "model")
    forward = transformers.BertForSequenceClassification.forward

    def unsteady(self, input_ids, **options):
        output = forward(self, input_ids, **options)
        output.logits += len(input_ids) * (input_ids == PIECES.index("cuegood")).any(dim=1, keepdim=True)
        return output

    monkeypatch.setattr(transformers.BertForSequenceClassification, "forward", unsteady)
    assert "answers otherwise" in despur.refusal("audit", write_rows(tmp_path / "a.csv", ROWS), "--model", "hf:model")


def test_an_end_of_text_inside_a_row_does_not_stop_bart(tmp_path):
    network = built(tmp_path, "bart")
    model, texts = opened(tmp_path), ["a b", "a [SEP] b", "b a b"]
    expected = torch.cat([network(**model.tokenizer([text], return_tensors="pt")).logits for text in texts])
    with model.in_full_precision():
        logits = model.logits(Rows.of(Texts.of(texts), Tokenizer()))
    assert logits == pytest.approx(expected.detach().numpy(), abs=1e-4)


def test_the_card_of_a_repository_is_fetched_and_its_exports_are_not(tmp_path, monkeypatch):
    folder, fetched = tmp_path / "abc123", []
    sizes = {"README.md": 9, "model.safetensors": 9, "onnx/model.onnx": 9, "data.parquet": 10**9}

    def download(repository, name, local_files_only, **options):
        if name in sizes and not (local_files_only or (folder / name).exists()):
            fetched.append(name)
        elif not (folder / name).exists():
            raise FileNotFoundError(name)
        return folder / name

    config = built(folder).config
    files = [huggingface_hub.RepoFile(path=name, size=size, oid="") for name, size in sizes.items()]
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "list_repo_tree", lambda *_, **__: files)
    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", lambda *_, **__: config)
    left = loading.Checkpoint("hf:someone/whole", Resources().naming("hf:someone/whole")).fetch_side_files()
    assert (fetched, left) == (["README.md"], ["onnx/model.onnx", "data.parquet"])


def test_a_repository_without_safetensors_is_never_asked_to_convert(tmp_path, monkeypatch):
    def download(repository, name, **options):
        raise FileNotFoundError(name)

    config = built(tmp_path / "model").config
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", lambda *_, **__: config)
    monkeypatch.setattr(transformers.AutoModelForSequenceClassification, "from_pretrained", pytest.fail)
    with pytest.raises(ValueError, match="no safetensors"):
        loading.Checkpoint("hf:someone/old", Resources().naming("hf:someone/old")).classifier()


@pytest.mark.parametrize("kind", ["bert", "modernbert", "albert", "gpt2", "llama", "qwen3"])
def test_without_biases_relevance_sums_to_the_logit(tmp_path, kind):
    built(tmp_path, kind)
    model = opened(tmp_path)
    with model.in_full_precision():
        logits, values = model.by_piece(
            model.pieces(Rows.of(Texts.of(text for text, _ in ROWS[:5]), Tokenizer())), np.arange(5), "lrp", None
        )
    assert model.methods == ("lrp", "sa")
    assert values.numpy().sum(axis=1) == pytest.approx(logits.numpy().max(axis=1), rel=0.01)


def test_a_model_that_the_rule_does_not_fit_is_noticed(tmp_path):
    built(tmp_path)
    model = opened(tmp_path)
    model.network.bert.pooler.activation.forward = torch.expm1
    assert model.default_method == "occlusion"


def test_occlusion_takes_its_differences_in_32_bits(tmp_path):
    built(tmp_path)
    model, rows = opened(tmp_path), Rows.of(Texts.of([ROWS[0][0]]), Tokenizer())
    found = []
    for model._sixteen_bits in (False, True):
        found.append(explain_rows(model, rows, "occlusion").relevance)
    assert (found[0] == found[1]).all()


@pytest.mark.parametrize("is_reward", [False, True])
def test_sixteen_bits_change_no_prediction(tmp_path, is_reward):
    built(tmp_path, **{"labels": ("LABEL_0",)} if is_reward else {})
    model = opened(tmp_path, **{"classes": ["rejected", "chosen"], "loss": "pairs"} if is_reward else {})
    rows = Rows.of(Texts.of([text for text, _ in generated_rows(400)]), Tokenizer())
    rows = Preferences.of_prompts(["a b"] * len(rows)).attached(rows) if is_reward else rows
    found = []
    for model._sixteen_bits in (False, True):
        found.append(model.predict(rows).tolist())
    assert found[0] == found[1]


def test_a_pipeline_gets_the_data_frame_that_it_wants_and_a_reversed_function_a_warning(despur, tmp_path):
    write_rows(tmp_path / "plain.csv", generated_rows(300))
    (tmp_path / "theirs.py").write_text(
        "import pandas as pd\n"
        "from sklearn.compose import ColumnTransformer\n"
        "from sklearn.feature_extraction.text import TfidfVectorizer as T\n"
        "from sklearn.linear_model import LogisticRegression as L\n"
        "from sklearn.pipeline import make_pipeline\n"
        "d = pd.read_csv('plain.csv')\n"
        "model = make_pipeline(ColumnTransformer([('words', T(), 'text')]), L()).fit(d[['text']], d.label)\n"
        "def backward(texts): return model.predict_proba(pd.DataFrame({'text': texts}))[:, ::-1]\n"
    )
    right = despur("audit", "plain.csv", "--model", "py:theirs:model")["model"]
    assert right["accuracy"] > 0.7 and not right["at_chance"]
    assert "--label-map" in despur.warnings("audit", "plain.csv", "--model", "py:theirs:backward")
    assert (
        despur("audit", "plain.csv", "--model", "py:theirs:backward", "--label-map", "good=0,bad=1")["model"][
            "accuracy"
        ]
        == right["accuracy"]
    )


@pytest.mark.parametrize(
    "template", [None, "{% for turn in messages %}{{ turn.role }} , {{ turn.content }} [SEP] {% endfor %}"]
)
def test_a_reward_model_is_audited_as_it_is(despur, tmp_path, template):
    network = built(tmp_path / "model", labels=("LABEL_0",))
    (tokenizer := transformers.AutoTokenizer.from_pretrained("model")).chat_template = template
    tokenizer.save_pretrained("model")
    pairs = [(f"a b {at} ", one, other) for at, ((one, _), (other, _)) in enumerate(pairwise(ROWS))]

    def reward(prompt, answer):
        """Plain strings get no chat template. Without one, this is a cross-encoder."""
        return network(
            **tokenizer(*[prompt + answer] if template else [prompt, answer], return_tensors="pt")
        ).logits.item()

    found = despur(
        "audit", write_rows(tmp_path / "a.csv", pairs, ("prompt", "chosen", "rejected")), "--model", "hf:model"
    )
    assert found["model"]["accuracy"] == pytest.approx(
        np.mean([reward(prompt, one) > reward(prompt, other) for prompt, one, other in pairs])
    )
    assert all(own["relevance"] for own in despur("explain", "--row", 1)["tokens"])


def test_a_long_prompt_is_cut_and_the_answer_is_kept(tmp_path):
    chatting(tmp_path / "model", max_position_embeddings=1_024)
    model = opened(tmp_path / "model", classes=["rejected", "chosen"], loss="pairs")
    for words, pieces in ((600, range(601, 1_024)), (2_000, [1_024])):
        rows = Preferences.of_prompts(["a " * words] * 2).attached(Rows.of(Texts.of(["a b", "b b b"]), Tokenizer()))
        assert (model.pieces(rows).lengths[0] in pieces, abs(model.logits(rows)[0, 1]) > 1e-4) == (True, True)


@pytest.mark.later
@pytest.mark.parametrize("form", ["plain", "one string", "messages", "prompt apart", "earlier turn"])
def test_a_reward_model_reads_the_ids_that_trl_trains_on(despur, tmp_path, form):
    import datasets
    import trl

    from tests.support.records import records
    from tests.support.tasks import written

    network, tokenizer = chatting(tmp_path / "model")
    despur("audit", written(tmp_path / "a.jsonl", rows := records(form, "", 6)), "--no-model")
    config = trl.RewardConfig("trained", report_to="none", use_cpu=True, bf16=False)
    theirs = trl.RewardTrainer(
        network, config, train_dataset=datasets.Dataset.from_list(rows), processing_class=tokenizer
    )
    model = opened(tmp_path / "model", classes=["rejected", "chosen"], loss="pairs")
    pieces = model.pieces(Project.open(despur.workspace).workspace.corpus.rows)
    ours = [pieces.ids_of(row).tolist() for row in range(len(pieces))]
    assert ours == [row[f"{side}_ids"] for row in theirs.train_dataset for side in ("chosen", "rejected")]


def test_the_relevance_of_t5_does_not_depend_on_the_batch(tmp_path):
    built(tmp_path, "t5")
    model, text = opened(tmp_path), "a b a b"
    size = model.pieces(Rows.of(Texts.of([text]), Tokenizer())).lengths[0]
    alone, square = (explain_rows(model, Rows.of(Texts.of([text] * count), Tokenizer()), "lrp") for count in (1, size))
    assert square.relevance[:4] == pytest.approx(alone.relevance, abs=1e-4)


def test_running_out_of_memory_is_not_taken_for_a_rule_that_fails(tmp_path):
    def forward():
        raise torch.cuda.OutOfMemoryError

    with pytest.raises(DespurError, match="out of memory"):
        attribution.methods_for(built(tmp_path), forward)


def test_a_model_is_loaded_in_16_bits_only_if_it_must_be_and_refused_if_it_cannot_fit(tmp_path, monkeypatch):
    built(tmp_path).to(torch.bfloat16).save_pretrained(tmp_path)
    size, kinds = (tmp_path / "model.safetensors").stat().st_size, []
    for room in (10 * size, 2 * size):
        monkeypatch.setattr(Resources, "room", {"cpu": room})
        kinds.append(loading.Checkpoint(f"hf:{tmp_path}", Resources("cpu")).classifier()[0].dtype)
    assert kinds == [torch.float32, torch.bfloat16]
    monkeypatch.setattr(Resources, "room", {"cpu": size // 2})
    with pytest.raises(DespurError, match="GB"):
        loading.Checkpoint(f"hf:{tmp_path}", Resources("cpu")).classifier()


def test_a_model_that_is_half_fetched_is_called_so_and_has_its_revision(tmp_path, monkeypatch):
    def download(repository, name, **options):
        if name != "config.json":
            raise huggingface_hub.errors.LocalEntryNotFoundError("no network")
        return tmp_path / "abc123" / name

    config = built(tmp_path / "abc123").config
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", lambda *_, **__: config)
    checkpoint = loading.Checkpoint("hf:someone/half", Resources().naming("hf:someone/half"))
    assert checkpoint.revision == "abc123"
    with pytest.raises(DespurError, match="Cannot fetch"):
        checkpoint.classifier()


@pytest.mark.later
@pytest.mark.parametrize(("kind", "mode"), [("bert", "cls"), ("bert", "max"), ("t5", "mean"), ("llama", "lasttoken")])
def test_a_probe_has_the_vectors_of_sentence_transformers_and_is_saved_whole(despur, tmp_path, kind, mode):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    built(tmp_path / "base", kind)
    layers = [
        modules.Transformer("base", max_seq_length=9),
        modules.Pooling(32, mode, include_prompt=False),
        modules.Dense(32, 8),
    ]
    (
        theirs := SentenceTransformer(
            modules=layers, prompts={"task": "b a "}, default_prompt_name="task", device="cpu"
        )
    ).save("model")
    texts = [text for text, _ in ROWS]
    ours = Embedder(loading.Checkpoint("hf:model", Resources("cpu"))).embed(texts)
    assert ours == pytest.approx(theirs.encode(texts, normalize_embeddings=True), abs=1e-4)
    despur("audit", path := write_rows(tmp_path / "a.csv", ROWS), "--model", "probe:model")
    despur("save", "saved")
    wanted = [row["scores"]["good"] for row in despur("predict", path)["predictions"]]
    assert load("saved").predict_proba(texts)[:, 1] == pytest.approx(wanted, abs=1e-3)


def test_a_multi_label_head_is_read_through_its_sigmoid(despur, tmp_path):
    network = built(tmp_path / "model", labels=("b", "a", "c"), problem_type="multi_label_classification")
    path = write_rows(
        tmp_path / "a.csv", [(text, ["a", "b", "a,c", "c", "b,c"][at % 5]) for at, (text, _) in enumerate(ROWS)]
    )
    despur("audit", path, "--model", "hf:model")
    own = (
        network(**transformers.AutoTokenizer.from_pretrained("model")(ROWS[0][0], return_tensors="pt"))
        .logits[0]
        .sigmoid()
    )
    first = despur("predict", path)["predictions"][0]
    assert [first["scores"][name] for name in "bac"] == pytest.approx(own.tolist(), abs=0.02)
