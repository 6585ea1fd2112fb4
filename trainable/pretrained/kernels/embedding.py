"""An embedding that is the output layer too adds its few rows to that layer's gradient, in place.

Otherwise each use of it fills, and adds, a whole matrix of zeros.
"""

from typing import Any

from torch import Tensor, nn


def spare_tied_gradients(model: Any) -> None:
    for layer in model.modules():
        if isinstance(layer, nn.Embedding) and layer.weight is model.get_output_embeddings().weight:
            layer.sparse = True
            layer.register_forward_hook(_with_own_backward)


def _with_own_backward(layer: nn.Module, given: object, output: Tensor) -> Tensor:
    """Within one backward pass, torch copies the dense gradient to add each sparse one to it."""
    if not output.requires_grad:
        return output

    def go_on(leaf: Tensor) -> None:
        if leaf.grad is not None:
            output.backward(leaf.grad)

    cut = output.detach().requires_grad_()
    cut.register_post_accumulate_grad_hook(go_on)
    return cut.clone()  # Some models change it in place, which a leaf forbids.
