"""Any other text encoder, through transformers' own class, with the same seam as ours."""

import json
from typing import Any

import torch
from torch import Tensor, nn

from msa_runtime.errors import MsaError
from msa_train.backbones.encoder import Backbone, BackboneShape
from msa_train.layers import masked_mean

# The size of a value at the seam. BERT's embeddings leave their layer norm at about this, and fusion is tuned to it.
_SEAM_RMS = 0.5
# Some encoders take thousands, but this is minutes of speech, and export checks a graph at its limit.
_MOST_TOKENS = 512


class GenericBackbone(nn.Module):
    """The seam lies just after the word table, where transformers takes `inputs_embeds`."""

    scale: Tensor  # from the word table's size to the seam's; one table's values are a hundred times another's

    def __init__(self, shape: BackboneShape, dropout: float, attention_dropout: float = 0.0) -> None:
        super().__init__()
        assert shape.config is not None
        self.width, self._layer_count = shape.width, shape.layers
        self.words = nn.Embedding(shape.vocabulary_size, shape.seam_width)
        self.register_buffer("scale", torch.ones(()))
        self.body = _new_body(_with_dropouts(shape.config, dropout, attention_dropout))

    @property
    def layers(self) -> nn.ModuleList:
        """Empty where they are not a stack, as in ALBERT, which uses one layer again and again."""
        stacks = (part for part in self.body.modules() if isinstance(part, nn.ModuleList))
        return next((stack for stack in stacks if len(stack) == self._layer_count), nn.ModuleList())

    @property
    def seam_size(self) -> float:
        return _SEAM_RMS

    def depth_of(self, name: str) -> int:
        """How many layers lie above a parameter."""
        if name.startswith(("words.", "body.embeddings")):
            return len(self.layers)
        parameter = self.get_parameter(name)
        from_top = enumerate(reversed(self.layers))
        return next((depth for depth, layer in from_top if parameter in set(layer.parameters())), 0)

    def freeze_lowest(self, count: int) -> None:
        if count and not self.layers:
            raise MsaError("This backbone has no separate layers to freeze. Add --set frozen_layers=0.")
        if count:
            self.requires_grad_(False)
            self.layers[count:].requires_grad_(True)

    def embed(self, input_ids: Tensor) -> Tensor:
        embedded: Tensor = self.words(input_ids) * self.scale
        return embedded

    def encode(self, hidden: Tensor, mask: Tensor) -> Tensor:
        encoded: Tensor = self.body(inputs_embeds=hidden / self.scale, attention_mask=mask.long())[0]
        return encoded

    def pool(self, hidden: Tensor, mask: Tensor, pooling: str) -> Tensor:
        encoded = self.encode(hidden, mask)
        return encoded[:, 0] if pooling == "first" else masked_mean(encoded, mask)


def new_backbone(shape: BackboneShape, dropout: float, attention_dropout: float = 0.0) -> Backbone | GenericBackbone:
    return (GenericBackbone if shape.config else Backbone)(shape, dropout, attention_dropout)


def generic_shape(model: Any) -> BackboneShape:
    config, table = model.config, model.get_input_embeddings().weight
    stored = json.loads(config.to_json_string(use_diff=False))
    # MPNet and others count positions from after their pad id.
    position_table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    pad = getattr(position_table, "padding_idx", None)
    positions = config.max_position_embeddings - (0 if pad is None else pad + 1)
    return BackboneShape(
        vocabulary_size=len(table),
        positions=min(positions, _MOST_TOKENS),
        width=config.hidden_size,
        heads=config.num_attention_heads,
        feed_forward=0,
        layers=config.num_hidden_layers,
        epsilon=0.0,
        embedding_width=table.shape[1],
        config={key: value for key, value in stored.items() if key != "_name_or_path"},
    )


def generic_weights(model: Any) -> dict[str, Tensor]:
    """Those of a GenericBackbone, from a transformers model."""
    table = model.get_input_embeddings().weight
    body = {
        f"body.{name}": value.detach()
        for name, value in model.state_dict(keep_vars=True).items()
        if value is not table and not name.startswith("pooler.")
    }
    return {"words.weight": table.detach(), "scale": _SEAM_RMS / table.detach().square().mean().sqrt(), **body}


def _with_dropouts(config: dict[str, Any], dropout: float, attention_dropout: float) -> dict[str, Any]:
    """Each architecture has its own names for them."""
    names = (name for name, value in config.items() if "dropout" in name and isinstance(value, float))
    return config | {name: attention_dropout if name.startswith(("attention", "attn")) else dropout for name in names}


def _new_body(config: dict[str, Any]) -> Any:
    import transformers  # seconds to import, and our own encoder does without
    from transformers.initialization import no_init_weights

    if config["model_type"] not in transformers.CONFIG_MAPPING:
        raise MsaError(f"transformers {transformers.__version__} has no '{config['model_type']}' model. Upgrade it.")
    with no_init_weights():
        # Eager attention is plain operators, which export can trace.
        body = transformers.AutoModel.from_config(
            transformers.AutoConfig.for_model(**config), attn_implementation="eager", dtype=torch.float32
        )
    body.set_input_embeddings(None)
    if hasattr(body, "pooler"):
        body.pooler = None
    return body
