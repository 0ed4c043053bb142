"""The choices that fix a phone-conditioned flow's shape."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Design:
    """The features and size of a flow to train.

    Args:
        encoder: A wav2vec2-style model, by hub name or folder. Without one the features are
            log-mel frames.
        layers: The encoder's layers to read, from 1.
        hidden: Width of the frame classifier.
        features: Channels that log-mel frames are projected to.
        width: Width of the DiT.
        depth: Its number of blocks.
    """

    encoder: str | None = None
    layers: tuple[int, ...] = (6, 10)
    hidden: int = 256
    features: int = 32
    width: int = 96
    depth: int = 3
