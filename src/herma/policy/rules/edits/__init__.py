"""Works out what an edit makes of a file, so that a script is judged on the text that will run."""
