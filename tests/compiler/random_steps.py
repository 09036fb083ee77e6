"""The steps that random graphs are made of, by family. `a` and `b` are earlier values, `d` and `e` are dims of `a`.

A step that PyTorch rejects for the values at hand is drawn again. Rounding errors must not decide a result, so what
compares, rounds or orders takes only exact values: arguments, and what exact steps made of them.
"""

KEEP_EXACT = {
    "views": [
        "a.transpose({d}, {e})",
        "a.flatten({d})",
        "a.unsqueeze({d})",
        "a.narrow({d}, 0, (a.shape[{d}] + 1) // 2)",
        "a[..., ::2]",
        "a[1:]",
        "a.select({d}, -1)",
        "a.reshape(a.shape[::-1])",
        "a.unsqueeze(0).expand({k}, *a.shape)",
        "a.chunk(2, {d})[-1]",
        "a.diagonal(0, {d}, {e})",
        "a.unfold({d}, 2, {k})",
    ],
    "moves": [
        "torch.cat([a, b], {d})",
        "torch.stack([a, a.flip({e})], {d})",
        "a.roll({k}, {d})",
        "a.repeat({k}, *[1] * a.dim())",
        "a.repeat_interleave({k}, {d})",
        "F.pad(a, (1, {k}), value=1)",
        "F.pad(a, (1, 1), 'reflect')",
        "F.pad(a, ({k}, 0), 'replicate')",
        "F.pad(a, (1, 0), 'circular')",
        "a.tril()",
        "a.triu(1)",
    ],
    "selection": [
        "torch.maximum(a, b)",
        "a.clamp(-1, {k})",
        "a.relu()",
        "-a",
        "a.abs()",
        "a.amax({d}, keepdim=True)",
        "a.amin(({d}, {e}))",
        "F.max_pool1d(a, 2, {k})",
        "F.max_pool2d(a, 3, {k}, 1)",
        "F.interpolate(a, scale_factor=2.0)",
        "a + b",
        "a - torch.arange(a.shape[-1]) % 3",
    ],
    "lookups": [
        "a.index_select({d}, positions(a, {d}))",
        "a[positions(a, 0) - a.shape[0]]",
        "a.gather({d}, spread(a, {d}))",
        "a[positions(a, 0)[:, None], positions(a, 1)]",
    ],
    "scatters": [
        "a.scatter_add({d}, spread(a, {d}), a)",
        "a.scatter({d}, spread(a, {d}), 1)",
        "a.scatter_reduce({d}, spread(a, {d}), a, 'amax')",
        "a.index_add({d}, positions(a, {d}), a)",
        "a.index_put((positions(a, 0),), a, accumulate=True)",
        "a.index_fill({d}, positions(a, {d}), 1)",
        "a.slice_scatter(a[1:], 0, 0, -1)",
        "a.clone().add_(a)",
    ],
}
NEED_EXACT = {
    "masks": [
        "a > b",
        "a == 1",
        "a.isnan() | a.isinf()",
        "torch.where(a < 0, b, a)",
        "b.masked_fill(a != 0, 1)",
        "torch.logical_xor(a, b)",
        "a.any({d})",
        "(a > 0).sum({d})",
    ],
    "dtypes": [
        "a.bool()",
        "a.half()",
        "a.bfloat16()",
        "a.float()",
        "a.nan_to_num(0, 9, -9).round().clamp(-8, 7).to(torch.int8)",
        "a.nan_to_num(0, 9, -9).abs().clamp(max=9).to(torch.uint8)",
        "a.nan_to_num(0, 9, -9).long()",
        "a.floor()",
        "a // {k}",
        "a % {k}",
        "a.fmod(-2)",
        "(a & b) ^ ~a",
        "(a * 77 << {k}) >> 2 & 7",
        "torch.gcd(a, b)",
    ],
    "order": [
        "a.argmax({d})",
        "a.min({d})[1]",
        "a.sort(dim={d}, stable=True)[1]",
        "a.sort({d}, descending=True)[0]",
        "a.topk(min({k}, a.shape[{d}]), {d})[0]",
        "a.cummax({d})[0]",
        "a.nonzero()",
        "a[a > 0]",
        "torch.histc(a.nan_to_num(0, 9, -9), 8, -4, 4)",
    ],
}
INEXACT = {
    "arithmetic": [
        "a * b",
        "a / (b.abs() + 1)",
        "a.tanh() + b",
        "a.sigmoid()",
        "F.gelu(a, approximate='tanh')",
        "F.softplus(a)",
        "a.clamp(-4, 4).sin()",
        "(a.abs() + 1).log()",
        "(a.abs() + 1) ** 0.7",
        "torch.logaddexp(a, b)",
        "a.asinh()",
    ],
    "reductions": [
        "a.sum({d}, keepdim=True)",
        "a.sum()",
        "a.mean(({d}, {e}))",
        "a - a.mean({d}, keepdim=True)",
        "a.var({d})",
        "a.logsumexp({d})",
        "a.tanh().prod({d})",
        "a.cumsum({d})",
        "a.tanh().cumprod({d})",
        "F.avg_pool1d(a, 2, {k})",
        "F.adaptive_avg_pool2d(a, ({k}, 2))",
        "F.interpolate(a, size=[5] * (a.dim() - 2), mode=['linear', 'bilinear'][a.dim() - 3])",
    ],
    "norms": [
        "a.softmax({d})",
        "a.log_softmax({d})",
        "F.layer_norm(a, a.shape[-1:], eps=0.1)",
        "F.rms_norm(a, a.shape[-1:], eps=0.1)",
        "F.group_norm(a, 1, eps=0.1)",
        "F.instance_norm(a, eps=0.1)",
        "F.smooth_l1_loss(a, a.flip({d}))",
        "F.cross_entropy(a, positions(a, 0) % a.shape[1])",
    ],
    "products": [
        "a @ a.mT",
        "a.mT @ b",
        "F.linear(a, a.flatten(0, -2)).relu()",
        "torch.einsum('...ij,...ik->...jk', a, a)",
        "F.conv1d(a, a[..., :2], stride={k})",
        "F.conv2d(a, a[..., :2, :2], dilation=(1, {k}))",
        "F.conv_transpose1d(a, a[..., :2], stride={k})",
        "F.scaled_dot_product_attention(a, a, a, is_causal={k} > 1)",
    ],
}
FAMILIES = KEEP_EXACT | NEED_EXACT | INEXACT

HELPERS = '''
def positions(x, dim):
    """As many positions along `dim` as it has, some of them twice."""
    steps = torch.arange(x.shape[dim])
    return (steps * steps + 1) % x.shape[dim]


def spread(x, dim):
    return positions(x, dim).view(x.shape[dim], *[1] * (x.dim() - 1 - dim % x.dim())).expand_as(x)


'''
