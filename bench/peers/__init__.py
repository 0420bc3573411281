"""The programs that the benchmark times."""
