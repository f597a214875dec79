"""What an administrator needs: unanswered questions, feedback, token usage and backups."""
