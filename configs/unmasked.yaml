# The paper's Appendix B: the target stays in the audio context. Give it after a corpus's preset.
model: {context: unmasked}
