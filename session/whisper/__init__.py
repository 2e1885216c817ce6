"""Speech to text, for clips with no transcript and for `legato check`. An optional extra."""
