"""Two runs side by side: `findings` compares what the judge found, and `changes` their files."""
