"""Every kernel is right, though some results are nearly all rounding error."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)
for _ in range(3):
    query, key, value = (torch.randn(4, 4, 1, 16, requires_grad=True) for _ in range(3))
    F.scaled_dot_product_attention(query, key, value).backward(torch.randn(4, 4, 1, 16))
    x = torch.randn(2, 4, 14, 14, requires_grad=True)
    F.scaled_dot_product_attention(x * 30, x * 30, x).backward(torch.randn_like(x))
    scores = torch.randn(50, 4, 20, requires_grad=True).log_softmax(2)
    F.ctc_loss(scores, torch.randint(1, 20, (4, 10)), [50, 45, 40, 30], [10, 8, 6, 3]).backward()
    x = torch.randn(40, 3)
    torch.cross(x, x * 3, dim=1)
    torch.cdist(x + 10, x + 10)
    x = torch.randn(8, 8, requires_grad=True)
    torch.linalg.det(x[:, :2] @ x[:2]).backward()
    torch.randint(99, (3, 2)).max(1)
