"""What users do with the harness and the leaderboard: evaluate, choose, report, submit."""
