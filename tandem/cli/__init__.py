"""The `tandem` command. Each command imports its work when it runs, so that start-up stays quick."""
