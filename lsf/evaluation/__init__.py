"""What happens to scores: AUROC, the run folder, tracking and comparison."""
