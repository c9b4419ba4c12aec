"""What earlier releases stored wrongly, or under another key."""
