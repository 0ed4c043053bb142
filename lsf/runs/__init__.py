"""Scoring a corpus: the LightningModule, its callbacks, the run folder, tracking and export."""
