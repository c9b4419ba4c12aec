"""How far a metric can be trusted."""
