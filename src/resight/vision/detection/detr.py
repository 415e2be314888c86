"""DETR (Carion et al. 2020) in plain PyTorch, straight from the weights that Hugging Face stores.

It computes what the `transformers` library does. It is here so that the backbone can run on integers, and because that
library takes longer to import than ten photos take to search. Sequences are (tokens, channels), with no batch.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from resight.vision.detection.resnet import ResNet

BACKBONE = "model.backbone.conv_encoder.model."
#: The wavelengths of the position encoding run from one to this many times the picture's side.
LONGEST_WAVELENGTH = 10_000


class Detr:
    """A backbone gives a grid of features, an encoder relates them, and a decoder answers each query with a box."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
        of_backbone = {name.removeprefix(BACKBONE): weights[name] for name in weights if name.startswith(BACKBONE)}
        self.backbone = ResNet.from_weights(of_backbone)
        self._weights = {name: weight for name, weight in weights.items() if not name.startswith(BACKBONE)}
        self._config = config

    def __call__(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Return each query's logits, and its box as centre, width and height, for a picture (1, 3, height, width)."""
        grid = self.backbone(picture)[0].permute(1, 2, 0)
        tokens = self._linear("model.input_projection", grid.flatten(0, 1))
        rows, columns, _ = grid.shape
        positions = _position_encoding(rows, columns, channels=tokens.shape[1]).to(tokens.device)
        answers = self._decode(self._encode(tokens, positions), positions)

        hidden = self._linear("bbox_predictor.layers.0", answers).relu_()
        hidden = self._linear("bbox_predictor.layers.1", hidden).relu_()
        boxes = self._linear("bbox_predictor.layers.2", hidden).sigmoid_()
        return self._linear("class_labels_classifier", answers), boxes

    def _encode(self, tokens: Tensor, positions: Tensor) -> Tensor:
        heads = self._config["encoder_attention_heads"]
        for number in range(self._config["encoder_layers"]):
            layer = f"model.encoder.layers.{number}"
            placed = tokens + positions
            tokens = self._attend(f"{layer}.self_attn", heads, tokens, queries=placed, keys=placed, values=tokens)
            tokens = self._feed_forward(layer, tokens)
        return tokens

    def _decode(self, tokens: Tensor, positions: Tensor) -> Tensor:
        heads = self._config["decoder_attention_heads"]
        placed_tokens = tokens + positions
        queries = self._weights["model.query_position_embeddings.weight"]
        answers = torch.zeros_like(queries)
        for number in range(self._config["decoder_layers"]):
            layer = f"model.decoder.layers.{number}"
            placed = answers + queries
            answers = self._attend(f"{layer}.self_attn", heads, answers, queries=placed, keys=placed, values=answers)
            placed = answers + queries
            answers = self._attend(
                f"{layer}.encoder_attn", heads, answers, queries=placed, keys=placed_tokens, values=tokens
            )
            answers = self._feed_forward(layer, answers)
        return self._normalise("model.decoder.layernorm", answers)

    def _attend(self, name: str, heads: int, inputs: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """The `inputs` plus the named attention, normalised."""

        def by_head(projection: str, sequence: Tensor) -> Tensor:
            return self._linear(f"{name}.{projection}", sequence).unflatten(1, (heads, -1)).transpose(0, 1)[None]

        attended = functional.scaled_dot_product_attention(
            by_head("q_proj", queries), by_head("k_proj", keys), by_head("v_proj", values)
        )
        update = self._linear(f"{name}.out_proj", attended[0].transpose(0, 1).flatten(1))
        return self._normalise(f"{name}_layer_norm", inputs + update)

    def _feed_forward(self, layer: str, inputs: Tensor) -> Tensor:
        hidden = self._linear(f"{layer}.fc1", inputs).relu_()
        return self._normalise(f"{layer}.final_layer_norm", inputs + self._linear(f"{layer}.fc2", hidden))

    def _linear(self, name: str, inputs: Tensor) -> Tensor:
        """The named linear layer, or convolution of 1 × 1."""
        return functional.linear(inputs, self._weights[f"{name}.weight"].flatten(1), self._weights[f"{name}.bias"])

    def _normalise(self, name: str, inputs: Tensor) -> Tensor:
        gain = self._weights[f"{name}.weight"]
        return functional.layer_norm(inputs, gain.shape, gain, self._weights[f"{name}.bias"])


def _position_encoding(rows: int, columns: int, channels: int) -> Tensor:
    """Sines and cosines of each cell's row, and then of its column: (rows × columns, channels)."""
    wavelengths = LONGEST_WAVELENGTH ** (torch.arange(channels // 4) / (channels // 4))

    def along(cells: int) -> Tensor:
        angles = 2 * math.pi * torch.arange(1, cells + 1)[:, None] / cells / wavelengths
        return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)

    of_rows = along(rows).repeat_interleave(columns, dim=0)
    of_columns = along(columns).repeat(rows, 1)
    return torch.cat([of_rows, of_columns], dim=1)
