"""How many of the torch functions in one training step of four real models have a model here?

    python benchmarks/real_models.py

It needs transformers and diffusers, and downloads nothing: the models are small and untrained.
A function counts if it returns or writes a tensor, whether the library calls it or torch's own
Python does, as in the optimiser.
"""

import diffusers
import torch
import torch.nn.functional as F
import transformers
from torch.overrides import TorchFunctionMode, resolve_name

from torchconform.reference.core.case import leaves
from torchconform.reference.core.semantics import built_in_models, spelling_of

SMALL = {"num_hidden_layers": 1, "num_attention_heads": 2, "hidden_size": 16}
IMAGES, LABELS = torch.randn(2, 3, 32, 32), torch.tensor([0, 1])


def gpt2():
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**SMALL))
    tokens, mask = torch.randint(100, (2, 4)), torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0]])
    return model, lambda: model(tokens, attention_mask=mask, labels=tokens).loss


def vit():
    config = transformers.ViTConfig(**SMALL, intermediate_size=16, image_size=32)
    model = transformers.ViTForImageClassification(config)
    return model, lambda: model(IMAGES, labels=LABELS).loss


def resnet():
    config = transformers.ResNetConfig(hidden_sizes=[16, 32], depths=[1, 1])
    model = transformers.ResNetForImageClassification(config)
    return model, lambda: model(IMAGES, labels=LABELS).loss


def unet():
    model = diffusers.UNet2DModel(
        block_out_channels=(32, 32),
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
    )
    scheduler = diffusers.DDPMScheduler()

    def loss():
        noise, times = torch.randn_like(IMAGES), torch.randint(1000, (2,))
        return F.mse_loss(model(scheduler.add_noise(IMAGES, noise, times), times).sample, noise)

    return model, loss


class Noting(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        name = resolve_name(function) or f"torch.{function.__name__}"
        writes = name.endswith(("setitem__", "backward")) or "._foreach" in name
        if writes or list(leaves(result, torch.Tensor)):
            self.names.add(name)
        return result


def is_modelled(name: str) -> bool:
    *_, owner, last = name.split(".")
    plain = last.strip("_")
    spellings = [f"attribute.{owner}"] if last == "__get__" else [spelling_of(name)]
    if last.startswith("__"):  # a reflected operator too
        spellings += [f"operator.{each}" for each in (plain, f"{plain}_", plain.removeprefix("r"))]
    return any(spelling in built_in_models() for spelling in spellings)


def main() -> None:
    called = {}
    for make in (gpt2, vit, resnet, unet):
        model, loss = make()
        optimiser = torch.optim.AdamW(model.train().parameters())
        with Noting() as noting:
            loss().backward()
            optimiser.step()
        called[make.__name__] = noting.names
    for title, names in {**called, "all": set().union(*called.values())}.items():
        missing = sorted(name for name in names if not is_modelled(name))
        print(f"{title:7} {len(names) - len(missing)} of {len(names)}", *missing, sep="  ")


if __name__ == "__main__":
    main()
