"""From events to sessions, splits and examples, as SQL."""
