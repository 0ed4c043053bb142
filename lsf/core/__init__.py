"""The Lagrangian sub-flow method on any vector field. Imports torch and nothing else."""
