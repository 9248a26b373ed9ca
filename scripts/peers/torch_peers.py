"""PyTorch's fused optimizers, and its ways to do what surrounds them."""

from typing import Any

from rounds import Params, Peer, Step, torch

CLIP_NORM = 1.0


def fused(name: str, **settings: Any) -> Peer:
    """The `step()` of a class of torch.optim."""

    def build(params: Params) -> Step:
        step: Step = getattr(torch.optim, name)(params, fused=True, **settings).step
        return step

    return build


def fused_bf16(params: Params) -> Step:
    """AdamW with weights, gradients and moments in bf16. PyTorch rounds them to the nearest."""
    narrow = [torch.nn.Parameter(param.detach().bfloat16()) for param in params]
    for param, wide in zip(narrow, params, strict=True):
        param.grad = wide.grad.bfloat16()
    return fused("AdamW")(narrow)


class BareAdamW:
    """The operator behind AdamW's fused `step()`, on lists that are built once."""

    def __init__(self, params: Params) -> None:
        self.params = [param.detach() for param in params]
        self.grads = [param.grad for param in params]
        self.moments = [[torch.zeros_like(param) for param in params] for _ in range(2)]
        self.steps = [torch.ones((), device=param.device) for param in params]

    def __call__(self, **scaling: torch.Tensor) -> None:
        torch._fused_adamw_(
            self.params,
            self.grads,
            *self.moments,
            [],
            self.steps,
            lr=1e-3,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.01,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            **scaling,
        )


# PyTorch unscales gradients in place, so any loss scale but 1 would wear them down to subnormals
# over the timed steps, and slow it. Its work does not depend on the scale.


def whole_as_documented(params: Params) -> Step:
    """Unscale and check, clip, step and copy, as the documentation of torch.amp has it."""
    device = params[0].device
    optimizer = torch.optim.AdamW(params, fused=True)
    scaler = torch.amp.GradScaler(device.type, init_scale=1.0, growth_interval=2**30)
    scaler.scale(torch.ones((), device=device))
    weights = [param.detach() for param in params]
    copies = [weight.bfloat16() for weight in weights]

    def step() -> None:
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(params, CLIP_NORM)
        scaler.step(optimizer)
        scaler.update()
        torch._foreach_copy_(copies, weights)

    return step


def whole_folded(by_dot: bool) -> Peer:
    """One pass for the norm, which also serves as the check, and the bare operator for the rest."""

    def build(params: Params) -> Step:
        adamw = BareAdamW(params)
        flat = [grad.view(-1) for grad in adamw.grads]
        copies = [weight.bfloat16() for weight in adamw.params]

        def step() -> None:
            if by_dot:
                norm = torch.stack([torch.dot(grad, grad) for grad in flat]).sum().sqrt()
            else:
                norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(flat)))
            scale = ((norm + 1e-6) / CLIP_NORM).clamp(min=1.0)
            adamw(grad_scale=scale, found_inf=(~norm.isfinite()).float())
            torch._foreach_copy_(copies, adamw.params)

        return step

    return build
