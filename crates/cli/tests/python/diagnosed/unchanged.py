"""Prints what a tracer might disturb."""

import sys
import threading

assert "torch" not in sys.modules
import torch  # noqa: E402
from torch import nn  # noqa: E402

torch.manual_seed(0)
compilations = []


def compiler(graph, _inputs):
    compilations.append(graph)
    return graph.forward


class Rounded(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

    @staticmethod
    def backward(ctx, gradient):
        return gradient


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, gradient):
        return 3 * gradient * ctx.saved_tensors[0] ** 2


x = torch.randn(4, 8, 16, requires_grad=True)
attention = nn.MultiheadAttention(16, 2, batch_first=True).eval()
with torch.no_grad(), torch.profiler.profile() as profile:
    print(attention(x, x, x)[0].sum().item())
print("fused", any("_native_multi_head_attention" in event.name for event in profile.events()))
effects = []
compiled = torch.compile(lambda x: effects.append(1) or Cube.apply(x).sin() * 2, backend=compiler)
noisy = torch.compile(lambda x: x + torch.rand_like(x), backend=compiler)
(compiled(x) + noisy(x) + Rounded.apply(x) + Cube.apply(x) + nn.Dropout2d()(x[None])).sum().backward()
print("compiled", len(compilations), len(effects), x.grad.sum().item(), torch.rand(1).item())
print(torch.func.vmap(torch.func.grad(lambda x: x.tanh().sum()))(x.detach()).sum().item())
print(nn.LSTM(16, 4)(x)[0].sum().item())
torch._foreach_add_([changed := torch.ones(2)], 1)
print(changed._version)
thread = threading.Thread(target=lambda: print(x.sort().indices.sum().item()))
thread.start()
thread.join()
print(sys.argv[1:], __name__, sys.stdin.read())
sys.exit(7)
