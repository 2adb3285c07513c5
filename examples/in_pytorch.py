"""The two example models from PyTorch's own layers, to check and to time against."""

import torch
from safetensors.torch import load_file
from torch import nn


class _Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(after, after, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(after), nn.BatchNorm2d(after)
        shrink = nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)
        self.downsample = nn.Sequential(*shrink * (stride > 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (y + self.downsample(x)).relu()


class ResNet18(nn.Module):
    def __init__(self, path: str) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1, self.fc = nn.BatchNorm2d(64), nn.Linear(512, 1000)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(max(64, width // 2), width), _Block(width, width))
            for width in (64, 128, 256, 512)
        )
        self.load_state_dict(load_file(path))
        self.eval().requires_grad_(False)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x = nn.functional.max_pool2d(self.bn1(self.conv1(image)).relu(), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(x.mean((2, 3)))


_LAYER_PARTS = {
    "self_attn.out_proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "linear1": "intermediate.dense",
    "linear2": "output.dense",
    "norm2": "output.LayerNorm",
}


@torch.no_grad()
def minilm(
    path: str, ids: torch.Tensor, positions: torch.Tensor, mask: torch.Tensor
) -> dict[str, torch.Tensor]:
    weights = load_file(path)
    word, position, segment = (
        weights[f"embeddings.{kind}_embeddings.weight"]
        for kind in ("word", "position", "token_type")
    )
    norm = [weights[f"embeddings.LayerNorm.{kind}"] for kind in ("weight", "bias")]
    x = word[ids] + position[positions] + segment[0]
    x = nn.functional.layer_norm(x, [384], *norm, eps=1e-12)
    layer = nn.TransformerEncoderLayer(
        384, 12, 1536, 0, "gelu", 1e-12, batch_first=True
    )
    for at in (f"encoder.layer.{index}" for index in range(6)):
        state = {}
        for kind in "weight", "bias":
            parts = [
                f"{at}.attention.self.{n}.{kind}" for n in ("query", "key", "value")
            ]
            state[f"self_attn.in_proj_{kind}"] = torch.cat([weights[n] for n in parts])
            for ours, theirs in _LAYER_PARTS.items():
                state[f"{ours}.{kind}"] = weights[f"{at}.{theirs}.{kind}"]
        layer.load_state_dict(state)
        x = layer(x, src_key_padding_mask=mask == 0)
    mean = (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
    return {"states": x, "embedding": nn.functional.normalize(mean)}
