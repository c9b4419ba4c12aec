"""All that exists only for an earlier release."""
