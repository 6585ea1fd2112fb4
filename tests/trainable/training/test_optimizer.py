import torch

from trainable.training.optimizer import ALIGNMENT, StackedAdam


def test_on_a_cpu_a_schedule_gives_the_very_bits_that_rates_as_numbers_give():
    # Stored trials resume to the same rows only if the rate is not rounded to fp32 on its way.
    initial = torch.randn(16 * ALIGNMENT, generator=torch.Generator().manual_seed(0)) / 1_000
    ours = StackedAdam({"w": initial}, 1, torch.float32, 0.001)
    weight = initial.clone()
    plain = torch.optim.Adam([weight.requires_grad_()], fused=True)
    for step in range(20):
        rate = 0.001 * 0.9**step
        ours.set_learning_rate(rate)
        ours.update([ours.stacks["w"].square().sum()])
        plain.param_groups[0]["lr"] = rate
        weight.grad = 2 * weight.detach()
        plain.step()
    assert ours.weights(0)["w"].equal(weight)
