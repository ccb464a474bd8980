"""The paper's LSTM in PyTorch, on random token ids that are already in memory."""

import json

import torch
from throughput import measure_throughput

words = torch.nn.Embedding(30_000, 25).requires_grad_(False)
lstm, softmax = torch.nn.LSTM(25, 100, batch_first=True), torch.nn.Linear(100, 2)
optimizer = torch.optim.Adam([*lstm.parameters(), *softmax.parameters()])
tokens, labels = torch.randint(30_000, (30, 128, 150)), torch.arange(128) % 2


def train_epoch() -> None:
    for batch in tokens:
        optimizer.zero_grad()
        outputs, _ = lstm(words(batch))
        torch.nn.functional.cross_entropy(softmax(outputs.mean(1)), labels).backward()
        optimizer.step()


print(json.dumps(measure_throughput({"PyTorch": (train_epoch, 30 * 128)}, rounds=6)))
