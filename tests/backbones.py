"""Stock f5-tts backbones with random weights, and the paper's scores from its equations."""

import math

import torch

SMALL = {"dim": 128, "depth": 2, "heads": 2, "text_dim": 32, "conv_layers": 2, "ff_mult": 2}
V0 = {"text_mask_padding": False, "pe_attn_head": 1}
TEN = [name + side for name in ("ll", "prior", "rad", "disp", "cos") for side in ("", "_rel")]


def stock(kind="DiT", **shape):
    import f5_tts.model

    torch.manual_seed(0)
    backbone = getattr(f5_tts.model, kind)(text_num_embeds=2545, **shape)
    for weight in backbone.eval().requires_grad_(False).parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, std=weight.shape[-1] ** -0.5)
    if kind == "DiT" and shape["dim"] < 1024:  # so that the text matters more than rounding
        backbone.input_embed.proj.weight[:, 200:] *= 30
    return backbone


def released(backbone):
    weights = {f"ema_model.transformer.{key}": w for key, w in backbone.state_dict().items()}
    return weights | {"initted": torch.tensor(True), "step": torch.tensor(1)}


def ten_scores(backbone, mel, tokens, spans, steps, masks=None):
    """One segment and condition at a time, with each step's whole Jacobian block."""
    times = [1 - math.cos(math.pi / 2 * i / steps) for i in range(steps, -1, -1)]

    def five(span, mask, drop_text):
        context = mel.clone()
        context[slice(*mask)] = 0

        def field(x, t):
            return backbone(
                x[None], context[None], tokens[None], torch.tensor(t), drop_text=drop_text
            )[0]

        return _five_scores(field, mel, slice(*span), times)

    pairs = list(zip(spans, masks or spans))
    given, null = (torch.stack([five(*pair, drop) for pair in pairs]) for drop in (False, True))
    return dict(zip(TEN[::2], given.T)) | dict(zip(TEN[1::2], (given - null).T))


def _five_scores(field, x, inside, times):
    path = [x[inside].flatten()]
    divergence = 0
    for start, end in zip(times, times[1:]):  # noqa: RUF007
        x = x - (start - end) * field(x, start)
        path.append(x[inside].flatten())
        divergence += (start - end) * _sealed_jacobian(field, x, end, inside).trace()
    frames, size = len(x[inside]), len(path[0])
    data, latent = path[0], path[-1]
    radius = latent @ latent
    log_prior = -(radius + size * math.log(2 * math.pi)) / 2
    length = sum((a - b).norm() for a, b in zip(path, path[1:]))  # noqa: RUF007
    cos = sum(
        (start - end) * torch.cosine_similarity(point - latent, data - latent, 0)
        for point, start, end in zip(path, times, times[1:])
    )
    per_frame = [
        value / frames for value in (log_prior - divergence, log_prior, -((radius - size) ** 2))
    ]
    return torch.stack([*per_frame, (data - latent).norm() / length, cos])


def _sealed_jacobian(field, x, t, inside):
    def sealed(part):
        whole = torch.cat([x[: inside.start], part.view_as(x[inside]), x[inside.stop :]])
        return field(whole, t)[inside].flatten()

    return torch.autograd.functional.jacobian(sealed, x[inside].flatten())
