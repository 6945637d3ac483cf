"""The page at `/`: static files that draw what the API answers."""
