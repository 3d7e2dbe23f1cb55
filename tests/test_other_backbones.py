"""Encoders beyond BERT's family, each tiny and random, and those that cannot be a backbone."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer

from msa_export.export import export
from msa_runtime import MsaError, Predictor
from msa_train.backbones.generic import new_backbone
from msa_train.backbones.pretrained import load_pretrained
from msa_train.run import Run
from msa_train.scoring import score_run
from msa_train.settings import Settings
from msa_train.training.fit import fit
from msa_train.training.optimisers import optimisers_for
from msa_train.training.starting_point import starting_point
from support import quick, save_tiny_backbone

SENTENCES = ["the soup was a complete disaster and the film was really great", "good"]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return cache(lambda family: save_tiny_backbone(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="module")
def small(sample):
    return sample.with_items(sample.items[::3])


def loaded(name):
    pretrained = load_pretrained(str(name))
    backbone = new_backbone(pretrained.shape, dropout=0.1).eval()
    backbone.load_state_dict(pretrained.weights)
    return backbone


@pytest.mark.parametrize("family", ["modernbert", "mpnet", "deberta-v2", "electra", "albert", "xlm-roberta"])
@torch.no_grad()
def test_it_equals_hugging_faces_and_gets_the_same_tokens(family, tiny):
    name, tokenizer = tiny(family), transformers.AutoTokenizer.from_pretrained(tiny(family))
    ours, batch = loaded(name), tokenizer([f" {sentence}" for sentence in SENTENCES], padding=True, return_tensors="pt")
    ids, mask = batch["input_ids"], batch["attention_mask"].bool()

    expected = transformers.AutoModel.from_pretrained(name)(input_ids=ids, attention_mask=mask).last_hidden_state

    torch.testing.assert_close(ours.encode(ours.embed(ids), mask)[mask], expected[mask], atol=2e-5, rtol=0)
    by_word = Tokenizer.from_str(load_pretrained(name).tokenizer_json)
    assert by_word.encode(SENTENCES[0].upper().split(), is_pretokenized=True).ids == ids[0].tolist()


@pytest.mark.parametrize(
    ("family", "model"), [("modernbert", "gfmam"), ("mpnet", "gfmam"), ("deberta-v2", "gfmam"), ("electra", "mag")]
)
def test_it_trains_and_exports_from_a_run_that_needs_no_backbone_folder(family, model, tiny, small, tmp_path):
    folder = shutil.copytree(tiny(family), tmp_path / "backbone")
    fit(model, [small], tmp_path / "run", overrides=quick(str(folder), epochs=10, batch_size=8))
    shutil.rmtree(folder)
    run, test = Run.open(tmp_path / "run"), small.split("test")
    history = run.record.outcome.history
    assert history[-1].losses["task"] < history[0].losses["task"]
    assert str(tmp_path) not in json.dumps(run.record.backbone.config)

    bundle = export(run, tmp_path / "bundle")

    assert {graph.precision for graph in bundle.manifest.graphs} == {"int8", "fp16", "fp32"}
    assert bundle.graph("int8").bytes < 0.7 * bundle.graph("fp32").bytes
    expected = score_run(run, test)
    assert expected.std() > 0.1
    assert np.abs(Predictor(bundle.folder, device="cpu").score(test) - expected).mean() <= 0.03


def test_lower_layers_learn_more_slowly_or_not_at_all(tiny, small, tmp_path):
    settings = quick(tiny("mpnet"), layer_decay=0.5, learning_rate=0.004)
    model = fit("text", [small], tmp_path, overrides=settings).new_model()
    groups = optimisers_for(model)[0].param_groups
    rates = {parameter: group["peak_rate"] for group in groups for parameter in group["params"]}
    parts = [model.backbone.words, model.backbone.body.embeddings, *model.backbone.body.encoder.layer]
    assert [{rates[each] for each in part.parameters()} for part in parts] == [{0.001}, {0.001}, {0.002}, {0.004}]
    model.backbone.freeze_lowest(1)
    assert [any(each.requires_grad for each in part.parameters()) for part in parts] == [False, False, False, True]
    with pytest.raises(MsaError, match="no separate layers"):
        loaded(tiny("albert")).freeze_lowest(1)


def test_a_smaller_vocabulary_and_a_4_bit_table_work_on_an_earlier_runs_backbone(tiny, small, tmp_path):
    earlier = fit("text", [small], tmp_path / "earlier", overrides=quick(tiny("electra")))
    run = fit("gfmam", [small], tmp_path / "run", overrides=quick(str(earlier.folder), vocabulary=120, word_bits=4))
    assert export(run, tmp_path / "bundle", ["int8"]).manifest.inputs.text.vocabulary_size == 120


@pytest.mark.parametrize("family", ["bert", "modernbert"])
def test_a_classifiers_body_is_a_backbone(family, tiny, tmp_path):
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(tiny(family), num_labels=3)
    classifier.save_pretrained(shutil.copytree(tiny(family), tmp_path / "classifier"))
    torch.testing.assert_close(loaded(tmp_path / "classifier").state_dict(), loaded(tiny(family)).state_dict())


@pytest.mark.parametrize("family", ["modernbert", "xlm-roberta", "deberta-v2"])
def test_no_word_becomes_a_special_token(family, tiny, tmp_path):
    """ModernBERT's special tokens lie beyond its vocabulary, before ordinary added ones."""
    folder = shutil.copytree(tiny(family), tmp_path / "backbone")
    tokenizer, model = (kind.from_pretrained(folder) for kind in (transformers.AutoTokenizer, transformers.AutoModel))
    tokenizer.add_special_tokens({"mask_token": "[hidden]"})
    tokenizer.add_tokens(["[unused0]"])
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    for part in (tokenizer, model):
        part.save_pretrained(folder)
    by_word = Tokenizer.from_str(load_pretrained(str(folder)).tokenizer_json)

    def ids_of(word):
        return by_word.encode(word, add_special_tokens=False).ids

    assert tokenizer.sep_token_id not in ids_of(tokenizer.sep_token)
    assert tokenizer.mask_token_id not in ids_of("[hidden]")
    assert ids_of("[unused0]") == tokenizer.convert_tokens_to_ids(["[unused0]"])


@pytest.mark.parametrize("setting", [{"layers": 1}, {"feed_forward": 32}])
def test_cutting_down_is_refused_where_it_cannot_apply(setting, tiny):
    with pytest.raises(MsaError, match=r"mpnet model\. Add --set layers=0"):
        starting_point(Settings(backbone=tiny("mpnet"), **setting))


@pytest.mark.parametrize("family", ["gpt2", "llama", "t5"])
def test_a_model_that_generates_text_is_refused_without_its_weights(family, tmp_path):
    transformers.AutoConfig.for_model(family).save_pretrained(tmp_path)
    with pytest.raises(MsaError, match="generates text"):
        load_pretrained(str(tmp_path))


def test_an_encoder_that_reads_its_padding_is_refused(tiny):
    with pytest.raises(MsaError, match="padding"):
        load_pretrained(tiny("convbert"))


def test_bertweets_tokenizer_gets_a_message(tiny, tmp_path):
    shutil.copy(Path(tiny("roberta"), "config.json"), tmp_path)
    (tmp_path / "vocab.txt").write_text("good 1\n")
    (tmp_path / "bpe.codes").write_text("g o 1\n")
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "BertweetTokenizer"}')
    with pytest.raises(MsaError, match="BertweetTokenizer is Python code"):
        load_pretrained(str(tmp_path))
