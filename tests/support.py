import json
import string
from pathlib import Path

import torch
import transformers
from click.testing import CliRunner
from tokenizers import ByteLevelBPETokenizer, SentencePieceUnigramTokenizer

from msa_train.data.sample import synthetic_sample

SPEECH = Path(__file__).parents[1] / "msa_export/front_end/synthetic-speech.opus"
WORDS_ONLY = ["--without", "audio", "--without", "visual"]
_UNIGRAM_TOKENIZERS = {
    "xlm-roberta": ("XLMRobertaTokenizer", "<s> <pad> </s> <unk> <mask>"),
    "deberta-v2": ("DebertaV2Tokenizer", "[PAD] [CLS] [SEP] [UNK] [MASK]"),
}
_PARTICULARS = {
    "electra": {"embedding_size": 48},
    "modernbert": {"local_attention": 8, "bos_token_id": 0, "cls_token_id": 0, "eos_token_id": 2, "sep_token_id": 2},
    "deberta-v2": {  # as DeBERTa-v3 has them
        "relative_attention": True,
        "position_buckets": 64,
        "norm_rel_ebd": "layer_norm",
        "share_att_key": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_biased_input": False,
        "type_vocab_size": 0,
    },
}


def save_tiny_backbone(family, folder):
    sentences = [item.text for item in synthetic_sample()]
    if family in ("xlm-roberta", "deberta-v2"):
        kind, special = _UNIGRAM_TOKENIZERS[family]
        learnt = SentencePieceUnigramTokenizer()
        learnt.train_from_iterator(
            [*sentences, string.printable], 300, False, special.split(), unk_token=special.split()[3]
        )
        tokenizer = getattr(transformers, kind)(
            [tuple(piece) for piece in json.loads(learnt.to_str())["model"]["vocab"]]
        )
    elif family in ("roberta", "modernbert"):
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
        first = ["[UNK]", "[PAD]"] if family == "mpnet" else ["[PAD]", "[UNK]"]  # its pad id is always 1
        tokens = dict.fromkeys([*first, "[CLS]", "[SEP]", "[MASK]", *words, *letters])
        tokenizer = transformers.BertTokenizer({token: index for index, token in enumerate(tokens)})
    shape = {"vocab_size": len(tokenizer), "max_position_embeddings": 130, "pad_token_id": tokenizer.pad_token_id}
    if family == "distilbert":
        shape |= {"dim": 96, "n_layers": 2, "n_heads": 4, "hidden_dim": 128}
    else:
        shape |= {"hidden_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, initializer_range=0.08, **shape, **_PARTICULARS.get(family, {}))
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
