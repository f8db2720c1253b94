"""The job shape, and the jobs that need no experiment design."""
