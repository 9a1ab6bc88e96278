"""Folds batch normalisation into the convolutions before it, in layers that don't learn."""

import weakref

import torch
from torch import Tensor, nn


@torch.no_grad()
def fold_norms(model: nn.Module, example: Tensor) -> None:
    """Removes each norm that directly follows a convolution when `model` runs on `example`."""
    last_output: dict[nn.Conv2d, weakref.ref[Tensor]] = {}
    pairs: dict[str, nn.Conv2d] = {}
    hooks = []
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Conv2d):
            hooks.append(layer.register_forward_hook(lambda conv, _, out: last_output.update({conv: weakref.ref(out)})))
        elif hasattr(layer, "running_var"):  # the frozen norms of detection models share no base class

            def note_source(_: nn.Module, inputs: tuple[Tensor, ...], name: str = name) -> None:
                pairs.update((name, conv) for conv, output in last_output.items() if output() is inputs[0])

            hooks.append(layer.register_forward_pre_hook(note_source))
    model.eval()(example)
    for hook in hooks:
        hook.remove()

    for name, conv in pairs.items():
        norm = model.get_submodule(name)
        state = norm.state_dict()
        conv.weight, conv.bias = nn.utils.fuse_conv_bn_weights(
            conv.weight,
            conv.bias,
            state["running_mean"],
            state["running_var"],
            getattr(norm, "eps", 1e-5),
            state.get("weight"),
            state.get("bias"),
        )
        model.set_submodule(name, getattr(norm, "act", nn.Identity()))  # timm's norms hold their activation
