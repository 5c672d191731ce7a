"""Takes a finished song apart, and puts it together again around another voice."""
