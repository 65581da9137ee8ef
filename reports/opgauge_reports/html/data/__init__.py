"""What the page shows, as JSON. Numbers are text, as the terminal prints them."""
