"""Learns what a bank's customers ask about, in PyTorch. TensorFlow is not imported.

shardsmith build banking77
python examples/banking77_torch.py
"""

import torch
from bag_of_words import INTENTS, SLOTS, bag_of_words

import shardsmith

options = {"batch_size": 64, "transform": bag_of_words, "as_supervised": True}
train = shardsmith.batches("banking77", split="train", shuffle=True, epochs=2, **options)
test = shardsmith.batches("banking77", split="test", **options)

torch.manual_seed(0)
model = torch.nn.Linear(SLOTS, INTENTS)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

for batch in train:
    bags, intents = map(torch.from_numpy, batch)  # This copies nothing.
    loss = torch.nn.functional.cross_entropy(model(bags), intents)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

hits = []
with torch.no_grad():
    for batch in test:
        bags, intents = map(torch.from_numpy, batch)
        hits.append(model(bags).argmax(dim=1) == intents)
print(f"Test accuracy: {torch.cat(hits).float().mean():.1%}")
