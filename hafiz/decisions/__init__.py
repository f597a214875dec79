"""What staff decide, and the record of what came of it. agent/review is the graph code on top."""
