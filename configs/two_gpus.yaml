# The paper's two 24 GB cards. Give it after a corpus's preset.
trainer: {accelerator: cuda, devices: 2, strategy: ddp}
