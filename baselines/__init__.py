"""Reference agents. Each is an ordinary submission: `NAME.py` with its settings in `NAME.toml`."""
