"""Converts the named backbones to ONNX. The only module that imports torch."""

import logging
import os
import warnings
from pathlib import Path
from typing import Any

import timm
import torch
import transformers

from leafwatch.errors import ModelError


def _normalised(rgb: Any) -> Any:
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 1, 3, 1, 1)
    return (rgb - mean) / deviation


class MobileNetMap(torch.nn.Module):  # type: ignore[misc]
    """The last map, with three earlier ones and their squares: those still hold the fine texture of lesions."""

    size = 320

    def __init__(self, repository: str) -> None:
        super().__init__()
        self.network = timm.create_model(f"hf_hub:{repository}", pretrained=True)

    def forward(self, rgb: Any) -> Any:
        stages = [self.network.bn1(self.network.conv_stem(_normalised(rgb)))]
        for block in self.network.blocks:
            stages.append(block(stages[-1]))
        *earlier, last = stages[-4:]
        maps = [torch.cat([stage, stage * stage], dim=1) for stage in earlier]
        pooled = [torch.nn.functional.avg_pool2d(item, item.shape[-1] // last.shape[-1]) for item in maps]
        return torch.cat([last.relu(), *pooled], dim=1)


class DinoMap(torch.nn.Module):  # type: ignore[misc]
    """Patch tokens, plain and weighted by the class token's attention. The class token itself does not pool."""

    size = 224

    def __init__(self, repository: str) -> None:
        super().__init__()
        self.network = transformers.AutoModel.from_pretrained(repository, attn_implementation="eager")

    def forward(self, rgb: Any) -> Any:
        result = self.network(_normalised(rgb), output_hidden_states=True, output_attentions=True)
        attention = result.attentions[-1][:, :, 0, 1:].mean(dim=1)[..., None]
        attention = attention / attention.mean()
        last, earlier = result.last_hidden_state[:, 1:], self.network.layernorm(result.hidden_states[-2])[:, 1:]
        tokens = torch.cat([last, last * attention, earlier * attention], dim=2)
        side = self.size // self.network.config.patch_size
        # Pooling takes a square root, which is steep near zero, where tokens have nothing special. Far off it is flat.
        return tokens.transpose(1, 2).reshape(1, -1, side, side) + 30


def convert(name: str, repository: str, path: Path) -> None:
    try:
        network: Any = {"mobilenet": MobileNetMap, "dinov2": DinoMap}[name](repository)
    except Exception as error:  # the hub's errors come from several libraries
        raise ModelError(f"{repository} cannot be fetched from Hugging Face: {str(error).splitlines()[0]}") from error
    export_network(network, network.size, path)


def export_network(network: Any, size: int, path: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.onnx")
    with warnings.catch_warnings(action="ignore"):
        example = (torch.zeros(1, 3, size, size),)
        program = torch.onnx.export(network.eval(), example, input_names=["rgb"], opset_version=18, verbose=False)
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(draft, external_data=False)
    draft.replace(path)
