"""What the loop can train. Each task has its own loss, batches, optimizer and dev metric."""
