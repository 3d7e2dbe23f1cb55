import json
from pathlib import Path

import torch
import transformers
from click.testing import CliRunner
from tokenizers import ByteLevelBPETokenizer

from msa_train.data.sample import synthetic_sample

SPEECH = Path(__file__).parents[1] / "msa_export/front_end/synthetic-speech.opus"
WORDS_ONLY = ["--without", "audio", "--without", "visual"]


def save_tiny_backbone(family, folder):
    sentences = [item.text for item in synthetic_sample()]
    if family == "roberta":
        learnt = ByteLevelBPETokenizer(add_prefix_space=True)
        learnt.train_from_iterator(
            sentences, 400, special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"], show_progress=False
        )
        model = json.loads(learnt.to_str())["model"]
        tokenizer = transformers.RobertaTokenizer(model["vocab"], [tuple(merge) for merge in model["merges"]])
    else:
        # Short words are whole tokens and long ones come in pieces, as in a real vocabulary.
        words = sorted({word[:6] for sentence in sentences for word in sentence.split()})
        letters = [
            prefix + letter for letter in "abcdefghijklmnopqrstuvwxyz0123456789',.:/![]" for prefix in ("", "##")
        ]
        tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *letters])
        tokenizer = transformers.BertTokenizer({token: index for index, token in enumerate(tokens)})
    shape = {"vocab_size": len(tokenizer), "max_position_embeddings": 130, "pad_token_id": tokenizer.pad_token_id}
    if family == "distilbert":
        shape |= {"dim": 96, "n_layers": 2, "n_heads": 4, "hidden_dim": 128}
    else:
        shape |= {"hidden_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, initializer_range=0.08, **shape)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def quick(backbone, **settings):
    """Settings under which a tiny, untrained backbone learns in seconds."""
    rates = {"learning_rate": 1e-3, "new_rate": 3e-3, "layer_decay": 1.0, "freeze_words": False}
    return {"backbone": backbone, "epochs": 1, "mixed_precision": "no", **rates, **settings}


def as_options(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def invoke(command, *arguments, stdin=None):
    return CliRunner().invoke(command, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)


def succeeds(command, *arguments, stdin=None):
    result = invoke(command, *arguments, stdin=stdin)
    assert result.exit_code == 0, result.output
    return result


def refusal(command, *arguments, stdin=None):
    """The one message with which a command ends."""
    result = invoke(command, *arguments, stdin=stdin)
    assert result.exit_code != 0
    assert result.stdout == ""
    assert result.stderr.count("Error:") == 1
    return result.stderr.partition("Error:")[2]


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]
