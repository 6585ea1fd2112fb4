"""The studies and scripted scores that the tests of searching and halving share."""

import math

SEARCH = """
train.epochs = 6
[search]
budget = 150
seeds = [0, 1]
batch = 4
targets = ["accuracy"]
[search.space]
loss = ["unlike", "token"]
strength.log = [0.01, 100]
"""
HALVING = "[halving]\nepochs = [1, 3]\nfactor = 2\n"
BASE = "[[grid]]\nseed = [0, 1]\n"
GRID = '[[grid]]\nloss = ["unlike", "token"]\nstrength = [0.01, 0.1, 1, 10]\nseed = [0, 1]\n'


def peaked(axes, epoch):
    """Best with TOKEN at strength 1, and at epoch 5 of 6."""
    distance = abs(math.log10(axes["strength"] or 1e-3))
    level = 70 - 5 * distance + 8 * (axes["loss"] == "token") + axes["seed"]
    return {"valid_accuracy": level - abs(epoch - 5)}


def points(status):
    return [(t.entry.axes["loss"], t.entry.axes["strength"]) for t in status.trials[::2]]


def silent_when_strong(axes, epoch):
    """The stronger, the fewer errors. From 1 on that is by saying less, and from 10 on nothing."""
    strength = axes["strength"] or 0
    recall = 50.0 if strength < 1 else 39.0 if strength < 10 else 0.0
    return {"valid_error_rate": 10 / (1 + strength), "valid_recall": recall}


CHOICES = ["search.space.loss=[token]", "search.space.strength=[0.25,4,99]", "train.epochs=1"]
