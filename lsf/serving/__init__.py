"""`lsf serve`: a warm model behind HTTP."""
