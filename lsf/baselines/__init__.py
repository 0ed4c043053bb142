"""The paper's baselines: GOP-GMM and GOP-CTC-SF."""
