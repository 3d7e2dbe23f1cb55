import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from msa_runtime import MsaError
from msa_train.backbones.encoder import Backbone
from msa_train.backbones.pretrained import load_pretrained
from msa_train.settings import Settings
from msa_train.training.fit import fit
from msa_train.training.starting_point import starting_point


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "sentence-transformers/all-MiniLM-L6-v2"])
@torch.no_grad()
def test_backbone_equals_hugging_faces(family, backbones):
    name = backbones.get(family, family)
    pretrained = load_pretrained(name)
    ours = Backbone(pretrained.shape, dropout=0.1).eval()
    ours.load_state_dict(pretrained.weights)
    batch = transformers.AutoTokenizer.from_pretrained(name)(
        ["the soup was a complete disaster", "good"], padding=True, return_tensors="pt"
    )
    ids, mask = batch["input_ids"], batch["attention_mask"].bool()

    expected = transformers.AutoModel.from_pretrained(name)(input_ids=ids, attention_mask=mask).last_hidden_state

    torch.testing.assert_close(ours.encode(ours.embed(ids), mask)[mask], expected[mask], atol=2e-5, rtol=0)
    torch.testing.assert_close(ours.pool(ours.embed(ids), mask, "first"), expected[:, 0], atol=2e-5, rtol=0)


def test_a_smaller_student_keeps_some_of_the_layers_and_units(backbone):
    shape = starting_point(Settings(backbone=backbone, layers=1, feed_forward=32)).shape
    assert (shape.layers, shape.feed_forward) == (1, 32)


@torch.no_grad()
def test_a_narrower_backbone_drops_the_heads_and_hidden_values_that_count_for_least(backbone, tmp_path):
    model = transformers.AutoModel.from_pretrained(backbone)
    for layer in model.encoder.layer:
        layer.attention.self.value.weight[24:48] = 0  # the second of four heads
        layer.intermediate.dense.weight[:, :24] = 0
    model.save_pretrained(shutil.copytree(backbone, tmp_path / "model"))
    whole, cut = (starting_point(Settings(backbone=str(tmp_path / "model"), backbone_width=width)) for width in (0, 72))

    Backbone(cut.shape, dropout=0).load_state_dict(cut.weights)
    attended = [*range(24), *range(48, 96)]
    assert (cut.shape.width, cut.shape.heads) == (72, 3)
    assert cut.weights["words.weight"].equal(whole.weights["words.weight"][:, 24:])
    assert cut.weights["layers.1.merge.weight"].equal(whole.weights["layers.1.merge.weight"][24:, attended])
    assert cut.weights["layers.1.attention.key.bias"].equal(whole.weights["layers.1.attention.key.bias"][attended])
    with pytest.raises(MsaError, match="multiple of 24, and at most 96"):
        starting_point(Settings(backbone=backbone, backbone_width=50))


def test_a_run_goes_on_from_an_earlier_runs_backbone(run, sample, tmp_path):
    still = {"backbone": str(run.folder), "epochs": 1, "learning_rate": 1e-12, "layers": 1}
    later = fit("text", [sample], tmp_path, overrides=still)
    before, after = run.trained_model().backbone, later.trained_model().backbone
    torch.testing.assert_close(after.layers[0].state_dict(), before.layers[0].state_dict())
    assert (len(after.layers), later.record.inputs.text) == (1, run.record.inputs.text)


@pytest.fixture
def folder(backbone, tmp_path):
    return shutil.copytree(backbone, tmp_path / "backbone")


def test_missing_weights_are_an_error(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["encoder.layer.1.output.dense.weight"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(MsaError, match=r"lacks the weights encoder\.layer\.1\.output\.dense\.weight"):
        load_pretrained(str(folder))


@pytest.mark.parametrize("change", [{"intermediate_size": 64}, {"model_type": "unheard-of"}])
def test_weights_of_another_shape_or_architecture_are_an_error(folder, change):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(MsaError, match="Cannot load the model"):
        load_pretrained(str(folder))


def test_a_missing_tokenizer_is_an_error(folder):
    (folder / "tokenizer.json").unlink()
    with pytest.raises(MsaError, match="tokenizer"):
        load_pretrained(str(folder))


def test_a_smaller_vocabulary_keeps_the_used_pieces_with_their_rows_and_spells_the_rest(backbone):
    whole = starting_point(Settings(backbone=backbone))
    cut = starting_point(Settings(backbone=backbone, vocabulary=95), ["was really great"])
    old, new = (Tokenizer.from_str(start.tokenizer_json) for start in (whole, cut))
    assert new.get_vocab_size() == cut.shape.vocabulary_size == len(cut.weights["words.weight"]) == 95
    for piece, number in new.get_vocab().items():
        assert cut.weights["words.weight"][number].equal(whole.weights["words.weight"][old.token_to_id(piece)])
    assert new.encode("was really great").tokens == ["was", "really", "great"]
    lost = min(old.get_vocab().keys() - new.get_vocab().keys() - {"[MASK]"})
    assert "".join(new.encode(lost).tokens).replace("##", "") == lost
    assert [new.id_to_token(number) for number in (cut.text.start_id, cut.text.end_id)] == ["[CLS]", "[SEP]"]
    assert cut.text.tokenizer != whole.text.tokenizer


@pytest.mark.parametrize(("family", "message"), [("bert", "too few"), ("roberta", "needs a WordPiece")])
def test_a_vocabulary_that_cannot_be_cut_so_is_refused(backbones, family, message):
    with pytest.raises(MsaError, match=message):
        starting_point(Settings(backbone=backbones[family], vocabulary=10))
