"""The annotation loop, in which a machine proposes labels and people correct them: masking, voting and next rounds."""
