"""The [inference] job: posteriors, evidence and predictions, from the data of a study's experiments."""
