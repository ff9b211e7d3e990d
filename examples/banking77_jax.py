"""Learns what a bank's customers ask about, in JAX. TensorFlow is not imported.

shardsmith build banking77
python examples/banking77_jax.py
"""

import jax
import jax.numpy as jnp
from bag_of_words import INTENTS, SLOTS, bag_of_words

import shardsmith

LEARNING_RATE = 8.0

options = {"batch_size": 64, "transform": bag_of_words, "as_supervised": True}
train = shardsmith.batches("banking77", split="train", shuffle=True, epochs=2, **options)
test = shardsmith.batches("banking77", split="test", **options)


def loss(weights, bags, intents):
    """Returns the cross-entropy of a linear model."""
    log_probabilities = jax.nn.log_softmax(bags @ weights)
    return -jnp.take_along_axis(log_probabilities, intents[:, None], axis=1).mean()


@jax.jit
def step(weights, bags, intents):
    """Returns the weights after one step of gradient descent."""
    return weights - LEARNING_RATE * jax.grad(loss)(weights, bags, intents)


weights = jnp.zeros((SLOTS, INTENTS))
for bags, intents in train:
    weights = step(weights, bags, intents)

hits = [jnp.argmax(bags @ weights, axis=1) == intents for bags, intents in test]
print(f"Test accuracy: {jnp.concatenate(hits).mean():.1%}")
