"""From recordings to scores: packing into passes, the scorer, and one recording's assessment."""
