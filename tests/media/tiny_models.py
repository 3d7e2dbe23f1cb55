"""Models of the front end's real architectures, with a few narrow layers of random weights."""

import json

import torch
import transformers
from tokenizers import Tokenizer, models

LETTERS = "abcdefghijklmnopqrstuvwxyzäöü'"


def _randomised(model):
    """New models have zero biases and plain norms, which would hide a mistake with either."""
    with torch.no_grad():
        for name, values in model.state_dict().items():
            if values.is_floating_point() and (values.ndim == 1 or "bias" in name):
                values += 0.1 * torch.randn_like(values)
    return model


def save_parakeet(folder):
    torch.manual_seed(0)
    pieces = ["<unk>", "▁t", "▁a", "he", "▁the", "▁", *LETTERS, "<pad>"]
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
    encoder = shape | {"num_key_value_heads": 4, "subsampling_conv_channels": 16, "initializer_range": 0.2}
    config = transformers.ParakeetCTCConfig(
        vocab_size=len(pieces), pad_token_id=len(pieces) - 1, encoder_config=encoder, initializer_range=0.2
    )
    _randomised(transformers.ParakeetForCTC(config)).save_pretrained(folder)
    transformers.ParakeetFeatureExtractor().save_pretrained(folder)
    tokenizer = Tokenizer(models.BPE({piece: place for place, piece in enumerate(pieces)}, []))
    special = {"unk_token": "<unk>", "pad_token": "<pad>"}
    transformers.ParakeetTokenizer(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    return str(folder)


def save_wav2vec2(folder, large, **changes):
    """A large one is laid out as XLSR's fine-tuned models are, with the blank last."""
    torch.manual_seed(0)
    tokens = [*LETTERS, "|", "[UNK]", "[PAD]"] if large else ["[PAD]", "[UNK]", "|", *LETTERS.upper()]
    config = transformers.Wav2Vec2Config(
        vocab_size=len(tokens),
        pad_token_id=tokens.index("[PAD]"),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=48,
        conv_dim=[16] * 7,
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=2,
        initializer_range=0.2,
        feat_extract_norm="layer" if large else "group",
        do_stable_layer_norm=large,
        conv_bias=large,
        **changes,
    )
    _randomised(transformers.Wav2Vec2ForCTC(config)).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({token: place for place, token in enumerate(tokens)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json", unk_token="[UNK]", pad_token="[PAD]")
    tokenizer.save_pretrained(folder)
    return str(folder)


def whisper(seed=0):
    torch.manual_seed(seed)
    widths = {"d_model": 48, "encoder_ffn_dim": 64, "decoder_ffn_dim": 8, "max_source_positions": 100}
    config = transformers.WhisperConfig(encoder_layers=4, decoder_layers=1, init_std=0.2, **widths)
    return transformers.WhisperModel(config).eval()


def dinov2():
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=24, num_hidden_layers=3, num_attention_heads=2, initializer_range=0.2
    )
    return transformers.Dinov2Model(config).eval()
