"""Writing and checking the file that the organizers ask for."""
