"""Times for the expected phones: found by forced alignment, or given by the user."""
