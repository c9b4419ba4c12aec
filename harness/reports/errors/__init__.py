"""What is clinically wrong with a run's captions."""
