# Where the authors' scripts differ from their paper's text. Give it after configs/cmu_kids.yaml.
data: {shorter_than: 6}
model: {widen: true}
