"""The loop in which a machine labels first and people correct: proposing, masking, voting and the next round."""
