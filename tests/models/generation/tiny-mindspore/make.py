"""Exports a small GPT from MindSpore's own layers, and records its greedy tokens."""

from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import nn, ops


class Gpt(nn.Cell):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(96, 32), nn.Embedding(64, 32)
        layer = nn.TransformerEncoderLayer(
            32, 4, 48, 0.0, "gelu", batch_first=True, norm_first=True
        )
        self.layers = nn.TransformerEncoder(layer, 2, nn.LayerNorm((32,)))
        self.head = nn.Dense(32, 96)

    def construct(self, input_ids):
        steps = ops.arange(input_ids.shape[1])
        later = steps.expand_dims(0) > steps.expand_dims(1)
        x = self.tokens(input_ids) + self.positions(steps)
        return self.head(self.layers(x, later))


if __name__ == "__main__":
    here, rng = Path(__file__).parent, np.random.default_rng(0)
    net = Gpt().set_train(False)
    for weight in net.get_parameters():
        values = rng.normal("gamma" in weight.name, 0.3, weight.shape)
        weight.set_data(ms.Tensor(values, ms.float32))
    ids = [5, 17, 40, 8, 63]
    for _ in range(32):
        logits = net(ms.Tensor([ids], ms.int32)).asnumpy()[0, -1]
        ids.append(int(logits.argmax()))
    np.savez(here / "greedy.npz", prompt=ids[:5], tokens=ids[5:], logits=logits)
    example = ms.Tensor(shape=[1, None], dtype=ms.int32)
    ms.export(net, example, file_name=str(here / "model"), file_format="MINDIR")
