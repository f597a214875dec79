"""What release 0.1.0 exported and Hafiz no longer uses, kept for the programs that do."""
