"""Finding the id and the value in each row of a table or a JSON file."""
