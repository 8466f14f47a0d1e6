"""Find the answer in a reply, and compare two answers. Voting and grading both stand on this."""
