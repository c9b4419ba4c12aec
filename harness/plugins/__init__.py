"""What a plug-in is, and how plug-ins are found."""
