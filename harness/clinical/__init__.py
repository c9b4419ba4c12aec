"""What is clinically wrong with captions, how far a metric can be trusted, and what clinicians prefer."""
