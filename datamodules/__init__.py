"""Speech and its labels: readers, lexicon, aligner and the LightningDataModule. Knows no model."""
